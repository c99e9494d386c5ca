"""Impressions and feedback from a user's own log: a list beside each click, or a row for each article shown."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from recbole_newsfb.convert.events import as_lists
from recbole_newsfb.convert.layout import CONTEXT, SPLITS
from recbole_newsfb.convert.log import UNKNOWN, Log

WHO = ("session_id", "reader_id")


def take_lists(log: Log) -> None:
    """Leaves only the clicks in `log.clicks`. What was shown, liked and disliked gets tables of its own."""
    take_feedback(log)
    if log.has("clicked"):
        lists_from_rows(log)
    elif log.has("shown") and len(pc.list_flatten(log.clicks["shown"])):
        lists_beside_clicks(log)
    elif log.has("shown"):  # the only rows with a list have been dropped
        log.clicks = log.clicks.drop_columns("shown")


def take_feedback(log: Log) -> None:
    """Moves `liked` and `disliked` to a table of their own. A no is not the opposite opinion, but none."""
    parts = []
    for name in filter(log.has, ("liked", "disliked")):
        rows = log.clicks.filter(log.clicks[name]).select([*filter(log.has, WHO), "article_id", "time"])
        rows = rows.filter(~rows.to_pandas().duplicated().to_numpy())
        parts.append(rows.append_column("liked", pa.repeat(name == "liked", len(rows))))
        log.clicks = log.clicks.drop_columns(name)
    if any(map(len, parts)):
        log.feedback = pa.concat_tables(parts)


def lists_beside_clicks(log: Log) -> None:
    """Each row's list is one impression. The clicked article ends the list, if the list lacks it."""
    listing = pc.list_value_length(log.clicks["shown"]).fill_null(0).to_numpy() > 0
    rows = log.clicks.filter(listing).combine_chunks()
    clicked, lengths = rows["article_id"].cast(pa.string()), pc.list_value_length(rows["shown"]).to_numpy()
    coded = pa.chunked_array([*rows["article_id"].chunks, *pc.list_flatten(rows["shown"]).chunks]).combine_chunks()
    target, shown = np.split(coded.indices.to_numpy(), [len(rows)])
    ends = np.cumsum(lengths)
    lacking = ~np.logical_or.reduceat(shown == np.repeat(target, lengths), ends - lengths)
    shown, lengths = np.insert(shown, ends[lacking], target[lacking]), lengths + lacking
    log.repaired["clicked_article_added_to_its_list"] += int(lacking.sum())
    log.impressions = _impressions(
        rows,
        order=pc.rank(clicked, tiebreaker="dense"),
        shown=as_lists(pa.DictionaryArray.from_arrays(shown, coded.dictionary), lengths),
        clicked=as_lists(shown == np.repeat(target, lengths), lengths),
    )
    _link(log, np.where(listing, np.cumsum(listing) - 1, UNKNOWN))


def lists_from_rows(log: Log) -> None:
    """Gathers the rows into lists, each at the time of its earliest row, and leaves only the clicks."""
    lists, clicked, times = list_numbers(log), log.clicks["clicked"].to_numpy(), log.clicks["time"].to_numpy()
    # An article may be logged again in a list: when the row is sent twice, or once as shown and once as clicked.
    entries = _numbers({"list": lists, "article": log.codes("article_id")})
    kept = _leaders(entries, times, ~clicked)
    kept = kept[np.argsort(lists[kept], kind="stable")]
    lengths, shown = np.bincount(lists[kept]), log.coded("article_id").take(kept)
    earliest = log.clicks.take(_leaders(lists, times))
    columns = {
        "order": pc.rank(earliest["article_id"].cast(pa.string()), tiebreaker="dense"),
        "shown": as_lists(shown, lengths),
        "clicked": as_lists(clicked[kept], lengths),
    }
    if log.has("dwell"):
        dwell = np.where(clicked, log.clicks["dwell"].to_numpy(), np.nan)
        log.put("dwell", pa.array(pd.Series(dwell).groupby(entries).transform("max")))
        columns["dwell"] = pa.array(pd.Series(dwell).groupby(lists).max())
    log.impressions, log.row_per_shown = _impressions(earliest, **columns), True
    _link(log, lists)
    again = np.ones(len(lists), bool)
    again[kept] = False
    log.drop(again, "repeated_row")
    log.drop(~clicked[~again], "not_clicked")


def list_numbers(log: Log) -> np.ndarray:
    """The list of each row, numbered as first met. A row without an `impression_id` is a list of one."""
    ids = log.codes("impression_id")
    when = log.clicks["time"].to_numpy() if log.has("time") else np.arange(len(ids))
    alone = {"time": when * (ids == UNKNOWN), "article": log.codes("article_id") * (ids == UNKNOWN)}
    owner = log.codes("session_id" if log.has("session_id") else "reader_id")  # ids may start again for each
    return _numbers({"owner": owner, "id": ids} | alone)


def first_rows(groups: np.ndarray) -> np.ndarray:
    """For each row, the first row of its group."""
    _, first, group = np.unique(groups, return_index=True, return_inverse=True)
    return first[group]


def _numbers(columns: dict[str, np.ndarray]) -> np.ndarray:
    """Numbers the distinct rows as first met."""
    return pd.DataFrame(columns).groupby(list(columns), sort=False).ngroup().to_numpy()


def _leaders(groups: np.ndarray, *keys: np.ndarray) -> np.ndarray:
    """The row of each group that sorts first. The last key counts most."""
    order = np.lexsort((*keys, groups))
    return order[np.diff(groups[order], prepend=-1) > 0]


def _impressions(rows: pa.Table, **more: pa.Array) -> pa.Table:
    columns = {name: rows[name] for name in (*WHO, "time", *CONTEXT) if name in rows.column_names}
    if "impression_id" in rows.column_names:
        columns["impression_id"] = rows["impression_id"].cast(pa.string())
    if "split" in rows.column_names:
        columns["split"] = pa.array(SPLITS).take(rows["split"])
    return pa.table(columns | more)


def _link(log: Log, lists: np.ndarray) -> None:
    """Each row names its list in place of describing it."""
    used = [name for name in ("shown", "clicked", "impression_id") if name in log.clicks.column_names]
    log.clicks = log.clicks.drop_columns(used)
    log.put("impression", pa.array(lists, pa.int32()))
