"""Choosing the pool's articles that the network will rank, and sampling negatives from them for training."""

import numpy as np

from recbole_newsfb.model.cartrend.arrays import Sorter, put, sort_by_score
from recbole_newsfb.model.cartrend.pairs import pair_count
from recbole_newsfb.model.cartrend.pool import IN_SESSION, NEWER_IN_CATEGORY, VOTE_NAMES, VOTES, Pool, Request
from recbole_newsfb.model.cartrend.trends import (
    CLICKS_1H,
    CLICKS_2D,
    CLICKS_6H,
    CLICKS_12MIN,
    CONTEXT_1H,
    DEPARTURES,
    Site,
    Trends,
)
from recbole_newsfb.model.counting.compiled import subroutine
from recbole_newsfb.units import HOUR

FADING_VOTES = {
    "next_90min": 1,
    "next_1d": 1,
    "previous": 0.3,
    "nearby": 0.3,
    "earlier_next": 0.3,
    "earlier_nearby": 0.3,
}
LASTING_VOTES = {"around_ever": 0.3, "around_similar": 0.1, "two_steps": 0.3}
TINY = 1e-30  # against dividing by zero
GOLDEN_RATIO = 0.6180339887  # steps of this size, modulo 1, spread evenly


def vote_weights(lasting: bool) -> np.ndarray:
    """[VOTES] what a share of each kind of vote counts towards a place on the shortlist."""
    weights = FADING_VOTES | (LASTING_VOTES if lasting else {})
    return np.array([weights.get(name, 0) for name in VOTE_NAMES], np.float32)


@subroutine
def rank_pool(
    pool: Pool,
    trends: Trends,
    site: Site,
    request: Request,
    repeats: bool,
    weights: np.ndarray,
    scratch: np.ndarray,
    sorter: Sorter,
) -> int:
    """Put the pool's articles in the sorter, best first by a hand-weighted sum of their shares. Returns how many."""
    evidence, counts, in_context, context = pool.evidence, trends.counts, trends.in_context, request.context
    staleness = max(request.time - request.counted_until, 0) / (6 * HOUR)
    last_category = site.category[request.last]
    departures = trends.in_category[last_category, DEPARTURES] + TINY
    per_vote, per_context = scratch[0], scratch[1]
    for kind in range(VOTES):
        per_vote[kind] = weights[kind] / (evidence[0, kind] + 3)
    for field in range(len(context)):
        per_context[field] = 0.4 / (in_context[0, CONTEXT_1H, context[field]] + TINY)
    per_12min, per_1h = 0.4 / (counts[0, CLICKS_12MIN] + TINY), 0.4 / (counts[0, CLICKS_1H] + TINY)
    per_6h, per_2d = 0.4 / (counts[0, CLICKS_6H] + TINY), 0.1 / (counts[0, CLICKS_2D] + TINY)
    size = np.int64(0)
    for row in range(1, pool.size[0]):
        item, votes = pool.items[row], np.float32(0)
        for kind in range(VOTES):
            votes += evidence[row, kind] * per_vote[kind]
        score = votes + counts[item, CLICKS_12MIN] * per_12min + counts[item, CLICKS_1H] * per_1h
        score += counts[item, CLICKS_6H] * per_6h + counts[item, CLICKS_2D] * per_2d
        for field in range(len(context)):
            score += in_context[item, CONTEXT_1H, context[field]] * per_context[field]
        score /= (1 + staleness) * (1 + staleness)
        if evidence[row, NEWER_IN_CATEGORY]:  # the staler the counts, the more the newest articles get
            category = site.category[item]
            follows = pair_count(trends.pairs, -last_category, category) / departures
            prior = 0.003 + follows / pool.new_in_category[category]
            age = (request.time - site.published[item]) / (8 * HOUR)
            score += prior / (1 + age * age) * (0.05 + staleness) / (1 + staleness)
        if repeats or not evidence[row, IN_SESSION]:
            put(sorter, size, item, score + evidence[row, IN_SESSION])
            size += 1
    sort_by_score(sorter, size)
    return int(size)


@subroutine
def sample_negatives(shortlisted: np.ndarray, items: np.ndarray, weights: np.ndarray, draw: float) -> None:
    """Fill `items` after the target in items[0], or put 0 there if the target missed the shortlist.

    The shortlist is cut into bands that widen down the list. Each gives one negative, whose weight is the band's width.
    `draw` is uniform between 0 and 1.
    """
    rank, negatives = 0, len(shortlisted) - 1
    while rank <= negatives and shortlisted[rank] != items[0]:
        rank += 1
    if rank > negatives:
        items[0] = 0
        return
    start, bands = 0, len(items) - 1
    for band in range(min(bands, negatives)):
        stop = max(start + 1, int(negatives ** ((band + 1) / bands) + 0.5))
        place = start + int(draw * (stop - start))
        items[band + 1], weights[band + 1] = shortlisted[place + (place >= rank)], stop - start
        start, draw = stop, draw + GOLDEN_RATIO - int(draw + GOLDEN_RATIO)
