"""CARTrend: CARFeedback's view of the session, joined with what is trending at the time of the request."""

from typing import Any

import numpy as np
import torch
from recbole.data.interaction import Interaction
from recbole.model.abstract_recommender import SequentialRecommender
from recbole.utils import InputType
from torch import Tensor, nn
from torch.nn import functional as F
from tqdm import tqdm

from recbole_newsfb.data.columns import NEVER
from recbole_newsfb.data.loader import NewsLoader
from recbole_newsfb.errors import InputError, suggest
from recbole_newsfb.model.sequential_recommender.carfeedback import CARFeedback
from recbole_newsfb.model.stream import features
from recbole_newsfb.model.stream.counters import counters_for
from recbole_newsfb.model.stream.features import CANDIDATE_GROUPS, REQUEST_GROUPS, Figures
from recbole_newsfb.model.stream.trend import Site, TrendCounters

GROUPS = (*CANDIDATE_GROUPS, "session")
REQUESTS_AT_ONCE = 1024
ANONYMOUS_SHARE = 0.05  # of examples lose their reader and context, as requests may when the model is served


class Scaled(nn.Module):
    """Standardises some columns by their training values, and holds them to the range met in training."""

    columns: Tensor
    limits: Tensor

    def __init__(self, sizes: dict[str, int], groups: list[str]) -> None:
        super().__init__()
        wanted = np.repeat([name in groups for name in sizes], list(sizes.values()))
        self.register_buffer("columns", torch.tensor(wanted), persistent=False)
        self.register_buffer("limits", torch.zeros(4, len(wanted)))  # least, greatest, mean, 1 / spread

    def fit(self, logs: Tensor) -> None:
        if len(logs) > 1 and not self.limits.any():
            spread = logs.std(dim=0)
            scale = torch.where(self.columns.cpu() & (spread > 0), 1 / spread.clamp(min=0.2), 0)
            self.limits.copy_(torch.stack([logs.amin(dim=0), logs.amax(dim=0), logs.mean(dim=0), scale]))

    def forward(self, raw: Tensor) -> Tensor:
        least, greatest, mean, scale = self.limits
        return raw.add(1).log_().clamp_(least, greatest).sub_(mean).mul_(scale)


class Ranker(nn.Module):
    """An MLP on a candidate's figures. The request shifts and gates its first layer."""

    def __init__(self, config: Any, dataset: Any, groups: list[str]) -> None:
        super().__init__()
        size, last = config["hidden_size"], config["hidden_size"] // 2
        self.session = CARFeedback(config, dataset) if "session" in groups else None
        self.context_fields = len(dataset.contexts) if "context" in groups else 0
        self.context = nn.Embedding(64 * self.context_fields, size)
        nn.init.zeros_(self.context.weight)
        width = self.session.width if self.session else 0
        self.of_request = nn.Linear(features.REQUEST_FIGURES + width, size)
        self.steer = nn.Sequential(nn.ReLU(), nn.Linear(size, 2 * size))
        self.of_candidate = nn.Linear(features.CANDIDATE_FIGURES, size)
        self.output = nn.Sequential(nn.ReLU(), nn.Linear(size, last), nn.ReLU(), nn.Linear(last, 1))

    def forward(self, batch: Interaction, items: Tensor, of_candidates: Tensor, of_request: Tensor) -> Tensor:
        """[B, C] scores."""
        query = self.session.encode(batch) if self.session else of_request[:, :0]
        request = self.of_request(
            torch.cat([of_request, query[:, : self.of_request.in_features - of_request.shape[1]]], dim=1)
        )
        if self.context_fields:
            starts = 64 * torch.arange(self.context_fields, device=items.device)
            request = request + self.context(batch["context"] + starts).sum(dim=1)
        shift, gate = self.steer(request)[:, None].chunk(2, dim=2)
        scores = self.output(torch.addcmul(shift, self.of_candidate(of_candidates), 1 + gate)).squeeze(2)
        if self.session and self.session.content.size:
            distinct, places = items.unique(return_inverse=True)
            scores = scores + (query @ self.session.item_vectors(distinct).T).gather(1, places)
        return scores


class CARTrend(SequentialRecommender):
    """Shortlists articles from decayed counts, and ranks them with a small network.

    It learns how figures such as popularity, transitions and age bear on the next click, and nothing about
    any one article, so it scores articles that it never trained on and needs no metadata. It trains on the
    figures as they stood at each request; on the frozen track, as they stood up to a test period earlier.
    Articles outside the shortlist share the lowest score.
    """

    input_type = InputType.POINTWISE
    inputs = (*CARFeedback.inputs, "context", "reader_key")

    def __init__(self, config: Any, dataset: Any) -> None:
        super().__init__(config, dataset)
        self.config = config
        for name in set(config["without"]) - set(GROUPS):
            raise InputError(f"without: CARTrend has no inputs '{name}'. {suggest(name, GROUPS, f'It has {GROUPS}.')}")
        groups = [name for name in GROUPS if name not in config["without"]]
        self.shortlisted = max(config["shortlist_size"], *config["topk"])
        self.scale_candidates, self.scale_request = Scaled(CANDIDATE_GROUPS, groups), Scaled(REQUEST_GROUPS, groups)
        self.ranker = Ranker(config, dataset, groups)
        # Ranking uses a running average of the weights, which is steadier than their latest step.
        self.average = Ranker(config, dataset, groups).requires_grad_(False)
        self.register_buffer("steps", torch.zeros(()))
        sizes = [len(values) for values in dataset.contexts.values()]
        self.counters = counters_for(dataset, TrendCounters(_site(dataset, sizes), sizes, config["click_memory"]))
        self._prepared: tuple[Any, Any] | None = None

    def training_loader(self, loader: NewsLoader) -> NewsLoader:
        """Replay the clicks once, to note the figures at each of a sample of the loader's examples."""
        if self._prepared is None or self._prepared[0] is not loader:
            self._prepared = loader, NewsLoader(self.config, self._replay(loader.dataset), shuffle=True)
        return self._prepared[1]

    def calculate_loss(self, interaction: Interaction) -> Tensor:
        self._update_average()
        rows = interaction["example"].cpu()
        items, of_candidates, of_request, stands_for = (table[rows].to(self.device) for table in self._examples)
        interaction["context"] = interaction["context"] * of_request[:, -1:].long()
        scores = self.ranker(interaction, items.long(), of_candidates.float(), of_request[:, :-1].float())
        scores = (scores + stands_for.float().log()).masked_fill(items == 0, -torch.inf)
        return F.cross_entropy(scores, torch.zeros_like(interaction[self.ITEM_ID]))

    def full_sort_predict(self, interaction: Interaction) -> Tensor:
        items, scores = self._score(
            interaction, np.zeros((len(interaction), self.shortlisted), np.int32), self.shortlisted
        )
        floor = scores.amin(dim=1, keepdim=True) - 1
        return floor.repeat(1, self.n_items).scatter_(1, items, scores)

    def score_items(self, interaction: Interaction, items: Tensor) -> Tensor:
        """[B, C] scores of the given articles, with no shortlist."""
        return self._score(interaction, items.cpu().numpy().astype(np.int32), 0)[1]

    def predict(self, interaction: Interaction) -> Tensor:
        return self.full_sort_predict(interaction).gather(1, interaction[self.ITEM_ID][:, None]).squeeze(1)

    def _score(self, batch: Interaction, items: np.ndarray, shortlisted: int) -> tuple[Tensor, Tensor]:
        figures = self._describe(self.counters, self._requests(batch), items, shortlisted, np.zeros(0))
        chosen, of_candidates, of_request = (torch.from_numpy(table).to(self.device) for table in figures[:3])
        inputs = self.scale_candidates(of_candidates), self.scale_request(of_request)
        return chosen.long(), self.average(batch, chosen.long(), *inputs)

    def _requests(self, batch: Interaction) -> features.Requests:
        names = ("request_time", "request_time", self.ITEM_SEQ, "context", "reader_key")
        return features.Requests(*(np.ascontiguousarray(batch[name].cpu().numpy()) for name in names))

    def _describe(
        self, counters: Any, requests: features.Requests, items: np.ndarray, shortlisted: int, chances: np.ndarray
    ) -> Figures:
        figures = Figures.around(items)
        stream = counters.state, counters.site, counters.waiting, counters.cursor
        features.describe(*stream, requests, figures, shortlisted, bool(self.config["repeats"]), chances)
        return figures

    def _replay(self, dataset: Any) -> Any:
        """Fill `_examples`, and return the part of the dataset whose targets made the shortlist."""
        config, fold, random = self.config, dataset.fold, np.random.default_rng(self.config["seed"])
        requests = dataset.requests[random.permutation(len(dataset))[: config["max_examples"]]]
        known_until = requests.time
        if config["track"] == "frozen":
            span = np.minimum(fold.period.end - fold.period.cut, (requests.time - fold.clicks.time.min()) * 0.8)
            known_until = requests.time - (random.random(len(requests)) * span).astype(np.int64)
        order = np.argsort(known_until, kind="stable")
        counters = self.counters.emptied()
        counters.observe(dataset.known_clicks())
        places, kept, size = 1 + config["rivals"], [], 0
        shapes = [(places,), (places, features.CANDIDATE_FIGURES), (features.REQUEST_FIGURES + 1,), (places,)]
        self._examples = [torch.empty((len(order), *shape), dtype=torch.float16) for shape in shapes]
        self._examples[0] = torch.empty((len(order), places), dtype=torch.int32)
        count = -(-len(order) // REQUESTS_AT_ONCE)
        parts = np.array_split(order, count)
        for rows in tqdm(parts, "Replaying", leave=False, disable=None if config["show_progress"] else True):
            some = requests[rows]
            known = random.random(len(rows)) >= ANONYMOUS_SHARE
            asked = self._requests(dataset.gather(some))
            asked = asked._replace(
                known_until=known_until[rows], context=asked.context * known[:, None], reader=asked.reader * known
            )
            items = np.zeros((len(rows), places), np.int32)
            items[:, 0] = some.target
            shortlisted = self.shortlisted
            if fold.by_impression:
                skipped = fold.skipped.take(some.impression).padded()
                skipped = np.take_along_axis(skipped, np.argsort(random.random(skipped.shape) + (skipped == 0)), axis=1)
                items[:, 1 : 1 + skipped.shape[1]], shortlisted = skipped[:, : places - 1], 0
            figures = self._describe(counters, asked, items, shortlisted, random.random(len(rows)))
            found = items[:, 0] > 0
            tables = [
                items,
                np.log1p(figures.of_candidates),
                np.column_stack([np.log1p(figures.of_request), known]),
                figures.stands_for,
            ]
            for store, table in zip(self._examples, tables, strict=True):
                store[size : size + found.sum()] = torch.from_numpy(table[found])
            size += found.sum()
            kept.append(rows[found])
        self.recall = size / len(order)
        items, of_candidates, of_request, _ = (table[:size] for table in self._examples)
        some = slice(None, None, size // 5000 + 1)
        self.scale_candidates.fit(of_candidates[some][items[some] > 0].float())
        self.scale_request.fit(of_request[some, :-1].float())
        for table, scaled in [(of_candidates, self.scale_candidates), (of_request[:, :-1], self.scale_request)]:
            least, greatest, mean, scale = scaled.limits.cpu()
            for part in table.split(REQUESTS_AT_ONCE):
                part.copy_(part.float().clamp_(least, greatest).sub_(mean).mul_(scale))
        return dataset._part(requests[np.concatenate(kept)], dataset.known_until, False)

    @torch.no_grad()
    def _update_average(self) -> None:
        self.steps += 1
        rate = max(1 / self.config["average_steps"], min(1, 8 / float(self.steps)))
        for mean, weight in zip(self.average.parameters(), self.ranker.parameters(), strict=True):
            mean.lerp_(weight, rate)


def _site(dataset: Any, context_sizes: list[int]) -> Site:
    category, published = dataset.catalogue.feature("category"), dataset.catalogue.table["published"].to_numpy(np.int64)
    newest = np.argsort(published, kind="stable")[: (published != NEVER).sum()]
    return Site(
        np.zeros(len(published), np.int64) if category is None else category.numpy(),
        published.copy(),
        newest,
        published[newest],
        np.cumsum([0, *context_sizes])[:-1],
    )
