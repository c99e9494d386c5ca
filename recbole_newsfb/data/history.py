"""What a reader did before a request, across sessions."""

from dataclasses import replace
from functools import cached_property, lru_cache

import numpy as np

from recbole_newsfb.data.columns import ItemEvents, Ragged, Requests, Visits
from recbole_newsfb.data.fold import Fold
from recbole_newsfb.data.impressions import logged_impressions
from recbole_newsfb.data.log import TEST, TRAIN, VALID, parts_of
from recbole_newsfb.data.timeline import Timeline, keep_latest, latest


class EventIndex:
    """Events that can be looked up by session and by reader."""

    def __init__(self, events: ItemEvents | Visits, rows: np.ndarray) -> None:
        self.times, self.rows = events.time, rows
        self.by_session = Timeline(events.session[rows], events.time[rows])
        self.by_reader = Timeline(events.reader[rows], events.time[rows])

    def before(self, requests: Requests, horizon: int, width: int) -> tuple[np.ndarray, np.ndarray]:
        """[B, width] rows of the latest events strictly before each request, and which are real.

        They are the reader's up to the horizon, and the session's own from there on.
        """
        bound = np.minimum(requests.time, horizon)
        earlier, were_real = latest(*self.by_reader.before(requests.reader, bound), width)
        own, real = latest(*self.by_session.before(requests.session, requests.time), width)
        earlier, own = self.rows[self.by_reader.order[earlier]], self.rows[self.by_session.order[own]]
        real &= (self.times[own] >= bound[:, None]) | (requests.reader == 0)[:, None]
        both = np.hstack([were_real, real])
        rows, real = keep_latest(both, width, np.hstack([earlier, own]), both)
        return rows, real


class Histories:
    """Readers' clicks, feedback and impressions in one fold. Without reader ids, only a session's own."""

    def __init__(self, fold: Fold) -> None:
        self.fold = fold

    @cached_property
    def clicks(self) -> tuple[ItemEvents, Timeline]:
        """Every click, also from before the fold, by reader and time."""
        log = self.fold.log
        clicks = ItemEvents(log.clicks.time, log.clicks.session, log.clicks.reader, log.clicks.item, log.clicks.dwell)
        events = ItemEvents.joined([self._known(clicks), self._known(log.history)])
        timeline = Timeline(events.reader, events.time)
        return events[timeline.order], timeline

    def earlier_clicks(self, requests: Requests, horizon: int, width: int) -> tuple[np.ndarray, ...]:
        """[B, T] items, times and reading times of the latest clicks before each session and the horizon.

        With `fixed_history`, they are those that the publisher gives with each list.
        """
        starts = self.fold.clicks.time.take(requests.end - requests.length, mode="clip")
        before = np.minimum(np.where(requests.length > 0, starts, requests.time), horizon)
        if self.fold.protocol.fixed_history:
            events, ends, lengths = self._fixed
            end, length = ends[requests.impression], lengths[requests.impression]
        else:
            events, timeline = self.clicks
            end, length = timeline.before(requests.reader, before)
        places, real = latest(end, length, min(width, length.max(initial=0)))
        times, seconds = events.time[places], events.value[places]
        if self.fold.log.signal("dwell") != "logged":
            # A derived reading time is known only once the next click has come.
            seconds[np.rint(seconds * 1000) >= before[:, None] - times] = np.nan
        return events.item[places] * real, times, seconds

    @cached_property
    def _fixed(self) -> tuple[ItemEvents, np.ndarray, np.ndarray]:
        """Clicks, and for each list where its history ends among them and how long it is."""
        log, lists = self.fold.log, logged_impressions(self.fold.log)
        if (events := log.fixed_history()) is None:
            return self.clicks[0], *self.clicks[1].before(lists.visits.reader, self._fixed_at())
        events = self._known(events)
        ends = events.session.searchsorted(lists.history, "right")
        return events, ends, ends - events.session.searchsorted(lists.history)

    def _fixed_at(self) -> np.ndarray:
        """When each list's history was fixed, for datasets of 0.1.0, which have only the clicks.

        That is the start of its split, but MIND's dev set has the histories of its training set.
        """
        lists = logged_impressions(self.fold.log)
        parts, times = parts_of(lists.publisher["split"]), lists.visits.time
        if self.fold.log.manifest["source"] == "mind":
            parts = np.where(parts == VALID, TRAIN, parts)
        return np.array([times[parts == part].min(initial=times.max()) for part in (TRAIN, VALID, TEST)])[parts]

    @cached_property
    def feedback(self) -> dict[str, tuple[ItemEvents, EventIndex]]:
        """Explicit likes and dislikes by batch field, each only if the training period has some."""
        events, found = self._known(self.fold.log.feedback), {}
        for name, value in (("like_list", 1), ("dislike_list", 0)):
            rows = np.flatnonzero(events.value == value)
            if (events.time[rows] < self.fold.valid_cut).any():
                found[name] = events, EventIndex(events, rows)
        return found

    def logged(self, name: str, requests: Requests, horizon: int, width: int) -> np.ndarray:
        """[B, width] the latest items liked, disliked or, for `unclick_list`, shown."""
        if self.fold.protocol.fixed_history:  # it holds clicks alone
            return np.zeros((len(requests), width), np.int32)
        if name == "unclick_list":
            return self._shown(requests, horizon, width)
        events, index = self.feedback[name]
        rows, real = index.before(requests, horizon, width)
        return events.item[rows] * real

    @cached_property
    def impressions(self) -> EventIndex:
        """Only labelled ones: in the others, a clicked article would count as skipped."""
        impressions = logged_impressions(self.fold.log)
        return EventIndex(impressions.visits, np.flatnonzero(impressions.labelled))

    def _shown(self, requests: Requests, horizon: int, width: int) -> np.ndarray:
        shown = logged_impressions(self.fold.log).shown
        rows, real = self.impressions.before(requests, horizon, width)
        sizes = (shown.offsets[rows + 1] - shown.offsets[rows]) * real
        later = sizes.sum(axis=1, keepdims=True) - sizes.cumsum(axis=1)
        sizes = np.clip(width - later, 0, sizes)  # as much of each list as fits
        places = Ragged.spans((shown.offsets[rows + 1] - sizes).ravel(), sizes.ravel()).values
        items = Ragged.of(self.fold.item_of[shown.values[places]], sizes.sum(axis=1)).padded()
        return np.pad(items, [(0, 0), (0, width - items.shape[1])])

    def _known(self, events: ItemEvents) -> ItemEvents:
        """The events on articles then available. Whether any other is in the catalogue depends on the future."""
        items = self.fold.item_of[events.item]
        return replace(events, item=items)[(items > 0) & (self.fold.catalogue.available_at[items] <= events.time + 1)]


histories_of = lru_cache(maxsize=1)(Histories)
