"""A split as the user gave it, with or without times. Its parts end up apart, and one after another in time."""

from itertools import pairwise

import numpy as np
import pyarrow as pa

from recbole_newsfb.convert.identity import separate
from recbole_newsfb.convert.layout import SPLITS
from recbole_newsfb.convert.log import Log
from recbole_newsfb.convert.sessions import changes
from recbole_newsfb.convert.shown import first_rows, list_numbers
from recbole_newsfb.units import DAY

START, STEP = 946_684_800_000, 1  # of stand-in times: 1 January 2000, and a millisecond
MOST_OVERLAP = 0.05  # of a part's rows, such as those of sessions that run past the start of the next


def keep_apart(log: Log) -> None:
    """For rows with a column `split`, in the order of the parts."""
    if not log.has("session_id"):
        log.put("session_id", log.clicks["reader_id"])
    log.repaired["session_id_shared_by_splits"] += separate(log, log.clicks["split"].to_numpy(), pa.array(SPLITS))
    if log.has("time"):
        _shift_overlaps(log)
    else:
        _stamp_in_order(log)
    if "times" in log.notes and log.articles is not None and "published" in log.articles.column_names:
        log.dropped_other["publish_time_without_true_click_times"] += len(log.articles["published"].drop_null())
        log.articles = log.articles.drop_columns("published")


def _stamp_in_order(log: Log) -> None:
    """Session after session and evenly, so that no gap says anything. The rows of a list share a time."""
    session = first_rows(log.codes("session_id"))
    listed = log.has("clicked") and log.has("impression_id")
    moment = first_rows(list_numbers(log)) if listed else np.arange(len(session))
    order, times = np.lexsort((moment, session)), np.empty(len(session), np.int64)
    times[order] = START + STEP * np.cumsum(changes(moment[order]), dtype=np.int64)
    log.put("time", pa.array(times))
    log.notes["times"], log.derive_dwell = "row_order", False


def _shift_overlaps(log: Log) -> None:
    """A part that was not cut by time moves past the one before. Whole weeks keep its weekdays and hours."""
    times, week = log.clicks["time"].to_numpy().copy(), 7 * DAY
    for earlier, later in pairwise(log.parts()):
        start = times[later].min()
        if (times[earlier] >= start).mean() > MOST_OVERLAP:
            times[later] += ((times[earlier].max() - start) // week + 1) * week
            log.repaired["time_moved_past_the_split_before"] += len(times[later])
            log.notes["times"] = "shifted"
    log.put("time", pa.array(times))
