"""CARTrend's inputs: figures for a request and for each of its candidates, as the counts stood at the time."""

from typing import NamedTuple

import numpy as np
from numba import njit

from recbole_newsfb.data.columns import NEVER, Stream
from recbole_newsfb.model.stream import candidates as pooled
from recbole_newsfb.model.stream import trend
from recbole_newsfb.model.stream.candidates import Pool, Request, fill_pool, new_pool, shortlist
from recbole_newsfb.model.stream.ring import click_at
from recbole_newsfb.model.stream.trend import MINUTE, Site, Trends, pair, pair_row

# The groups of a candidate's figures, and of a request's, in the order they are written. None is negative.
CANDIDATE_GROUPS = {
    "popularity": 10,
    "context": 10,
    "transitions": 15,
    "reader": 7,
    "age": 4,
    "category": 12,
    "feedback": 4,
}
REQUEST_GROUPS = {"popularity": 3, "context": 5, "transitions": 15, "reader": 2, "age": 3}
CANDIDATE_FIGURES, REQUEST_FIGURES = sum(CANDIDATE_GROUPS.values()), sum(REQUEST_GROUPS.values())
PER = 3000.0  # shares are counted per this many clicks, so that log(1 + share) tells small ones apart
TINY = 1e-30
TASTE = 12  # of a reader's earlier articles tell their taste


class Requests(NamedTuple):
    time: np.ndarray
    known_until: np.ndarray  # the counts take in the clicks before this time; in rising order
    items: np.ndarray  # [B, T]
    context: np.ndarray
    reader: np.ndarray


class Figures(NamedTuple):
    items: np.ndarray  # [B, C] the candidates; 0 pads
    of_candidates: np.ndarray  # [B, C, CANDIDATE_FIGURES]
    of_request: np.ndarray  # [B, REQUEST_FIGURES]
    stands_for: np.ndarray  # [B, C] how many candidates each one was drawn from

    @classmethod
    def around(cls, items: np.ndarray) -> "Figures":
        """Room for the figures of these candidates."""
        shapes = [(*items.shape, CANDIDATE_FIGURES), (len(items), REQUEST_FIGURES)]
        return cls(items, *(np.zeros(shape, np.float32) for shape in shapes), np.ones(items.shape, np.float32))


@njit(cache=True, nogil=True)
def describe(
    state: Trends,
    site: Site,
    waiting: Stream,
    cursor: np.ndarray,
    requests: Requests,
    out: Figures,
    shortlisted: int,
    repeats: bool,
    chances: np.ndarray,
) -> None:
    """Fill in `out`. If `shortlisted` is 0 its candidates stay; otherwise they are chosen here.

    With fewer places than `shortlisted`, place 0 holds a training target and the others get a sample of the
    shortlist, for which `chances` [B] are uniform draws. A target outside the shortlist is set to 0.
    """
    pool = new_pool(site)
    for row, time in enumerate(requests.time):
        trend.count_until(state, site, waiting, cursor, requests.known_until[row])
        session = requests.items[row]
        request = Request(time, session[session > 0], requests.context[row], requests.reader[row])
        fill_pool(pool, state, site, request)
        items = out.items[row]
        if shortlisted:
            best = shortlist(pool, state, site, request, repeats, shortlisted)
            if len(chances):
                _sample(best, items, out.stands_for[row], chances[row])
            else:
                for place, item in enumerate(best):
                    items[place] = item
        _write(pool, state, site, request, items, out.of_candidates[row], out.of_request[row])


@njit(cache=True)
def _sample(best: np.ndarray, items: np.ndarray, stands_for: np.ndarray, chance: float) -> None:
    """The best few rivals, then one from each of a series of ever wider bands."""
    rivals = best[best != items[0]]
    if len(rivals) == len(best):
        items[0] = 0
        return
    start, places = 0, len(items) - 1
    for place in range(min(places, len(rivals))):
        stop = max(start + 1, round(len(rivals) ** ((place + 1) / places)))
        items[place + 1], stands_for[place + 1] = rivals[start + int(chance * (stop - start))], stop - start
        start, chance = stop, (chance + 0.6180339887) % 1


@njit(cache=True, nogil=True, fastmath=True)
def _write(
    pool: Pool, state: Trends, site: Site, request: Request, items: np.ndarray, out: np.ndarray, overall: np.ndarray
) -> None:
    evidence, counts, pairs, in_context, category = (
        pool.evidence,
        state.counts,
        state.pairs,
        state.in_context,
        site.category,
    )
    now = click_at(state.ring, state.ring.count[0])["time"]
    one = np.exp2(max(now - state.origin[0], 0) / trend.HALF_LIVES)  # a click made now
    last = request.items[-1] if len(request.items) else 0
    history = pool.history[pool.history > 0]
    values = site.context_starts + request.context
    totals = evidence[0, : pooled.IN_SESSION]

    for place, rate in enumerate((0, trend.HOURLY, trend.SLOWEST)):
        overall[place] = counts[0, rate] / one[rate]
    for field, value in enumerate(values):
        overall[3 + field] = PER * in_context[0, value, 1] / (counts[0, trend.SLOWEST] + TINY)
    for column, total in enumerate(totals):
        overall[8 + column] = total
    overall[22], overall[23], overall[24] = len(request.items), len(history), request.reader != 0
    overall[25] = max(request.time - now, 0) / (10 * MINUTE)
    overall[26] = _minutes(request.time, state.first_seen[last])
    overall[27] = _minutes(request.time, site.published[last])

    # For each category: its share of the session, and of the reader's history.
    in_session, in_history = np.zeros_like(pool.new_in_category), np.zeros_like(pool.new_in_category)
    for item in request.items:
        in_session[category[item]] += 1 / len(request.items)
    for item in history:
        in_history[category[item]] += 1 / len(history)
    tastes = np.concatenate((request.items[-3:], history[:TASTE]))
    own = len(tastes) - len(history[:TASTE])
    rows = np.array([pair_row(trend.READ_BEFORE, item) for item in tastes], np.int64)
    slowest = one[trend.SLOWEST]
    after = pair_row(trend.CATEGORY_AFTER, category[last])
    anywhere = pair_row(trend.CATEGORY_IN_CONTEXT, 0)

    for slot, item in enumerate(items):
        if not item:
            continue
        figures, place = out[slot], pool.place_of[item]
        for column in range(10):
            figures[column] = PER * counts[item, column] / (counts[0, column] + one[column % 5])
        for field, value in enumerate(values):
            for kind, rate in enumerate(trend.CONTEXT_RATES):
                total = in_context[0, value, kind] + 10 * one[rate]
                figures[10 + 2 * field + kind] = PER * in_context[item, value, kind] / total
        if place:
            for column, total in enumerate(totals):
                figures[20 + column] = 300 * evidence[place, column] / (total + 2)
            figures[34] = evidence[place, pooled.IN_SESSION]
            figures[35], figures[36] = evidence[place, pooled.IN_HISTORY], evidence[place, pooled.READ_AGO]

        # How much of what follows the reader's articles is this one, and how many of its readers read them.
        clicks = counts[item, trend.SLOWEST] + 3 * slowest
        for number, row in enumerate(rows):
            together = pair(pairs, row, item)
            column, count = (37, own) if number < own else (39, len(rows) - own)
            figures[column] += PER * together / (pairs[row] + 10 * slowest) / count
            usual = (pairs[row] + 10 * slowest) / (counts[0, trend.SLOWEST] + slowest)
            figures[column + 1] += 30 * together / clicks / np.sqrt(usual) / count
        before = pair_row(trend.READ_BEFORE, item)
        figures[41] = PER * pair(pairs, before, last) / (counts[last, trend.SLOWEST] + 10 * slowest) * (last > 0)

        figures[42] = _minutes(request.time, state.first_seen[item])
        figures[43] = _minutes(request.time, site.published[item])
        if site.published[item] != NEVER:
            figures[44] = _minutes(now, site.published[item])
            if site.published[last] != NEVER:
                figures[45] = abs(site.published[item] - site.published[last]) / MINUTE

        kind = category[item]
        if kind:
            figures[46], figures[47], figures[48] = kind == category[last], 10 * in_session[kind], 30 * in_history[kind]
            figures[49] = PER * pair(pairs, after, kind) / (pairs[after] + 3 * slowest)
            figures[50] = PER * pair(pairs, anywhere, kind) / (pairs[anywhere] + slowest)
            for field, value in enumerate(values):
                row = pair_row(trend.CATEGORY_IN_CONTEXT, 1 + value)
                figures[51 + field] = PER * pair(pairs, row, kind) / (pairs[row] + 10 * slowest)
            figures[56], figures[57] = pool.new_in_category[kind], pool.newer_in_category[place]

        figures[58] = counts[item, trend.READS] / (counts[item, trend.SLOW] + one[trend.SLOW]) * 10
        figures[59] = np.expm1(counts[item, trend.READ_TIME] / (counts[item, trend.READS] + 0.1 * one[trend.SLOW]))
        for kind, rate in enumerate((trend.HOURLY, trend.SLOW)):
            figures[60 + kind] = counts[item, trend.SKIPS + kind] / (counts[item, rate] + one[rate])


@njit(forceinline=True)
def _minutes(time: int, since: int) -> float:
    """1 more than the minutes since a time; 0 if that is unknown or still to come."""
    return 1 + (time - since) / MINUTE if since != 0 and since <= time else 0
