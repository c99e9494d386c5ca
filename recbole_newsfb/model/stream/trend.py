"""Decayed counts of clicks, reading times and skips: by article, context and category, and for pairs."""

from typing import Any, NamedTuple

import numpy as np

from recbole_newsfb.data.columns import NEVER, Stream
from recbole_newsfb.model.stream.compiled import inlined, kernel
from recbole_newsfb.model.stream.counters import Counters, count_next, is_due
from recbole_newsfb.model.stream.pairs import PAIR, SLOTS, add_pair
from recbole_newsfb.model.stream.ring import Ring, back, click_at
from recbole_newsfb.model.stream.taste import SIZE, Taste, learn_taste
from recbole_newsfb.units import DAY, HOUR, MINUTE

HALF_LIVES = np.array([2 * MINUTE, 12 * MINUTE, HOUR, 6 * HOUR, 2 * DAY], float)
HOURLY, SLOW, SLOWEST = 2, 3, 4
# Columns of `counts`: clicks at each half-life, then clicks that did not open a session, then the rest.
ONWARD, READS, READ_TIME, SKIPS, PAIRED = 5, 10, 11, 12, 14
COLUMN_RATES = np.array([0, 1, 2, 3, 4, 0, 1, 2, 3, 4, SLOW, SLOW, HOURLY, SLOW, SLOWEST])
CONTEXT_RATES, RECENT, LASTING = np.array([HOURLY, SLOWEST]), 0, 1
# Columns of `in_category`: clicks, their logarithmic ages, steps away from it, and then clicks in each context.
CLICKS, AGES, STEPS, CONTEXTS = range(4)
REMEMBERED, PAIRED_WITH = 24, 12  # of a reader's earlier clicks teach their taste, and are paired with the new one
TRENDING, REFRESH = 700, 256


class Trends(NamedTuple):
    """A click adds 2 ** ((its time - origin) / half-life), so that nothing has to fade as time passes.

    Row 0 of a table of articles or categories holds the totals. Categories and pairs fade at the slowest rate.
    """

    ring: Ring
    origin: np.ndarray  # [1]
    counts: np.ndarray  # [items, columns]
    in_context: np.ndarray  # [items, rates, context values]
    first_seen: np.ndarray  # [items]; 0 is never
    in_category: np.ndarray  # [categories, columns]
    pairs: np.ndarray  # (article, one that its reader read later), and (-category, the next click's category)
    taste: Taste
    trending: np.ndarray  # the most clicked articles, as of the last multiple of REFRESH clicks


class Site(NamedTuple):
    """What the counts and features need to know about the articles and contexts."""

    category: np.ndarray  # [items]; 0 is unknown
    published: np.ndarray  # [items]
    newest: np.ndarray  # the items with a publish time, oldest first
    newest_times: np.ndarray
    older: np.ndarray  # [items] how many were published before each
    context_starts: np.ndarray  # where each context field's values begin

    @classmethod
    def of(cls, catalogue: Any, context_sizes: list[int]) -> "Site":
        category, published = catalogue.feature("category"), np.array(catalogue.table["published"], np.int64)
        newest = np.argsort(published, kind="stable")[: (published != NEVER).sum()]
        categories = np.zeros(len(published), np.int64) if category is None else category.numpy()
        times, starts = published[newest], np.cumsum([0, *context_sizes])[:-1]
        return cls(categories, published, newest, times, times.searchsorted(published), starts)


class TrendCounters(Counters):
    def __init__(self, site: Site, context_sizes: list[int], capacity: int, lookback: int) -> None:
        self.site = site
        super().__init__(len(site.category), context_sizes, capacity, lookback)

    def new_state(self) -> Trends:
        return Trends(
            super().new_state(),
            np.zeros(1, np.int64),
            np.zeros((self.n_items, len(COLUMN_RATES))),
            np.zeros((self.n_items, len(CONTEXT_RATES), sum(self.context_sizes)), np.float32),
            np.zeros(self.n_items, np.int64),
            np.zeros((self.site.category.max() + 1, CONTEXTS + sum(self.context_sizes))),
            np.zeros(SLOTS, PAIR),
            Taste.empty(self.n_items, sum(self.context_sizes)),
            np.zeros(TRENDING, np.int32),
        )

    def count_until(self, time: int) -> None:
        count_until(self.state, self.site, self.waiting, self.cursor, time)


@kernel
def count_until(state: Trends, site: Site, waiting: Stream, cursor: np.ndarray, time: int) -> None:
    ring, counts, pairs, in_context = state.ring, state.counts, state.pairs, state.in_context
    weights, context = np.empty(len(HALF_LIVES)), np.empty_like(site.context_starts)
    earlier, work = np.empty(REMEMBERED, np.int32), np.empty((3, SIZE), np.float32)
    while is_due(waiting, cursor, time):
        row = cursor[0]
        number = count_next(ring, waiting, cursor)
        click = click_at(ring, number)
        item = click["item"]
        if click["time"] - state.origin[0] > 800 * HALF_LIVES[0]:
            _move_origin(state, click["time"])
        for rate, half_life in enumerate(HALF_LIVES):
            weights[rate] = np.exp2((click["time"] - state.origin[0]) / half_life)
        for field, start in enumerate(site.context_starts):
            context[field] = start + waiting.context[row, field]
        if not state.first_seen[item]:
            state.first_seen[item] = click["time"]
        for counted in (np.int64(0), np.int64(item)):
            for rate, weight in enumerate(weights):
                counts[counted, rate] += weight
                counts[counted, ONWARD + rate] += weight * (click["step"] > 0)
            for value in context:
                for kind, rate in enumerate(CONTEXT_RATES):
                    in_context[counted, kind, value] += weights[rate]
        for skipped in waiting.skipped[waiting.skip_offsets[row] : waiting.skip_offsets[row + 1]]:
            counts[skipped, SKIPS] += weights[HOURLY]
            counts[skipped, SKIPS + 1] += weights[SLOW]
        previous = click_at(ring, number - click["before"])
        if click["before"] and previous["dwell"] >= 0:  # only now is it certain that the reading has ended
            counts[previous["item"], READS] += weights[SLOW]
            counts[previous["item"], READ_TIME] += weights[SLOW] * np.log1p(previous["dwell"])
        if site.category[item]:
            _count_category(state, site, context, weights[SLOWEST])

        read = earlier[: _earlier_items(ring, earlier)]
        for other in read[:PAIRED_WITH]:
            add_pair(pairs, other, item, weights[SLOWEST])
            counts[other, PAIRED] += weights[SLOWEST]
        learn_taste(state.taste, ring, read, context, work)
        if number % REFRESH == 0:
            _refresh_trending(state)


@inlined
def _earlier_items(ring: Ring, items: np.ndarray) -> int:
    """Fill in what the latest click's reader, or else its session, read before, latest first. Returns how many."""
    number = ring.count[0]
    for count in range(len(items)):
        click = click_at(ring, number)
        number = back(ring, number, click["by_reader"] if click["reader"] else click["before"])
        if not number:
            return count
        items[count] = click_at(ring, number)["item"]
    return len(items)


@inlined
def _count_category(state: Trends, site: Site, context: np.ndarray, one: float) -> None:
    """An article counts by the root of its clicks, or a category's figures would be those of its one big story."""
    ring, table = state.ring, state.in_category
    click = click_at(ring, ring.count[0])
    item, category = click["item"], site.category[click["item"]]
    weight = one / np.sqrt(5 + state.counts[item, SLOWEST] / one)
    age = (click["time"] - min(site.published[item], state.first_seen[item])) / HOUR
    for counted in (np.int64(0), category):
        table[counted, CLICKS] += weight
        table[counted, AGES] += weight * np.log(min(max(age, 0.05), 200))
        for value in context:
            table[counted, CONTEXTS + value] += weight
    if click["before"]:
        left = site.category[click_at(ring, ring.count[0] - click["before"])["item"]]
        add_pair(state.pairs, -left, category, weight)
        table[left, STEPS] += weight


@kernel
def _move_origin(state: Trends, time: int) -> None:
    """Before the weights overflow."""
    fading = np.exp2((state.origin[0] - time) / HALF_LIVES)
    state.origin[0] = time
    for item in range(len(state.counts)):
        if not (state.counts[item, SLOWEST] or state.counts[item, SKIPS + 1] or state.counts[item, PAIRED]):
            continue
        for column, rate in enumerate(COLUMN_RATES):
            state.counts[item, column] *= fading[rate]
        for kind, rate in enumerate(CONTEXT_RATES):
            for value in range(state.in_context.shape[2]):
                state.in_context[item, kind, value] *= fading[rate]
    for category in range(len(state.in_category)):
        for column in range(state.in_category.shape[1]):
            state.in_category[category, column] *= fading[SLOWEST]
    for slot in state.pairs:
        if slot["weight"]:  # so that the memory of an unused slot is never touched
            slot["weight"] *= fading[SLOWEST]


@kernel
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
