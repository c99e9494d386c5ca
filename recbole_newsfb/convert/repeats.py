"""Reading times, reloads and rereads, for clicks sorted by session and time. Converting and serving share these."""

from typing import NamedTuple

import numpy as np

from recbole_newsfb.convert.sessions import changes

LONGEST_GAP = 1 << 50  # milliseconds; a longer one ends at a time that is unknown


class Repeats(NamedTuple):
    """Each row is in at most one of the first three, and stays if it is in none."""

    twice: np.ndarray  # the row before it, sent again
    reload: np.ndarray  # the same article again at once
    reread: np.ndarray  # a return to an earlier article
    dwell: np.ndarray  # of the rows that stay, with that of their reloads added

    @property
    def kept(self) -> np.ndarray:
        return ~(self.twice | self.reload | self.reread)


def derived_dwell(times: np.ndarray, starts: np.ndarray, false_gap: int | None = None) -> np.ndarray:
    """Seconds to the session's next click. Equal times say only that the clock is coarse."""
    gaps = np.zeros_like(times)
    gaps[:-1] = (times[1:] - times[:-1]) * ~starts[1:]
    return np.where((gaps > 0) & (gaps < LONGEST_GAP) & (gaps != (false_gap or 0)), gaps / 1000, np.nan)


def find_repeats(
    sessions: np.ndarray, articles: np.ndarray, times: np.ndarray, dwell: np.ndarray, allowed: bool = False
) -> Repeats:
    """Where repeats are `allowed`, only a row that was sent twice goes."""
    pairs = sessions.astype(np.int64) << 31 | articles
    fresh = changes(pairs)
    distinct = fresh | changes(times)
    again = np.zeros(len(pairs), bool)
    if allowed:
        fresh = distinct
    else:
        order = np.argsort(pairs, kind="stable")  # nearly sorted, and so quick
        again[order] = ~changes(pairs[order])
    if not fresh.all():
        once = np.fmax.reduceat(dwell, np.flatnonzero(distinct))
        runs, known = np.flatnonzero(fresh[distinct]), ~np.isnan(once)
        totals = np.add.reduceat(np.where(known, once, 0), runs, dtype=np.float64)
        dwell = np.full(len(pairs), np.nan, np.result_type(dwell, np.float32))
        dwell[fresh] = np.where(np.logical_or.reduceat(known, runs), totals, np.nan)
    return Repeats(~distinct, distinct & ~fresh, again & fresh, dwell)
