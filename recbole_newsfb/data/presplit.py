"""Whole sessions from RecBole's pre-split files, whose rows are clicks, or else a list of clicks and its target."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recbole_newsfb.convert.layout import SPLITS
from recbole_newsfb.convert.log import Log
from recbole_newsfb.convert.splits import keep_apart
from recbole_newsfb.data.atomic import split_cells
from recbole_newsfb.data.columns import Ragged
from recbole_newsfb.errors import InputError


def clicks_of_lists(rows: pa.Table, separator: str) -> pa.Table:
    """A row for each click, with `is_target`. Rows of one id that continue each other become one session.

    Every other row is a session of its own, so that each row is one case, with just the list that it gave.
    """
    earlier, lengths = split_cells(rows["earlier"].combine_chunks(), separator)
    coded = pa.concat_arrays([earlier, rows["item_id"].combine_chunks()]).dictionary_encode()
    earlier_items, targets = np.split(coded.indices.to_numpy(), [len(earlier)])
    whole = Ragged.of(np.insert(earlier_items, lengths.cumsum(), targets), lengths + 1)
    ids = numbers(rows["session_id"])
    order = np.lexsort((lengths, ids, numbers(rows["split"])))
    rows, whole, ids = rows.take(order), whole.take(order), ids[order]

    continues = _continues(whole, (np.diff(ids) == 0) & (np.diff(numbers(rows["split"])) == 0))
    is_target = np.diff(whole.owners, append=-1) != 0
    kept = is_target | ~continues[whole.owners]
    session = (np.cumsum(~continues) - 1)[whole.owners[kept]]
    first_rows = rows.filter(~continues)
    return pa.table(
        {
            "session_id": _distinct_names(first_rows["session_id"]).take(session),
            "item_id": coded.dictionary.take(whole.values[kept]),
            "split": first_rows["split"].take(session),
            "is_target": is_target[kept],
        }
        | {name: first_rows[name].take(session) for name in {"reader_id"} & set(rows.column_names)}
    )


def check_whole_sessions(rows: pa.Table) -> None:
    """For rows that are clicks."""
    parts = rows.group_by("session_id", use_threads=False).aggregate([("split", "count_distinct")])
    shared = parts.filter(pc.greater(parts["split_count_distinct"], 1))
    if len(shared):
        raise InputError(
            f"Protocol 'given' needs whole sessions, and {shared['session_id'][0].as_py()!r} is in several files of "
            "benchmark_filename. If that is one user, use --protocol=recbole; "
            "if not, `newsfb convert log --train --test`."
        )


def one_after_another(rows: pa.Table) -> tuple[pa.Table, dict[str, str]]:
    """The rows with times that keep the parts apart, by the converter's rules, and what a manifest would say of it."""
    timed = "timestamp" in rows.column_names
    parts = pc.index_in(rows["split"], pa.array(SPLITS)).cast(pa.int8())
    log = Log(pa.table({"session_id": rows["session_id"], "split": parts}))
    if timed:
        log.put("time", pa.array(np.rint(rows["timestamp"].to_numpy() * 1000).astype(np.int64)))
    keep_apart(log)
    seconds = pa.array(log.clicks["time"].to_numpy() / 1000)
    return rows.drop_columns(["timestamp"] if timed else []).append_column("timestamp", seconds), log.notes


def _continues(whole: Ragged, same_session: np.ndarray) -> np.ndarray:
    """Whether each row's list is the list and the target of the row before."""
    lengths = whole.lengths - 1
    rows = np.flatnonzero(same_session & (lengths[1:] == lengths[:-1] + 1)) + 1
    own = Ragged.spans(whole.offsets[rows], lengths[rows])
    before = Ragged.spans(whole.offsets[rows - 1], lengths[rows])
    differences = np.bincount(own.owners, whole.values[own.values] != whole.values[before.values], len(rows))
    continues = np.zeros(len(lengths), bool)
    continues[rows] = differences == 0
    return continues


def numbers(column: pa.ChunkedArray) -> np.ndarray:
    """As first met."""
    return column.combine_chunks().dictionary_encode().indices.to_numpy()


def _distinct_names(ids: pa.ChunkedArray) -> pa.Array:
    """Later sessions of one id end in #2, #3 and so on, as the converter's do."""
    names = ids.to_pandas()
    number = names.groupby(names).cumcount() + 1
    return pa.array(names.where(number == 1, names + "#" + number.astype(str)), pa.string())
