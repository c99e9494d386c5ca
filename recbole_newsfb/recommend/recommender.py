"""Serving an export: it takes raw ids, and returns DataFrames."""

import threading
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from tqdm import tqdm

from recbole_newsfb.convert.clocks import SKEW, Clock
from recbole_newsfb.convert.sheets import Wanted
from recbole_newsfb.convert.tables import ARTICLES, read_articles
from recbole_newsfb.data.batch import Lists
from recbole_newsfb.data.catalogue import Catalogue
from recbole_newsfb.data.columns import NEVER, Ragged
from recbole_newsfb.data.times import format_time
from recbole_newsfb.errors import InputError
from recbole_newsfb.host.zoo import find_model
from recbole_newsfb.recommend import observing, values
from recbole_newsfb.recommend.articles import with_articles
from recbole_newsfb.recommend.served import ServedModel
from recbole_newsfb.recommend.sessions import SessionColumns, one_session, sessions_of
from recbole_newsfb.recommend.tables import (
    CLICK,
    ClickTable,
    Contexts,
    Source,
    options_of,
    read_log,
    read_table,
    warn_of,
)
from recbole_newsfb.trainer.export import read_snapshot, write_snapshot
from recbole_newsfb.trainer.snapshot import Snapshot, can_serve, counter_arrays

SESSIONS_AT_ONCE = 256


class Recommender:
    """An exported model. Any thread may call any method; calls take turns.

    Times are text, datetimes or epoch numbers. Those that name no zone are in the dataset's.
    """

    def __init__(self, kind: type, snapshot: Snapshot) -> None:
        self._kind, self._lock = kind, threading.Lock()
        self._served, self._contexts = ServedModel(kind, snapshot), Contexts(snapshot.contexts)
        self._zone = snapshot.settings["time_zone"]

    @classmethod
    def load(cls, path: str | Path, model_dir: str | Path | None = None) -> "Recommender":
        """Read an export. An export holds no code, so a model of your own needs its `model_dir` again."""
        snapshot = read_snapshot(Path(path))
        name = snapshot.settings["model"]
        kind = find_model(name, model_dir)
        try:
            if not can_serve(kind):
                raise KeyError(name)
            return cls(kind, snapshot)
        except InputError:  # it names its own remedy, such as a missing extra
            raise
        except (KeyError, RuntimeError, TypeError, ValueError) as error:
            raise InputError(f"{path} does not fit this version of {name}. Export it again.") from error

    def save(self, path: str | Path) -> None:
        """Write an export that has the clicks, articles and withdrawals so far. It never replaces a newer training."""
        with self._lock:
            snapshot = self._snapshot(self._served.articles.extended(0))
            write_snapshot(snapshot, Path(path))
        self.withdraw(snapshot.withdrawn)  # with those that other workers have saved there

    @property
    def latest(self) -> pd.Timestamp:
        """The time of the latest click known."""
        return pd.Timestamp(self._served.snapshot.latest, unit="ms", tz="UTC")

    @property
    def withdrawn(self) -> list[str]:
        """The ids of the articles that have been withdrawn."""
        return list(self._served.snapshot.withdrawn)

    def __contains__(self, article_id: Any) -> bool:
        return bool(self._served.articles.items([values.raw_id(article_id)])[0])

    def recommend(
        self,
        session: Iterable[Any] = (),
        at: Any = None,
        k: int = 10,
        *,
        times: Sequence[Any] | None = None,
        reading_times: Sequence[float | None] | None = None,
        context: Mapping[str, Any] | None = None,
        session_id: Any = None,
        reader: Any = None,
        history: Iterable[Any] = (),
        history_times: Sequence[Any] | None = None,
        history_reading_times: Sequence[float | None] | None = None,
        shown: Iterable[Any] = (),
        liked: Iterable[Any] = (),
        disliked: Iterable[Any] = (),
        allow: Iterable[Any] | None = None,
        deny: Iterable[Any] | None = None,
        diversity: float | None = None,
        long_tail: float | None = None,
    ) -> pd.DataFrame:
        """The best k articles for a session, as article_id and score.

        session: the ids of the articles read so far, oldest first.
        at: the time of the request; by default, just after the latest click known.
        times, reading_times: one for each click, the latter in seconds. None is unknown.
        context: such as {"device": "mobile"}.
        session_id, reader: their ids, as `observe` gets them.
        history: the reader's earlier articles, oldest first, for a model trained with `history: reader`.
        history_times, history_reading_times: as for the session.
        shown, liked, disliked: articles, oldest first, for DUMN. Those shown and not read are skips.
        allow, deny: ids of the only articles that may be recommended, and of those that may not.
        diversity, long_tail: strengths from 0 up; by default, those of the run that made the export.
        """
        ids, earlier = self._ids("session", session), self._ids("history", history)
        clicked, dwell = values.timings("", len(ids), times, reading_times, self._zone)
        before, seconds = values.timings("history_", len(earlier), history_times, history_reading_times, self._zone)
        signals = {
            "unclick_list": self._ids("shown", shown),
            "like_list": self._ids("liked", liked),
            "dislike_list": self._ids("disliked", disliked),
        }
        who = np.array([[values.one_id("session_id", session_id)], [values.one_id("reader", reader)]], object)
        numbered = self._contexts.one({} if context is None else context)
        choices = self._checked(k, allow, deny, diversity, long_tail)
        with self._lock:
            served = self._served
            articles, snapshot = served.articles, served.snapshot
            given = None if reading_times is None and snapshot.signals.get("dwell") == "derived" else dwell
            sessions = one_session(articles.items(ids), clicked, given, numbered, who, snapshot, articles)
            for name in signals.keys() & served.inputs:
                sessions.feedback[name] = Ragged(articles.items(signals[name]), np.array([0, len(signals[name])]))
            if served.config.history == "reader":
                before[~values.is_known(before)] = NEVER
                sessions.history = Lists(articles.items(earlier)[None], before[None], seconds[None])
            at = self._moment(at, sessions)
            (scores,), (chosen,) = self._rank(sessions.made_by(at), at, **choices)
            columns = {"article_id": articles.ids[chosen[chosen > 0]], "score": scores[chosen > 0]}
        return pd.DataFrame(columns, copy=False)

    def recommend_many(
        self,
        clicks: Source,
        at: Any = None,
        k: int = 10,
        *,
        allow: Iterable[Any] | None = None,
        deny: Iterable[Any] | None = None,
        diversity: float | None = None,
        long_tail: float | None = None,
        show_progress: bool = False,
    ) -> pd.DataFrame:
        """The best k articles for each session of a table or file, as session_id, rank, article_id and score.

        It is read as for `observe`, but may lack times. The rest is as for `recommend`. These clicks are not observed.
        """
        choices = self._checked(k, allow, deny, diversity, long_tail)
        log = read_log(clicks, self._served.snapshot, needs_times=False)
        warn_of(log.dropped)
        if not len(log.clicks):
            return pd.DataFrame(columns=["session_id", "rank", "article_id", "score"])
        with self._lock:
            articles, snapshot = self._served.articles, self._served.snapshot
            table = ClickTable(log, articles.matcher)
            names, sessions, feedback = sessions_of(table, snapshot, articles, self._contexts)
            at = self._moment(at, sessions)
        sessions = sessions.made_by(at)
        sessions.feedback = {
            name: items.where((times < at) | ~values.is_known(times)) for name, (items, times) in feedback.items()
        }
        parts = []
        # Sorted by last article: equal sessions are scored once, and similar ones reuse the cache.
        order = np.argsort(sessions.clicks.item[sessions.end - 1], kind="stable")
        starts = range(0, len(order), SESSIONS_AT_ONCE)
        for start in tqdm(starts, "Recommending", leave=False, disable=None if show_progress else True):
            with self._lock:  # other threads get their turns in between
                parts.append(self._rank(sessions.take(order[start : start + SESSIONS_AT_ONCE]), at, **choices))
        scores, items = map(np.concatenate, zip(*parts, strict=True))
        scores, items = scores[order.argsort()], items[order.argsort()]
        rows, places = items.nonzero()
        ids = self._served.articles.ids[items[rows, places]]
        names, scores = names[rows], scores[rows, places]
        return pd.DataFrame({"session_id": names, "rank": places + 1, "article_id": ids, "score": scores})

    def observe(self, clicks: Source) -> dict[str, int]:
        """Take in everyone's clicks, from a table or file, without retraining. Returns what was left out, by reason.

        It takes what `newsfb convert log` takes, by the column names and rules of the model's dataset. A click that
        is sent again counts once.
        """
        log, now = read_log(clicks, self._served.snapshot, needs_times=True), _now()
        with self._lock:
            observing.drop_untimely(log, self._served, now)
            if len(log.clicks):
                table = ClickTable(log, self._served.articles.matcher)
                if not self._served.snapshot.rules.article_table:
                    ids, places = table.article_ids
                    self._adopt(ids[pd.unique(places[table.kind == CLICK])].tolist())
                observing.observe(table, self._served, self._contexts, now, log.dropped)
        warn_of(log.dropped)
        return {reason: int(count) for reason, count in sorted(log.dropped.items()) if count}

    def add_articles(self, articles: Source, vectors: np.ndarray | None = None) -> None:
        """Add articles, or update them, from a table or file.

        It has article_id, and optionally published, category, subcategory, title, abstract, entities and words. An
        article whose `published` is empty is a draft. `vectors` has a row for each, for a model trained on content
        vectors that came with the data.
        """
        options = options_of(self._served.snapshot)
        with values.without_flags():
            sheet = read_table(articles, Wanted(*ARTICLES, options.columns), "articles")
            dated, table = "published" in sheet.columns, read_articles(sheet, options)
        if len(table):
            with self._lock:
                self._rebuild(with_articles(self._served.articles, table, vectors, dated))

    def withdraw(self, articles: Iterable[Any]) -> None:
        """Never list these articles again, also after `save` and `load`, or a new training into the same folder."""
        ids = self._ids("articles", articles)
        with self._lock:
            known, snapshot = self._served.articles, self._served.snapshot
            snapshot.withdrawn = sorted({*snapshot.withdrawn, *map(known.matcher, ids)} - {""})
            known.withdraw(ids)

    def _ids(self, name: str, given: Any) -> list[str]:
        return values.raw_ids(name, given, self._served.snapshot.rules.columns)

    def _moment(self, at: Any, sessions: SessionColumns) -> int:
        """The time of a request. Clicks that the clock would not believe have no say in it."""
        snapshot, times = self._served.snapshot, sessions.clicks.time[1:]
        clock, believed = snapshot.gate.clock, values.is_known(times)
        if (times[believed] > clock.limit).any():
            now, who = _now(), np.repeat(np.arange(len(sessions.end)), sessions.length)
            believed &= times <= now + SKEW
            clock = Clock(clock.agreed, clock.limit)
            if len(sessions.end) > 1:
                clock.advance(times[believed], who[believed], busy=0)
            believed &= (times <= clock.limit) | (times >= now - SKEW)
        last = int(times[believed].max(initial=0))
        at = max(snapshot.latest + 1, last) if at is None else values.moment(at, self._zone)
        if at < last:
            raise InputError(f"at is {format_time(at)}, before a click made at {format_time(last)}. Give a later time.")
        return at

    def _checked(
        self, k: int, allow: Any, deny: Any, diversity: float | None, long_tail: float | None
    ) -> dict[str, Any]:
        if not isinstance(k, Integral) or k < 1:
            raise InputError(f"k cannot be {k!r}. Give a whole number of 1 or more.")
        for name, strength in [("diversity", diversity), ("long_tail", long_tail)]:
            if strength is not None and not (isinstance(strength, Real) and 0 <= strength < np.inf):
                raise InputError(f"{name} cannot be {strength!r}. Give a number of 0 or more.")
        lists = [None if ids is None else self._ids(name, ids) for name, ids in (("allow", allow), ("deny", deny))]
        return {"k": min(k, len(self._served.articles.ids)), "lists": lists, "strengths": (diversity, long_tail)}

    @torch.no_grad()
    def _rank(
        self, sessions: SessionColumns, at: int, k: int, lists: list[list[str] | None], strengths: tuple
    ) -> tuple[np.ndarray, np.ndarray]:
        served = self._served
        allowed, denied = (None if ids is None else served.articles.items(ids) for ids in lists)
        return served.as_of(at).rank(sessions, at, allowed, denied, served.list_maker(k, *strengths))

    def _adopt(self, ids: list[str]) -> None:
        """Without a table of articles, whatever is clicked is one."""
        if unknown := self._served.articles.unknown(ids):
            if len(unknown) > self._served.articles.spare:
                self._rebuild(self._served.articles.extended(len(unknown)))
            self._served.articles.name(unknown)

    def _snapshot(self, catalogue: Catalogue) -> Snapshot:
        counters = self._served.counters
        arrays = {} if counters is None else counter_arrays(counters)
        return replace(self._served.snapshot, catalogue=catalogue, counters=arrays)

    def _rebuild(self, catalogue: Catalogue) -> None:
        self._served = ServedModel(self._kind, self._snapshot(catalogue))


def _now() -> int:
    return time.time_ns() // 10**6
