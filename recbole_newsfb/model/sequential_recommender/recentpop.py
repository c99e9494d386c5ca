"""RecentPop: the most clicked articles of the last hour.

Reference: Moreira et al., "News Session-Based Recommendations using Deep Neural Networks", DLRS 2018.
"""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from recbole_newsfb.data.columns import Stream
from recbole_newsfb.data.times import duration
from recbole_newsfb.model.counting import CountingRecommender
from recbole_newsfb.model.counting.compiled import inlined, kernel
from recbole_newsfb.model.counting.counters import Counters, count_next, is_due
from recbole_newsfb.model.counting.ring import Ring, click_at


class Window(NamedTuple):
    ring: Ring
    counts: np.ndarray  # [items] clicks in the window
    gone: np.ndarray  # [1] the number of the last click that has left it


class WindowCounters(Counters):
    def new_state(self) -> Window:
        return Window(super().new_state(), np.zeros(self.n_items, np.float32), np.zeros(1, np.int64))

    def count_until(self, time: int) -> None:
        _count_until(self.state, self.waiting, self.cursor, time)


class RecentPop(CountingRecommender):
    """Clicks in the `window` before the request. On the frozen track, the window ends with the training data."""

    inputs = ("request_time",)
    ignores_session = True

    def __init__(self, config: Any, dataset: Any) -> None:
        super().__init__(config, dataset)
        self.window, self.live = duration("window", config["window"]), config["track"] == "live"
        sizes = [len(values) for values in dataset.contexts.values()]
        memory = config["click_memory"]
        self.counters = WindowCounters(self.n_items, sizes, memory, lookback=memory).following(dataset)

    def full_sort_predict(self, interaction: Any) -> Tensor:
        interaction = self.complete(interaction) if self.complete else interaction
        counters, times = self.counters, interaction["request_time"].cpu().numpy()
        scores = _scores(counters.state, counters.waiting, counters.cursor, times, self.window, self.live)
        return torch.from_numpy(scores).to(self.device)


@inlined
def _forget_oldest(state: Window) -> None:
    state.gone[0] += 1
    state.counts[click_at(state.ring, state.gone[0])["item"]] -= 1


@kernel
def _count_until(state: Window, waiting: Stream, cursor: np.ndarray, time: int) -> None:
    ring = state.ring
    while is_due(waiting, cursor, time):
        if ring.count[0] - state.gone[0] == len(ring.clicks):
            _forget_oldest(state)
        state.counts[click_at(ring, count_next(ring, waiting, cursor))["item"]] += 1


@kernel
def _scores(state: Window, waiting: Stream, cursor: np.ndarray, times: np.ndarray, span: int, live: bool) -> np.ndarray:
    ring, scores = state.ring, np.empty((len(times), len(state.counts)), np.float32)
    for row, time in enumerate(times):
        _count_until(state, waiting, cursor, time)
        latest = click_at(ring, ring.count[0])["time"]
        while state.gone[0] < ring.count[0] and click_at(ring, state.gone[0] + 1)["time"] < latest - span:
            _forget_oldest(state)
        for item, count in enumerate(state.counts):
            scores[row, item] = count
        # Scoring must not change the state, so clicks that expired since the latest one are subtracted here.
        number = state.gone[0] + 1
        while live and number <= ring.count[0] and click_at(ring, number)["time"] < time - span:
            scores[row, click_at(ring, number)["item"]] -= 1
            number += 1
    return scores
