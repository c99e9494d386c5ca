"""Holding back the clicks that run ahead of everyone else's."""

import numpy as np

from recbole_newsfb.convert.clocks import Clock
from recbole_newsfb.data.columns import Stream
from recbole_newsfb.units import HOUR


class Gate:
    """A click ahead of the clock may be the first after a quiet night, or from a wrong clock. The next ones tell."""

    def __init__(self, clock: Clock, held: Stream | None = None) -> None:
        self.clock, self.held = clock, held

    def admit(self, clicks: Stream, who: np.ndarray, busy: float, now: int | None) -> tuple[Stream, int]:
        """The clicks that count from now on, and how many held ones have turned out wrong.

        Both streams are in time order. `now` is the machine's time, if these clicks may be live.
        """
        clock, before, wrong = self.clock, self.clock.agreed, 0
        clock.advance(clicks.time, who, busy)
        if now is not None and now - clock.agreed < HOUR:  # a live stream, in which only the future is too far ahead
            clock.limit = max(clock.limit, now)
        if (held := self.held) is not None:
            if clock.agreed > before and clicks.time[0] <= clock.limit:  # the others have gone on without them
                near = int(held.time.searchsorted(clock.limit + HOUR, "right"))
                held, wrong = held.rows(0, near), len(held.time) - near
            clicks = held.merged(clicks)
        due, size = int(clicks.time.searchsorted(clock.limit, "right")), len(clicks.time)
        self.held = clicks.take(np.arange(due, size)) if due < size else None
        return clicks.rows(0, due), wrong
