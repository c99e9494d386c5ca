"""The one sessioniser: orders clicks, cuts them into sessions and names these."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from recbole_newsfb.convert.keys import tie_order
from recbole_newsfb.convert.log import UNKNOWN


def in_order(events: pd.DataFrame, key: str, article_keys: np.ndarray | None = None) -> pd.DataFrame:
    """Sort by `key` and time. Equal times follow the source's `order`, and then a hash.

    The order of rows must not matter, and the order of ids would be a pattern for models to learn.
    With `article_keys`, the hash is one that serving can compute too.
    """
    times = events["time"].to_numpy()
    place = _pack(events[key].to_numpy(), times)
    # Most logs come in time order. Sorting keys with their rows is quick, and leaves the second sort little to do.
    order = np.sort(events[key].to_numpy().astype(np.int64) << 32 | np.arange(len(times))) & 0xFFFFFFFF
    steps = np.diff(place[order])
    if (steps < 0).any():
        order = order[np.argsort(place[order], kind="stable")]
        steps = np.diff(place[order])
    same = steps == 0
    tied = np.flatnonzero(np.append(same, False) | np.append(False, same))
    if len(tied):
        rows = events.take(order[tied])
        scramble = pd.util.hash_pandas_object(rows[["article_id", "time"]], index=False).to_numpy()
        if article_keys is not None:
            scramble = tie_order(article_keys[rows["article_id"]], rows["time"].to_numpy())
        keys = [place[order[tied]], rows.get("order", scramble), scramble, *(rows[name] for name in rows)]
        order[tied] = order[tied][np.lexsort(keys[::-1])]
    return select(events, order)


def select(events: pd.DataFrame, rows: np.ndarray) -> pd.DataFrame:
    """Rows by mask or position, without the 8 bytes a row that pandas would spend on an index."""
    return pd.DataFrame({name: events[name].to_numpy()[rows] for name in events}, copy=False)


def changes(values: pd.Series | np.ndarray) -> np.ndarray:
    """Marks the first row of each run of equal values."""
    values = np.asarray(values)
    first = np.ones(len(values), bool)
    first[1:] = values[1:] != values[:-1]
    return first


def session_starts(keys: np.ndarray, times: np.ndarray, rule: str, limit: int) -> np.ndarray:
    """Marks the clicks that open a session, among clicks sorted by key and time.

    `provider` cuts between keys only, `idle` also at a gap of `limit` or more, and `span` once `limit` has
    passed since the session's first click.

    >>> session_starts(np.zeros(5), np.array([0, 20, 30, 55, 60]), "span", 30).astype(int)
    array([1, 0, 1, 0, 1])
    """
    starts = changes(keys)
    if rule == "provider":
        return starts
    gaps = np.diff(times, prepend=times[:1])
    starts |= gaps >= limit
    if rule == "span":
        clock = np.cumsum(np.where(starts, limit, gaps))  # never runs back, so it can be searched
        opened = np.flatnonzero(starts)
        while len(opened):
            following = np.searchsorted(clock, clock[opened] + limit)
            following = following[following < len(starts)]
            opened = following[~starts[following]]
            starts[opened] = True
    return starts


@dataclass
class Sessions:
    """Every session that was cut, sorted by key and start."""

    key: np.ndarray  # index into key_names: the provider's session, or the reader
    start: np.ndarray  # epoch ms
    key_names: pa.Array

    def names(self) -> pa.Array:
        """The key's id, followed by #2, #3 and so on for its later sessions."""
        names = self.key_names.take(self.key)
        rows = np.arange(len(self.key))
        number = rows - np.maximum.accumulate(np.where(changes(self.key), rows, 0)) + 1
        if (number == 1).all():
            return names
        mark = unused_mark(self.key_names, "#")
        suffix = pa.array(number, mask=number == 1).cast(pa.string())
        return pc.binary_join_element_wise(names, suffix, mark, null_handling="skip")

    def at(self, keys: np.ndarray, times: np.ndarray) -> np.ndarray:
        """The key's latest session to have started by each time, or UNKNOWN."""
        place = _pack(np.append(self.key, keys), np.append(self.start, times))
        latest = np.searchsorted(place[: len(self.key)], place[len(self.key) :], "right") - 1
        return np.where(self.key[latest] == keys, latest, UNKNOWN)

    def names_at(self, keys: np.ndarray, times: np.ndarray) -> pa.Array:
        """The name of the key's latest session to have started by each time, else that of its first."""
        latest = self.at(keys, times)
        found = pa.array(latest, mask=latest == UNKNOWN)
        return pc.coalesce(self.names().take(found), self.key_names.take(pa.array(keys, mask=keys == UNKNOWN)))


def unused_mark(ids: pa.Array, sign: str) -> str:
    """A run of `sign` that no id holds, so that ids joined with it cannot collide."""
    mark = sign
    while pc.any(pc.match_substring(ids, mark)).as_py():
        mark += sign
    return mark


def _pack(keys: np.ndarray, times: np.ndarray) -> np.ndarray:
    """One int64 that sorts as (key, time) does, several times faster than the pair."""
    if not len(keys):
        return times
    offsets = times - times.min()
    if (int(keys.max()) + 2) * (int(offsets.max()) + 1) >= 2**63:
        offsets = np.unique(times, return_inverse=True)[1]
    offsets += keys.astype(np.int64) * (int(offsets.max()) + 1)
    return offsets
