"""What a reader did before a request, across sessions."""

from dataclasses import replace
from functools import cached_property, lru_cache

import numpy as np

from recbole_newsfb.data.columns import Marks, Requests
from recbole_newsfb.data.fold import Fold
from recbole_newsfb.data.timeline import Timeline, latest


class Histories:
    """Readers' clicks in one fold. Where a log has no reader ids, they are all empty."""

    def __init__(self, fold: Fold) -> None:
        self.fold = fold

    @cached_property
    def clicks(self) -> tuple[Marks, Timeline]:
        """Every click on an item of the catalogue, also from before the fold, by reader and time."""
        log = self.fold.log
        clicks = Marks(log.clicks.time, log.clicks.session, log.clicks.reader, log.clicks.item, log.clicks.dwell)
        marks = Marks.joined([clicks, log.history])
        marks = replace(marks, item=self.fold.item_of[marks.item])
        marks = marks[marks.item > 0]
        timeline = Timeline(marks.reader, marks.time)
        return marks[timeline.order], timeline

    def earlier_clicks(self, requests: Requests, horizon: int, width: int) -> tuple[Marks, np.ndarray]:
        """The latest clicks before each request's session and the horizon: [B, width] marks, and which are real."""
        starts = self.fold.clicks.time.take(requests.end - requests.length, mode="clip")
        before = np.minimum(np.where(requests.length > 0, starts, requests.time), horizon)
        marks, timeline = self.clicks
        places, real = latest(*timeline.before(requests.reader, before), width)
        found = marks[places]
        if self.fold.log.signal("dwell") != "logged":
            # A derived reading time is known only once the next click has come.
            ended = found.time + np.nan_to_num(found.value) * 1000 < before[:, None]
            found = replace(found, value=np.where(ended, found.value, np.nan))
        return found, real


histories_of = lru_cache(maxsize=1)(Histories)
