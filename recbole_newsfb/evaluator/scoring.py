"""One way to get scores from any model, whichever of RecBole's methods it has."""

from collections.abc import Iterator
from contextlib import nullcontext
from typing import Any

import torch
from recbole.data.interaction import Interaction
from recbole.data.transform import construct_transform
from recbole.model.abstract_recommender import AbstractRecommender
from torch import Tensor

from recbole_newsfb.data.batch import distinct_rows, take
from recbole_newsfb.data.dataset import CatalogueDataset
from recbole_newsfb.evaluator.chunks import InChunks
from recbole_newsfb.fastpath.factorised import factorise
from recbole_newsfb.fastpath.kernels import QuickKernels
from recbole_newsfb.fastpath.pairs import CatalogueScorer, catalogue_scorer
from recbole_newsfb.fastpath.products import product
from recbole_newsfb.model.base import contract_of

CPU_SCORES = 1 << 21  # at once: few enough to stay in cache
GPU_SCORES = 1 << 27
LEAST_ROWS = 32  # fewer would spend their time reading a large catalogue's vectors
COLUMNS = 1 << 13  # of a large catalogue at once
CPU_PAIRS = 1 << 13  # (request, article) pairs at once, for models that score them one by one


class Scorer:
    """Made anew whenever the model changes, since it keeps the article vectors."""

    def __init__(self, model: Any, dataset: CatalogueDataset) -> None:
        self.model, self.dataset, self.device = model, dataset, dataset.config.device
        self.size, self.contract = dataset.item_num, contract_of(model)
        self.items = torch.arange(self.size, device=self.device)
        self.transform = construct_transform(dataset.config)
        self.factorised = factorise(model) if dataset.config.fast_path else None
        self.vectors = self.factorised.ranking_vectors()[: self.size] if self.factorised else None
        self.pair_scorer: CatalogueScorer | None = None  # made on first use: shown lists need none
        self.sorts = type(model).full_sort_predict is not AbstractRecommender.full_sort_predict
        self.rows = max(LEAST_ROWS, (GPU_SCORES if self.device.type == "cuda" else CPU_SCORES) // self.size)
        self.full_sort_predict, self.predict = model.full_sort_predict, model.predict
        # The trial would run counters forwards, and models with `score_items` make their own chunks.
        if not (self.contract.counters or self.contract.score_items):
            self.full_sort_predict = InChunks(model.full_sort_predict, self.size)
            self.predict = InChunks(model.predict, self.size)

    def catalogue(self, batch: Interaction) -> Iterator[tuple[Tensor, Tensor]]:
        """Some rows of the batch and their [rows, N] scores, until all are done. Equal rows are scored once.

        The next scores may overwrite these.
        """
        firsts, copies = distinct_rows(batch)
        batch = self._prepared(take(batch, firsts))
        queries = self._queries(batch) if self.factorised else None
        copies, rows = copies.to(self.device).sort(stable=True)
        starts = torch.arange(0, len(firsts) + self.rows, self.rows, device=self.device)
        bounds = torch.searchsorted(copies, starts).tolist()
        # Memory for a large catalogue's scores takes the system longer to hand out than they take to compute.
        large = queries is not None and queries.is_cpu and self.rows * self.size > 4 * CPU_SCORES
        room = torch.empty(min(self.rows, len(firsts)), self.size) if large else None
        for start, low, high in zip(starts.tolist(), bounds, bounds[1:], strict=False):
            some = slice(start, start + self.rows)
            scores = self._of_all(take(batch, some), None if queries is None else queries[some], room)
            if high - low == len(scores):
                yield rows[low:high], scores
                continue
            for part in torch.arange(low, high, device=self.device).split(self.rows):
                yield rows[part], scores.index_select(0, copies[part] - start)

    def one(self, batch: Interaction) -> Tensor:
        """[1, N] scores of one request, without the steps that pay off only in a batch."""
        batch = self._prepared(batch)
        return self._of_all(batch, self.factorised.encode(batch) if self.factorised else None)

    def candidates(self, batch: Interaction, items: Tensor) -> Tensor:
        """[B, C] scores of the given items. Those of item 0, the padding, mean nothing."""
        items = items.to(self.device)
        if self.vectors is not None and self.factorised:
            batch = self._prepared(batch)
            parts = zip(self._queries(batch).split(LEAST_ROWS), items.split(LEAST_ROWS), strict=True)
            scores = torch.cat([(self.vectors[some] * query[:, None]).sum(dim=-1) for query, some in parts])
            return self._with_freshness(scores, items, batch)
        if self.contract.score_items:
            return self.contract.score_items(self._prepared(batch), items)
        scores = torch.zeros(items.shape, device=self.device)
        if self.sorts:
            for rows, everything in self.catalogue(batch):
                scores[rows] = everything.gather(1, items[rows]).float()
        else:
            rows, places = items.nonzero(as_tuple=True)
            scores[rows, places] = self._pairs(self._prepared(batch), rows, items[rows, places])
        return scores

    def _of_all(self, batch: Interaction, queries: Tensor | None, room: Tensor | None = None) -> Tensor:
        if self.vectors is None or queries is None:
            return self._everything(batch)
        if room is None:
            scores = product(queries, self.vectors.T)
        else:
            scores = room[: len(queries)]
            for some, vectors in zip(scores.split(COLUMNS, dim=1), self.vectors.split(COLUMNS), strict=True):
                some.copy_(product(queries, vectors.T))
        scores = self._with_freshness(scores, self.items, batch)
        if self.contract.mask_scores:
            self.contract.mask_scores(scores, self.items, batch)
        return scores

    def _with_freshness(self, scores: Tensor, items: Tensor, batch: Interaction) -> Tensor:
        freshness = self.contract.freshness
        return scores.add_(freshness(items, batch, self.contract.counters)) if freshness else scores

    def _queries(self, batch: Interaction) -> Tensor:
        assert self.factorised
        with QuickKernels():
            return self.factorised.encode(batch)

    def _prepared(self, batch: Interaction) -> Interaction:
        batch = Interaction({**batch.interaction, self.dataset.iid_field: torch.zeros(len(batch), dtype=torch.long)})
        return self.transform(self.dataset, batch).to(self.device)

    def _everything(self, batch: Interaction) -> Tensor:
        if self.dataset.config.fast_path and not self.pair_scorer:
            self.pair_scorer = catalogue_scorer(self.model, self.dataset, batch)
        if self.pair_scorer:
            return self.pair_scorer(batch)
        if self.sorts:
            scores = self.full_sort_predict(batch).to(self.device)
            # A copy, unless the model made these scores for this call: ranking writes into them.
            return scores.reshape(len(batch), -1)[:, : self.size].to(copy=scores._base is not None)
        pairs = torch.arange(len(batch) * self.size, device=self.device)
        return self._pairs(batch, pairs // self.size, pairs % self.size).view(len(batch), -1)

    def _pairs(self, batch: Interaction, rows: Tensor, items: Tensor) -> Tensor:
        step, scores = CPU_PAIRS * (16 if self.device.type == "cuda" else 1), []
        for some_rows, some_items in zip(rows.split(step), items.split(step), strict=True):
            pairs = take(batch, some_rows)
            pairs[self.dataset.iid_field] = some_items
            with QuickKernels() if self.dataset.config.fast_path else nullcontext():
                scores.append(self.predict(self.dataset.join(pairs)).reshape(-1).float())
        return torch.cat(scores)
