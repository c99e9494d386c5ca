"""Lists in which nothing was clicked. In a feed that shows one article at a time, they hold all of the skips."""

from dataclasses import replace
from functools import cached_property, lru_cache

import numpy as np

from recbole_newsfb.data.columns import NEVER, Ragged, Requests
from recbole_newsfb.data.fold import Fold
from recbole_newsfb.data.history import EventIndex
from recbole_newsfb.data.impressions import impression_requests, logged_impressions
from recbole_newsfb.data.timeline import stable_hash

EARLIER_LISTS = 5  # of a reader's, that a click with no skip beside it is set against


class UnclickedLists:
    """Those of one fold whose log has lists."""

    def __init__(self, fold: Fold) -> None:
        self.fold, self.impressions = fold, logged_impressions(fold.log)
        self.longest = int(self.impressions.shown.lengths.max())  # of all lists
        self.marks = self.impressions.without_click  # by the number of the list

    def between(self, start: int, stop: int) -> Requests:
        """A training example for each, whose target is one of its articles."""
        times = self._examples.target_time
        return self._examples[(times >= max(start, self.fold.kept_from)) & (times < stop)]

    def skips(self, requests: Requests) -> Ragged:
        """The articles skipped in each example's list, or else in its reader's latest lists without a click."""
        skipped = self.fold.skipped
        if not self.marks.any():
            return skipped.take(requests.impression)
        earlier, real = self._index.before(requests, NEVER, EARLIER_LISTS)
        real &= (skipped.take(requests.impression).lengths == 0)[:, None]
        items, offsets = skipped.take(np.column_stack([requests.impression, np.where(real, earlier, -1)]).ravel())
        return Ragged(items, offsets[:: 1 + EARLIER_LISTS])

    @cached_property
    def _index(self) -> EventIndex:
        return EventIndex(self.impressions.visits, np.flatnonzero(self.marks))

    @cached_property
    def _examples(self) -> Requests:
        fold, shown = self.fold, self.impressions.shown
        lists = impression_requests(fold)[1]
        lists = lists[self.marks[lists.impression]]
        if fold.given:
            lists, _ = fold.given.within_parts(lists, lists.time)
        places = stable_hash(0, lists.time) % shown.lengths[lists.impression]  # not the first: its place may matter
        return replace(lists, target=fold.item_of[shown.values[shown.offsets[lists.impression] + places]])


unclicked_lists = lru_cache(maxsize=1)(UnclickedLists)
