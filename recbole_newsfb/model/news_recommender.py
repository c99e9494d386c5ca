"""The base of models that score by inner product."""

from __future__ import annotations

from typing import Any

import torch
from recbole.model.abstract_recommender import SequentialRecommender
from recbole.utils import InputType
from torch import Tensor
from torch.nn import functional as F

from .layers.features import article_feature, has_negatives, has_signal, report_missing, tail_items, training_counts

__all__ = [  # plugin only: all that a model of one's own imports
    "NextClickRecommender",
    "article_feature",
    "has_signal",
    "report_missing",
    "tail_items",
    "training_counts",
]


class NextClickRecommender(SequentialRecommender):
    """A model whose score is a query for the session times a vector for the article.

    A subclass writes `encode` and `item_vectors`, and gets the loss and both predictions.
    Its output must not depend on how far the lists are padded.
    """

    input_type = InputType.POINTWISE
    inputs: tuple[str, ...] = ()  # plugin only: base.py explains these five
    groups_rows = False  # plugin only
    masks_unavailable = True  # plugin only
    freshness: Any  # plugin only
    counters: Any = None  # plugin only

    def __init__(self, config: Any, dataset: Any) -> None:
        super().__init__(config, dataset)
        self.loss_type = config["loss_type"]
        self.freshness = None  # plugin only
        self.complete = getattr(dataset, "complete", None)  # plugin only: for a batch of ids alone
        if self.loss_type in ("NCE", "BCE") and not has_negatives(dataset):
            raise ValueError(f"loss_type {self.loss_type} needs the column negative_items. Load it, or choose CE.")

    def encode(self, interaction: Any) -> Tensor:
        """[B, D] queries."""
        raise NotImplementedError

    def item_vectors(self, items: Tensor) -> Tensor:
        """[..., D] vectors for items of any shape."""
        raise NotImplementedError

    def extra_loss(self, query: Tensor, interaction: Any) -> Tensor | float:
        """Whatever the model adds to the cross-entropy."""
        return 0.0

    def mask_scores(self, scores: Tensor, items: Tensor, interaction: Any) -> Tensor:  # plugin only
        """Lower, in place, the [B, C] scores of those items that the model would never recommend."""
        return self.freshness.mask_scores(scores, items, interaction) if self.freshness else scores

    def has_content(self, items: Tensor) -> Tensor:  # plugin only
        """For freshness: whether the model knows these items by their content, and so can read them while new."""
        return torch.zeros_like(items, dtype=torch.bool)

    def without_ids(self, vectors: Tensor, items: Tensor) -> Tensor | None:  # plugin only
        """For freshness: what remains of these items' vectors while they are new. None is nothing."""
        return None

    def logits(self, query: Tensor, items: Tensor, interaction: Any) -> Tensor:
        """[B, C] scores of [C] items that all requests share, or of [B, C] items."""

        def inner(vectors: Tensor) -> Tensor:
            return F.linear(query, vectors) if items.dim() == 1 else (query[:, None] * vectors).sum(dim=-1)

        vectors = self.item_vectors(items)
        if self.freshness:  # plugin only
            new, content = self.freshness.is_new(items, interaction), self.without_ids(vectors, items)
            scores = torch.where(new, 0.0 if content is None else inner(content), inner(vectors))
            scores = self.freshness.trust(training="last_known" in interaction) * scores
            return scores + self.freshness(items, interaction, self.counters)
        return inner(vectors)

    def calculate_loss(self, interaction: Any) -> Tensor:
        query, target = self.encode(interaction), interaction[self.POS_ITEM_ID]
        if self.loss_type in ("NCE", "BCE"):
            return self.negatives_loss(query, interaction) + self.extra_loss(query, interaction)
        logits = self.logits(query, torch.arange(self.n_items, device=query.device), interaction)
        if self.masks_unavailable and "last_available" in interaction:  # plugin only
            # A reader cannot have passed over what was not yet available.
            later = torch.arange(self.n_items, device=logits.device) > interaction["last_available"][:, None]
            logits = logits.masked_fill(later.scatter(1, target[:, None], False), -torch.inf)
        return F.cross_entropy(logits, target) + self.extra_loss(query, interaction)

    def negatives_loss(self, query: Tensor, interaction: Any) -> Tensor:
        """A click against its own negatives only: by a softmax (NCE), or by binary cross-entropy (BCE)."""
        items = torch.cat([interaction[self.POS_ITEM_ID][:, None], interaction["negative_items"]], dim=1)
        logits, real = self.logits(query, items, interaction), items > 0
        if self.loss_type == "NCE":
            return -logits.masked_fill(~real, -torch.inf).log_softmax(dim=1)[:, 0].mean()
        return F.softplus(torch.cat([-logits[:, :1], logits[:, 1:]], dim=1))[real].mean()

    def predict(self, interaction: Any) -> Tensor:
        return self._scores(interaction[self.ITEM_ID][:, None], interaction).squeeze(1)

    def full_sort_predict(self, interaction: Any) -> Tensor:
        return self._scores(torch.arange(self.n_items, device=self.device), interaction)

    def _scores(self, items: Tensor, interaction: Any) -> Tensor:
        interaction = self.complete(interaction) if self.complete else interaction  # plugin only
        scores = self.logits(self.encode(interaction), items, interaction)
        scores = self.mask_scores(scores, items, interaction)  # plugin only
        return scores  # noqa: RET504
