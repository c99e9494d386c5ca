"""What a model or a metric may read from its dataset."""

from __future__ import annotations

from logging import getLogger
from typing import Any

import torch
from recbole.utils import FeatureType
from torch import Tensor

from recbole_newsfb.data.stored_vectors import stored_vectors


def article_feature(dataset: Any, name: str) -> Tensor | None:
    """A feature with a row for each item, or None where the dataset lacks it."""
    if hasattr(dataset, "catalogue"):  # plugin only
        return dataset.catalogue.feature(name)
    if dataset.item_feat is None or name not in dataset.item_feat:
        if name == "content":  # plugin only
            return stored_vectors(dataset)
        return None
    lists = dict.fromkeys(("title", "abstract", "entities"), FeatureType.TOKEN_SEQ)
    wanted = {"content": FeatureType.FLOAT_SEQ, **lists}.get(name, FeatureType.TOKEN)
    return dataset.item_feat[name] if dataset.field2type[name] == wanted else None


def has_signal(dataset: Any, name: str) -> bool:  # plugin only
    return getattr(dataset, "signals", {}).get(name, "absent") != "absent"


def has_negatives(dataset: Any) -> bool:
    """Whether training batches have `negative_items`, the articles passed over at each click."""
    if hasattr(dataset, "catalogue"):  # plugin only
        return True
    if "negative_items" not in dataset.inter_feat:
        return False
    if (
        dataset.field2type["negative_items"] != FeatureType.TOKEN_SEQ
        or "negative_items" not in dataset.alias["item_id"]
    ):
        raise ValueError("negative_items must hold item ids. Make it a token_seq, and name it in alias_of_item_id.")
    return True


def training_counts(dataset: Any) -> Tensor:
    """[N] clicks on each item in the training data."""
    if hasattr(dataset, "item_counts"):  # plugin only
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
    """Say which of the wanted signals a model has to do without."""
    missing = [name for name, absent in signals.items() if absent]
    message = f"{dataset.config['model']} runs without {', '.join(missing)}: the dataset has none."
    if hasattr(dataset, "catalogue"):  # plugin only: a run builds its model several times
        if missing and not hasattr(dataset, "trained") and getattr(dataset.config, "reported", None) != message:
            dataset.config.reported = message
            getLogger().warning(message)
        return
    if missing:
        getLogger().warning(f"{message} Columns count only if load_col names them.")
