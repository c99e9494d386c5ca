"""Convert's rules for sessions, applied to clicks that come a batch at a time.

Each batch is joined with the remembered rows of its sessions, and cut and cleaned by the functions that convert uses.
"""

from collections import Counter
from typing import NamedTuple

import numpy as np
import pandas as pd

from recbole_newsfb.convert.keys import TIE_BITS, pair_key
from recbole_newsfb.convert.options import Rules
from recbole_newsfb.convert.repeats import Repeats, derived_dwell, find_repeats
from recbole_newsfb.convert.sessions import changes, session_starts
from recbole_newsfb.data.columns import NEVER, Ragged
from recbole_newsfb.limits import MAX_SESSION
from recbole_newsfb.units import HOUR

MEMORY = 4 * HOUR  # how long a row is remembered, beyond the pause that ends a session
NO_CLICK = -1  # as an item: a row that only shows that its session goes on. Item 0 is a click that does not count
# The columns of a remembered row. OWNER is whose clicks are cut into sessions: see `_owners`. MOMENT is the time,
# with its tie_order in the last bits. DWELL is as logged, in milliseconds, or -1. OPENED is when its session began.
OWNER, READER, MOMENT, ITEM, DWELL, SESSION, OPENED = range(7)
GROWTH = 6  # each sorted run of rows is so many times as long as the next, at least


class RawClicks(NamedTuple):
    """Rows in any order."""

    ids: np.ndarray  # key_of the session id; 0 is none
    readers: np.ndarray  # likewise
    moments: np.ndarray
    items: np.ndarray
    dwell: np.ndarray | None  # seconds; None is to be derived


class Counted(NamedTuple):
    """The rows of a batch that count, and what they change in the clicks counted before."""

    rows: np.ndarray
    sessions: np.ndarray  # their keys
    who: np.ndarray  # their reader, or else their session id
    dwell: np.ndarray  # as in a Stream
    revised_sessions: np.ndarray  # those whose last counted click may have another reading time now
    revised_dwell: np.ndarray
    unmet: np.ndarray  # the rows, clicks or not, whose owner had none at that moment in an earlier batch


def cut(owners: np.ndarray, times: np.ndarray, without_id: np.ndarray, rules: Rules) -> np.ndarray:
    """Marks the rows that open a session. A reader's clicks without a session id are always cut."""
    starts = session_starts(owners, times, rules.sessions, rules.pause)
    if rules.sessions == "provider" and without_id.any():
        starts |= without_id & session_starts(owners, times, "idle", rules.pause)
    return starts


def tidy(
    sessions: np.ndarray, times: np.ndarray, items: np.ndarray, dwell: np.ndarray | None, repeats: bool
) -> tuple[np.ndarray, Repeats]:
    """The rows that are clicks on articles, and which of those repeat. As in convert, gaps are measured first."""
    if dwell is None:
        clicks, dwell = items != NO_CLICK, np.empty(len(items))
        dwell[clicks] = derived_dwell(times[clicks], changes(sessions[clicks]))
    rows = np.flatnonzero(items > 0)
    return rows, find_repeats(sessions[rows], items[rows], times[rows], dwell[rows], repeats)


class OpenSessions:
    """The rows of the last few hours, in a few sorted runs, so that a batch costs no more on a busier site."""

    def __init__(self, rules: Rules, repeats: bool, rows: np.ndarray | None = None) -> None:
        self.rules, self.repeats, self.span = rules, repeats, MEMORY + rules.pause
        self._runs: list[tuple[np.ndarray, np.ndarray]] = []  # the owners apart, to be searched; and the rows
        self._oldest = 0  # earlier moments are forgotten
        if rows is not None:
            self._remember(rows)

    def rows(self) -> np.ndarray:
        rows = np.concatenate([np.zeros((0, OPENED + 1), np.int64), *(rows for _, rows in self._runs)])
        return rows[rows[:, MOMENT] >= self._oldest]

    def move_to(self, time: int) -> None:
        self._oldest = time - self.span << TIE_BITS

    def seed(self, batch: RawClicks, sessions: np.ndarray, opened: np.ndarray) -> None:
        """Remember clicks that convert has cut and cleaned, and a model has counted under these session keys."""
        rows = self._table(batch, self._owners(batch.ids, batch.readers)[0])
        rows[:, SESSION], rows[:, OPENED] = sessions, opened
        self._remember(rows)

    def add(self, batch: RawClicks, dropped: Counter[str]) -> Counted:
        owners, known = self._owners(batch.ids, batch.readers)
        rows = np.concatenate([known, self._table(batch, owners)])
        order = np.lexsort((rows[:, MOMENT], rows[:, OWNER]))
        rows, new = rows.take(order, axis=0), order >= len(known)
        times = rows[:, MOMENT] >> TIE_BITS
        starts = self._name_sessions(rows, times, new)
        sessions, items = np.cumsum(starts), rows[:, ITEM]

        endless = new & (np.arange(len(rows)) - np.flatnonzero(starts)[sessions - 1] >= MAX_SESSION)
        dropped["over_long_session"] += int(np.count_nonzero(endless & (items > 0)))
        items[endless] = 0
        dwell = None if batch.dwell is None else np.where(rows[:, DWELL] < 0, np.nan, rows[:, DWELL] / 1000)
        clicks, found = tidy(sessions, times, items, dwell, self.repeats)
        fresh, kept = new[clicks], found.kept
        if not self.repeats and (new[:-1] & ~new[1:] & ~starts[1:]).any():  # late, and counted at its later click
            pairs = sessions[clicks] << 31 | items[clicks]
            found.reread[kept & fresh & np.isin(pairs, pairs[~fresh])] = True
            kept = found.kept
        for reason, marks in (("repeated_row", found.twice), ("reload", found.reload), ("reread", found.reread)):
            dropped[reason] += int(np.count_nonzero(marks & fresh))
        self._remember(rows[new & ~endless])

        counted, seconds = clicks[kept & fresh], found.dwell[kept & fresh]
        if batch.dwell is None:
            seconds[np.append(starts[1:], True)[counted]] = -1
        earlier = np.flatnonzero(kept & ~fresh)[::-1]
        last = earlier[changes(sessions[clicks[earlier]])]
        last = last if batch.dwell is None else last[~np.isnan(found.dwell[last])]
        readers = rows[counted, READER]
        who = np.where(readers != 0, readers, rows[counted, OWNER])
        revised = rows[clicks[last], SESSION], found.dwell[last]
        firsts = changes(rows[:, OWNER]) | changes(rows[:, MOMENT])  # a remembered row comes before its copies
        unmet = order[new[firsts][np.cumsum(firsts) - 1]] - len(known)
        return Counted(order[counted] - len(known), rows[counted, SESSION], who, seconds, *revised, unmet)

    def keys(self, ids: np.ndarray, readers: np.ndarray, opened: np.ndarray, at: int) -> np.ndarray:
        """The keys under which the clicks of some requests' sessions were counted, if they were."""
        owners, known = self._owners(ids, readers)
        known = known[known[:, MOMENT] >> TIE_BITS <= at]
        if not len(known):
            return ids
        known = known[np.lexsort((known[:, MOMENT], known[:, OWNER]))]
        last = known[known[:, OWNER].searchsorted(owners, "right") - 1]
        uncut = (ids != 0) & (self.rules.sessions == "provider") | (opened > NEVER // 2)
        current = uncut | (last[:, MOMENT] >> TIE_BITS >= opened)
        return np.where(last[:, OWNER] == owners, last[:, SESSION] * current, ids)

    def _owners(self, ids: np.ndarray, readers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's owner, and the remembered rows that may share one.

        A session id belongs to the first reader who had it, and to its rows without a reader. Any other reader has
        an owner of their own, as have a reader's rows without a session id.
        """
        if not readers.any():
            return ids, self._find(ids)
        apart = pair_key(ids, readers)
        known = self._find(np.concatenate([ids, apart]))
        codes, distinct = pd.factorize(np.concatenate([known[:, OWNER], ids, apart]))
        of_known, of_id, of_apart = codes[: len(known)], codes[len(known) : -len(ids)], codes[-len(ids) :]
        claims, first = np.concatenate([known[:, READER], readers]), np.zeros(len(distinct), np.int64)
        named = np.flatnonzero(claims)[::-1]
        first[codes[named]] = claims[named]
        others = (readers != 0) & (readers != first[of_id]) | (of_apart <= of_known.max(initial=-1)) | (ids == 0)
        return np.where(others, apart, ids), known

    def _name_sessions(self, rows: np.ndarray, times: np.ndarray, new: np.ndarray) -> np.ndarray:
        """Fills in SESSION and OPENED, and marks the rows that open a session. Those under way keep their keys."""
        owners, readers = rows[:, OWNER], rows[:, READER]
        if self.rules.sessions == "span":  # its first rows may have been forgotten
            times = np.where(changes(owners) & ~new, rows[:, OPENED], times)
        without_id = owners == pair_key(np.zeros(1, np.int64), readers)
        starts = cut(owners, times, without_id, self.rules)
        sessions, first = np.cumsum(starts) - 1, np.flatnonzero(starts)
        uncut = ~without_id[first] & (self.rules.sessions == "provider")
        salt = np.where(uncut, readers[first], times[first])
        keys = np.where(salt == 0, owners[first], pair_key(owners[first], salt))
        keys[sessions[~new]] = rows[~new, SESSION]
        rows[:, SESSION], rows[:, OPENED] = keys[sessions], times[first][sessions]
        return starts

    @staticmethod
    def _table(batch: RawClicks, owners: np.ndarray) -> np.ndarray:
        rows = np.empty((len(owners), OPENED + 1), np.int64)
        rows[:, OWNER], rows[:, READER], rows[:, MOMENT], rows[:, ITEM] = owners, *batch[1:4]
        rows[:, DWELL] = -1 if batch.dwell is None else np.where(np.isnan(batch.dwell), -1, np.rint(batch.dwell * 1000))
        return rows

    def _find(self, owners: np.ndarray) -> np.ndarray:
        owners = np.sort(owners)
        owners, found = owners[changes(owners)], [np.zeros((0, OPENED + 1), np.int64)]
        for keys, rows in self._runs:
            starts = keys.searchsorted(owners)
            held = keys.take(starts, mode="clip") == owners
            if held.any():
                starts = starts[held]
                places = Ragged.spans(starts, keys.searchsorted(owners[held], "right") - starts).values
                found.append(rows.take(places, axis=0))
        rows = np.concatenate(found)
        return rows[rows[:, MOMENT] >= self._oldest]

    def _remember(self, rows: np.ndarray) -> None:
        while self._runs and len(self._runs[-1][0]) < GROWTH * max(len(rows), 256):
            rows = np.concatenate([self._runs.pop()[1], rows])
        recent = np.flatnonzero(rows[:, MOMENT] >= self._oldest)
        if len(recent):
            rows = rows.take(recent[np.argsort(rows[recent, OWNER], kind="stable")], axis=0)
            self._runs.append((rows[:, OWNER].copy(), rows))
