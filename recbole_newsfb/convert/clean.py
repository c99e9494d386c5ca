"""From all logged clicks to the sessions that a model may learn from. Whatever goes is counted."""

from collections import Counter
from collections.abc import Callable

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from recbole_newsfb.convert.events import Events, as_lists
from recbole_newsfb.convert.keys import key_of
from recbole_newsfb.convert.log import UNKNOWN, Log
from recbole_newsfb.convert.options import Options
from recbole_newsfb.convert.repeats import derived_dwell, find_repeats
from recbole_newsfb.convert.sessions import Sessions, changes, in_order, select, session_starts
from recbole_newsfb.errors import InputError
from recbole_newsfb.limits import MAX_SESSION

NEVER = np.iinfo(np.int64).max
NAMED_PAGES = 5  # the most clicked ones that the table of articles lacks


def clean(events: Events, log: Log, options: Options, repeats: bool) -> Sessions:
    """Leaves in `events.clicks` the sessions of two or more clicks, numbered in a column `session`."""
    key = session_key(events)
    rule = options.sessions or log.sessions
    if rule == "provider" and key != "session_id":
        raise InputError("This log has no session ids. Use --sessions idle or --sessions span.")
    article_keys = key_of(events.names["article_id"].to_numpy(zero_copy_only=False)) if log.own else None
    events.clicks = clicks = in_order(events.clicks, key, article_keys)
    keys, times = clicks[key].to_numpy(), clicks["time"].to_numpy()
    if log.row_per_shown:
        sessions = _sessions_with_lists(events, key, rule, options.pause)
        clicks["session"] = sessions.at(keys, times).astype(np.int32)
        starts = changes(clicks["session"])
    else:
        starts = session_starts(keys, times, rule, options.pause)
        sessions = Sessions(keys[starts], times[starts], events.names[key])
        clicks["session"] = np.cumsum(starts, dtype=np.int32) - 1

    if "order" not in clicks:
        _count_ties(clicks, starts, log)
    derived = "dwell" not in clicks and log.derive_dwell
    if derived:  # before any click goes, so that no gap spans two articles
        clicks["dwell"] = derived_dwell(times, starts, log.false_gap)
        log.derived.add("dwell")
    if log.false_gap:
        clicks["misdated"] = ~changes(keys) & (np.diff(times, prepend=0) == log.false_gap)
    del clicks, keys, times

    if options.drop_unlisted or log.table_decides:
        _drop_unlisted(events, log)
    if log.table_decides and "published" in events.articles.column_names:
        published = events.articles["published"].fill_null(NEVER).to_numpy()  # a draft has no time yet
        _drop_everywhere(events, log, "before_publication", lambda articles, times: times < published[articles])
    if not repeats or (log.own and "split" not in events.clicks):
        _drop_repeats(events, log, allowed=repeats)
    sessions_of = events.clicks["session"].to_numpy()
    endless = np.bincount(sessions_of)[sessions_of] > MAX_SESSION
    events.clicks = _drop(events.clicks, endless, "over_long_session", log.dropped)
    _settle_publish_times(events, log)

    first = changes(events.clicks["session"])
    last = np.roll(first, -1)
    if derived:
        events.clicks["dwell"] = events.clicks["dwell"].mask(last)
    alone = select(events.clicks, first & last)
    events.clicks = _drop(events.clicks, first & last, "one_click_session", log.dropped)
    if "misdated" in alone:
        alone = select(alone, ~alone["misdated"].to_numpy())
    events.singles = alone
    if "history" in events.history:
        events.fixed_history = events.history[["history", "article_id", "time"]].assign(
            dwell=events.history.get("dwell", np.float32("nan"))
        )
    if "reader_id" in alone:
        _gather_history(events, alone, log.dropped_other)
    return sessions


def session_key(events: Events) -> str:
    return "session_id" if "session_id" in events.clicks else "reader_id"


def repeats_an_article(events: Events) -> bool:
    """Whether any cleaned session does."""
    return not _pairs(events.clicks, "session").is_unique


def _sessions_with_lists(events: Events, key: str, rule: str, pause: int) -> Sessions:
    """Were sessions cut by clicks alone, the list that opens one would be sure to hold a click."""
    keys, times = (np.append(events.clicks[name], events.impressions[name]) for name in (key, "time"))
    order = np.lexsort((times, keys))
    starts = order[session_starts(keys[order], times[order], rule, pause)]
    return Sessions(keys[starts], times[starts], events.names[key])


def _drop(rows: pd.DataFrame, unwanted: np.ndarray, reason: str, dropped: Counter[str]) -> pd.DataFrame:
    dropped[reason] += int(unwanted.sum())
    return select(rows, ~unwanted) if unwanted.any() else rows


def _count_ties(clicks: pd.DataFrame, starts: np.ndarray, log: Log) -> None:
    steps = ~starts & changes(clicks["article_id"])
    tied = int((steps & ~changes(clicks["time"])).sum())
    if tied and tied == steps.sum() and not log.row_per_shown:
        raise InputError("All clicks of a session have one time, so their order is unknown. Give exact times.")
    log.repaired["equal_times_in_arbitrary_order"] += tied


def _drop_unlisted(events: Events, log: Log) -> None:
    if not (log.lists_articles and events.listed.any()):
        raise InputError(
            "--drop-unlisted needs a table of articles, and none was read. Give the folder that also holds "
            "it, or --articles for your own log."
        )
    if log.own:
        clicks = np.bincount(events.clicks["article_id"], minlength=len(events.listed)) * ~events.listed
        busiest = np.argsort(-clicks, kind="stable")[: min(NAMED_PAGES, np.count_nonzero(clicks))]
        log.notes["unlisted_pages"] = events.names["article_id"].take(busiest).to_pylist()
    _drop_everywhere(events, log, "unlisted_article", lambda articles, _: ~events.listed[articles])


def _drop_everywhere(
    events: Events, log: Log, reason: str, unwanted: Callable[[np.ndarray, np.ndarray], np.ndarray]
) -> None:
    """From the clicks, history, feedback and shown lists. `unwanted` takes articles and times."""
    for part, prefix in (("clicks", ""), ("history", "history_"), ("feedback", "feedback_")):
        rows = getattr(events, part)
        marked = unwanted(rows["article_id"].to_numpy(), rows["time"].to_numpy())
        dropped = log.dropped if part == "clicks" else log.dropped_other
        setattr(events, part, _drop(rows, marked, prefix + reason, dropped))
    shown, lengths = events.shown()
    kept = ~unwanted(shown, np.repeat(events.impressions["time"].to_numpy(), lengths))
    if events.lists is not None and not kept.all():
        log.dropped_other[f"shown_{reason}"] += int((~kept).sum())
        left = np.diff(np.append(0, np.cumsum(kept, dtype=np.int32))[np.append(0, np.cumsum(lengths))])
        labelled = events.lists["clicked"].is_valid().to_numpy()
        labels = pc.list_flatten(events.lists["clicked"]).filter(kept[np.repeat(labelled, lengths)])
        clicked = as_lists(labels.combine_chunks(), left * labelled, known=labelled)
        events.lists = pa.table({"shown": as_lists(shown[kept], left), "clicked": clicked})


def _drop_repeats(events: Events, log: Log, allowed: bool) -> None:
    """A reload joins the click before it, which gains its reading time. A later return goes."""
    clicks = events.clicks
    dwell = clicks["dwell"].to_numpy() if "dwell" in clicks else np.zeros(len(clicks), np.float32)
    sessions, articles, times = (clicks[name].to_numpy() for name in ("session", "article_id", "time"))
    found = find_repeats(sessions, articles, times, dwell, allowed)
    if "dwell" in clicks:
        clicks["dwell"] = found.dwell
    reload = found.twice | found.reload
    events.clicks = _drop(clicks, reload, "repeated_row" if allowed else "reload", log.dropped)
    if not log.keep_rereads:
        events.clicks = _drop(events.clicks, found.reread[~reload], "reread", log.dropped)


def _settle_publish_times(events: Events, log: Log) -> None:
    """No article is clicked or shown before it is published: either the click or the publish time yields."""
    if "published" in log.derived:
        published = _first_seen(events)
    elif "published" in events.articles.column_names:
        published = events.articles["published"].fill_null(NEVER).to_numpy()
        known = published != NEVER
        if log.false_early_clicks:
            articles = events.clicks["article_id"].to_numpy()
            early = known[articles] & (events.clicks["time"].to_numpy() < published[articles])
            events.clicks = _drop(events.clicks, early, "before_publication", log.dropped)
        seen = _first_seen(events)
        late = known & (seen < published)
        log.repaired["publish_time_moved_to_first_sighting"] += int(late.sum())
        published = np.where(late, seen, published)
        events.articles = events.articles.drop_columns("published")
    else:
        return
    events.articles = events.articles.append_column("published", pa.array(published, mask=published == NEVER))


def _first_seen(events: Events) -> np.ndarray:
    first = np.full(len(events.listed), NEVER)
    for rows in (events.clicks, events.history):
        np.minimum.at(first, rows["article_id"].to_numpy(), rows["time"].to_numpy())
    shown, lengths = events.shown()
    times = np.where(events.impressions.get("never_shown", False), NEVER, events.impressions["time"])
    np.minimum.at(first, shown, np.repeat(times, lengths))
    return first


def _gather_history(events: Events, alone: pd.DataFrame, dropped: Counter[str]) -> None:
    """A reader's history is what the source calls so, and the sessions of one click."""
    usable = alone["reader_id"].to_numpy() != UNKNOWN
    history = events.history
    if "restated" in history and history["restated"].any():
        restated = history["restated"].to_numpy()
        known = (events.clicks, alone, select(history, ~restated))
        again = restated.copy()
        again[restated] = _pairs(history)[restated].isin(np.concatenate([_pairs(rows) for rows in known]))
        history = _drop(history, again, "history_duplicate", dropped)
    columns = ["reader_id", "article_id", "time", "dwell"]
    parts = [
        rows.reindex(columns=columns).astype({"dwell": np.float32}) for rows in (history, alone[usable]) if len(rows)
    ]
    if parts:
        history = in_order(pd.concat(parts, ignore_index=True), "reader_id")
        twice = ~(changes(history["reader_id"]) | changes(history["article_id"]) | changes(history["time"]))
        history = _drop(history, twice, "history_duplicate", dropped)
    events.history = history


def _pairs(rows: pd.DataFrame, owner: str = "reader_id") -> pd.Series:
    """Each row's owner and article as one number."""
    return rows[owner].astype(np.int64) * 2**31 + rows["article_id"]
