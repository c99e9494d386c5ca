"""CARTrend's inputs: figures for a request and for each of its candidates. None is negative."""

import numpy as np

from recbole_newsfb.model.stream.candidates import IN_HISTORY, IN_SESSION, READ_AGO, Pool, Request
from recbole_newsfb.model.stream.compiled import inlined, kernel, quick_kernel
from recbole_newsfb.model.stream.layout import (
    AGE,
    AUDIENCE,
    CATEGORY,
    CLOCK,
    CONTEXT,
    FEEDBACK,
    LAST_ARTICLE,
    NEIGHBOURS,
    PER,
    POPULARITY,
    READER,
    TASTE,
    TRANSITIONS,
    VISITOR,
)
from recbole_newsfb.model.stream.pairs import pair
from recbole_newsfb.model.stream.ring import click_at
from recbole_newsfb.model.stream.taste import CONTEXT_WEIGHT, SIZE, dot, gather
from recbole_newsfb.model.stream.trend import (
    AGES,
    CLICKS,
    CONTEXT_RATES,
    CONTEXTS,
    HALF_LIVES,
    HOURLY,
    LASTING,
    PAIRED,
    PAIRED_WITH,
    READ_TIME,
    READS,
    REMEMBERED,
    SKIPS,
    SLOW,
    SLOWEST,
    STEPS,
    Site,
    Trends,
)
from recbole_newsfb.units import MINUTE


@kernel
def write_figures(
    pool: Pool, state: Trends, site: Site, request: Request, items: np.ndarray, out: np.ndarray, overall: np.ndarray
) -> None:
    """Fill in `out` [items, CANDIDATE_FIGURES] and `overall` [REQUEST_FIGURES], which start as zeros."""
    items = items[: np.flatnonzero(items)[-1] + 1] if items.any() else items[:0]
    now = click_at(state.ring, state.ring.count[0])["time"]
    one = np.exp2(max(now - state.origin[0], 0) / HALF_LIVES)  # the weight of a click made now
    last = request.items[-1] if len(request.items) else 0
    history = pool.history[pool.history > 0]
    _popularity(state, last, one, items, out, overall)
    _context(state, site, request, history, one, items, out, overall)
    _transitions(pool, state, request, last, one, items, out, overall)
    _reader(pool, state, site, request, history, one, items, out, overall)
    _age(state, site, request, last, now, items, out, overall)
    _category(pool, state, site, request, last, one, items, out)
    _taste(state, site, request, history, last, items, out)


@quick_kernel
def _popularity(
    state: Trends, last: int, one: np.ndarray, items: np.ndarray, out: np.ndarray, overall: np.ndarray
) -> None:
    """Shares of all clicks and of those that did not open a session; reading times; skips for each click."""
    counts, rates = state.counts, len(one)
    per_click = PER / (counts[0, : 2 * rates] + np.concatenate((one, one)))
    for place, column in enumerate((HOURLY, SLOWEST, rates + SLOWEST)):
        overall[LAST_ARTICLE + place] = counts[last, column] * per_click[column] * (last > 0)
    for slot, item in enumerate(items):
        for column, scale in enumerate(per_click):
            out[slot, POPULARITY + column] = counts[item, column] * scale
        out[slot, FEEDBACK] = 10 * counts[item, READS] / (counts[item, SLOW] + one[SLOW])
        out[slot, FEEDBACK + 1] = (counts[item, READ_TIME] / (counts[item, READS] + 0.1 * one[SLOW])) ** 4
        for place, rate in enumerate((HOURLY, SLOW)):
            out[slot, FEEDBACK + 2 + place] = counts[item, SKIPS + place] / (counts[item, rate] + one[rate])


@quick_kernel
def _context(
    state: Trends,
    site: Site,
    request: Request,
    history: np.ndarray,
    one: np.ndarray,
    items: np.ndarray,
    out: np.ndarray,
    overall: np.ndarray,
) -> None:
    """Shares within the request's region, device and so on; and how like the articles' audiences are."""
    in_context, clicks, click = state.in_context, state.counts[:, SLOWEST], one[SLOWEST]
    for field, value in enumerate(site.context_starts + request.context):
        overall[AUDIENCE + field] = PER * in_context[0, LASTING, value] / (clicks[0] + click)
        for kind, rate in enumerate(CONTEXT_RATES):
            scale = PER / (in_context[0, kind, value] + 10 * one[rate])
            for slot, item in enumerate(items):
                out[slot, CONTEXT + 1 + field * len(CONTEXT_RATES) + kind] = in_context[item, kind, value] * scale
    for column, read in ((CONTEXT, request.items[-1:].astype(np.int32)), (READER + 6, history[:PAIRED_WITH])):
        lift = np.zeros(in_context.shape[2], np.float32)
        for item in read:
            for value, everyone in enumerate(in_context[0, LASTING]):
                share = in_context[item, LASTING, value] / (clicks[item] + click)
                lift[value] += share * clicks[0] / (everyone + 10 * click) / len(read) / len(site.context_starts)
        for slot, item in enumerate(items):
            likeness = np.float32(0)
            for value in range(len(lift)):
                likeness += lift[value] * in_context[item, LASTING, value]
            out[slot, column] = (likeness / (clicks[item] + click)) ** 3


@quick_kernel
def _transitions(
    pool: Pool,
    state: Trends,
    request: Request,
    last: int,
    one: np.ndarray,
    items: np.ndarray,
    out: np.ndarray,
    overall: np.ndarray,
) -> None:
    """Shares of what like sessions read, and of what the readers of this session's articles read at any time."""
    evidence, place_of, pairs = pool.evidence, pool.place_of, state.pairs
    for column in range(IN_SESSION):
        overall[NEIGHBOURS + column] = evidence[0, column]
    overall[NEIGHBOURS + IN_SESSION] = len(request.items)
    scales = 300 / (evidence[0, :IN_SESSION] + 2)
    per_reader = PER / (state.counts[last, SLOWEST] + 10 * one[SLOWEST]) * (last > 0)
    for slot, item in enumerate(items):
        if place_of[item]:
            for column, scale in enumerate(scales):
                out[slot, TRANSITIONS + column] = evidence[place_of[item], column] * scale
            out[slot, TRANSITIONS + IN_SESSION] = evidence[place_of[item], IN_SESSION]
        out[slot, TRANSITIONS + IN_SESSION + 1] = pair(pairs, item, last) * per_reader
    _read_together(state, request.items[-3:].astype(np.int32), one, items, out, TRANSITIONS + IN_SESSION + 2)


@quick_kernel
def _read_together(
    state: Trends, read: np.ndarray, one: np.ndarray, items: np.ndarray, out: np.ndarray, column: int
) -> None:
    """Each candidate's share of what follows the given articles, and the share of its readers who read them."""
    pairs, clicks, click = state.pairs, state.counts[:, SLOWEST], one[SLOWEST]
    for earlier in read:
        total = state.counts[earlier, PAIRED] + 10 * click
        per_follower, per_reader = PER / total / len(read), 30 / np.sqrt(total / (clicks[0] + click)) / len(read)
        for slot, item in enumerate(items):
            together = pair(pairs, earlier, item)
            out[slot, column] += together * per_follower
            out[slot, column + 1] += together * per_reader / (clicks[item] + 3 * click)


@quick_kernel
def _reader(
    pool: Pool,
    state: Trends,
    site: Site,
    request: Request,
    history: np.ndarray,
    one: np.ndarray,
    items: np.ndarray,
    out: np.ndarray,
    overall: np.ndarray,
) -> None:
    """What the reader read on earlier visits, and what was already there to read."""
    evidence, place_of, first_seen, category = pool.evidence, pool.place_of, state.first_seen, site.category
    visited = request.time - int(evidence[place_of[history[0]], READ_AGO] * MINUTE) if len(history) else 0
    overall[VISITOR], overall[VISITOR + 1] = request.reader != 0, len(history)
    overall[VISITOR + 2] = _minutes(request.time, visited)
    taste = _category_shares(pool, site, history)
    for slot, item in enumerate(items):
        out[slot, READER] = evidence[place_of[item], IN_HISTORY]
        out[slot, READER + 1] = evidence[place_of[item], READ_AGO]
        out[slot, READER + 2] = _minutes(visited, first_seen[item])
        out[slot, READER + 3] = 30 * taste[category[item]]
    _read_together(state, history[:PAIRED_WITH], one, items, out, READER + 4)


@kernel
def _age(
    state: Trends,
    site: Site,
    request: Request,
    last: int,
    now: int,
    items: np.ndarray,
    out: np.ndarray,
    overall: np.ndarray,
) -> None:
    """Minutes since the first click and publication, and from the last article's; and articles published since."""
    published = np.searchsorted(site.newest_times, request.time, side="right")
    overall[CLOCK + 2] = max(request.time - now, 0) / (10 * MINUTE)  # how stale the counts are
    for place, born in enumerate((state.first_seen, site.published)):
        overall[CLOCK + place] = _minutes(request.time, born[last])
        for slot, item in enumerate(items):
            out[slot, AGE + place] = _minutes(request.time, born[item])
            if 0 != born[item] <= request.time and 0 != born[last] <= request.time:
                out[slot, AGE + 2 + place] = abs(born[item] - born[last]) / MINUTE
            if place:
                out[slot, AGE + 4] = _minutes(now, born[item])
                out[slot, AGE + 5] = 2 + min(max(published - site.older[item], 0), 2000)


@quick_kernel
def _category(
    pool: Pool,
    state: Trends,
    site: Site,
    request: Request,
    last: int,
    one: np.ndarray,
    items: np.ndarray,
    out: np.ndarray,
) -> None:
    """The category's share of the session, of what follows the last one and of each context; its rivals; its life."""
    if len(pool.new_in_category) == 1:
        return
    category, place_of = site.category, pool.place_of
    in_session = _category_shares(pool, site, request.items.astype(np.int32))
    for slot, item in enumerate(items):
        out[slot, CATEGORY] = 0 < category[item] == category[last]
        out[slot, CATEGORY + 1] = 10 * in_session[category[item]]
        out[slot, CATEGORY + 2] = pool.new_in_category[category[item]]
        out[slot, CATEGORY + 3] = pool.newer_in_category[place_of[item]]
        _category_counts(state, site, request, category[last], category[item], one[SLOWEST], out[slot])


@inlined
def _category_counts(
    state: Trends, site: Site, request: Request, left: int, category: int, one: float, out: np.ndarray
) -> None:
    """Each is drawn towards the site's own figure, as if by two clicks."""
    table, prior = state.in_category, 2 * one
    if category:
        share = (table[category, CLICKS] + 0.01 * one) / (table[0, CLICKS] + prior)
        out[CATEGORY + 4] = PER * share
        out[CATEGORY + 5] = PER * (pair(state.pairs, -left, category) + prior * share) / (table[left, STEPS] + prior)
        usual = table[0, AGES] / (table[0, CLICKS] + prior)
        age = (table[category, AGES] + prior * usual) / (table[category, CLICKS] + prior)
        out[CATEGORY + 6] = 30 * np.exp(age - usual)
        for field, start in enumerate(site.context_starts):
            column = CONTEXTS + start + request.context[field]
            out[CATEGORY + 7 + field] = PER * (table[category, column] + prior * share) / (table[0, column] + prior)


@quick_kernel
def _taste(
    state: Trends, site: Site, request: Request, history: np.ndarray, last: int, items: np.ndarray, out: np.ndarray
) -> None:
    """The appeal to the session, to the reader's history and to the context; and its likeness to the last article's."""
    read, of_context, appeal = state.taste
    readers = np.zeros((3, SIZE), np.float32)
    for row, articles in enumerate((request.items[-REMEMBERED:].astype(np.int32), history[:REMEMBERED])):
        for item in articles:
            gather(readers[row], read, item, 1 / np.sqrt(len(articles)))
    for field, start in enumerate(site.context_starts):
        gather(readers[2], of_context, start + request.context[field], CONTEXT_WEIGHT)
    own = appeal[last]
    own_square = dot(own, appeal, last)
    for slot, item in enumerate(items):
        norms = np.sqrt(own_square * dot(appeal[item], appeal, item)) + 0.05
        for place in range(3):
            out[slot, TASTE + place] = _positive(dot(readers[place], appeal, item))
        out[slot, TASTE + 3] = _positive(4 * dot(own, appeal, item) / norms)


@inlined
def _positive(logit: float) -> float:
    """A figure whose log(1 + x) is close to linear in the logit."""
    return np.exp(np.float32(min(max(logit, -10), 10) / 2 + 6))


@kernel
def _category_shares(pool: Pool, site: Site, read: np.ndarray) -> np.ndarray:
    shares = np.zeros_like(pool.new_in_category)
    for item in read:
        shares[site.category[item]] += (site.category[item] > 0) / len(read)
    return shares


@inlined
def _minutes(time: int, since: int) -> float:
    """1 more than the minutes since a time; 0 if that is unknown or still to come."""
    return 1 + (time - since) / MINUTE if since != 0 and since <= time else 0
