"""Choosing the pool's articles that the network will rank, and sampling negatives from them for training."""

import numpy as np

from recbole_newsfb.model.cartrend.pairs import pair_count
from recbole_newsfb.model.cartrend.pool import (
    EARLIER_NEARBY,
    EARLIER_NEXT,
    IN_SESSION,
    NEARBY,
    NEXT_1D,
    NEXT_90MIN,
    PREVIOUS,
    Pool,
    Request,
)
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
from recbole_newsfb.model.counting.compiled import fastmath_kernel, kernel
from recbole_newsfb.units import HOUR

TINY = 1e-30  # against dividing by zero
GOLDEN_RATIO = 0.6180339887  # steps of this size, modulo 1, spread evenly


@fastmath_kernel
def shortlist(pool: Pool, trends: Trends, site: Site, request: Request, repeats: bool, size: int) -> np.ndarray:
    """The pool's most promising articles, best first, by a hand-weighted sum of their shares."""
    evidence, counts, in_context, pairs = pool.evidence, trends.counts, trends.in_context, trends.pairs
    staleness = max(request.time - request.counted_until, 0) / (6 * HOUR)
    last_category = site.category[request.last]
    departures = trends.in_category[last_category, DEPARTURES] + TINY
    costs = np.zeros(pool.size[0] - 1, np.float32)  # minus the score, for each row from 1; above 0 is ruled out
    for row in range(1, pool.size[0]):
        item = pool.items[row]
        score = 0.0
        for kind in (NEXT_90MIN, NEXT_1D, PREVIOUS, NEARBY, EARLIER_NEXT, EARLIER_NEARBY):
            score += evidence[row, kind] / (evidence[0, kind] + 3) * (1 if kind <= NEXT_1D else 0.3)
        for column in (CLICKS_12MIN, CLICKS_1H, CLICKS_6H):
            score += counts[item, column] / (counts[0, column] + TINY) * 0.4
        for value in request.context:
            score += in_context[item, CONTEXT_1H, value] / (in_context[0, CONTEXT_1H, value] + TINY) * 0.4
        score = (score + counts[item, CLICKS_2D] / (counts[0, CLICKS_2D] + TINY) * 0.1) / (1 + staleness) ** 2
        if pool.newer_in_category[row]:  # the staler the counts, the more the newest articles get
            category = site.category[item]
            follows = pair_count(pairs, -last_category, category) / departures
            prior = 0.003 + follows / pool.new_in_category[category]
            age = (request.time - site.published[item]) / (8 * HOUR)
            score += prior / (1 + age**2) * (0.05 + staleness) / (1 + staleness)
        ruled_out = evidence[row, IN_SESSION] and not repeats
        costs[row - 1] = 1 if ruled_out else -score - evidence[row, IN_SESSION]
    highest = min(np.partition(costs, size - 1)[size - 1], 0) if len(costs) > size else 0
    chosen = np.flatnonzero(costs <= highest)
    return pool.items[1 + chosen[np.argsort(costs[chosen])[:size]]]


@kernel
def sample_negatives(shortlisted: np.ndarray, items: np.ndarray, weights: np.ndarray, draw: float) -> None:
    """Fill `items` after the target in items[0], or put 0 there if the target missed the shortlist.

    The shortlist is cut into bands that widen down the list. Each gives one negative, whose weight is the band's width.
    `draw` is uniform between 0 and 1.
    """
    negatives = shortlisted[shortlisted != items[0]]
    if len(negatives) == len(shortlisted):
        items[0] = 0
        return
    start, bands = 0, len(items) - 1
    for band in range(min(bands, len(negatives))):
        stop = max(start + 1, round(len(negatives) ** ((band + 1) / bands)))
        items[band + 1], weights[band + 1] = negatives[start + int(draw * (stop - start))], stop - start
        start, draw = stop, (draw + GOLDEN_RATIO) % 1
