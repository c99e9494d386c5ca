"""Whose click it is: rules that keep strangers out of one another's sessions, in a user's own log."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recbole_newsfb.convert.cells import blank
from recbole_newsfb.convert.log import UNKNOWN, Log
from recbole_newsfb.convert.sessions import session_starts, unused_mark
from recbole_newsfb.units import HOUR

LONG = 3 * HOUR  # an id that lasts no longer than this may be anyone's visit
# How many times the rows of the tenth busiest id are too many. Readers differ far more than sessions do.
# For the id 0, a third of that is enough.
TOO_BUSY = {"session_id": 5, "reader_id": 20}


def identify(log: Log, pause: int) -> None:
    """Leaves every row with the id of its session, or else every row with that of its reader."""
    _forget_catch_alls(log, "reader_id")
    _forget_catch_alls(log, "session_id")
    if log.has("session_id") and log.has("reader_id"):
        # Many systems number sessions for each reader, so that an id alone would merge strangers.
        readers = log.coded("reader_id").dictionary
        log.repaired["session_id_shared_by_readers"] += separate(log, log.codes("reader_id"), readers)
        if log.has("time"):
            _sessions_from_readers(log, pause)
    key = "session_id" if log.has("session_id") else "reader_id"
    log.drop(log.codes(key) == UNKNOWN, "no_session_or_reader")


def forget(log: Log, column: str, placeholders: list[str]) -> None:
    """Ids that an earlier conversion found to be placeholders."""
    if placeholders and log.has(column):
        ids = log.coded(column)
        found = pc.is_in(ids.dictionary, pa.array(placeholders)).take(ids.indices).fill_null(False)
        log.put(column, pa.DictionaryArray.from_arrays(blank(ids.indices, found), ids.dictionary))


def logged_ids(names: np.ndarray, readers: np.ndarray) -> np.ndarray:
    """The session ids from which sessions were probably named; empty where a reader's clicks had none.

    >>> logged_ids(np.array(["s#2", "x/1", "x@1700", "x#3"]), np.array(["", "x", "x", "x"])).tolist()
    ['s', '1', '', '']
    """

    def logged(name: str, reader: str) -> str:
        name = re.sub(r"#+\d+$", "", name)
        if reader and name.startswith(reader) and (mark := re.match(r"/+|@+\d+$|$", name[len(reader) :])):
            return name[len(reader) + mark.end() :]
        return name

    return np.array(list(map(logged, names, readers)), object)


def separate(log: Log, owners: np.ndarray, owner_names: pa.Array) -> int:
    """Puts its owner's name before each session id that has several owners. Returns how many there were."""
    sessions, session = log.coded("session_id"), log.codes("session_id")
    known = (session != UNKNOWN) & (owners != UNKNOWN)
    some_owner = np.full(len(sessions.dictionary), UNKNOWN, owners.dtype)
    np.maximum.at(some_owner, session[known], owners[known])
    shared = np.unique(session[known & (owners != some_owner[session])])
    if len(shared):
        mark, ids = unused_mark(sessions.dictionary, "/"), sessions.dictionary_decode()
        names = owner_names.take(pa.array(owners, mask=owners == UNKNOWN)).fill_null("")
        apart = pc.binary_join_element_wise(names, ids, mark)
        log.put("session_id", pc.if_else(np.isin(session, shared), apart, ids).dictionary_encode())
    return len(shared)


def _forget_catch_alls(log: Log, column: str) -> None:
    """Each part of a split is judged alone, since its ids may start again."""
    if not (log.has(column) and log.has("time")):
        return
    ids, codes, times = log.coded(column), log.codes(column), log.clicks["time"].to_numpy()
    # A session number that starts again for each reader is busy too, and is no placeholder.
    counted = log.codes("reader_id") == UNKNOWN if column == "session_id" else np.ones(len(codes), bool)
    found = np.concatenate(
        [_catch_alls(ids.dictionary, codes[rows], times[rows], counted[rows], TOO_BUSY[column]) for rows in log.parts()]
    )
    if found.any():
        log.notes.setdefault("placeholders", {})[column] = sorted(ids.filter(found).unique().to_pylist())
        log.put(column, pa.DictionaryArray.from_arrays(blank(ids.indices, pa.array(found)), ids.dictionary))


def _catch_alls(names: pa.Array, codes: np.ndarray, times: np.ndarray, counted: np.ndarray, factor: int) -> np.ndarray:
    """Marks the rows of placeholders that look like ids. They last long, and are NA or have too many rows."""
    suspect, known = np.array(pc.equal(names, "NA")), codes != UNKNOWN
    counts = np.bincount(codes[known], minlength=len(names))
    if np.count_nonzero(counts) >= 20:
        too_many = np.partition(counts, -10)[-10] * np.where(pc.equal(names, "0"), factor / 3, factor)
        suspect |= np.bincount(codes[known & counted], minlength=len(names)) > too_many
    return np.isin(codes, [c for c in np.flatnonzero(suspect & (counts > 0)) if np.ptp(times[codes == c]) > LONG])


def _sessions_from_readers(log: Log, pause: int) -> None:
    """A known reader's rows without a session id are cut at pauses, and named READER@START."""
    readers = log.codes("reader_id")
    lacking = (log.codes("session_id") == UNKNOWN) & (readers != UNKNOWN)
    if not lacking.any():
        return
    readers, times = readers[lacking], log.clicks["time"].to_numpy()[lacking]
    order = np.lexsort((times, readers))
    starts = session_starts(readers[order], times[order], "idle", pause)
    opened = np.empty_like(times)
    opened[order] = times[order][starts][np.cumsum(starts) - 1]
    sessions, names = log.coded("session_id"), log.coded("reader_id").dictionary.take(readers)
    made = pc.binary_join_element_wise(names, pa.array(opened).cast(pa.string()), unused_mark(sessions.dictionary, "@"))
    log.put("session_id", pc.replace_with_mask(sessions.dictionary_decode(), lacking, made).dictionary_encode())
    log.repaired["session_cut_from_its_reader"] += len(times)
