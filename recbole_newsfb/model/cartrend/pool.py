"""The pool of articles worth considering for one request, with the votes that each gets from similar sessions."""

from typing import NamedTuple

import numpy as np

from recbole_newsfb.model.cartrend.trends import REFRESH_EVERY, Site, Trends
from recbole_newsfb.model.counting.compiled import fastmath_kernel, inlined, kernel
from recbole_newsfb.model.counting.ring import (
    PACKED_FIELDS,
    back,
    click_at,
    held,
    last_of_reader,
    packed_field,
)
from recbole_newsfb.units import DAY, HOUR, MINUTE

# A neighbour is a recent session that clicked the request's last article. It votes for the articles that it read ...
VOTE_NAMES = (
    "next_10min",  # right after that click, with the vote fading at three half-lives
    "next_90min",
    "next_1d",
    "previous",  # right before it
    "nearby",  # two or three clicks from it
    "next_same_path",  # right after it, if it also came from the same article as the request
    "earlier_next",  # right after one of the request's earlier articles
    "earlier_nearby",  # near one of those
    *(f"next_same_field{number + 1}" for number in range(PACKED_FIELDS)),  # right after it, if a context field matches
    "next_same_context",  # or if all do
)
NEXT_HALF_LIVES = (10.0 * MINUTE, 1.5 * HOUR, 1.0 * DAY)
NEXT_10MIN, NEXT_90MIN, NEXT_1D, PREVIOUS, NEARBY, SAME_PATH, EARLIER_NEXT, EARLIER_NEARBY, SAME_FIELD = range(9)
SAME_CONTEXT = SAME_FIELD + PACKED_FIELDS
# The columns of `Pool.evidence` are the votes, and then what this reader has read.
VOTES = len(VOTE_NAMES)
IN_SESSION, IN_HISTORY, MINUTES_SINCE_READ, EVIDENCE_COLUMNS = range(VOTES, VOTES + 4)

NEIGHBOURS = 1000  # clicks visited on the last article
EARLIER_CLICKS, EARLIER_NEIGHBOURS = 3, 250  # earlier articles that get neighbours too, and clicks visited on each
REACH = 3  # a neighbour votes for articles up to this many clicks away
HISTORY = 48  # the reader's latest clicks from before the session
NEWEST = 600  # the latest articles published
MAX_SESSION_CLICKS = 10_000
MAX_POOL = 1 << 15  # more than all of the above can add up to


class Request(NamedTuple):
    time: int
    items: np.ndarray  # the session so far, oldest first
    last: int  # its last article, or 0
    context: np.ndarray  # [fields] each field's value, as a column of the tables that count by context
    packed_context: int
    reader: int  # 0 is unknown
    counted_until: int  # the time of the latest click counted
    one_click: np.ndarray  # [half-lives] what a click at that time adds to a decayed count


class Pool(NamedTuple):
    """Each article in the pool has a row, from 1. Row 0 of `evidence` holds the total of each kind of vote."""

    items: np.ndarray  # [rows]
    size: np.ndarray  # [1] rows in use
    row_of: np.ndarray  # [items]; 0 for an article outside the pool
    evidence: np.ndarray  # [rows, EVIDENCE_COLUMNS]
    history: np.ndarray  # the reader's articles from before this session, latest first, padded with 0
    new_in_category: np.ndarray  # [categories] how many of the NEWEST articles each has
    newer_in_category: np.ndarray  # [rows] for one of those articles, its rank by age in its category, from 1


@kernel
def new_pool(n_items: int, n_categories: int) -> Pool:
    rows = min(n_items, MAX_POOL) + 1
    return Pool(
        np.zeros(rows, np.int32),
        np.ones(1, np.int64),
        np.zeros(n_items, np.int32),
        np.zeros((rows, EVIDENCE_COLUMNS), np.float32),
        np.zeros(HISTORY, np.int32),
        np.zeros(n_categories, np.float32),
        np.zeros(rows, np.float32),
    )


@inlined
def _add(items: np.ndarray, size: np.ndarray, row_of: np.ndarray, item: int) -> int:
    """The article's row, which is made if it has none. Passing the arrays is quicker than passing the pool."""
    if not row_of[item]:
        row_of[item], items[size[0]] = size[0], item
        size[0] += 1
    return row_of[item]


@inlined
def published_by(site: Site, time: int) -> int:
    """How many articles had been published by a time."""
    return int(np.searchsorted(site.publish_times, time, side="right"))


@inlined
def newest_articles(site: Site, time: int) -> np.ndarray:
    """The NEWEST articles at a time, oldest first."""
    published = published_by(site, time)
    return site.by_publish_time[max(published - NEWEST, 0) : published]


@fastmath_kernel
def fill_pool(pool: Pool, trends: Trends, site: Site, request: Request) -> None:
    """With the session's articles, its neighbours', the reader's history, and the trending and newest articles."""
    items, size, row_of, evidence = pool.items, pool.size, pool.row_of, pool.evidence
    for row in range(size[0]):
        row_of[items[row]], pool.newer_in_category[row] = 0, 0
        for column in range(EVIDENCE_COLUMNS):
            evidence[row, column] = 0
    size[0] = 1
    for item in request.items[-MAX_SESSION_CLICKS:]:
        evidence[_add(items, size, row_of, item), IN_SESSION] += 1
    for steps_back in range(min(len(request.items), 1 + EARLIER_CLICKS)):
        _count_votes(pool, trends, request, steps_back)

    ring, remembered = trends.ring, 0
    pool.history.fill(0)
    number = last_of_reader(ring, request.reader)
    while number and remembered < HISTORY:
        click = click_at(ring, number)
        row = _add(items, size, row_of, click["item"])
        if not evidence[row, IN_SESSION]:
            if not evidence[row, IN_HISTORY]:
                evidence[row, MINUTES_SINCE_READ] = max(request.time - click["time"], 0) / MINUTE
            evidence[row, IN_HISTORY] += 1
            pool.history[remembered] = click["item"]
            remembered += 1
        number = back(ring, number, click["by_reader"])

    for item in trends.trending:
        if item:
            _add(items, size, row_of, item)
    last_refresh = ring.count[0] // REFRESH_EVERY * REFRESH_EVERY
    for number in range(last_refresh + 1, ring.count[0] + 1):
        _add(items, size, row_of, click_at(ring, number)["item"])

    pool.new_in_category.fill(0)
    for item in newest_articles(site, request.time)[::-1]:
        pool.new_in_category[site.category[item]] += 1
        pool.newer_in_category[_add(items, size, row_of, item)] = pool.new_in_category[site.category[item]]


@fastmath_kernel
def _count_votes(pool: Pool, trends: Trends, request: Request, steps_back: int) -> None:
    """Visit the latest clicks on one of the session's articles, and count what else their sessions read."""
    items, size, row_of, evidence, ring = pool.items, pool.size, pool.row_of, pool.evidence, trends.ring
    came_from = request.items[-2] if len(request.items) > 1 else 0
    number = held(ring, ring.last_on_item[request.items[-1 - steps_back]])
    for _ in range(EARLIER_NEIGHBOURS if steps_back else NEIGHBOURS):
        if not number:
            break
        click = click_at(ring, number)
        age = float(request.counted_until - click["time"])
        weight = 1 / (1 + age / (2 * HOUR)) / max(steps_back, 1)

        other, previous = number, 0
        for distance in range(REACH):  # the neighbour's earlier clicks
            other = back(ring, other, click_at(ring, other)["before"])
            if not other:
                break
            item = click_at(ring, other)["item"]
            previous = previous or item
            kind = EARLIER_NEARBY if steps_back else NEARBY if distance else PREVIOUS
            _vote(evidence, _add(items, size, row_of, item), kind, weight)

        other = number
        for distance in range(REACH):  # and its later ones
            if not click_at(ring, other)["after"]:
                break
            other += click_at(ring, other)["after"]
            row = _add(items, size, row_of, click_at(ring, other)["item"])
            if steps_back or distance:
                kind = NEARBY if not steps_back else EARLIER_NEARBY if distance else EARLIER_NEXT
                _vote(evidence, row, kind, weight)
                continue
            for index, half_life in enumerate(NEXT_HALF_LIVES):
                _vote(evidence, row, NEXT_10MIN + index, np.exp2(max(-age / half_life, -60)))
            _vote(evidence, row, SAME_PATH, weight * (came_from > 0 and previous == came_from))
            differences = click["context"] ^ request.packed_context
            _vote(evidence, row, SAME_CONTEXT, weight * (differences == 0))
            for field in range(min(len(request.context), PACKED_FIELDS)):
                _vote(evidence, row, SAME_FIELD + field, weight * (packed_field(differences, field) == 0))
        number = back(ring, number, click["on_item"])


@inlined
def _vote(evidence: np.ndarray, row: int, kind: int, weight: float) -> None:
    evidence[row, kind] += weight
    evidence[0, kind] += weight
