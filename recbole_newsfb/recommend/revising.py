"""Mending the reading time of a click that has been observed, after a reload or a visit to another page."""

from typing import Any

import numpy as np
import pandas as pd

from recbole_newsfb.data.columns import Stream
from recbole_newsfb.model.counting.compiled import kernel
from recbole_newsfb.model.counting.ring import Ring, click_at, last_of_session


def revise_dwell(counters: Any, held: Stream | None, sessions: np.ndarray, dwell: np.ndarray) -> None:
    """Each session's last click gets its `dwell`, whether it is held, waiting or counted."""
    for clicks in (held, counters.uncounted()):
        if clicks is not None and len(clicks.time):
            codes, distinct = pd.factorize(np.concatenate([sessions, clicks.session]))
            last = np.full(len(distinct), -1)
            last[codes[len(sessions) :]] = np.arange(len(clicks.time))
            rows = last[codes[: len(sessions)]]
            clicks.dwell[rows[rows >= 0]] = dwell[rows >= 0]
            sessions, dwell = sessions[rows < 0], dwell[rows < 0]
    ring = getattr(counters.state, "ring", counters.state)
    if isinstance(ring, Ring):
        _in_ring(ring, sessions, dwell.astype(np.float64))


@kernel
def _in_ring(ring: Ring, sessions: np.ndarray, dwell: np.ndarray) -> None:
    for row, session in enumerate(sessions):
        number = last_of_session(ring, session)
        if number:
            click_at(ring, number)["dwell"] = dwell[row]
