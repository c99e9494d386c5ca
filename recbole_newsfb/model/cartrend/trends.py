"""CARTrend's state: decayed counts of clicks, reading times and skips, by article, context, category and pair."""

from typing import Any, NamedTuple

import numpy as np

from recbole_newsfb.data.columns import NEVER, Stream
from recbole_newsfb.model.cartrend.arrays import Sorter, put, sort_by_score
from recbole_newsfb.model.cartrend.pairs import PAIR, SLOTS, add_pair
from recbole_newsfb.model.cartrend.taste import TASTE_CLICKS, Learning, Taste, TasteWork, earlier_items, learn_taste
from recbole_newsfb.model.counting.compiled import lean_kernel, subroutine
from recbole_newsfb.model.counting.counters import Counters, count_next, is_due
from recbole_newsfb.model.counting.ring import Ring, back, click_at
from recbole_newsfb.units import DAY, HOUR, MINUTE

HALF_LIVES = np.array([2 * MINUTE, 12 * MINUTE, HOUR, 6 * HOUR, 2 * DAY, np.inf])
# The columns of `Trends.counts`. The first five are clicks at each half-life, and so also index HALF_LIVES.
# New ones go at the end.
CLICKS_2MIN, CLICKS_12MIN, CLICKS_1H, CLICKS_6H, CLICKS_2D = range(5)
FOREVER = 5  # the last of HALF_LIVES
ONWARD = 5  # five more: the clicks that did not open a session
TIMED_READS, LOG_READING_TIME = 10, 11  # the clicks with a known reading time, and the sum of log(1 + seconds)
SKIPS_1H, SKIPS_6H = 12, 13
PAIRS_FROM = 14  # the sum of its pairs with articles read later
EXPECTED = 15 - CLICKS_1H  # plus a half-life from 1h to 2d: the clicks that chance would give it where it was shown
ALL_CLICKS, REPEATS = 18, 19  # clicks, and those on an article that their session had read already
PASSED = 20  # five more: the onward clicks after which their session went on
SHOWS = 25 - CLICKS_1H  # plus a half-life from 1h to FOREVER: the times that it was shown, with or without a click
COLUMN_HALF_LIFE = np.array(
    [*range(5), *range(5), CLICKS_6H, CLICKS_6H, CLICKS_1H, CLICKS_6H, CLICKS_2D]
    + [*range(CLICKS_1H, 5), FOREVER, FOREVER, *range(5), *range(CLICKS_1H, FOREVER + 1)]
)
# The second axis of `Trends.in_context`.
CONTEXT_1H, CONTEXT_2D = range(2)
CONTEXT_HALF_LIFE = np.array([CLICKS_1H, CLICKS_2D])
# The columns of `Trends.in_category`: clicks; the sum of the articles' log ages at those clicks; clicks that came
# right after one in this category; and from BY_CONTEXT on, clicks with each context value.
CATEGORY_CLICKS, LOG_AGES, DEPARTURES, BY_CONTEXT = range(4)

PAIRED_CLICKS = 12  # a reader's latest clicks that are paired with a new one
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
    content: np.ndarray  # [items, size] unit vectors; the size is 0 without any
    tick: int  # if not 0, each click moves the clock on by so many milliseconds, whatever its time
    learning: Learning

    @classmethod
    def of(cls, catalogue: Any, context_sizes: list[int], reads_content: bool, tick: int, learning: Learning) -> "Site":
        category, published = catalogue.feature("category"), np.array(catalogue.table["published"], np.int64)
        order = np.argsort(published, kind="stable")[: (published != NEVER).sum()]
        content = catalogue.feature("content") if reads_content else None
        return cls(
            category=np.zeros(len(published), np.int64) if category is None else category.numpy(),
            published=published,
            by_publish_time=order,
            publish_times=published[order],
            older=published[order].searchsorted(published),
            context_starts=np.cumsum([0, *context_sizes])[:-1],
            content=np.ascontiguousarray(np.zeros((len(published), 0)) if content is None else content, np.float32),
            tick=tick,
            learning=learning,
        )


class Work(NamedTuple):
    """Scratch space for counting a click."""

    weights: np.ndarray  # [half-lives] what it adds to a count
    context: np.ndarray  # [fields] its values, as columns of the tables that count by context
    taste: TasteWork
    sorter: Sorter

    @classmethod
    def empty(cls, fields: int) -> "Work":
        sorter = Sorter.empty(TRENDING + REFRESH_EVERY)
        return cls(np.empty(len(HALF_LIVES)), np.empty(fields, np.int32), TasteWork.empty(), sorter)


class TrendCounters(Counters):
    def __init__(
        self, site: Site, context_sizes: list[int], capacity: int, lookback: int, counts_lists: bool = False
    ) -> None:
        self.site, self.counts_lists = site, counts_lists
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
        count_until(self.state, self.site, self.waiting, self.cursor, Work.empty(len(self.context_sizes)), time)


@lean_kernel
def count_until(trends: Trends, site: Site, waiting: Stream, cursor: np.ndarray, work: Work, time: int) -> None:
    ring, counts, in_context = trends.ring, trends.counts, trends.in_context
    weights, context = work.weights, work.context
    while is_due(waiting, cursor, time):
        row = cursor[0]
        listed = waiting.skipped[waiting.skip_offsets[row] : waiting.skip_offsets[row + 1]]
        if not waiting.item[row]:
            _count_shows(trends, listed, weights)
            cursor[0] += 1
            continue
        number = count_next(ring, waiting, cursor)
        click = click_at(ring, number)
        item = click["item"]
        if site.tick:
            click["time"] = number * site.tick
        if click["time"] - trends.origin[0] > MAX_DOUBLINGS * HALF_LIVES[0]:
            _move_origin(trends, click["time"], weights)
        weigh_click(click["time"] - trends.origin[0], weights)
        for field in range(len(context)):
            context[field] = site.context_starts[field] + waiting.context[row, field]
        if not trends.first_seen[item]:
            trends.first_seen[item] = click["time"]

        repeated = _is_repeat(ring, number)
        for side in range(2):  # the totals, and the article
            counted = side * item
            for life in range(FOREVER):
                counts[counted, life] += weights[life]
                counts[counted, ONWARD + life] += weights[life] * (click["step"] > 0)
            counts[counted, ALL_CLICKS] += 1
            counts[counted, REPEATS] += repeated
            for field in range(len(context)):
                in_context[counted, CONTEXT_1H, context[field]] += weights[CLICKS_1H]
                in_context[counted, CONTEXT_2D, context[field]] += weights[CLICKS_2D]
        _count_list(counts, item, listed, weights)
        previous = click_at(ring, number - click["before"])
        if click["before"] and previous["dwell"] >= 0:  # a reading time is known only once the next click has come
            counts[previous["item"], TIMED_READS] += weights[CLICKS_6H]
            counts[previous["item"], LOG_READING_TIME] += weights[CLICKS_6H] * np.log1p(previous["dwell"])
        if click["before"] and previous["step"]:
            for life in range(FOREVER):
                age = (click["time"] - previous["time"]) / HALF_LIVES[life]
                for side in range(2):
                    counts[side * previous["item"], PASSED + life] += weights[life] * np.exp2(-age)
        if site.category[item]:
            _count_category(trends, site, context, weights[CLICKS_2D])

        read = work.taste.earlier
        for steps_back in range(min(earlier_items(ring, number, read), PAIRED_CLICKS)):
            add_pair(trends.pairs, read[steps_back], item, weights[CLICKS_2D])
            counts[read[steps_back], PAIRS_FROM] += weights[CLICKS_2D]
        learn_taste(trends.taste, site.learning, ring, site.context_starts, work.taste)
        if number % REFRESH_EVERY == 0:
            _refresh_trending(trends.trending, ring, counts, work.sorter)


@subroutine
def weigh_click(since_origin: int, weights: np.ndarray) -> None:
    """Fill in what a click adds to a count of each half-life."""
    for life in range(len(HALF_LIVES)):
        weights[life] = np.exp2(since_origin / HALF_LIVES[life])


@subroutine
def _is_repeat(ring: Ring, number: int) -> bool:
    """Whether a click's article is among the latest of its own session."""
    item = click_at(ring, number)["item"]
    for _ in range(TASTE_CLICKS):
        number = back(ring, number, click_at(ring, number)["before"])
        if not number or click_at(ring, number)["item"] == item:
            return number > 0
    return False


@subroutine
def _count_list(counts: np.ndarray, clicked: int, skipped: np.ndarray, weights: np.ndarray) -> None:
    """By chance, each article of a list would get an equal part of its click."""
    for place in range(len(skipped) + 1):
        item = clicked
        if place < len(skipped):
            item = skipped[place]
            counts[item, SKIPS_1H] += weights[CLICKS_1H]
            counts[item, SKIPS_6H] += weights[CLICKS_6H]
        for life in range(CLICKS_1H, FOREVER):
            counts[item, EXPECTED + life] += weights[life] / (len(skipped) + 1)


@subroutine
def _count_shows(trends: Trends, shown: np.ndarray, weights: np.ndarray) -> None:
    """Only clicks move the counts' clock, so a list weighs as much as the latest of them."""
    weigh_click(max(click_at(trends.ring, trends.ring.count[0])["time"] - trends.origin[0], 0), weights)
    for place in range(len(shown)):
        for life in range(CLICKS_1H, FOREVER + 1):
            for side in range(2):  # the totals, and the article
                trends.counts[side * shown[place], SHOWS + life] += weights[life]


@subroutine
def _count_category(trends: Trends, site: Site, context: np.ndarray, one_click: float) -> None:
    """An article counts by the square root of its clicks, so that one big story does not dominate its category."""
    ring, table = trends.ring, trends.in_category
    click = click_at(ring, ring.count[0])
    item, category = click["item"], site.category[click["item"]]
    weight = one_click / np.sqrt(5 + trends.counts[item, CLICKS_2D] / one_click)
    hours_old = (click["time"] - min(site.published[item], trends.first_seen[item])) / HOUR
    for side in range(2):  # the totals, and the category
        counted = side * category
        table[counted, CATEGORY_CLICKS] += weight
        table[counted, LOG_AGES] += weight * np.log(min(max(hours_old, 0.05), 200.0))
        for field in range(len(context)):
            table[counted, BY_CONTEXT + context[field]] += weight
    if click["before"]:
        previous_category = site.category[click_at(ring, ring.count[0] - click["before"])["item"]]
        add_pair(trends.pairs, -previous_category, category, weight)
        table[previous_category, DEPARTURES] += weight


@subroutine
def _move_origin(trends: Trends, time: int, fading: np.ndarray) -> None:
    """Scale all counts down, before a click's weight overflows. `fading` is scratch space."""
    counts, in_context, in_category, pairs = trends.counts, trends.in_context, trends.in_category, trends.pairs
    weigh_click(trends.origin[0] - time, fading)
    trends.origin[0] = time
    for item in range(len(counts)):
        own = counts[item]
        if own[CLICKS_2D] or own[SKIPS_6H] or own[EXPECTED + CLICKS_2D] or own[SHOWS + CLICKS_2D]:
            for column in range(len(COLUMN_HALF_LIFE)):
                counts[item, column] *= fading[COLUMN_HALF_LIFE[column]]
            for value in range(in_context.shape[2]):
                in_context[item, CONTEXT_1H, value] *= fading[CLICKS_1H]
                in_context[item, CONTEXT_2D, value] *= fading[CLICKS_2D]
    for category in range(len(in_category)):
        for column in range(in_category.shape[1]):
            in_category[category, column] *= fading[CLICKS_2D]
    for slot in range(len(pairs)):
        if pairs[slot]["weight"]:  # writing to an unused slot would make the system allocate its page
            pairs[slot]["weight"] *= fading[CLICKS_2D]


@subroutine
def _refresh_trending(trending: np.ndarray, ring: Ring, counts: np.ndarray, sorter: Sorter) -> None:
    """Only an article that was clicked since the last refresh can have joined the list."""
    size, last_refresh = np.int64(0), ring.count[0] - REFRESH_EVERY
    for place in range(TRENDING + REFRESH_EVERY):  # each article once: by its latest click, if that is new
        number = max(last_refresh + 1 + place - TRENDING, last_refresh)
        item = trending[place] if place < TRENDING else click_at(ring, number)["item"]
        if item and max(ring.last_on_item[item], last_refresh) == number:
            share = counts[item, CLICKS_1H] / counts[0, CLICKS_1H] + counts[item, CLICKS_6H] / counts[0, CLICKS_6H]
            put(sorter, size, item, share)
            size += 1
    sort_by_score(sorter, size)
    for rank in range(min(int(size), TRENDING)):
        trending[rank] = sorter.items[0, rank]
