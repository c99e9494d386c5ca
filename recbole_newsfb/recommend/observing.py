"""From a table of everyone's clicks to the stream that a model counts."""

from collections import Counter

import numpy as np

from recbole_newsfb.convert.clocks import SKEW
from recbole_newsfb.convert.log import Log
from recbole_newsfb.data.columns import Stream
from recbole_newsfb.data.open_sessions import NO_CLICK, RawClicks
from recbole_newsfb.recommend.revising import revise_dwell
from recbole_newsfb.recommend.served import ServedModel
from recbole_newsfb.recommend.tables import CLICK, LIST, ClickTable, Contexts
from recbole_newsfb.units import HOUR

LATENESS = HOUR  # a click that comes later than this is left out


def drop_untimely(log: Log, served: ServedModel, now: int) -> None:
    log.drop(log.clicks["time"].to_numpy() > now + SKEW, "wrong_clock")
    log.drop(log.clicks["time"].to_numpy() < served.snapshot.gate.clock.agreed - LATENESS, "late")


def observe(table: ClickTable, served: ServedModel, contexts: Contexts, now: int, dropped: Counter[str]) -> None:
    snapshot, articles = served.snapshot, served.articles
    items, clicked = table.items(articles), table.kind == CLICK
    early = (items > 0) & (table.time < articles.embargo[items])
    dropped["unlisted_article"] += int(np.count_nonzero(clicked & (items == 0)))
    dropped["before_publication"] += int(np.count_nonzero(clicked & early))
    items = np.where(clicked, items * ~early, NO_CLICK)

    sessions, readers, dwell = table.keys("session_id"), table.keys("reader_id"), table.dwell(snapshot.signals)
    counted = snapshot.sessions.add(RawClicks(sessions, readers, table.moments, items, dwell), dropped)
    if served.reads_dwell and len(counted.revised_sessions):
        revise_dwell(served.counters, snapshot.gate.held, counted.revised_sessions, counted.revised_dwell)
    order = np.argsort(table.moments[counted.rows], kind="stable")
    rows, witnesses = counted.rows[order], counted.who[order]
    who = counted.sessions[order], readers[rows], contexts.of(table, rows)
    skipped = table.lists(rows, articles, skipped_only=True)
    stream = Stream(table.time[rows], items[rows], *who, counted.dwell[order], *skipped)
    if served.counters is not None and served.counters.counts_lists:
        rows = counted.unmet[table.kind[counted.unmet] == (LIST if table.log.row_per_shown else CLICK)]
        shown = table.lists(rows, articles, skipped_only=False)
        order = np.argsort(np.append(stream.time, table.time[rows]), kind="stable")
        stream = stream.merged(Stream.of_lists(table.time[rows], readers[rows], contexts.of(table, rows), shown))
        witnesses = np.append(witnesses, np.where(readers != 0, readers, sessions)[rows])[order]
    if len(stream.time):
        dropped["wrong_clock"] += served.observe(stream, witnesses, now)
