"""From all logged clicks to the sessions that a model may learn from. Whatever goes is counted."""

from collections import Counter

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from recbole_newsfb.convert.events import UNKNOWN, Events, as_lists
from recbole_newsfb.convert.log import Log
from recbole_newsfb.convert.options import Options
from recbole_newsfb.convert.sessions import Sessions, changes, in_order, select, session_starts
from recbole_newsfb.errors import InputError

NEVER = np.iinfo(np.int64).max


def clean(events: Events, log: Log, options: Options, repeats: bool) -> Sessions:
    """Leaves in `events.clicks` the sessions of two or more clicks, numbered in a column `session`."""
    key = session_key(events)
    rule = options.sessions or log.sessions
    if rule == "provider" and key != "session_id":
        raise InputError("This log has no session ids. Use --sessions idle or --sessions span.")
    events.clicks = clicks = in_order(events.clicks, key)
    keys, times = clicks[key].to_numpy(), clicks["time"].to_numpy()
    starts = session_starts(keys, times, rule, max(1, round(options.minutes * 60_000)))
    sessions = Sessions(keys[starts], times[starts], events.names[key])
    clicks["session"] = np.cumsum(starts, dtype=np.int32) - 1

    derived = "dwell" not in clicks and log.derive_dwell
    if derived:  # before any click goes, so that no gap spans two articles
        _derive_dwell(clicks, starts, log.false_gap)
    if log.false_gap:
        clicks["misdated"] = ~changes(keys) & (np.diff(times, prepend=0) == log.false_gap)
    del clicks, keys, times

    if options.drop_unlisted:
        _drop_unlisted(events, log.dropped)
    if not repeats:
        _drop_repeats(events, log)
    _settle_publish_times(events, log)

    first = changes(events.clicks["session"])
    last = np.roll(first, -1)
    if derived:
        events.clicks["dwell"] = events.clicks["dwell"].mask(last)
    alone = select(events.clicks, first & last)
    events.clicks = _drop(events.clicks, first & last, "one_click_session", log.dropped)
    if "reader_id" in alone:
        _gather_history(events, alone, log.dropped)
    return sessions


def session_key(events: Events) -> str:
    return "session_id" if "session_id" in events.clicks else "reader_id"


def _drop(rows: pd.DataFrame, unwanted: np.ndarray, reason: str, dropped: Counter[str]) -> pd.DataFrame:
    dropped[reason] += int(unwanted.sum())
    return select(rows, ~unwanted) if unwanted.any() else rows


def _derive_dwell(clicks: pd.DataFrame, starts: np.ndarray, false_gap: int | None) -> None:
    gaps = np.diff(clicks["time"].to_numpy(), append=0)
    # Equal times say only that the clock is coarse.
    unknown = np.roll(starts, -1) | (gaps == 0) | (gaps == (false_gap or 0))
    clicks["dwell"] = np.where(unknown, np.nan, gaps / 1000)


def _drop_unlisted(events: Events, dropped: Counter[str]) -> None:
    if not events.listed.any():
        raise InputError(
            "--drop-unlisted needs a table of articles, and none was read. Give the folder that also holds "
            "it, or --articles for your own log."
        )
    for part, reason in (("clicks", ""), ("history", "history_"), ("feedback", "feedback_")):
        rows = getattr(events, part)
        unlisted = ~events.listed[rows["article_id"]]
        setattr(events, part, _drop(rows, unlisted, f"{reason}unlisted_article", dropped))
    shown, lengths = events.shown()
    kept = events.listed[shown]
    if events.lists is not None and not kept.all():
        dropped["shown_unlisted_article"] += int((~kept).sum())
        left = np.diff(np.append(0, np.cumsum(kept, dtype=np.int32))[np.append(0, np.cumsum(lengths))])
        labelled = events.lists["clicked"].is_valid().to_numpy()
        labels = pc.list_flatten(events.lists["clicked"]).filter(kept[np.repeat(labelled, lengths)])
        clicked = as_lists(labels.combine_chunks(), left * labelled)
        clicked = clicked.take(pa.array(np.arange(len(left)), mask=~labelled))
        events.lists = pa.table({"shown": as_lists(shown[kept], left), "clicked": clicked})


def _drop_repeats(events: Events, log: Log) -> None:
    """A reload joins the click before it, which gains its reading time. A later return goes."""
    clicks = events.clicks
    fresh = changes(clicks["session"]) | changes(clicks["article_id"])
    if "dwell" in clicks and not fresh.all():
        clicks["dwell"] = clicks["dwell"].groupby(np.cumsum(fresh)).transform("sum", min_count=1)
    events.clicks = clicks = _drop(clicks, ~fresh, "reload", log.dropped)
    if not log.keep_rereads:
        pairs = clicks["session"].astype(np.int64) * len(events.listed) + clicks["article_id"]
        events.clicks = _drop(clicks, pairs.duplicated().to_numpy(), "reread", log.dropped)


def _settle_publish_times(events: Events, log: Log) -> None:
    """No article is clicked or shown before it is published: either the click or the publish time yields."""
    if log.derive_published:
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
    np.minimum.at(first, shown, np.repeat(events.impressions["time"].to_numpy(), lengths))
    return first


def _gather_history(events: Events, alone: pd.DataFrame, dropped: Counter[str]) -> None:
    """A reader's history is what the source calls so, and the sessions of one click."""
    usable = alone["reader_id"].to_numpy() != UNKNOWN
    if "misdated" in alone:
        usable &= ~alone["misdated"].to_numpy()
    identity = ["reader_id", "article_id", "time"]
    parts = [
        part.reindex(columns=[*identity, "dwell"]) for part in (events.history, alone[usable]) if len(part)
    ]
    if not parts:
        return
    history = in_order(pd.concat([part.astype({"dwell": np.float32}) for part in parts]), "reader_id")
    if len(events.history):
        hashes, logged = (
            pd.util.hash_pandas_object(t[identity], index=False) for t in (history, events.clicks)
        )
        twice = ~changes(hashes) | hashes.isin(logged).to_numpy()
        history = _drop(history, twice, "history_duplicate", dropped)
    events.history = history
