"""Everyone's recent clicks on each article, for freshness.

Counts move once a minute, so that the requests of one minute share them, and none includes its own minute.
They stand as they did at the latest click counted: on the frozen track, they do not fade while the test goes on.
"""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from recbole_newsfb.data.columns import NEVER
from recbole_newsfb.data.times import duration
from recbole_newsfb.model.counting.counters import Counters
from recbole_newsfb.units import MINUTE

CROWD = 1000  # the site's clicks are scaled down to at most this many, so that busy hours are like quiet ones
FORGOTTEN = 40  # half-lives after which a click counts for nothing


class Heat(NamedTuple):
    heat: np.ndarray  # [items] log of the sum over clicks of exp(rate * minute); item 0 has everyone's
    latest: np.ndarray  # [1] the minute of the latest click


class RecentClicks(Counters):
    """Ranking counts the clicks as they pass. Training asks about any time, and looks it up in the log."""

    def __init__(self, config: Any, dataset: Any) -> None:
        self.rate = np.log(2) * MINUTE / duration("freshness_half_life", config["freshness_half_life"])
        self.history = ClickHistory(dataset, self.rate)
        super().__init__(dataset.item_num, [len(values) for values in dataset.contexts.values()], capacity=0)

    def new_state(self) -> Heat:
        return Heat(np.full(self.n_items, -np.inf), np.zeros(1, np.int64))

    def count_until(self, time: int) -> None:
        start = self.cursor[0]
        stop = self.cursor[0] = max(start, self.waiting.time.searchsorted(time // MINUTE * MINUTE))
        if stop > start:
            items, minutes = self.waiting.item[start:stop], self.waiting.time[start:stop] // MINUTE
            np.logaddexp.at(self.state.heat, np.append(items, np.zeros_like(items)), self.rate * np.tile(minutes, 2))
            self.state.latest[0] = max(self.state.latest[0], minutes[-1])

    def at(self, times: Tensor, items: Tensor, training: bool) -> tuple[Tensor, Tensor]:
        """[B, C] log(1 + clicks) of [C] or [B, C] items, and [B] the minute of the latest click counted."""
        minutes, rows = times.cpu().numpy() // MINUTE, np.arange(len(times))
        if items.dim() == 1:
            minutes, rows = np.unique(minutes, return_inverse=True)
        wanted = np.broadcast_to(items.cpu().numpy(), (len(minutes), items.shape[-1]))
        logs, totals, latest = self.history.at(minutes, wanted) if training else self._counted(minutes, wanted)
        scale = torch.tensor(CROWD / (CROWD + np.exp(totals)), dtype=torch.float32)
        clicks = torch.from_numpy(logs).clamp_(min=-FORGOTTEN).exp_().mul_(scale[:, None]).log1p_()
        return clicks.to(items.device)[rows] * (items > 0), torch.tensor(latest[rows], device=items.device)

    def _counted(self, minutes: np.ndarray, items: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        logs, totals, latest = np.empty(items.shape, np.float32), np.empty(len(items)), np.empty_like(minutes)
        for row in minutes.argsort(kind="stable"):
            self.count_until(minutes[row] * MINUTE)
            heat, (latest[row],) = self.state
            logs[row], totals[row] = heat.take(items[row]) - self.rate * latest[row], heat[0] - self.rate * latest[row]
        return logs, totals, latest


class ClickHistory:
    """Each article's decayed clicks as they stood at any minute of a fold.

    The articles' timelines are laid end to end, far enough apart for each to be forgotten before the next begins.
    One running sum and one search then serve them all. The first timeline has everyone's clicks.
    """

    def __init__(self, dataset: Any, rate: float) -> None:
        self.dataset, self.rate = dataset, rate

    def at(self, minutes: np.ndarray, items: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The log of [rows, C] items' clicks before each row's minute, that of all clicks, and the latest's minute."""
        stride, origin, keys, logs = self._timeline
        everyone = keys.searchsorted((minutes - origin).clip(0, stride - 1)) - 1
        latest = keys[everyone]
        wanted = (items * stride + latest[:, None]).T  # searching is quicker in rising order
        before = keys.searchsorted(wanted, side="right") - 1
        elapsed = (wanted - keys.take(before)).astype(np.float32)
        return (logs.take(before) - np.float32(self.rate) * elapsed).T, logs[everyone], latest + origin

    @cached_property
    def _timeline(self) -> tuple[int, int, np.ndarray, np.ndarray]:
        clicks = self.dataset.fold.stream(-NEVER, NEVER)
        origin = int(clicks.time[0] // MINUTE)
        minutes = clicks.time // MINUTE - origin
        stride = int(minutes[-1] + FORGOTTEN * np.log(2) / self.rate) + 2
        parts: list[Any] = [[-1], minutes, clicks.item.astype(np.int64) * stride + minutes]  # -1 ends any search
        keys, counts = np.unique(np.concatenate(parts), return_counts=True)
        logs = np.append(-np.inf, np.log(counts[1:]))
        logs = np.logaddexp.accumulate(logs + self.rate * keys) - self.rate * keys
        return stride, origin, keys, logs.astype(np.float32)
