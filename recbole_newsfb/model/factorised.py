"""Models seen as queries times item vectors, which is all that the fast path needs of them."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from recbole.data.interaction import Interaction
from torch import Tensor, nn

from recbole_newsfb.model.news_recommender import NextClickRecommender

PLAIN_ROWS = 256  # rows of fully padded lists that stay in a CPU's cache


def _sequence(model: Any, batch: Interaction) -> Tensor:
    return model.forward(batch[model.ITEM_SEQ], batch[model.ITEM_SEQ_LEN])


def _embedding(model: Any, items: Tensor) -> Tensor:
    # Not the module itself: in RecBole's softmax the padding row gets a gradient too.
    return nn.functional.embedding(items, model.item_embedding.weight)


class Recipe(NamedTuple):
    """How a model's own cross-entropy comes apart."""

    trims: bool  # whether its output stays the same when the padding is cut
    encode: Callable[[Any, Interaction], Tensor] = _sequence
    vectors: Callable[[Any, Tensor], Tensor] = _embedding
    extra_loss: Callable[[Any, Tensor, Interaction], Any] = lambda model, query, batch: 0.0


OURS = Recipe(
    True,
    lambda model, batch: model.encode(batch),
    lambda model, items: model.item_vectors(items),
    lambda model, query, batch: model.extra_loss(query, batch),
)
# RecBole's own classes. A test holds each to the loss and gradients of the plain path.
RECIPES = {
    "GRU4Rec": Recipe(True),
    "NARM": Recipe(True),
    "SASRec": Recipe(True),
    "SRGNN": Recipe(True),
    "STAMP": Recipe(False),
}


class Factorised:
    def __init__(self, model: Any, recipe: Recipe) -> None:
        self.model, self.recipe = model, recipe
        self.ours = isinstance(model, NextClickRecommender)

    def vectors(self, items: Tensor | None = None) -> Tensor:
        """[items, D], by default for the whole catalogue."""
        if items is None:
            items = torch.arange(self.model.n_items, device=self.model.device)
        return self.recipe.vectors(self.model, items)

    def extra_loss(self, query: Tensor, batch: Interaction) -> Any:
        return self.recipe.extra_loss(self.model, query, batch)

    def encode(self, batch: Interaction) -> Tensor:
        """[B, D] queries. Rows of like length go through the model together, without their padding."""
        lengths = batch[self.model.ITEM_SEQ_LEN]
        width = batch[self.model.ITEM_SEQ].shape[1]
        if lengths.is_cuda:  # a GPU would sooner do one wide call than several narrow ones
            return self._encode(batch, slice(None), int(lengths.max()) if self.recipe.trims else width)
        if not self.recipe.trims:
            starts = range(0, len(lengths), PLAIN_ROWS)
            return torch.cat([self._encode(batch, slice(start, start + PLAIN_ROWS), width) for start in starts])
        lengths, order = lengths.sort(stable=True)
        sizes = torch.bincount(torch.bucketize(lengths, torch.tensor([1, 2, 4, 10, 25, 60]))).tolist()
        groups = zip(order.split(sizes), lengths.split(sizes), strict=True)
        queries = [self._encode(batch, rows, int(length[-1])) for rows, length in groups if len(rows)]
        return torch.cat(queries).index_select(0, order.argsort())

    def _encode(self, batch: Interaction, rows: Tensor | slice, width: int) -> Tensor:
        suffix = self.model.ITEM_SEQ.removeprefix(self.model.ITEM_ID)
        fields = {
            name: values[rows, :width] if name.endswith(suffix) else values[rows]
            for name, values in batch.interaction.items()
        }
        return self.recipe.encode(self.model, Interaction(fields))


def factorise(model: Any) -> Factorised | None:
    """None for a model whose scores or loss are not of that form, or may not be: a user's subclass, say."""
    kind = type(model)
    if isinstance(model, NextClickRecommender):
        plain = ("calculate_loss", "full_sort_predict")
        inherited = all(getattr(kind, name) is getattr(NextClickRecommender, name) for name in plain)
        return Factorised(model, OURS) if inherited else None
    if kind.__module__.startswith("recbole.") and kind.__name__ in RECIPES:
        return Factorised(model, RECIPES[kind.__name__])
    return None
