"""Each article's share of everyone's recent clicks, at several half-lives, for freshness.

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

HALF_LIVES = np.array([1, 8, 64])  # as multiples of `freshness_half_life`
PRIOR = 1000  # clicks added to the site's, so that the few of a quiet hour make no large share
FORGOTTEN = 40  # half-lives after which a click counts for nothing


class Heat(NamedTuple):
    heat: np.ndarray  # [items, half-lives] log of the sum over clicks of exp(rate * minute); item 0 has everyone's
    latest: np.ndarray  # [1] the minute of the latest click


class RecentClicks(Counters):
    """Ranking counts the clicks as they pass. Training asks about any time, and looks it up in the log."""

    def __init__(self, config: Any, dataset: Any) -> None:
        self.rates = np.log(2) * MINUTE / duration("freshness_half_life", config["freshness_half_life"]) / HALF_LIVES
        self.history = ClickHistory(dataset, self.rates)
        super().__init__(dataset.item_num, [len(values) for values in dataset.contexts.values()], capacity=0)

    def new_state(self) -> Heat:
        return Heat(np.full((self.n_items, len(HALF_LIVES)), -np.inf), np.zeros(1, np.int64))

    def count_until(self, time: int) -> None:
        start = self.cursor[0]
        stop = self.cursor[0] = max(start, self.waiting.time.searchsorted(time // MINUTE * MINUTE))
        if stop > start:
            items, minutes = self.waiting.item[start:stop], self.waiting.time[start:stop] // MINUTE
            logs = np.tile(minutes, 2)[:, None] * self.rates
            np.logaddexp.at(self.state.heat, np.append(items, np.zeros_like(items)), logs)
            self.state.latest[0] = max(self.state.latest[0], minutes[-1])

    def at(self, times: Tensor, items: Tensor, weights: Tensor, training: bool) -> tuple[Tensor, Tensor]:
        """[B, C] log(1 + the weighted sum of the shares) of [C] or [B, C] items, and [B] the latest click's minute."""
        minutes, rows = times.cpu().numpy() // MINUTE, np.arange(len(times))
        if items.dim() == 1:
            minutes, rows = np.unique(minutes, return_inverse=True)
        wanted = np.broadcast_to(items.cpu().numpy(), (len(minutes), items.shape[-1]))
        logs, totals, latest = self.history.at(minutes, wanted) if training else self._counted(minutes, wanted)
        counts = torch.from_numpy(logs).to(items.device).clamp_(min=-FORGOTTEN).exp_()
        weights = weights / torch.tensor(PRIOR + np.exp(totals), dtype=torch.float32, device=items.device)
        clicks = (weights[:, None] @ counts).squeeze(1).log1p()
        return clicks[rows] * (items > 0), torch.tensor(latest[rows], device=items.device)

    def _counted(self, minutes: np.ndarray, items: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """As `ClickHistory.at`."""
        logs = np.empty((len(items), len(HALF_LIVES), items.shape[1]), np.float32)
        totals, latest = np.empty(logs.shape[:2]), np.empty_like(minutes)
        for row in minutes.argsort(kind="stable"):
            self.count_until(minutes[row] * MINUTE)
            heat, (latest[row],) = self.state
            now = self.rates * latest[row]
            logs[row], totals[row] = heat.take(items[row], axis=0).T - now[:, None], heat[0] - now
        return logs, totals, latest


class ClickHistory:
    """Each article's decayed clicks as they stood at any minute of a fold.

    The articles' timelines are laid end to end, far enough apart for each to be forgotten before the next begins.
    One running sum and one search then serve them all. The first timeline has everyone's clicks.
    """

    def __init__(self, dataset: Any, rates: np.ndarray) -> None:
        self.dataset, self.rates = dataset, rates

    def at(self, minutes: np.ndarray, items: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Before each row's minute: the log of the [rows, half-lives, C] clicks of [rows, C] items, that of
        [rows, half-lives] all clicks, and [rows] the latest's minute.
        """
        stride, origin, keys, logs = self._timeline
        everyone = keys.searchsorted((minutes - origin).clip(0, stride - 1)) - 1
        latest = keys[everyone]
        wanted = items * stride + latest[:, None]
        before = keys.searchsorted(wanted.T, side="right").T - 1  # searching is quicker in rising order
        elapsed = (wanted - keys.take(before)).astype(np.float32)
        faded = logs.take(before, axis=1) - self.rates.astype(np.float32)[:, None, None] * elapsed
        return faded.swapaxes(0, 1), logs[:, everyone].T, latest + origin

    @cached_property
    def _timeline(self) -> tuple[int, int, np.ndarray, np.ndarray]:
        clicks = self.dataset.fold.stream(-NEVER, NEVER)
        origin = int(clicks.time[0] // MINUTE)
        minutes = clicks.time // MINUTE - origin
        stride = int(minutes[-1] + FORGOTTEN * np.log(2) / self.rates.min()) + 2
        parts: list[Any] = [[-1], minutes, clicks.item.astype(np.int64) * stride + minutes]  # -1 ends any search
        keys, counts = np.unique(np.concatenate(parts), return_counts=True)
        logs, growth = np.append(-np.inf, np.log(counts[1:])), self.rates[:, None] * keys
        logs = np.logaddexp.accumulate(logs + growth, axis=1) - growth
        return stride, origin, keys, logs.astype(np.float32)
