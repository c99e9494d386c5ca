"""A model's memory of everyone's clicks."""

import copy
from typing import Any, TypeVar

import numpy as np

from recbole_newsfb.data.columns import NEVER, Stream
from recbole_newsfb.data.shown import logged_lists
from recbole_newsfb.model.counting.compiled import inlined, kernel
from recbole_newsfb.model.counting.ring import Ring, append, packed

C = TypeVar("C", bound="Counters")


class Counters:
    """Counts in `state`, and a queue of clicks in `waiting` that have been observed but not yet counted.

    A click is counted only when a strictly later request comes. So as long as requests come in time order, none sees
    its future, however much has been observed. A scoring kernel takes `state`, `waiting` and `cursor`, and calls
    its `count_until` before each request. Scoring must not change the state in any other way.
    """

    waiting: Stream
    counts_lists = False  # whether its stream also has a row for each list shown

    def __init__(self, n_items: int, context_sizes: list[int], capacity: int, lookback: int = NEVER) -> None:
        """The ring holds `capacity` clicks. Only the latest `lookback` training clicks are counted."""
        self.n_items, self.context_sizes, self.capacity, self.lookback = n_items, context_sizes, capacity, lookback
        self._empty()

    def new_state(self) -> Any:
        """A named tuple of arrays, or of such tuples. Exports store the arrays under the fields' names."""
        return Ring.empty(self.n_items, self.capacity)

    def count_until(self, time: int) -> None:
        """Count the waiting clicks from strictly before a time."""
        count_until(self.state, self.waiting, self.cursor, time)

    def emptied(self: C) -> C:
        """New counters with the same settings."""
        counters = copy.copy(self)
        counters._empty()
        return counters

    def following(self: C, dataset: Any, until: int | None = None) -> C:
        """New counters that have observed a dataset's clicks before a time: by default, its training clicks."""
        counters = self.emptied()
        if (known := dataset.known_clicks()) is not None:
            start = known.time[-self.lookback] if len(known.time) > self.lookback else -NEVER
            fold, stop = dataset.fold, dataset.known_until if until is None else until
            counters.observe(fold.stream(start, stop))
            if self.counts_lists:
                counters.observe(logged_lists(fold, start, stop, fold.item_of))
        return counters

    def uncounted(self) -> Stream:
        return self.waiting.rows(self.cursor[0], len(self.waiting.time))

    def observe(self, clicks: Stream) -> None:
        """Add clicks to the queue, which stays in time order."""
        clicks = Stream(*(np.ascontiguousarray(new, old.dtype) for new, old in zip(clicks, self.waiting, strict=True)))
        waiting = self.uncounted()
        if len(waiting.time) or (clicks.time[1:] < clicks.time[:-1]).any():
            clicks = waiting.merged(clicks)
        self.waiting, self.cursor = clicks, np.zeros(1, np.int64)

    def _empty(self) -> None:
        self.state = self.new_state()
        self.cursor = np.zeros(1, np.int64)  # the first waiting click that has not been counted
        self.waiting = Stream(
            time=np.zeros(0, np.int64),
            item=np.zeros(0, np.int32),
            session=np.zeros(0, np.int64),
            reader=np.zeros(0, np.int64),
            context=np.zeros((0, len(self.context_sizes)), np.int8),
            dwell=np.zeros(0, np.float32),
            skipped=np.zeros(0, np.int32),
            skip_offsets=np.zeros(1, np.int64),
        )


@inlined
def count_next(ring: Ring, waiting: Stream, cursor: np.ndarray) -> int:
    """Move the first waiting click into the ring, and return its number there."""
    row = cursor[0]
    cursor[0] += 1
    session, reader, context = waiting.session[row], waiting.reader[row], packed(waiting.context[row])
    return append(ring, waiting.time[row], waiting.item[row], session, reader, context, waiting.dwell[row])


@inlined
def is_due(waiting: Stream, cursor: np.ndarray, time: int) -> bool:
    return cursor[0] < len(waiting.time) and waiting.time[cursor[0]] < time


@kernel
def count_until(ring: Ring, waiting: Stream, cursor: np.ndarray, time: int) -> None:
    while is_due(waiting, cursor, time):
        count_next(ring, waiting, cursor)
