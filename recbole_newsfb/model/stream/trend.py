"""Decayed counts of clicks, reading times and skips: by article, by context, and for pairs."""

from typing import Any, NamedTuple

import numpy as np
from numba import njit

from recbole_newsfb.data.columns import NEVER, Stream
from recbole_newsfb.model.stream.counters import Counters, count_next, is_due
from recbole_newsfb.model.stream.ring import Ring, click_at, held

MINUTE, HOUR, DAY = 60_000, 3_600_000, 86_400_000
HALF_LIVES = np.array([2 * MINUTE, 12 * MINUTE, HOUR, 6 * HOUR, 2 * DAY], float)
HOURLY, SLOW, SLOWEST = 2, 3, 4
# Columns of `counts`: clicks at each half-life, then clicks that did not open a session, then the rest.
ONWARD, READS, READ_TIME, SKIPS = 5, 10, 11, 12
COLUMN_RATES = np.array([0, 1, 2, 3, 4, 0, 1, 2, 3, 4, SLOW, SLOW, HOURLY, SLOW])
CONTEXT_RATES, RECENT, LASTING = np.array([HOURLY, SLOWEST]), 0, 1
# Kinds of pair. All fade at the slowest rate.
READ_BEFORE, CATEGORY_AFTER, CATEGORY_IN_CONTEXT = range(3)
PAIR_SLOTS = 1 << 22
REMEMBERED = 12  # of a reader's earlier clicks are paired with each new one
TRENDING, REFRESH = 700, 256


class Trends(NamedTuple):
    """A click adds 2 ** ((its time - origin) / half-life), so that nothing has to fade as time passes.

    Row 0 of an article table holds the totals.
    """

    ring: Ring
    origin: np.ndarray  # [1]
    counts: np.ndarray  # [items, columns]
    in_context: np.ndarray  # [items, rates, context values]
    first_seen: np.ndarray  # [items]; 0 is never
    pairs: np.ndarray  # hashed; a pair with 0 as its second member holds the first's total
    trending: np.ndarray  # the most clicked articles, as of the last multiple of REFRESH clicks


class Site(NamedTuple):
    """What the counts and features need to know about the articles and contexts."""

    category: np.ndarray  # [items]; 0 is unknown
    published: np.ndarray  # [items]
    newest: np.ndarray  # the items with a publish time, oldest first
    newest_times: np.ndarray
    context_starts: np.ndarray  # where each context field's values begin

    @classmethod
    def of(cls, catalogue: Any, context_sizes: list[int]) -> "Site":
        category, published = catalogue.feature("category"), np.array(catalogue.table["published"], np.int64)
        newest = np.argsort(published, kind="stable")[: (published != NEVER).sum()]
        categories = np.zeros(len(published), np.int64) if category is None else category.numpy()
        return cls(categories, published, newest, published[newest], np.cumsum([0, *context_sizes])[:-1])


class TrendCounters(Counters):
    def __init__(self, site: Site, context_sizes: list[int], capacity: int) -> None:
        self.site = site
        super().__init__(len(site.category), context_sizes, capacity)

    def new_state(self) -> Trends:
        return Trends(
            super().new_state(),
            np.zeros(1, np.int64),
            np.zeros((self.n_items, len(COLUMN_RATES))),
            np.zeros((self.n_items, len(CONTEXT_RATES), sum(self.context_sizes)), np.float32),
            np.zeros(self.n_items, np.int64),
            np.zeros(PAIR_SLOTS, np.float32),
            np.zeros(TRENDING, np.int32),
        )

    def count_until(self, time: int) -> None:
        count_until(self.state, self.site, self.waiting, self.cursor, time)


@njit(forceinline=True)
def pair_row(kind: int, first: int) -> int:
    """A pair's slot is this plus its second member, so that articles of like age share cache lines."""
    return ((int(first) * 4 + kind + 1) * 0x1E3779B97F4A7C15 >> 24) & (PAIR_SLOTS - 1)


@njit(forceinline=True)
def pair(pairs: np.ndarray, row: int, second: int) -> float:
    return pairs[(row + second) & (PAIR_SLOTS - 1)]


@njit(forceinline=True)
def _add_pair(pairs: np.ndarray, kind: int, first: int, second: int, weight: float) -> None:
    row = pair_row(kind, first)
    pairs[row] += weight
    pairs[(row + second) & (PAIR_SLOTS - 1)] += weight


@njit(cache=True, nogil=True)
def count_until(state: Trends, site: Site, waiting: Stream, cursor: np.ndarray, time: int) -> None:
    ring, counts, pairs, in_context = state.ring, state.counts, state.pairs, state.in_context
    weights = np.empty(len(HALF_LIVES))
    while is_due(waiting, cursor, time):
        row = cursor[0]
        number = count_next(ring, waiting, cursor)
        click = click_at(ring, number)
        item, category = click["item"], site.category[click["item"]]
        if click["time"] - state.origin[0] > 800 * HALF_LIVES[0]:
            _move_origin(state, click["time"])
        for rate, half_life in enumerate(HALF_LIVES):
            weights[rate] = np.exp2((click["time"] - state.origin[0]) / half_life)
        if not state.first_seen[item]:
            state.first_seen[item] = click["time"]
        for counted in (np.int64(0), np.int64(item)):
            for rate, weight in enumerate(weights):
                counts[counted, rate] += weight
                counts[counted, ONWARD + rate] += weight * (click["step"] > 0)
            for field, start in enumerate(site.context_starts):
                for kind, rate in enumerate(CONTEXT_RATES):
                    in_context[counted, kind, start + waiting.context[row, field]] += weights[rate]
        for skipped in waiting.skipped[waiting.skip_offsets[row] : waiting.skip_offsets[row + 1]]:
            counts[skipped, SKIPS] += weights[HOURLY]
            counts[skipped, SKIPS + 1] += weights[SLOW]

        if click["before"]:
            previous = click_at(ring, number - click["before"])
            if previous["dwell"] >= 0:  # only now is it certain that the reading has ended
                counts[previous["item"], READS] += weights[SLOW]
                counts[previous["item"], READ_TIME] += weights[SLOW] * np.log1p(previous["dwell"])
            if category:
                _add_pair(pairs, CATEGORY_AFTER, site.category[previous["item"]], category, weights[SLOWEST])
        if category:
            _add_pair(pairs, CATEGORY_IN_CONTEXT, 0, category, weights[SLOWEST])
            for field, start in enumerate(site.context_starts):
                value = 1 + start + waiting.context[row, field]
                _add_pair(pairs, CATEGORY_IN_CONTEXT, value, category, weights[SLOWEST])
        earlier, link = number, click["by_reader"]
        for _ in range(REMEMBERED):
            earlier -= link
            if not link or not held(ring, earlier):
                break
            _add_pair(pairs, READ_BEFORE, click_at(ring, earlier)["item"], item, weights[SLOWEST])
            link = click_at(ring, earlier)["by_reader"]
        if number % REFRESH == 0:
            _refresh_trending(state)


@njit(cache=True)
def _move_origin(state: Trends, time: int) -> None:
    """Before the weights overflow."""
    fading = np.exp2((state.origin[0] - time) / HALF_LIVES)
    state.origin[0] = time
    for item in np.flatnonzero(
        state.first_seen | (state.counts[:, SKIPS + 1] > 0) | (np.arange(len(state.counts)) == 0)
    ):
        for column, rate in enumerate(COLUMN_RATES):
            state.counts[item, column] *= fading[rate]
        for kind, rate in enumerate(CONTEXT_RATES):
            for value in range(state.in_context.shape[2]):
                state.in_context[item, kind, value] *= fading[rate]
    for slot in range(PAIR_SLOTS):
        state.pairs[slot] *= fading[SLOWEST]


@njit(cache=True)
def _refresh_trending(state: Trends) -> None:
    """Only an article that was clicked since the last time can have joined the list."""
    ring, counts = state.ring, state.counts
    items = np.empty(TRENDING + REFRESH, np.int32)
    for place in range(TRENDING + REFRESH):
        items[place] = (
            state.trending[place] if place < TRENDING else click_at(ring, ring.count[0] + TRENDING - place)["item"]
        )
    items = np.unique(items)
    coldness = np.zeros(len(items))
    for place, item in enumerate(items):
        if item:
            coldness[place] = -counts[item, HOURLY] / counts[0, HOURLY] - counts[item, SLOW] / counts[0, SLOW]
    for place, chosen in enumerate(np.argsort(coldness)[:TRENDING]):
        state.trending[place] = items[chosen]
