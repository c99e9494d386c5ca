"""Scoring a batch in chunks that fit in memory, however much the model holds for each row."""

from collections.abc import Callable
from typing import Any

import torch
from recbole.data.interaction import Interaction
from torch import Tensor
from torch.overrides import TorchFunctionMode

from recbole_newsfb.data.batch import take

MOST_NUMBERS = 1 << 27  # in one tensor: half a gigabyte
TRIAL_ROWS = 3


class InChunks:
    """A model's `full_sort_predict` or `predict`, on as many rows at once as fit.

    ENMF and TransRec build a [rows, articles, size] tensor, and ConvNCF an image for each pair. A trial on a few rows
    shows that, so no model need declare it.
    """

    def __init__(self, score: Callable[[Interaction], Tensor], articles: int) -> None:
        self.score, self.articles = score, articles
        self.rows: int | None = None

    def __call__(self, batch: Interaction) -> Tensor:
        if len(batch) <= TRIAL_ROWS:
            return self.score(batch)
        rows = self.rows = self.rows or max(1, MOST_NUMBERS // self._numbers_per_row(batch))
        if len(batch) <= rows:
            return self.score(batch)
        chunks = (take(batch, slice(start, start + rows)) for start in range(0, len(batch), rows))
        return torch.cat([self.score(chunk).flatten() for chunk in chunks])

    def _numbers_per_row(self, batch: Interaction) -> int:
        trial = take(batch, torch.arange(TRIAL_ROWS))  # a copy, since a model may write into its batch
        with torch.random.fork_rng(devices=[]), _Largest({TRIAL_ROWS, TRIAL_ROWS * self.articles}) as largest:
            self.score(trial)
        return max(1, largest.numbers // TRIAL_ROWS)


class _Largest(TorchFunctionMode):
    """Notes the size of the largest tensor that has one of these lengths."""

    def __init__(self, lengths: set[int]) -> None:
        super().__init__()
        self.lengths, self.numbers = lengths, 0

    def __torch_function__(self, func: Callable, types: Any, args: tuple = (), kwargs: dict | None = None) -> Any:
        result = func(*args, **(kwargs or {}))
        if isinstance(result, Tensor) and result.dim() and len(result) in self.lengths:
            self.numbers = max(self.numbers, result.numel())
        return result
