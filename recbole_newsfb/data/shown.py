"""The lists shown, as rows of the stream, for a model that counts how often each article was shown.

A row says nothing of its list's clicks, which may be still to come.
"""

import numpy as np

from recbole_newsfb.data.columns import Ragged, Stream, Visits
from recbole_newsfb.data.fold import Fold
from recbole_newsfb.data.impressions import logged_impressions
from recbole_newsfb.data.log import ClickLog


def lists_between(log: ClickLog, start: int, stop: int) -> Visits:
    """In time order. Those without labels are left out, since their clicks are missing from the log."""
    impressions = logged_impressions(log)
    visits = impressions.visits
    rows = np.flatnonzero(impressions.labelled & (visits.time >= start) & (visits.time < stop))
    return visits[rows[np.argsort(visits.time[rows], kind="stable")]]


def logged_lists(fold: Fold, start: int, stop: int, item_of: np.ndarray) -> Stream:
    lists = lists_between(fold.log, max(start, fold.kept_from, fold.period.begin), stop)
    rows, offsets = logged_impressions(fold.log).shown.take(lists.impression)
    shown = Ragged(item_of[rows], offsets).where(item_of[rows] > 0)
    return Stream.of_lists(lists.time, fold.reader_keys[lists.reader], fold.context_of(lists.context), shown)
