"""The sessions that ask for lists, cut and cleaned as convert would."""

from dataclasses import dataclass, field, replace
from operator import ge

import numpy as np
import pandas as pd

from recbole_newsfb.convert.identity import separate
from recbole_newsfb.convert.log import UNKNOWN
from recbole_newsfb.convert.repeats import derived_dwell
from recbole_newsfb.convert.sessions import changes
from recbole_newsfb.data.batch import Lists
from recbole_newsfb.data.columns import NEVER, Ragged
from recbole_newsfb.data.open_sessions import NO_CLICK, cut, tidy
from recbole_newsfb.recommend.articles import Articles
from recbole_newsfb.recommend.tables import CLICK, DISLIKE, LIKE, LIST, ClickTable, Contexts
from recbole_newsfb.recommend.values import is_known, unknown_times
from recbole_newsfb.trainer.snapshot import Snapshot


@dataclass
class SessionColumns:
    """Session i is clicks[end[i] - length[i] : end[i]]. The other arrays have a row for each session too."""

    clicks: Lists  # flat, and click 0 pads
    end: np.ndarray
    length: np.ndarray
    opened: np.ndarray
    context: np.ndarray
    ids: np.ndarray  # raw; empty if unknown
    readers: np.ndarray  # likewise
    feedback: dict[str, Ragged] = field(default_factory=dict)  # by batch field: the items shown, liked and disliked
    history: Lists | None = None  # [1, clicks] the reader's earlier ones, where there is only one session

    def made_by(self, at: int) -> "SessionColumns":
        """A click with no time, or with a wrong one, is taken as just made."""
        return replace(self, clicks=self.clicks._replace(time=np.minimum(self.clicks.time, at)))

    def take(self, rows: np.ndarray) -> "SessionColumns":
        columns = {name: getattr(self, name)[rows] for name in ("end", "length", "opened", "context", "ids", "readers")}
        return replace(self, **columns, feedback={name: lists.take(rows) for name, lists in self.feedback.items()})


def one_session(
    items: np.ndarray,
    times: np.ndarray,
    dwell: np.ndarray | None,
    context: np.ndarray,
    who: np.ndarray,
    snapshot: Snapshot,
    articles: Articles,
) -> SessionColumns:
    """From clicks in their order. `who` is [2, 1]: the ids of the session and of the reader."""
    opened = times[:1] if len(items) else np.array([NEVER])
    if _is_plain(items.tolist(), times.tolist(), articles.embargo[items].tolist(), snapshot.rules.pause):
        clicks = _padded(items, times, derived_dwell(times, np.zeros(len(items), bool)) if dwell is None else dwell)
    else:
        without_id = np.full(len(items), bool(who[1, 0]) and not who[0, 0])
        current, _, clicks = _latest(np.zeros_like(items), times, items, dwell, without_id, snapshot, articles)
        opened = times[current][:1]
    size = np.array([len(clicks.item)])
    return SessionColumns(clicks, size, size - 1, opened, context, who[0], who[1])


def sessions_of(
    table: ClickTable, snapshot: Snapshot, articles: Articles, contexts: Contexts
) -> tuple[np.ndarray, SessionColumns, dict[str, tuple[Ragged, np.ndarray]]]:
    """The latest session of each id, as first met; their names; and their feedback, with the time of each item."""
    log, timed = table.log, "times" not in table.log.notes
    (ids, id_codes), (readers, reader_codes) = table.coded("session_id"), table.coded("reader_id")
    names, codes = ids, id_codes
    if (
        log.has("session_id")
        and log.has("reader_id")
        and separate(log, reader_codes, log.coded("reader_id").dictionary)
    ):
        names, codes = table.coded("session_id")
    owners, distinct = pd.factorize(np.where(codes == UNKNOWN, len(names) + reader_codes, codes))
    names = np.append(names, readers)[distinct]

    order = np.lexsort((table.moments if timed else table.time, owners))
    owners, kind, items = owners[order], table.kind[order], table.items(articles)[order]
    times, dwell = table.time[order] if timed else unknown_times(len(order)), table.dwell(snapshot.signals)
    clicked = np.where(kind == CLICK, items, NO_CLICK), None if dwell is None else dwell[order]
    current, kept, clicks = _latest(owners, times, *clicked, codes[order] == UNKNOWN, snapshot, articles)

    length, last = np.bincount(owners[kept], minlength=len(names)), np.empty(len(names), np.int64)
    last[owners] = order
    last[owners[kept]] = order[kept]  # a request has the context and the reader of its last click
    opened = times[current][changes(owners[current])]
    who = ids[id_codes[last]], readers[reader_codes[last]]
    sessions = SessionColumns(clicks, length.cumsum() + 1, length, opened, contexts.of(table, last), *who)

    feedback = {}
    for name, of in (
        ("unclick_list", LIST if log.row_per_shown else CLICK),
        ("like_list", LIKE),
        ("dislike_list", DISLIKE),
    ):
        rows = np.flatnonzero(current & (kind == of))
        lists = Ragged(items[rows], np.arange(len(rows) + 1))
        if name == "unclick_list":
            lists = table.lists(order[rows], articles, skipped_only=False)
        offsets = lists.offsets[owners[rows].searchsorted(np.arange(len(names) + 1))]
        feedback[name] = Ragged(lists.values, offsets), np.repeat(times[rows], lists.lengths)
    return names, sessions, feedback


def _latest(
    owners: np.ndarray,
    times: np.ndarray,
    items: np.ndarray,
    dwell: np.ndarray | None,
    without_id: np.ndarray,
    snapshot: Snapshot,
    articles: Articles,
) -> tuple[np.ndarray, np.ndarray, Lists]:
    """Marks the rows of each owner's latest session; and gives those of its clicks that count, as rows and columns."""
    starts, known = changes(owners), is_known(times)
    if len(times) > 1 and known.all() and times.max() - times.min() >= snapshot.rules.pause:
        starts = cut(owners, times, without_id, snapshot.rules)
    sessions, latest = np.cumsum(starts), np.zeros(len(owners), np.int64)
    latest[owners] = sessions
    current = sessions == latest[owners]
    counts = current & (~known | (times >= articles.embargo[items]))
    rows, found = tidy(
        sessions, times, np.where(counts, items, np.minimum(items, 0)), dwell, snapshot.settings["repeats"]
    )
    kept = found.kept
    rows = rows[kept]
    return current, rows, _padded(items[rows], times[rows], found.dwell[kept])


def _is_plain(items: list[int], times: list[int], embargoes: list[int], pause: int) -> bool:
    """Whether there is nothing to cut or to clean, as in most sessions. Finding out is quicker than doing it."""
    distinct = len(set(items) - {0}) == len(items)
    return distinct and all(map(ge, times, embargoes)) and max(times, default=0) - min(times, default=0) < pause


def _padded(items: np.ndarray, times: np.ndarray, dwell: np.ndarray) -> Lists:
    clicks = Lists(*(np.zeros(len(items) + 1, kind) for kind in (np.int64, np.int64, np.float32)))
    clicks.item[1:], clicks.time[1:], clicks.dwell[1:] = items, times, dwell
    return clicks
