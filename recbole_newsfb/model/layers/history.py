"""Feedback histories from the training rows, since RecBole's context-aware batches carry none."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor, nn


def training_histories(config: Any, dataset: Any) -> nn.ModuleList:
    """The histories of clicks and of unclicks."""
    if hasattr(dataset, "catalogue"):  # plugin only: our batches carry them
        return nn.ModuleList()
    return nn.ModuleList(TrainingHistory(config, dataset, label) for label in (1, 0))


class TrainingHistory(nn.Module):
    """Each user's training rows of one label, by time. Without labels, every row has label 1."""

    times: Tensor
    keys: Tensor
    items: Tensor

    def __init__(self, config: Any, dataset: Any, label: int) -> None:
        super().__init__()
        rows, self.width = dataset.inter_feat, config["MAX_ITEM_LIST_LENGTH"]
        self.user_field, self.time_field = dataset.uid_field, dataset.time_field
        if self.time_field not in rows:
            raise ValueError(f"Histories need the time of each row. Add '{self.time_field}' to load_col.")
        labels = rows[dataset.label_field] if dataset.label_field in rows else torch.ones(len(rows))
        times, ranks = rows[self.time_field].unique(return_inverse=True)
        keys, order = ((rows[self.user_field] << 32) + ranks)[labels == label].sort(stable=True)
        items = torch.cat([torch.zeros(1, dtype=torch.long), rows[dataset.iid_field][labels == label][order]])
        for name, values in {"times": times, "keys": keys, "items": items}.items():
            self.register_buffer(name, values, persistent=False)

    def forward(self, interaction: Any) -> Tensor:
        """[B, T] the latest items strictly before each row's time, padded on the right. A full sort has no time."""
        first, rank = interaction[self.user_field] << 32, len(self.times)
        if self.time_field in interaction:
            rank = torch.searchsorted(self.times, interaction[self.time_field].contiguous())  # type: ignore[assignment]
        end = torch.searchsorted(self.keys, first + rank)
        start = torch.maximum(torch.searchsorted(self.keys, first), end - self.width)
        places = start[:, None] + torch.arange(self.width, device=end.device)
        return self.items[(places + 1) * (places < end[:, None])]
