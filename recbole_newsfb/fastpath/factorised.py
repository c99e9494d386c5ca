"""Models seen as queries times item vectors, which is all that the fast path needs of them."""

from typing import Any

import numpy as np
import torch
from recbole.data.interaction import Interaction
from torch import Tensor

from recbole_newsfb.data.batch import distinct_rows, take
from recbole_newsfb.fastpath.recipes import RECIPES, Encoder, Recipe
from recbole_newsfb.model.base import contract_of
from recbole_newsfb.model.news_recommender import NextClickRecommender

PLAIN_ROWS = 256  # rows of fully padded lists that stay in a CPU's cache
PACKED_CLICKS = 1 << 13  # likewise, of lists without padding
SHORT_LIST = 20  # clicks; beyond that, attention is quicker on padded lists
GROUP_COST = 400  # one more call of a model takes about as long as so many places of padding

OURS = Recipe(
    True,
    lambda model, batch: model.encode(batch),
    lambda model, items: model.item_vectors(
        torch.arange(model.n_items, device=model.device) if items is None else items
    ),
    lambda model, query, batch: model.extra_loss(query, batch),
)


class Factorised:
    def __init__(self, model: Any, recipe: Recipe) -> None:
        self.model, self.recipe = model, recipe
        self.ours = isinstance(model, NextClickRecommender) and model.masks_unavailable
        self.contract = contract_of(model)
        self.freshness = self.contract.freshness
        self.repeatable = False  # whether training has shown that equal rows give equal queries

    def vectors(self, items: Tensor | None = None) -> Tensor:
        """[items, D], by default for the whole catalogue."""
        return self.recipe.vectors(self.model, items)

    def ranking_vectors(self) -> Tensor:
        """[N, D] as ranking takes them: with freshness, those of new articles are without their ids."""
        vectors = self.vectors()
        if not self.freshness:
            return vectors
        content = self.model.without_ids(vectors, torch.arange(len(vectors), device=vectors.device))
        vectors = torch.where(self.freshness.known[:, None], vectors, 0.0 if content is None else content)
        return self.freshness.trust(training=False) * vectors

    def extra_loss(self, query: Tensor, batch: Interaction) -> Any:
        return self.recipe.extra_loss(self.model, query, batch)

    def encode(self, batch: Interaction) -> Tensor:
        """[B, D] queries. A model that trains without dropout encodes each distinct prefix once."""
        model = self.model
        if not model.training or self.contract.inputs or not batch[model.ITEM_SEQ].is_cpu:
            return self._by_length(batch)
        if self.repeatable:
            seen = {name: batch[name] for name in (model.ITEM_SEQ, model.USER_ID) if name in batch}
            firsts, copies = distinct_rows(Interaction(seen))
            return self._by_length(take(batch, firsts)).index_select(0, copies)
        before = torch.get_rng_state()
        queries = self._by_length(batch)
        self.repeatable = torch.equal(before, torch.get_rng_state())
        return queries

    def _by_length(self, batch: Interaction) -> Tensor:
        if self.contract.groups_rows:
            return self.recipe.encode(self.model, batch)
        if self.recipe.packs:
            return self._packed(batch, self.recipe.encode)
        if not self.recipe.encode_short:
            return self._padded(batch)
        short = (batch[self.model.ITEM_SEQ][:, 0] > 0) & (batch[self.model.ITEM_SEQ_LEN] <= SHORT_LIST)
        queries = [self._packed(take(batch, short), self.recipe.encode_short)] if short.any() else []
        queries += [] if short.all() else [self._padded(take(batch, ~short))]
        return torch.cat(queries).index_select(0, (~short).argsort(stable=True).argsort())

    def _packed(self, batch: Interaction, encode: Encoder) -> Tensor:
        """For an encoder that leaves out the padding itself: in parts that stay in cache."""
        lengths = batch[self.model.ITEM_SEQ_LEN]
        parts = -(-int(lengths.sum()) // PACKED_CLICKS) if lengths.is_cpu else 1
        if parts == 1:
            return encode(self.model, batch)
        order = lengths.argsort(stable=True)
        queries = [encode(self.model, take(batch, rows)) for rows in order.chunk(parts)]
        return torch.cat(queries).index_select(0, order.argsort())

    def _padded(self, batch: Interaction) -> Tensor:
        """Rows of similar length go through the model together, without their padding."""
        items, lengths = batch[self.model.ITEM_SEQ], batch[self.model.ITEM_SEQ_LEN]
        width = items.shape[1]
        if not self.ours:  # with no click to attend to, RecBole's attention spreads over all the padding
            lengths = lengths.masked_fill(items[:, 0] == 0, width)
        if not items.is_cpu:  # on a GPU, one wide call is quicker than several narrow ones
            return self._encode(batch, slice(None), int(lengths.max()) if self.recipe.trims else width)
        if not self.recipe.trims:
            starts = range(0, len(lengths), PLAIN_ROWS)
            return torch.cat([self._encode(batch, slice(start, start + PLAIN_ROWS), width) for start in starts])
        lengths, order = lengths.sort(stable=True)
        sizes = _group_sizes(lengths.numpy())
        groups = zip(order.split(sizes), lengths.split(sizes), strict=True)
        queries = [self._encode(batch, rows, int(length[-1])) for rows, length in groups]
        return torch.cat(queries).index_select(0, order.argsort())

    def _encode(self, batch: Interaction, rows: Tensor | slice, width: int) -> Tensor:
        suffix = self.model.ITEM_SEQ.removeprefix(self.model.ITEM_ID)
        fields = {
            name: values[rows, :width] if name.endswith(suffix) else values[rows]
            for name, values in batch.interaction.items()
        }
        return self.recipe.encode(self.model, Interaction(fields))


def _group_sizes(lengths: np.ndarray) -> list[int]:
    """Cut ascending lengths where that saves the most padding, for as long as it saves more than it costs."""
    saved = np.arange(1, len(lengths) + 1) * (lengths[-1] - lengths)
    cut = int(saved.argmax()) + 1
    return _group_sizes(lengths[:cut]) + _group_sizes(lengths[cut:]) if saved.max() > GROUP_COST else [len(lengths)]


def recipe_of(kind: type) -> Recipe | None:
    """None for a model whose scores or loss are not of that form, or may not be: a user's subclass, say."""
    if issubclass(kind, NextClickRecommender):
        plain = ("calculate_loss", "full_sort_predict", "logits")
        return OURS if all(getattr(kind, name) is getattr(NextClickRecommender, name) for name in plain) else None
    return RECIPES.get(known_name(kind))


def known_name(kind: type) -> str:
    """The name of one of RecBole's classes or of ours. A user's has none here, whatever it is called."""
    return kind.__name__ if kind.__module__.startswith(("recbole.", "recbole_newsfb.")) else ""


def factorise(model: Any) -> Factorised | None:
    recipe = recipe_of(type(model))
    return Factorised(model, recipe) if recipe and getattr(model, "train_stage", None) != "pretrain" else None
