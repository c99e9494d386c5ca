"""Serving an export: it takes raw ids, and returns DataFrames."""

import threading
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from logging import getLogger
from numbers import Integral, Real
from pathlib import Path
from time import time as clock
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.compute as pc
import torch
from tqdm import tqdm

from recbole_newsfb.convert.options import Options
from recbole_newsfb.convert.tables import read_articles
from recbole_newsfb.data.batch import Lists
from recbole_newsfb.data.columns import NEVER
from recbole_newsfb.data.times import format_time
from recbole_newsfb.errors import InputError
from recbole_newsfb.host.zoo import find_model
from recbole_newsfb.recommend import sessions as parse
from recbole_newsfb.recommend.articles import Articles, with_articles
from recbole_newsfb.recommend.served import ServedModel
from recbole_newsfb.recommend.sessions import Contexts, SessionColumns, Source
from recbole_newsfb.trainer.export import read_snapshot, write_snapshot
from recbole_newsfb.trainer.snapshot import Snapshot, can_serve, counter_arrays
from recbole_newsfb.units import DAY, HOUR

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
        except (KeyError, RuntimeError, TypeError, ValueError) as error:
            raise InputError(f"{path} does not fit this version of {name}. Export it again.") from error

    def save(self, path: str | Path) -> None:
        """Write an export that has the clicks and articles added so far."""
        with self._lock:
            write_snapshot(self._snapshot(self._served.articles.extended(0)), Path(path))

    @property
    def latest(self) -> pd.Timestamp:
        """The time of the latest click known."""
        return pd.Timestamp(self._served.snapshot.latest, unit="ms", tz="UTC")

    def __contains__(self, article_id: Any) -> bool:
        return parse.raw_id(article_id) in self._served.articles.item_of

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
        **choices: Any,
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
        ids, earlier = parse.raw_ids("session", session), parse.raw_ids("history", history)
        clicked, dwell = parse.timings("", len(ids), times, reading_times, self._zone)
        if reading_times is None:
            dwell[:] = -1
        before = parse.timings("history_", len(earlier), history_times, history_reading_times, self._zone)
        signals = {
            "unclick_list": parse.raw_ids("shown", shown),
            "like_list": parse.raw_ids("liked", liked),
            "dislike_list": parse.raw_ids("disliked", disliked),
        }
        who = np.array([["" if raw is None else parse.raw_id(raw)] for raw in (session_id, reader)], object)
        with self._lock:
            articles = self._served.articles
            items, numbered = parse.single_list(articles.items(ids)), self._contexts.one(context or {})
            feedback = {name: parse.single_list(articles.items(raw)) for name, raw in signals.items()}
            sessions = SessionColumns(items, clicked, dwell, numbered, who[0], who[1], feedback)
            if self._served.config.history == "reader":
                sessions.history = Lists(articles.items(earlier), *before)
            (scores,), (chosen,) = self._rank(sessions, self._moment(at, clicked), k, **choices)
            columns = {"article_id": articles.ids[chosen[chosen > 0]], "score": scores[chosen > 0]}
        return pd.DataFrame(columns, copy=False)

    def recommend_many(
        self, clicks: Source, at: Any = None, k: int = 10, *, show_progress: bool = False, **choices: Any
    ) -> pd.DataFrame:
        """The best k articles for each session of a table or file, as session_id, rank, article_id and score.

        It has session_id and article_id, and optionally time, dwell, reader_id, shown and context. The rest is
        as for `recommend`. These clicks are not observed.
        """
        table = parse.clicks_of(clicks, parse.SESSIONS, self._zone)
        with self._lock:
            sessions = parse.sessions_of(table, self._served.articles, self._contexts)
            at = self._moment(at, sessions.time)
        choices |= {key: parse.raw_ids(key, choices[key]) for key in ("allow", "deny") if choices.get(key) is not None}
        parts = []
        # Sorted by last article: equal sessions are scored once, and similar ones reuse the cache.
        order = np.argsort(sessions.item.values[sessions.item.offsets[1:] - 1], kind="stable")
        starts = range(0, len(order), SESSIONS_AT_ONCE)
        for start in tqdm(starts, "Recommending", leave=False, disable=None if show_progress else True):
            with self._lock:  # other threads get their turns in between
                parts.append(self._rank(sessions.take(order[start : start + SESSIONS_AT_ONCE]), at, k, **choices))
        scores, items = map(np.concatenate, zip(*parts, strict=True)) if parts else np.zeros((2, 0, 0), np.int64)
        scores, items = scores[order.argsort()], items[order.argsort()]
        rows, places = items.nonzero()
        ids = self._served.articles.ids[items[rows, places]]
        names, scores = sessions.name[rows], scores[rows, places]
        return pd.DataFrame({"session_id": names, "rank": places + 1, "article_id": ids, "score": scores})

    def observe(self, clicks: Source) -> None:
        """Take in everyone's clicks, from a table or file, without retraining. Give each click once.

        It has session_id, article_id and time, and optionally reader_id, dwell, shown and context.
        """
        table = parse.clicks_of(clicks, parse.STREAM, self._zone)
        if not len(table):
            return
        if (last := pc.max(table["time"]).as_py()) > clock() * 1000 + DAY:
            raise InputError(f"clicks: {format_time(last)} is in the future. Mend or delete that row.")
        with self._lock:
            recent = table.filter(pc.greater_equal(table["time"], self._served.snapshot.counted - HOUR))
            if len(recent) < len(table):
                getLogger(__name__).warning(
                    f"Left out {len(table) - len(recent):,} clicks made over an hour before the latest one known."
                )
            if not len(recent):
                return
            unknown = self._served.articles.unknown(recent["article_id"])
            if len(unknown) > self._served.articles.spare:
                self._rebuild(self._served.articles.extended(len(unknown)))
            served = self._served
            served.articles.name(unknown)
            served.observe(parse.stream_of(recent, served.articles, self._contexts, served.snapshot))

    def add_articles(self, articles: Source, vectors: np.ndarray | None = None) -> None:
        """Add articles, or update them, from a table or file.

        It has article_id, and optionally published, category, subcategory, title and words. `vectors` has a
        row for each, for a model trained on content vectors that came with the data.
        """
        with parse.without_flags():
            table = read_articles(articles, Options(time_zone=self._zone))
        if len(table):
            with self._lock:
                self._rebuild(with_articles(self._served.articles, table, vectors, self._served.snapshot))

    def _moment(self, at: Any, clicked: np.ndarray) -> int:
        last = int(clicked[clicked != NEVER].max(initial=0))
        at = max(self._served.snapshot.latest + 1, last) if at is None else parse.moment(at, self._zone)
        if at < last:
            raise InputError(f"at is {format_time(at)}, before a click made at {format_time(last)}. Give a later time.")
        return at

    @torch.no_grad()
    def _rank(
        self,
        sessions: SessionColumns,
        at: int,
        k: int,
        allow: Iterable[Any] | None = None,
        deny: Iterable[Any] | None = None,
        diversity: float | None = None,
        long_tail: float | None = None,
    ) -> tuple[np.ndarray, np.ndarray]:
        if not isinstance(k, Integral) or k < 1:
            raise InputError(f"k cannot be {k!r}. Give a whole number of 1 or more.")
        for name, strength in [("diversity", diversity), ("long_tail", long_tail)]:
            if strength is not None and not (isinstance(strength, Real) and 0 <= strength < np.inf):
                raise InputError(f"{name} cannot be {strength!r}. Give a number of 0 or more.")
        served = self._served
        excluded = served.unavailable(at)
        if deny is not None:
            excluded[served.articles.items(parse.raw_ids("deny", deny))] = True
        allowed = None if allow is None else served.articles.items(parse.raw_ids("allow", allow))
        return served.rank(
            sessions, at, excluded, allowed, served.list_maker(min(k, len(excluded)), diversity, long_tail)
        )

    def _snapshot(self, articles: Articles) -> Snapshot:
        counters = self._served.counters
        arrays = {} if counters is None else counter_arrays(counters)
        return replace(self._served.snapshot, catalogue=articles.catalogue, counters=arrays)

    def _rebuild(self, articles: Articles) -> None:
        self._served = ServedModel(self._kind, self._snapshot(articles))
