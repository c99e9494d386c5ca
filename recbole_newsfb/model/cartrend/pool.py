"""The pool of articles worth considering for one request, with the votes that each gets from similar sessions."""

from typing import NamedTuple

import numpy as np

from recbole_newsfb.model.cartrend.arrays import clear
from recbole_newsfb.model.cartrend.trends import REFRESH_EVERY
from recbole_newsfb.model.counting.compiled import inlined, subroutine
from recbole_newsfb.model.counting.ring import (
    PACKED_FIELDS,
    Ring,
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
    "next_exit",  # right after it, and nothing since
    # These never fade, for sites where little changes.
    "next_ever",  # right after it
    "next_similar",  # the same, as far as it read the session's other articles too
    "around_ever",  # near any of the session's latest articles
    "around_similar",  # the same, as far as it read the others too
    "two_steps",  # near an article that is near one of them, where they have few neighbours
)
NEXT_10MIN, NEXT_90MIN, NEXT_1D, PREVIOUS, NEARBY, SAME_PATH, EARLIER_NEXT, EARLIER_NEARBY, SAME_FIELD = range(9)
SAME_CONTEXT = SAME_FIELD + PACKED_FIELDS
NEXT_EXIT, NEXT_EVER, NEXT_SIMILAR, AROUND_EVER, AROUND_SIMILAR, TWO_STEPS = range(SAME_CONTEXT + 1, len(VOTE_NAMES))
FAINTEST = 2.0**-60  # a vote fades no further
# The columns of `Pool.evidence` are those votes, and then these.
VOTES = len(VOTE_NAMES)
NEXT_LIKE_READER = VOTES  # one more vote: right after it, as far as the neighbour read what this reader has
IN_SESSION, IN_HISTORY, MINUTES_SINCE_READ = range(VOTES + 1, VOTES + 4)  # what this reader has read
RECENCY = VOTES + 4  # 1 for the session's last article, 1/2 for the one before, and so on
NEWER_IN_CATEGORY = VOTES + 5  # for one of the NEWEST articles, its rank by age in its category, from 1
EVIDENCE_COLUMNS = VOTES + 6

NEIGHBOURS = 1000  # clicks visited on the last article
EARLIER_CLICKS, EARLIER_NEIGHBOURS = 3, 250  # earlier articles that get neighbours too, and clicks visited on each
LEAST_VISITS = 500  # what the session's articles leave of these goes to the second step
OFFSETS = np.array([0, -1, -2, -3, 1, 2, 3])  # the click visited, and the neighbour's clicks around it, which get votes
STAGES = len(OFFSETS)
HISTORY = 48  # the reader's latest clicks from before the session
NEWEST = 600  # the latest articles published
MAX_SESSION_CLICKS = 10_000
MAX_POOL = 1 << 15  # more than all of the above can add up to
# `shared` and `known` say how much of what a neighbour read is in the request's session, and in its reader's history.
NEIGHBOUR = np.dtype(
    [("age", "i8"), ("context", "i4"), ("previous", "i4"), ("weight", "f4"), ("shared", "f4"), ("known", "f4")],
    align=True,
)
STEP = np.dtype([("number", "i8"), ("neighbour", "i4"), ("row", "i4")])  # one of a neighbour's clicks


class Request(NamedTuple):
    time: int
    items: np.ndarray  # the session so far, oldest first
    last: int  # its last article, or 0
    context: np.ndarray  # [fields] each field's value, as a column of the tables that count by context
    packed_context: int
    reader: int  # 0 is unknown
    history: np.ndarray  # the reader's articles from before this session, latest first
    newest: np.ndarray  # the NEWEST articles, oldest first
    published: int  # how many articles have been published
    counted_until: int  # the time of the latest click counted
    one_click: np.ndarray  # [half-lives] what a click at that time adds to a decayed count


class Pool(NamedTuple):
    """Each article in the pool has a row, from 1. Row 0 of `evidence` holds the total of each kind of vote."""

    items: np.ndarray  # [rows]
    size: np.ndarray  # [1] rows in use
    row_of: np.ndarray  # [items]; 0 for an article outside the pool
    evidence: np.ndarray  # [rows, EVIDENCE_COLUMNS]
    new_in_category: np.ndarray  # [categories] how many of the NEWEST articles each has
    neighbours: np.ndarray  # scratch space: a NEIGHBOUR for each click visited
    trail: np.ndarray  # their STEPs, in the order of OFFSETS
    stages: np.ndarray  # [STAGES + 1] where the steps with each offset begin

    @classmethod
    def empty(cls, n_items: int, n_categories: int) -> "Pool":
        rows = min(n_items, MAX_POOL) + 1
        return cls(
            items=np.zeros(rows, np.int32),
            size=np.ones(1, np.int64),
            row_of=np.zeros(n_items, np.int32),
            evidence=np.zeros((rows, EVIDENCE_COLUMNS), np.float32),
            new_in_category=np.zeros(n_categories, np.float32),
            neighbours=np.zeros(NEIGHBOURS, NEIGHBOUR),
            trail=np.zeros(STAGES * NEIGHBOURS, STEP),
            stages=np.zeros(STAGES + 1, np.int64),
        )


@inlined
def _add(pool: Pool, item: int) -> int:
    """The article's row, which is made if it has none. Item 0 gets row 0."""
    if (pool.row_of[item] == 0) & (item > 0):
        pool.row_of[item], pool.items[pool.size[0]] = pool.size[0], item
        pool.size[0] += 1
    return pool.row_of[item]


@subroutine
def add_reading(pool: Pool, ring: Ring, session: np.ndarray, reader: int, time: int, history: np.ndarray) -> int:
    """Empty the pool, and add the session and the reader's history. Fills in `history`, and returns its length."""
    evidence = pool.evidence
    for row in range(pool.size[0]):
        pool.row_of[pool.items[row]] = 0
        clear(evidence[row])
    pool.size[0] = 1
    for place in range(max(len(session) - MAX_SESSION_CLICKS, 0), len(session)):
        row = _add(pool, session[place])
        evidence[row, IN_SESSION] += 1
        evidence[row, RECENCY] = 1 / (len(session) - place)

    remembered, number = 0, last_of_reader(ring, reader)
    while number and remembered < HISTORY:
        click = click_at(ring, number)
        row = _add(pool, click["item"])
        if not evidence[row, IN_SESSION]:
            if not evidence[row, IN_HISTORY]:
                evidence[row, MINUTES_SINCE_READ] = max(time - click["time"], 0) / MINUTE
            evidence[row, IN_HISTORY] += 1
            history[remembered] = click["item"]
            remembered += 1
        number = back(ring, number, click["by_reader"])
    return remembered


@subroutine
def add_trending(pool: Pool, ring: Ring, trending: np.ndarray, category: np.ndarray, newest: np.ndarray) -> None:
    """Add the trending articles, those clicked since they were listed, and the newest. Then total the votes."""
    evidence = pool.evidence
    for row in range(1, pool.size[0]):
        for kind in range(NEXT_LIKE_READER + 1):
            evidence[0, kind] += evidence[row, kind]
    for rank in range(len(trending)):
        _add(pool, trending[rank])
    for number in range(ring.count[0] // REFRESH_EVERY * REFRESH_EVERY, ring.count[0]):
        _add(pool, click_at(ring, number + 1)["item"])
    clear(pool.new_in_category)
    for rank in range(len(newest)):
        item = newest[len(newest) - 1 - rank]
        pool.new_in_category[category[item]] += 1
        evidence[_add(pool, item), NEWER_IN_CATEGORY] = pool.new_in_category[category[item]]


@subroutine
def add_votes(pool: Pool, ring: Ring, request: Request, steps_back: int) -> int:
    """Visit the latest clicks on one of the session's articles, and count what else they led to. Returns how many."""
    evidence, trail, neighbours, session = pool.evidence, pool.trail, pool.neighbours, request.items
    article = session[len(session) - 1 - steps_back]
    own_row, came_from = pool.row_of[article], pool.row_of[session[len(session) - 2]] if len(session) > 1 else -1
    number, visits = held(ring, ring.last_on_item[article]), np.int64(0)
    while number and visits < (EARLIER_NEIGHBOURS if steps_back else NEIGHBOURS):
        click, neighbour = click_at(ring, number), neighbours[visits]
        neighbour["age"], neighbour["context"] = request.counted_until - click["time"], click["context"]
        neighbour["weight"] = 1 / (1 + neighbour["age"] / (2 * HOUR)) / max(steps_back, 1)
        neighbour["shared"], neighbour["known"], neighbour["previous"] = 0, 0, 0
        trail[visits]["number"], trail[visits]["neighbour"] = number, visits
        number, visits = back(ring, number, click["on_item"]), visits + 1
    _follow_sessions(pool, ring, visits)
    for place in range(visits, pool.stages[STAGES]):
        row, neighbour = trail[place]["row"], neighbours[trail[place]["neighbour"]]
        neighbour["shared"] += evidence[row, RECENCY] * (row != own_row)
        neighbour["known"] += evidence[row, IN_HISTORY]
    for stage in range(1, STAGES):
        offset = OFFSETS[stage]
        nearness = np.float32((1 if offset > 0 else 2 / 3) / abs(offset) / (1 + steps_back))
        kind = (EARLIER_NEXT if offset == 1 else EARLIER_NEARBY) if steps_back else PREVIOUS if offset == -1 else NEARBY
        for place in range(pool.stages[stage], pool.stages[stage + 1]):
            row, neighbour = trail[place]["row"], neighbours[trail[place]["neighbour"]]
            votes = evidence[row]
            similarity = neighbour["shared"] - votes[RECENCY] * (row != own_row)  # by the other articles
            votes[AROUND_EVER] += nearness
            votes[AROUND_SIMILAR] += nearness * similarity
            if steps_back or offset != 1:
                votes[kind] += neighbour["weight"]
                neighbour["previous"] = row if offset == -1 else neighbour["previous"]
            else:
                votes[NEXT_SIMILAR] += similarity
                votes[NEXT_EXIT] += neighbour["weight"] * (click_at(ring, trail[place]["number"])["after"] == 0)
                votes[SAME_PATH] += neighbour["weight"] * (neighbour["previous"] == came_from)
                _vote_for_next(votes, neighbour, request.packed_context)
    return int(visits)


@inlined
def _vote_for_next(votes: np.ndarray, neighbour: np.void, context: int) -> None:
    fading, weight = np.exp2(max(-neighbour["age"] / DAY, -60.0)), neighbour["weight"]
    votes[NEXT_EVER] += 1
    votes[NEXT_1D] += fading
    fading = max(fading**16, FAINTEST)
    votes[NEXT_90MIN] += fading
    votes[NEXT_10MIN] += max(fading**9, FAINTEST)
    votes[NEXT_LIKE_READER] += weight * neighbour["known"]
    differences = neighbour["context"] ^ context
    votes[SAME_CONTEXT] += weight * (differences == 0)
    for field in range(PACKED_FIELDS):
        votes[SAME_FIELD + field] += weight * (packed_field(differences, field) == 0)


@subroutine
def add_two_steps(pool: Pool, ring: Ring, most_visits: int) -> None:
    """Share some visits among the articles that have votes, whose own neighbours then vote too."""
    evidence, trail, visits, total = pool.evidence, pool.trail, np.int64(0), 1e-6
    for row in range(1, pool.size[0]):
        total += evidence[row, AROUND_EVER] * (evidence[row, IN_SESSION] == 0)
    for row in range(1, pool.size[0]):
        share = evidence[row, AROUND_EVER] * (evidence[row, IN_SESSION] == 0) / total
        number = held(ring, ring.last_on_item[pool.items[row]])
        for visit in range(int(share * most_visits)):
            if not number:
                break
            trail[visits]["number"], trail[visits]["neighbour"] = number, visits
            pool.neighbours[visits]["weight"] = 10 * share / (2 + visit)
            number, visits = back(ring, number, click_at(ring, number)["on_item"]), visits + 1
    _follow_sessions(pool, ring, visits)
    for stage in range(1, STAGES):
        for place in range(pool.stages[stage], pool.stages[stage + 1]):
            weight = pool.neighbours[trail[place]["neighbour"]]["weight"]
            evidence[trail[place]["row"], TWO_STEPS] += weight / abs(OFFSETS[stage])


@subroutine
def _follow_sessions(pool: Pool, ring: Ring, visits: int) -> None:
    """Extend the trail from the clicks visited to those around them, and give their articles rows.

    All sessions take each step together, and without branches, so that their waits for memory overlap.
    """
    trail, stages, size = pool.trail, pool.stages, visits
    stages[0], stages[1] = 0, visits
    for stage in range(1, STAGES):
        source = 0 if abs(OFFSETS[stage]) == 1 else stage - 1
        for place in range(stages[source], stages[source + 1]):
            click = click_at(ring, trail[place]["number"])
            link = click["after"] if OFFSETS[stage] > 0 else -click["before"]
            number = held(ring, trail[place]["number"] + link)
            trail[size]["number"], trail[size]["neighbour"] = number, trail[place]["neighbour"]
            size += (link != 0) & (number > 0)
        stages[stage + 1] = size
    for place in range(visits, size):
        trail[place]["row"] = _add(pool, click_at(ring, trail[place]["number"])["item"])
