"""CARTrend's state: decayed counts of clicks, reading times and skips, by article, context, category and pair."""

from typing import Any, NamedTuple

import numpy as np

from recbole_newsfb.data.columns import NEVER, Stream
from recbole_newsfb.model.cartrend.pairs import PAIR, SLOTS, add_pair
from recbole_newsfb.model.cartrend.taste import SIZE, Taste, learn_taste
from recbole_newsfb.model.counting.compiled import inlined, kernel
from recbole_newsfb.model.counting.counters import Counters, count_next, is_due
from recbole_newsfb.model.counting.ring import Ring, back, click_at
from recbole_newsfb.units import DAY, HOUR, MINUTE

HALF_LIVES = np.array([2 * MINUTE, 12 * MINUTE, HOUR, 6 * HOUR, 2 * DAY], float)
# The columns of `Trends.counts`. The first five are clicks at each half-life, and so also index HALF_LIVES.
CLICKS_2MIN, CLICKS_12MIN, CLICKS_1H, CLICKS_6H, CLICKS_2D = range(5)
ONWARD = 5  # five more: the clicks that did not open a session
TIMED_READS, LOG_READING_TIME = 10, 11  # the clicks with a known reading time, and the sum of log(1 + seconds)
SKIPS_1H, SKIPS_6H = 12, 13
PAIRS_FROM = 14  # the sum of its pairs with articles read later
COLUMN_HALF_LIFE = np.array([*range(5), *range(5), CLICKS_6H, CLICKS_6H, CLICKS_1H, CLICKS_6H, CLICKS_2D])
# The second axis of `Trends.in_context`.
CONTEXT_1H, CONTEXT_2D = range(2)
CONTEXT_HALF_LIFE = np.array([CLICKS_1H, CLICKS_2D])
# The columns of `Trends.in_category`: clicks; the sum of the articles' log ages at those clicks; clicks that came
# right after one in this category; and from BY_CONTEXT on, clicks with each context value.
CATEGORY_CLICKS, LOG_AGES, DEPARTURES, BY_CONTEXT = range(4)

TASTE_CLICKS = 24  # a reader's latest clicks that make up their taste
PAIRED_CLICKS = 12  # and those that are paired with a new click
TRENDING, REFRESH_EVERY = 700, 256  # so many trending articles are listed, anew after so many clicks
MAX_DOUBLINGS = 800  # a float64 overflows after 1024


class Trends(NamedTuple):
    """Counts use forward decay: a click adds 2 ** ((its time - origin) / half-life), and old counts stay as they are.

    Row 0 of a table of articles or categories holds the totals. Categories and pairs have the longest half-life.
    Exports store these arrays, under these names.
    """

    ring: Ring
    origin: np.ndarray  # [1]
    counts: np.ndarray  # [items, columns]
    in_context: np.ndarray  # [items, 2, context values] clicks
    first_seen: np.ndarray  # [items] the time of the first click; 0 is never
    in_category: np.ndarray  # [categories, columns]
    pairs: np.ndarray  # (article, one that its reader read later), and (-category, the next click's category)
    taste: Taste
    trending: np.ndarray  # the most clicked articles, as of the last multiple of REFRESH_EVERY clicks


class Site(NamedTuple):
    """What the counts and features need to know about the articles and contexts. It is rebuilt from the catalogue."""

    category: np.ndarray  # [items]; 0 is unknown
    published: np.ndarray  # [items]; NEVER is unknown
    by_publish_time: np.ndarray  # the items that have a publish time, oldest first
    publish_times: np.ndarray  # and those times
    older: np.ndarray  # [items] how many were published before each
    context_starts: np.ndarray  # [fields] where each field's values begin among all context values

    @classmethod
    def of(cls, catalogue: Any, context_sizes: list[int]) -> "Site":
        category, published = catalogue.feature("category"), np.array(catalogue.table["published"], np.int64)
        order = np.argsort(published, kind="stable")[: (published != NEVER).sum()]
        return cls(
            category=np.zeros(len(published), np.int64) if category is None else category.numpy(),
            published=published,
            by_publish_time=order,
            publish_times=published[order],
            older=published[order].searchsorted(published),
            context_starts=np.cumsum([0, *context_sizes])[:-1],
        )


class TrendCounters(Counters):
    def __init__(self, site: Site, context_sizes: list[int], capacity: int, lookback: int) -> None:
        self.site = site
        super().__init__(len(site.category), context_sizes, capacity, lookback)

    def new_state(self) -> Trends:
        context_values = sum(self.context_sizes)
        return Trends(
            ring=super().new_state(),
            origin=np.zeros(1, np.int64),
            counts=np.zeros((self.n_items, len(COLUMN_HALF_LIFE))),
            in_context=np.zeros((self.n_items, len(CONTEXT_HALF_LIFE), context_values), np.float32),
            first_seen=np.zeros(self.n_items, np.int64),
            in_category=np.zeros((self.site.category.max() + 1, BY_CONTEXT + context_values)),
            pairs=np.zeros(SLOTS, PAIR),
            taste=Taste.empty(self.n_items, context_values),
            trending=np.zeros(TRENDING, np.int32),
        )

    def count_until(self, time: int) -> None:
        count_until(self.state, self.site, self.waiting, self.cursor, time)


@kernel
def count_until(trends: Trends, site: Site, waiting: Stream, cursor: np.ndarray, time: int) -> None:
    ring, counts, pairs, in_context = trends.ring, trends.counts, trends.pairs, trends.in_context
    weights, context = np.empty(len(HALF_LIVES)), np.empty_like(site.context_starts)
    earlier, work = np.empty(TASTE_CLICKS, np.int32), np.empty((3, SIZE), np.float32)
    while is_due(waiting, cursor, time):
        row = cursor[0]
        number = count_next(ring, waiting, cursor)
        click = click_at(ring, number)
        item = click["item"]
        if click["time"] - trends.origin[0] > MAX_DOUBLINGS * HALF_LIVES[0]:
            _move_origin(trends, click["time"])
        for life, half_life in enumerate(HALF_LIVES):
            weights[life] = np.exp2((click["time"] - trends.origin[0]) / half_life)
        for field, start in enumerate(site.context_starts):
            context[field] = start + waiting.context[row, field]
        if not trends.first_seen[item]:
            trends.first_seen[item] = click["time"]

        for counted in (np.int64(0), np.int64(item)):  # the totals, and the article
            for life, weight in enumerate(weights):
                counts[counted, life] += weight
                counts[counted, ONWARD + life] += weight * (click["step"] > 0)
            for value in context:
                for kind, life in enumerate(CONTEXT_HALF_LIFE):
                    in_context[counted, kind, value] += weights[life]
        for skipped in waiting.skipped[waiting.skip_offsets[row] : waiting.skip_offsets[row + 1]]:
            counts[skipped, SKIPS_1H] += weights[CLICKS_1H]
            counts[skipped, SKIPS_6H] += weights[CLICKS_6H]
        previous = click_at(ring, number - click["before"])
        if click["before"] and previous["dwell"] >= 0:  # a reading time is known only once the next click has come
            counts[previous["item"], TIMED_READS] += weights[CLICKS_6H]
            counts[previous["item"], LOG_READING_TIME] += weights[CLICKS_6H] * np.log1p(previous["dwell"])
        if site.category[item]:
            _count_category(trends, site, context, weights[CLICKS_2D])

        read = earlier[: _earlier_items(ring, earlier)]
        for other in read[:PAIRED_CLICKS]:
            add_pair(pairs, other, item, weights[CLICKS_2D])
            counts[other, PAIRS_FROM] += weights[CLICKS_2D]
        learn_taste(trends.taste, ring, read, context, work)
        if number % REFRESH_EVERY == 0:
            _refresh_trending(trends)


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
def _count_category(trends: Trends, site: Site, context: np.ndarray, one_click: float) -> None:
    """An article counts by the square root of its clicks, so that one big story does not dominate its category."""
    ring, table = trends.ring, trends.in_category
    click = click_at(ring, ring.count[0])
    item, category = click["item"], site.category[click["item"]]
    weight = one_click / np.sqrt(5 + trends.counts[item, CLICKS_2D] / one_click)
    hours_old = (click["time"] - min(site.published[item], trends.first_seen[item])) / HOUR
    for counted in (np.int64(0), category):  # the totals, and the category
        table[counted, CATEGORY_CLICKS] += weight
        table[counted, LOG_AGES] += weight * np.log(min(max(hours_old, 0.05), 200))
        for value in context:
            table[counted, BY_CONTEXT + value] += weight
    if click["before"]:
        previous_category = site.category[click_at(ring, ring.count[0] - click["before"])["item"]]
        add_pair(trends.pairs, -previous_category, category, weight)
        table[previous_category, DEPARTURES] += weight


@kernel
def _move_origin(trends: Trends, time: int) -> None:
    """Scale all counts down, before a click's weight overflows."""
    counts, fading = trends.counts, np.exp2((trends.origin[0] - time) / HALF_LIVES)
    trends.origin[0] = time
    for item in range(len(counts)):
        if not (counts[item, CLICKS_2D] or counts[item, SKIPS_6H]):
            continue
        for column, life in enumerate(COLUMN_HALF_LIFE):
            counts[item, column] *= fading[life]
        for kind, life in enumerate(CONTEXT_HALF_LIFE):
            for value in range(trends.in_context.shape[2]):
                trends.in_context[item, kind, value] *= fading[life]
    for category in range(len(trends.in_category)):
        for column in range(trends.in_category.shape[1]):
            trends.in_category[category, column] *= fading[CLICKS_2D]
    for slot in trends.pairs:
        if slot["weight"]:  # writing to an unused slot would make the system allocate its page
            slot["weight"] *= fading[CLICKS_2D]


@kernel
def _refresh_trending(trends: Trends) -> None:
    """Only an article that was clicked since the last refresh can have joined the list."""
    ring, counts = trends.ring, trends.counts
    items = np.empty(TRENDING + REFRESH_EVERY, np.int32)
    for rank, item in enumerate(trends.trending):
        items[rank] = item
    for steps_back in range(REFRESH_EVERY):
        items[TRENDING + steps_back] = click_at(ring, ring.count[0] - steps_back)["item"]
    items = np.unique(items)
    costs = np.zeros(len(items))  # minus the popularity, to sort by
    for index, item in enumerate(items):
        if item:
            for column in (CLICKS_1H, CLICKS_6H):
                costs[index] -= counts[item, column] / counts[0, column]
    for rank, index in enumerate(np.argsort(costs)[:TRENDING]):
        trends.trending[rank] = items[index]
