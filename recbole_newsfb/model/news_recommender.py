"""The base of models that score by inner product, and what any model may read from its dataset."""

from __future__ import annotations

from logging import getLogger
from typing import Any

import torch
from recbole.model.abstract_recommender import SequentialRecommender
from recbole.utils import FeatureType, InputType
from torch import Tensor
from torch.nn import functional as F


class NextClickRecommender(SequentialRecommender):
    """A model whose score is a query for the session times a vector for the article.

    A subclass writes `encode` and `item_vectors`, and gets the loss, both predictions and the fast path.
    Its output must not depend on how far the lists are padded.
    """

    input_type = InputType.POINTWISE
    inputs: tuple[str, ...] = ()  # the fields that it reads besides the ids
    groups_rows = False  # whether `encode` spares the padding itself, and so wants whole batches
    masks_unavailable = True  # whether the softmax leaves out the articles that were not yet available
    freshness: Any
    counters: Any = None

    def __init__(self, config: Any, dataset: Any) -> None:
        super().__init__(config, dataset)
        self.loss_type, self.freshness = config["loss_type"], None

    def encode(self, interaction: Any) -> Tensor:
        """[B, D] queries."""
        raise NotImplementedError

    def item_vectors(self, items: Tensor) -> Tensor:
        """[..., D] vectors for items of any shape."""
        raise NotImplementedError

    def extra_loss(self, query: Tensor, interaction: Any) -> Tensor | float:
        """Whatever the model adds to the cross-entropy."""
        return 0.0

    def mask_scores(self, scores: Tensor, items: Tensor, interaction: Any) -> Tensor:
        """Lower, in place, the [B, C] scores of those items that the model would never recommend."""
        return self.freshness.mask_scores(scores, items, interaction) if self.freshness else scores

    def has_content(self, items: Tensor) -> Tensor:
        """For freshness: whether the model knows these items by their content, and so can read them while new."""
        return torch.zeros_like(items, dtype=torch.bool)

    def without_ids(self, vectors: Tensor, items: Tensor) -> Tensor | None:
        """For freshness: what remains of these items' vectors while they are new. None is nothing."""
        return None

    def logits(self, query: Tensor, items: Tensor, interaction: Any) -> Tensor:
        """[B, C] scores of [C] items that all requests share, or of [B, C] items."""

        def inner(vectors: Tensor) -> Tensor:
            return F.linear(query, vectors) if items.dim() == 1 else (query[:, None] * vectors).sum(dim=-1)

        vectors = self.item_vectors(items)
        if not self.freshness:
            return inner(vectors)
        new, content = self.freshness.is_new(items, interaction), self.without_ids(vectors, items)
        scores = torch.where(new, 0.0 if content is None else inner(content), inner(vectors))
        return scores + self.freshness(items, interaction, self.counters)

    def all_item_vectors(self) -> Tensor:
        return self.item_vectors(torch.arange(self.n_items, device=self.device))

    def calculate_loss(self, interaction: Any) -> Tensor:
        query, target = self.encode(interaction), interaction[self.POS_ITEM_ID]
        if self.loss_type in ("NCE", "BCE"):
            return self.negatives_loss(query, interaction) + self.extra_loss(query, interaction)
        logits = self.logits(query, torch.arange(self.n_items, device=query.device), interaction)
        if (
            self.masks_unavailable and "last_available" in interaction
        ):  # a reader cannot have passed over what was not yet available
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
        items = interaction[self.ITEM_ID][:, None]
        return self.mask_scores(self.logits(self.encode(interaction), items, interaction), items, interaction).squeeze(
            1
        )

    def full_sort_predict(self, interaction: Any) -> Tensor:
        items = torch.arange(self.n_items, device=self.device)
        return self.mask_scores(self.logits(self.encode(interaction), items, interaction), items, interaction)


def article_feature(dataset: Any, name: str) -> Tensor | None:
    """A feature with a row for each item, or None where the dataset lacks it."""
    if hasattr(dataset, "catalogue"):
        return dataset.catalogue.feature(name)
    if dataset.item_feat is None or name not in dataset.item_feat:
        return None
    wanted = {"content": FeatureType.FLOAT_SEQ, "title": FeatureType.TOKEN_SEQ}.get(name, FeatureType.TOKEN)
    return dataset.item_feat[name] if dataset.field2type[name] == wanted else None


def has_signal(dataset: Any, name: str) -> bool:
    return getattr(dataset, "signals", {}).get(name, "absent") != "absent"


def training_counts(dataset: Any) -> Tensor:
    """[N] clicks on each item in the training data."""
    if hasattr(dataset, "item_counts"):
        return torch.tensor(dataset.item_counts)
    return torch.bincount(dataset.inter_feat[dataset.iid_field], minlength=dataset.item_num)


def tail_items(counts: Tensor, head_share: float | None = None) -> Tensor:
    """[N] whether each item is outside the head: the most clicked fifth of the items clicked in training.

    Items as popular as the last of the head are head too, so the numbering of items never decides.
    """
    clicked = counts[1:][counts[1:] > 0].sort(descending=True).values
    size = round(len(clicked) * (0.2 if head_share is None else head_share))
    tail = counts < clicked[size - 1] if size else torch.ones_like(counts, dtype=torch.bool)
    tail[0] = False
    return tail


def report_missing(dataset: Any, signals: dict[str, bool]) -> None:
    """Say which of the wanted signals a model has to do without, once for each run."""
    missing = [name for name, absent in signals.items() if absent]
    message = f"{dataset.config['model']} runs without {', '.join(missing)}: the dataset has none."
    if missing and not hasattr(dataset, "trained") and getattr(dataset.config, "reported", None) != message:
        dataset.config.reported = message
        getLogger().warning(message)
