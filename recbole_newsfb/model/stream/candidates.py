"""For one request: what like sessions went on to read, and the articles worth ranking."""

from typing import NamedTuple

import numpy as np

from recbole_newsfb.model.stream.compiled import inlined, kernel, quick_kernel
from recbole_newsfb.model.stream.pairs import pair
from recbole_newsfb.model.stream.ring import back, click_at, held, last_of_reader, packed
from recbole_newsfb.model.stream.trend import HOURLY, RECENT, REFRESH, SLOW, SLOWEST, STEPS, Site, Trends
from recbole_newsfb.units import DAY, HOUR, MINUTE

# Columns of the evidence: what others who read the request's last article read next, at three half-lives, ...
NEXT_LIVES = (10.0 * MINUTE, 1.5 * HOUR, 1.0 * DAY)
NEXT = 1
PREVIOUS, NEARBY = 3, 4  # ... just before it, and elsewhere in the session;
SAME_PATH = 5  # ... next, if they also came from the same article;
EARLIER_NEXT, EARLIER_NEAR = 6, 7  # what followed, or went with, the request's earlier articles;
SAME_CONTEXT = 8  # next, if one context field matches: a column for each, and one for all at once;
IN_SESSION, IN_HISTORY, READ_AGO = 14, 15, 16  # and what this reader has read.
EVIDENCE = 17
NEIGHBOURS, EARLIER_NEIGHBOURS, EARLIER_CLICKS, REACH = 1000, 250, 3, 3
HISTORY, NEWEST, LONGEST = 48, 600, 10_000


class Request(NamedTuple):
    time: int
    items: np.ndarray  # the session so far, oldest first
    context: np.ndarray
    reader: int


class Pool(NamedTuple):
    """The articles met while answering one request. Place 0 of `evidence` holds each column's total."""

    items: np.ndarray
    size: np.ndarray  # [1]
    place_of: np.ndarray  # [items]; 0 for one not met
    evidence: np.ndarray  # [places, EVIDENCE]
    history: np.ndarray  # the reader's articles from before this session, latest first, padded with 0
    new_in_category: np.ndarray  # [categories] how many of the newest articles each has
    newer_in_category: np.ndarray  # [places] how many of its category came out after the article


@kernel
def new_pool(size: int, categories: int) -> Pool:
    places = min(size, 1 << 15) + 1
    return Pool(
        np.zeros(places, np.int32),
        np.ones(1, np.int64),
        np.zeros(size, np.int32),
        np.zeros((places, EVIDENCE), np.float32),
        np.zeros(HISTORY, np.int32),
        np.zeros(categories, np.float32),
        np.zeros(places, np.float32),
    )


@inlined
def _place(items: np.ndarray, size: np.ndarray, place_of: np.ndarray, item: int) -> int:
    if not place_of[item]:
        place_of[item], items[size[0]] = size[0], item
        size[0] += 1
    return place_of[item]


@quick_kernel
def fill_pool(pool: Pool, state: Trends, site: Site, request: Request) -> None:
    items, size, place_of, evidence = pool.items, pool.size, pool.place_of, pool.evidence
    for place in range(size[0]):
        place_of[items[place]], pool.newer_in_category[place] = 0, 0
        for column in range(EVIDENCE):
            evidence[place, column] = 0
    size[0] = 1
    for item in request.items[-LONGEST:]:
        evidence[_place(items, size, place_of, item), IN_SESSION] += 1
    for steps_back in range(min(len(request.items), 1 + EARLIER_CLICKS)):
        _follow_neighbours(pool, state, request, steps_back)

    ring, remembered = state.ring, 0
    pool.history.fill(0)
    number = last_of_reader(ring, request.reader)
    while number and remembered < HISTORY:
        click = click_at(ring, number)
        place = _place(items, size, place_of, click["item"])
        if not evidence[place, IN_SESSION]:
            if not evidence[place, IN_HISTORY]:
                evidence[place, READ_AGO] = max(request.time - click["time"], 0) / MINUTE
            evidence[place, IN_HISTORY] += 1
            pool.history[remembered] = click["item"]
            remembered += 1
        number = back(ring, number, click["by_reader"])

    for item in state.trending:
        if item:
            _place(items, size, place_of, item)
    for number in range(ring.count[0] // REFRESH * REFRESH + 1, ring.count[0] + 1):
        _place(items, size, place_of, click_at(ring, number)["item"])
    pool.new_in_category.fill(0)
    out = np.searchsorted(site.newest_times, request.time, side="right")
    for item in site.newest[max(out - NEWEST, 0) : out][::-1]:
        pool.new_in_category[site.category[item]] += 1
        pool.newer_in_category[_place(items, size, place_of, item)] = pool.new_in_category[site.category[item]]


@quick_kernel
def _follow_neighbours(pool: Pool, state: Trends, request: Request, steps_back: int) -> None:
    """Walk the latest clicks on one of the session's articles, and note what else those sessions read."""
    items, size, place_of, evidence, ring = pool.items, pool.size, pool.place_of, pool.evidence, state.ring
    now, context, fields = click_at(ring, ring.count[0])["time"], packed(request.context), len(request.context)
    came_from = request.items[-2] if len(request.items) > 1 else 0
    number = held(ring, ring.last_on_item[request.items[-1 - steps_back]])
    for _ in range(EARLIER_NEIGHBOURS if steps_back else NEIGHBOURS):
        if not number:
            break
        click = click_at(ring, number)
        age = float(now - click["time"])
        weight = 1 / (1 + age / (2 * HOUR)) / max(steps_back, 1)
        other, previous = number, 0
        for distance in range(REACH):
            other = back(ring, other, click_at(ring, other)["before"])
            if not other:
                break
            item = click_at(ring, other)["item"]
            previous = previous or item
            column = EARLIER_NEAR if steps_back else NEARBY if distance else PREVIOUS
            evidence[_place(items, size, place_of, item), column] += weight
            evidence[0, column] += weight
        other = number
        for distance in range(REACH):
            if not click_at(ring, other)["after"]:
                break
            other += click_at(ring, other)["after"]
            place = _place(items, size, place_of, click_at(ring, other)["item"])
            if steps_back or distance:
                column = NEARBY if not steps_back else EARLIER_NEAR if distance else EARLIER_NEXT
                evidence[place, column] += weight
                evidence[0, column] += weight
                continue
            differs = click["context"] ^ context
            for column, half_life in enumerate(NEXT_LIVES):
                _vote(evidence, place, column, np.exp2(max(-age / half_life, -60)))
            _vote(evidence, place, SAME_PATH, weight * (came_from > 0 and previous == came_from))
            _vote(evidence, place, SAME_CONTEXT + 5, weight * (differs == 0))
            for field in range(fields):
                _vote(evidence, place, SAME_CONTEXT + field, weight * (differs >> 6 * field & 63 == 0))
        number = back(ring, number, click["on_item"])


@inlined
def _vote(evidence: np.ndarray, place: int, column: int, weight: float) -> None:
    evidence[place, column] += weight
    evidence[0, column] += weight


@quick_kernel
def shortlist(pool: Pool, state: Trends, site: Site, request: Request, repeats: bool, count: int) -> np.ndarray:
    """The most promising articles of the pool, best first, by a rough mixture of their shares."""
    evidence, counts, pairs, tiny = pool.evidence, state.counts, state.pairs, 1e-30
    stale = max(request.time - click_at(state.ring, state.ring.count[0])["time"], 0) / (6 * HOUR)
    last = request.items[-1] if len(request.items) else 0
    left = site.category[last]
    doubts = np.zeros(pool.size[0] - 1, np.float32)
    for place in range(1, pool.size[0]):
        item = pool.items[place]
        share = 0.0
        for column in (NEXT, NEXT + 1, PREVIOUS, NEARBY, EARLIER_NEXT, EARLIER_NEAR):
            share += evidence[place, column] / (evidence[0, column] + 3) * (1 if column < PREVIOUS else 0.3)
        for rate in (1, HOURLY, SLOW):
            share += counts[item, rate] / (counts[0, rate] + tiny) * 0.4
        for field, start in enumerate(site.context_starts):
            value = start + request.context[field]
            share += state.in_context[item, RECENT, value] / (state.in_context[0, RECENT, value] + tiny) * 0.4
        share = (share + counts[item, SLOWEST] / (counts[0, SLOWEST] + tiny) * 0.1) / (1 + stale) ** 2
        if pool.newer_in_category[place]:  # the staler the counts, the more it matters what is new
            category = site.category[item]
            follows = pair(pairs, -left, category) / (state.in_category[left, STEPS] + tiny)
            liked = 0.003 + follows / pool.new_in_category[category]
            age = (request.time - site.published[item]) / (8 * HOUR)
            share += liked / (1 + age**2) * (0.05 + stale) / (1 + stale)
        barred = evidence[place, IN_SESSION] and not repeats
        doubts[place - 1] = 1 if barred else -share - evidence[place, IN_SESSION]
    bar = min(np.partition(doubts, count - 1)[count - 1], 0) if len(doubts) > count else 0
    chosen = np.flatnonzero(doubts <= bar)
    return pool.items[1 + chosen[np.argsort(doubts[chosen])[:count]]]
