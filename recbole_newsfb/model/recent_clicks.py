"""Everyone's recent clicks on each article, for freshness on the live track.

Counts move once a minute, so that the requests of one minute share them, and none includes its own minute.
"""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from recbole_newsfb.data.columns import NEVER
from recbole_newsfb.model.counting.counters import Counters
from recbole_newsfb.units import MINUTE

HALF_LIVES = np.array([4, 30, 240])  # minutes
RATES = (np.log(2) / HALF_LIVES)[:, None]
FORGOTTEN = 40 * int(HALF_LIVES.max())  # minutes after which a click counts for nothing


class Heat(NamedTuple):
    heat: np.ndarray  # [items, half-lives] log of the sum over clicks of exp(rate * minute)


class RecentClicks(Counters):
    """Ranking counts the clicks as they pass. Training asks about any time, and looks it up in the log."""

    def __init__(self, dataset: Any) -> None:
        self.history = ClickHistory(dataset)
        super().__init__(dataset.item_num, [len(values) for values in dataset.contexts.values()], capacity=0)

    def new_state(self) -> Heat:
        return Heat(np.full((self.n_items, len(HALF_LIVES)), -np.inf))

    def count_until(self, time: int) -> None:
        start = self.cursor[0]
        stop = self.cursor[0] = max(start, self.waiting.time.searchsorted(time // MINUTE * MINUTE))
        items, minutes = self.waiting.item[start:stop], self.waiting.time[start:stop] // MINUTE
        for heat, rate in zip(self.state.heat.T, RATES, strict=True):
            np.logaddexp.at(heat, items, rate * minutes)

    def log_counts(self, times: Tensor, items: Tensor, training: bool) -> tuple[Tensor, Tensor]:
        """log(1 + decayed clicks) of [C] or [B, C] items, as [half-lives, rows, C], and each request's row."""
        minutes, rows = times.cpu().numpy() // MINUTE, np.arange(len(times))
        if items.dim() == 1:
            minutes, rows = np.unique(minutes, return_inverse=True)
        wanted = np.broadcast_to(items.cpu().numpy(), (len(minutes), items.shape[-1]))
        logs = self.history.at(minutes, wanted) if training else self._counted(minutes, wanted)
        return F.softplus(torch.from_numpy(logs).to(items.device)), torch.from_numpy(rows).to(items.device)

    def _counted(self, minutes: np.ndarray, items: np.ndarray) -> np.ndarray:
        logs = np.empty((len(HALF_LIVES), *items.shape), np.float32)
        for row in minutes.argsort(kind="stable"):
            self.count_until(minutes[row] * MINUTE)
            logs[:, row] = self.state.heat.take(items[row], axis=0).T - RATES * minutes[row]
        return logs


class ClickHistory:
    """Each article's decayed clicks as they stood at any minute of a fold.

    The articles' timelines are laid end to end, far enough apart for each to be forgotten before the next begins.
    One running sum and one search then serve them all.
    """

    def __init__(self, dataset: Any) -> None:
        self.dataset = dataset

    def at(self, minutes: np.ndarray, items: np.ndarray) -> np.ndarray:
        """[half-lives, rows, C] log of the decayed clicks before each row's minute."""
        stride, first, keys, logs = self._timeline
        wanted = (items * stride + (minutes - first).clip(0, stride - 1)[:, None]).T  # in rising order, it is quicker
        before = keys.searchsorted(wanted) - 1
        elapsed = (wanted - keys.take(before)).astype(np.float32)
        return (logs.take(before, axis=1) - RATES[..., None].astype(np.float32) * elapsed).swapaxes(1, 2)

    @cached_property
    def _timeline(self) -> tuple[int, int, np.ndarray, np.ndarray]:
        clicks = self.dataset.fold.stream(-NEVER, NEVER)
        minutes = clicks.time // MINUTE
        stride = int(minutes[-1] - minutes[0]) + FORGOTTEN
        keys = clicks.item.astype(np.int64) * stride + minutes - minutes[0]
        keys, counts = np.unique(np.append(-FORGOTTEN, keys), return_counts=True)  # every search finds a key before it
        logs = np.logaddexp.accumulate(np.log(counts) + RATES * keys, axis=1) - RATES * keys
        return stride, int(minutes[0]), keys, logs.astype(np.float32)
