"""The snapshot that training hands over to serving: with all articles, the rest of the log, and its open sessions."""

from typing import Any

import numpy as np

from recbole_newsfb.convert.identity import logged_ids
from recbole_newsfb.convert.keys import TIE_BITS, key_of, tie_order
from recbole_newsfb.convert.options import Rules
from recbole_newsfb.data.columns import NEVER, Clicks, Columns
from recbole_newsfb.data.dataset import NewsDataset
from recbole_newsfb.data.fold import session_spans
from recbole_newsfb.data.impressions import logged_impressions
from recbole_newsfb.data.log import ClickLog
from recbole_newsfb.data.open_sessions import NO_CLICK, RawClicks
from recbole_newsfb.data.shown import lists_between, logged_lists
from recbole_newsfb.model.base import contract_of
from recbole_newsfb.trainer.snapshot import Snapshot, counter_arrays


def snapshot_for_serving(model: Any, dataset: NewsDataset) -> Snapshot:
    fold, to_the_end = dataset.fold, dataset.config.export_at == "end"
    log, cut, rows = fold.log, fold.period.cut, _article_rows(dataset, to_the_end)
    item_of = np.zeros(len(log.articles), np.int32)
    item_of[rows] = np.arange(len(rows))
    snapshot = Snapshot.of(model, dataset, rows)
    if (counters := contract_of(model).counters) is not None:
        counters = counters.following(dataset, cut)
        counters.count_until(snapshot.counted)
        snapshot.counters = counter_arrays(counters)
    with_lists = counters is not None and counters.counts_lists
    later = fold.stream_of(_between(log, cut, NEVER if to_the_end else cut)[0], item_of)
    if to_the_end and with_lists:
        later = later.merged(logged_lists(fold, cut, NEVER, item_of))
    if len(later.time):
        if counters is not None:  # they need rows for the articles that the fold lacked
            counters = contract_of(snapshot.build(dataset.config.model_class)[0]).counters
        snapshot.observe(later, np.where(later.reader != 0, later.reader, later.session), counters)
        snapshot.counters = {} if counters is None else counter_arrays(counters)
    recent = snapshot.gate.clock.agreed - snapshot.sessions.span, NEVER if to_the_end else cut
    _remember(snapshot, *_between(log, *recent), log, item_of)
    if with_lists:
        _remember(snapshot, *_lists_between(log, *recent), log, item_of)
    return snapshot


def _article_rows(dataset: NewsDataset, to_the_end: bool) -> np.ndarray:
    """The fold's articles, and then the log's others; at the cut, only those that a table has as still to come."""
    fold = dataset.fold
    published = fold.log.articles["published"].to_numpy()
    others = np.flatnonzero(fold.item_of == 0)[1:]
    if not to_the_end:
        stated = (published[others] != NEVER) | Rules.of(fold.log.manifest).article_table
        others = others[stated & (published[others] > fold.clicks.time.max())]
    return np.append(fold.article_rows, others[np.argsort(published[others], kind="stable")])


def _between(log: ClickLog, start: int, stop: int) -> tuple[Clicks, np.ndarray]:
    """All clicks of a period, with raw ids, and when the session of each began."""
    starts, lengths = session_spans(log.clicks)
    rows = np.flatnonzero((log.clicks.time >= start) & (log.clicks.time < stop))
    singles = log.singles[(log.singles.time >= start) & (log.singles.time < stop)]
    opened = np.append(np.repeat(log.clicks.time[starts], lengths)[rows], singles.time)
    return Columns.joined([log.named(log.clicks[rows]), singles]), opened


def _lists_between(log: ClickLog, start: int, stop: int) -> tuple[Clicks, np.ndarray]:
    """The same for the lists shown, as clicks on article 0."""
    lists, visits = lists_between(log, start, stop), logged_impressions(log).visits
    opened = np.full(len(log.sessions.tokens), NEVER)
    np.minimum.at(opened, visits.session, visits.time)
    rows = Clicks(**vars(lists), item=np.zeros(len(lists), np.int32), dwell=np.full(len(lists), np.nan))
    return log.named(rows), opened[lists.session]


def _remember(snapshot: Snapshot, clicks: Clicks, opened: np.ndarray, log: ClickLog, item_of: np.ndarray) -> None:
    """So that these sessions can go on, and their clicks count no second time.

    A session's name may be its logged id, or have been made from it. Its clicks are remembered under both.
    """
    articles = key_of(log.articles["id"].to_numpy()[clicks.item])
    moments = clicks.time << TIE_BITS | tie_order(articles, clicks.time)
    names, readers = key_of(clicks.session), key_of(clicks.reader)
    logged = key_of(logged_ids(clicks.session, clicks.reader))
    items = np.where(clicks.item > 0, item_of[clicks.item], NO_CLICK)
    for ids, rows in ((names, np.arange(len(names))), (logged, np.flatnonzero(logged != names))):
        batch = RawClicks(ids[rows], readers[rows], moments[rows], items[rows], None)
        snapshot.sessions.seed(batch, names[rows], opened[rows])
