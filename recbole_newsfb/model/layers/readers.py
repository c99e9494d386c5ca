"""A learned vector for each reader."""

from typing import Any

import torch
from torch import nn

from recbole_newsfb.model.layers.features import report_missing


def reader_embedding(config: Any, dataset: Any, size: int) -> nn.Embedding:
    """It starts at zero, so a reader whom training never met is the same as row 0, the unknown one."""
    rows = dataset.num(config["USER_ID_FIELD"])
    report_missing(dataset, {"reader ids": rows == 1})
    return nn.Embedding.from_pretrained(torch.zeros(rows, size), freeze=False, padding_idx=0)
