"""The values of the features in features.py, for one request and its candidates.

No value may be negative, since the network reads log(1 + value). Constant factors bring the values that matter
above 1, where that logarithm tells them apart. A constant added to a divisor is a prior, in clicks.
"""

import numpy as np

from recbole_newsfb.model.cartrend.arrays import clear, count_up_to
from recbole_newsfb.model.cartrend.likeness import content_likeness, taste_likeness
from recbole_newsfb.model.cartrend.pairs import pair_count
from recbole_newsfb.model.cartrend.pool import (
    EARLIER_NEARBY,
    EARLIER_NEXT,
    IN_HISTORY,
    IN_SESSION,
    MINUTES_SINCE_READ,
    NEWER_IN_CATEGORY,
    NEXT_LIKE_READER,
    RECENCY,
    SAME_CONTEXT,
    SAME_FIELD,
    VOTES,
    Pool,
    Request,
)
from recbole_newsfb.model.cartrend.trends import (
    ALL_CLICKS,
    BY_CONTEXT,
    CATEGORY_CLICKS,
    CLICKS_1H,
    CLICKS_2D,
    CLICKS_6H,
    CONTEXT_2D,
    CONTEXT_HALF_LIFE,
    DEPARTURES,
    EXPECTED,
    FOREVER,
    LOG_AGES,
    LOG_READING_TIME,
    ONWARD,
    PAIRED_CLICKS,
    PAIRS_FROM,
    PASSED,
    REPEATS,
    SHOWS,
    SKIPS_1H,
    SKIPS_6H,
    TIMED_READS,
    Site,
    Trends,
)
from recbole_newsfb.model.counting.compiled import inlined, spliced, subroutine
from recbole_newsfb.units import HOUR, MINUTE

SHARE_SCALE = 3000.0  # a share is given as clicks in so many
VOTE_SCALE = 300.0  # or as votes
SESSION_SCALE, HISTORY_SCALE = 10, 30  # but a category's share of what one reader read is much larger
SCRATCH_ROWS = 5

Array = np.ndarray


@spliced
def compute_features(
    trends: Trends,
    site: Site,
    pool: Pool,
    request: Request,
    items: Array,
    rows: Array,
    overall: np.void,
    scratch: Array,
) -> None:
    """Fill in rows[i], a CANDIDATE_RECORD, for each items[i], and `overall`, a REQUEST_RECORD. They start as zeros.

    Each row of `scratch` has room for a number for each candidate, category, context value or dimension.
    """
    counts = trends.counts
    _popularity(counts, request, items, rows, overall)
    _context(counts, trends.in_context, request, items, rows, overall)
    _votes(pool, request, items, rows, overall)
    _repeats(counts, pool, request, items, rows, overall)
    _audiences(counts, trends.in_context, request, request.items[-1:], items, scratch[0], scratch[1])
    _read_together(counts, trends.pairs, request, request.items[-3:], items, scratch[2], scratch[3])
    _with_session(counts, trends.pairs, request, items, rows, scratch[1], scratch[2], scratch[3])
    _audiences(counts, trends.in_context, request, request.history[:PAIRED_CLICKS], items, scratch[0], scratch[1])
    _read_together(counts, trends.pairs, request, request.history[:PAIRED_CLICKS], items, scratch[2], scratch[3])
    _reader(trends.first_seen, pool, request, items, rows, overall, scratch[1], scratch[2], scratch[3])
    _age(trends.first_seen, site, request, items, rows, overall)
    if len(pool.new_in_category) > 1:  # the dataset has categories
        _category(trends.in_category, trends.pairs, site.category, pool, request, items, rows, scratch)
    _feedback(counts, request, items, rows)
    if counts[0, SHOWS + FOREVER]:  # lists are counted
        _shows(counts, request, items, rows)
    _fresh_shares(site.published, site.category, request, items, rows, overall, scratch[0])
    taste_likeness(trends.taste, site.learning, request, items, rows, overall, scratch)
    if site.content.shape[1]:
        content_likeness(site.content, trends.trending, request, items, rows, scratch)


@subroutine
def _popularity(counts: Array, request: Request, items: Array, rows: Array, overall: np.void) -> None:
    one_click, last = request.one_click, request.last
    for life in range(FOREVER):
        per_click = SHARE_SCALE / (counts[0, life] + one_click[life])
        per_onward = SHARE_SCALE / (counts[0, ONWARD + life] + one_click[life])
        per_exit = SHARE_SCALE / (counts[0, ONWARD + life] - counts[0, PASSED + life] + one_click[life])
        for index in range(len(items)):
            row, own = rows[index], counts[items[index]]
            row["click_share"][life], row["onward_share"][life] = own[life] * per_click, own[ONWARD + life] * per_onward
            row["exit_share"][life] = (own[ONWARD + life] - own[PASSED + life]) * per_exit
        if last and life == CLICKS_1H:
            overall["last_click_share_1h"] = counts[last, life] * per_click
        if last and life == CLICKS_2D:
            overall["last_click_share_2d"] = counts[last, life] * per_click
            overall["last_onward_share_2d"] = counts[last, ONWARD + life] * per_onward
    per_click = 30 * SHARE_SCALE / (counts[0, ALL_CLICKS] + 1)  # finer, as it is for the long tail
    for index in range(len(items)):
        rows[index]["lasting_share"] = counts[items[index], ALL_CLICKS] * per_click


@subroutine
def _context(counts: Array, in_context: Array, request: Request, items: Array, rows: Array, overall: np.void) -> None:
    one_click = request.one_click
    all_clicks = counts[0, CLICKS_2D] + one_click[CLICKS_2D]
    for field in range(len(request.context)):
        value = request.context[field]
        overall["audience_size"][field] = SHARE_SCALE * in_context[0, CONTEXT_2D, value] / all_clicks
        for kind in range(len(CONTEXT_HALF_LIFE)):
            per_click = SHARE_SCALE / (in_context[0, kind, value] + 10 * one_click[CONTEXT_HALF_LIFE[kind]])
            for index in range(len(items)):
                rows[index]["context_share"][field, kind] = in_context[items[index], kind, value] * per_click


@subroutine
def _votes(pool: Pool, request: Request, items: Array, rows: Array, overall: np.void) -> None:
    evidence = pool.evidence
    for kind in range(VOTES):
        if SAME_FIELD + len(request.context) <= kind < SAME_CONTEXT:  # a field that the dataset lacks
            continue
        overall["total_votes"][kind] = evidence[0, kind]
        per_vote = VOTE_SCALE / (evidence[0, kind] + 2)
        for index in range(len(items)):
            place = pool.row_of[items[index]]
            rows[index]["vote_share"][kind] = evidence[place, kind] * per_vote * (place > 0)
    if request.last:
        votes = evidence[pool.row_of[request.last]]
        total = evidence[0, EARLIER_NEXT] + evidence[0, EARLIER_NEARBY] + 2
        overall["last_vote_share"] = VOTE_SCALE * (votes[EARLIER_NEXT] + votes[EARLIER_NEARBY]) / total


@subroutine
def _repeats(counts: Array, pool: Pool, request: Request, items: Array, rows: Array, overall: np.void) -> None:
    evidence, session = pool.evidence, request.items
    overall["session_length"] = len(session)
    if not len(session):
        return
    for place in range(len(session)):
        overall["session_repeats"] += 1 - 1 / max(evidence[pool.row_of[session[place]], IN_SESSION], 1.0)
        overall["session_reloads"] += place > 0 and session[place] == session[place - 1]
    overall["last_clicks_in_session"] = evidence[pool.row_of[request.last], IN_SESSION]
    for index in range(len(items)):
        row, item = rows[index], items[index]
        read = evidence[pool.row_of[item]]
        row["clicks_in_session"], row["session_recency"] = read[IN_SESSION], VOTE_SCALE * read[RECENCY]
        row["is_last"] = VOTE_SCALE * (item == request.last)
        row["is_second_last"] = VOTE_SCALE * (len(session) > 1 and item == session[len(session) - 2])
        row["is_first"] = 10 * (item == session[0])
        row["repeat_rate"] = 30 * (counts[item, REPEATS] + 1) / (counts[item, ALL_CLICKS] + 5)


@subroutine
def _audiences(
    counts: Array, in_context: Array, request: Request, read: Array, items: Array, lift: Array, likeness: Array
) -> None:
    """How much more often than chance each candidate's readers share a context value with those of `read`, cubed."""
    one_click, values = request.one_click[CLICKS_2D], in_context.shape[2] * (len(read) > 0)
    clear(lift)
    for place in range(len(read)):
        weight = counts[0, CLICKS_2D] / (counts[read[place], CLICKS_2D] + one_click) / len(read)
        for value in range(values):
            everyone = (in_context[0, CONTEXT_2D, value] + 10 * one_click) * len(request.context)
            lift[value] += weight * in_context[read[place], CONTEXT_2D, value] / everyone
    for index in range(len(items)):
        total, audience = np.float32(0), in_context[items[index], CONTEXT_2D]
        for value in range(values):
            total += lift[value] * audience[value]
        ratio = total / (counts[items[index], CLICKS_2D] + one_click)
        likeness[index] = ratio * ratio * ratio


@subroutine
def _read_together(
    counts: Array, pairs: Array, request: Request, read: Array, items: Array, follows: Array, readers: Array
) -> None:
    """Each candidate's share of what followed the articles in `read`, and the share of its readers who read those."""
    one_click = request.one_click[CLICKS_2D]
    clear(follows)
    clear(readers)
    for place in range(len(read)):
        total = counts[read[place], PAIRS_FROM] + 10 * one_click
        per_follower = SHARE_SCALE / total / len(read)
        per_reader = 30 / np.sqrt(total / (counts[0, CLICKS_2D] + one_click)) / len(read)  # a rare article says more
        for index in range(len(items)):
            together = pair_count(pairs, read[place], items[index])
            follows[index] += together * per_follower
            readers[index] += together * per_reader / (counts[items[index], CLICKS_2D] + 3 * one_click)


@subroutine
def _with_session(
    counts: Array,
    pairs: Array,
    request: Request,
    items: Array,
    rows: Array,
    likeness: Array,
    follows: Array,
    readers: Array,
) -> None:
    last = request.last
    per_reader = SHARE_SCALE / (counts[last, CLICKS_2D] + 10 * request.one_click[CLICKS_2D]) * (last > 0)
    for index in range(len(items)):
        row = rows[index]
        row["precedes_last"] = pair_count(pairs, items[index], last) * per_reader
        row["follows_session"], row["readers_of_session"] = follows[index], readers[index]
        row["audience_like_last"] = likeness[index]


@subroutine
def _reader(
    first_seen: Array,
    pool: Pool,
    request: Request,
    items: Array,
    rows: Array,
    overall: np.void,
    likeness: Array,
    follows: Array,
    readers: Array,
) -> None:
    evidence, row_of, history = pool.evidence, pool.row_of, request.history
    overall["known_reader"], overall["history_length"] = request.reader != 0, len(history)
    if not len(history):
        return
    last_visit = request.time - int(evidence[row_of[history[0]], MINUTES_SINCE_READ] * MINUTE)
    overall["minutes_since_visit"] = _minutes(request.time, last_visit)
    per_vote = VOTE_SCALE / (evidence[0, NEXT_LIKE_READER] + 2)
    for index in range(len(items)):
        row, item = rows[index], items[index]
        row["clicks_in_history"] = evidence[row_of[item], IN_HISTORY]
        row["minutes_since_read"] = evidence[row_of[item], MINUTES_SINCE_READ]
        row["age_at_last_visit"] = _minutes(last_visit, first_seen[item])
        row["follows_history"], row["readers_of_history"] = follows[index], readers[index]
        row["audience_like_history"] = likeness[index]
        row["vote_share_like_reader"] = evidence[row_of[item], NEXT_LIKE_READER] * per_vote * (row_of[item] > 0)


@subroutine
def _age(first_seen: Array, site: Site, request: Request, items: Array, rows: Array, overall: np.void) -> None:
    published, older, time, last = site.published, site.older, request.time, request.last
    overall["last_first_click_age"] = _minutes(time, first_seen[last])
    overall["last_publish_age"] = _minutes(time, published[last])
    overall["staleness"] = max(time - request.counted_until, 0) / (10 * MINUTE)
    published_then = count_up_to(site.publish_times, request.counted_until)
    overall["published_since_counted"] = max(request.published - published_then, 0)
    for index in range(len(items)):
        row, item = rows[index], items[index]
        row["first_click_age"] = _minutes(time, first_seen[item])
        row["publish_age"] = _minutes(time, published[item])
        row["first_click_gap"] = _gap(time, first_seen[item], first_seen[last])
        row["publish_gap"] = _gap(time, published[item], published[last])
        row["publish_age_when_counted"] = _minutes(request.counted_until, published[item])
        row["newer_articles"] = 2 + min(max(request.published - older[item], 0), 2000)


@subroutine
def _category(
    table: Array,
    pairs: Array,
    categories: Array,
    pool: Pool,
    request: Request,
    items: Array,
    rows: Array,
    scratch: Array,
) -> None:
    """A category's shares and lifetime are smoothed towards the site's, with a prior of two clicks."""
    context, one_click = request.context, request.one_click[CLICKS_2D]
    prior, last_category = 2 * one_click, categories[request.last]
    usual_log_age = table[0, LOG_AGES] / (table[0, CATEGORY_CLICKS] + prior)
    session_shares, history_shares = scratch[0], scratch[1]
    _category_shares(categories, request.items, session_shares)
    _category_shares(categories, request.history, history_shares)
    for index in range(len(items)):
        row, category = rows[index], categories[items[index]]
        row["new_in_category"] = pool.new_in_category[category]
        row["newer_in_category"] = pool.evidence[pool.row_of[items[index]], NEWER_IN_CATEGORY]
        if not category:
            continue
        row["same_category"] = category == last_category
        row["session_category_share"] = SESSION_SCALE * session_shares[category]
        row["history_category_share"] = HISTORY_SCALE * history_shares[category]
        share = (table[category, CATEGORY_CLICKS] + 0.01 * one_click) / (table[0, CATEGORY_CLICKS] + prior)
        row["category_share"] = SHARE_SCALE * share
        follows = pair_count(pairs, -last_category, category) + prior * share
        row["category_follows_last"] = SHARE_SCALE * follows / (table[last_category, DEPARTURES] + prior)
        log_age = (table[category, LOG_AGES] + prior * usual_log_age) / (table[category, CATEGORY_CLICKS] + prior)
        row["category_lifetime"] = 30 * np.exp(log_age - usual_log_age)
        for field in range(len(context)):
            column = BY_CONTEXT + context[field]
            clicks = table[category, column] + prior * share
            row["category_context_share"][field] = SHARE_SCALE * clicks / (table[0, column] + prior)


@subroutine
def _category_shares(categories: Array, read: Array, shares: Array) -> None:
    """Fill in each category's share of the articles in `read`."""
    clear(shares)
    for place in range(len(read)):
        shares[categories[read[place]]] += 1 / len(read)


@subroutine
def _feedback(counts: Array, request: Request, items: Array, rows: Array) -> None:
    one_click = request.one_click
    for index in range(len(items)):
        row, own = rows[index], counts[items[index]]
        clicks_1h, clicks_6h = own[CLICKS_1H] + one_click[CLICKS_1H], own[CLICKS_6H] + one_click[CLICKS_6H]
        row["timed_reads"] = 10 * own[TIMED_READS] / clicks_6h
        row["reading_time"] = (own[LOG_READING_TIME] / (own[TIMED_READS] + 0.1 * one_click[CLICKS_6H])) ** 4
        row["skips_per_click"][0] = own[SKIPS_1H] / clicks_1h
        row["skips_per_click"][1] = own[SKIPS_6H] / clicks_6h
        for life in range(CLICKS_1H, FOREVER):
            expected, prior = own[EXPECTED + life], one_click[life]
            row["click_rate"][life - CLICKS_1H] = 10 * (own[life] + prior) / (expected + prior)
            row["shown_share"][life - CLICKS_1H] = SHARE_SCALE * expected / (counts[0, life] + prior)


@subroutine
def _shows(counts: Array, request: Request, items: Array, rows: Array) -> None:
    for life in range(CLICKS_1H, FOREVER + 1):
        clicks, one_click = ALL_CLICKS if life == FOREVER else life, request.one_click[life]
        all_shows, prior = counts[0, SHOWS + life] + one_click, 3 * one_click
        for index in range(len(items)):
            row, own = rows[index], counts[items[index]]
            share = own[SHOWS + life] / all_shows
            row["clicks_per_show"][life - CLICKS_1H] = 10 * (own[clicks] + prior) / (share * counts[0, clicks] + prior)
            row["show_share"][life - CLICKS_1H] = SHARE_SCALE * share


@subroutine
def _fresh_shares(
    published: Array, category: Array, request: Request, items: Array, rows: Array, overall: np.void, in_category: Array
) -> None:
    """As shares, these hold on a quiet day as on a busy one. They read the category's features from `rows`."""
    total_1h, total_4h = 0.0, 0.0
    clear(in_category)
    for rank in range(len(request.newest)):
        item = request.newest[rank]
        age = request.time - published[item]
        total_1h += _age_weight(age, HOUR)
        total_4h += _age_weight(age, 4 * HOUR)
        in_category[category[item]] += _age_weight(age, 4 * HOUR)
    overall["fresh_articles"] = total_4h
    for index in range(len(items)):
        row, age = rows[index], request.time - published[items[index]]
        if age < 0:  # not yet published, or without a publish time
            continue
        row["fresh_share"][0] = SHARE_SCALE * _age_weight(age, HOUR) / (total_1h + 1)
        row["fresh_share"][1] = SHARE_SCALE * _age_weight(age, 4 * HOUR) / (total_4h + 1)
        of_category = _age_weight(age, 4 * HOUR) / (in_category[category[items[index]]] + 0.3)
        row["fresh_by_category"] = of_category * row["category_share"]
        row["fresh_by_last"] = of_category * row["category_follows_last"]
        row["fresh_by_session"] = of_category * row["session_category_share"] * SHARE_SCALE / SESSION_SCALE
        row["fresh_by_history"] = of_category * row["history_category_share"] * SHARE_SCALE / HISTORY_SCALE
        for field in range(len(request.context)):
            row["fresh_by_context"][field] = of_category * row["category_context_share"][field]


@inlined
def _age_weight(age: int, half_at: int) -> float:
    return 1 / (1 + (age / half_at) * (age / half_at))


@inlined
def _minutes(time: int, since: int) -> float:
    """1 more than the minutes since an event; 0 if its time is unknown or still to come."""
    return 1 + (time - since) / MINUTE if since != 0 and since <= time else 0


@inlined
def _gap(time: int, first: int, second: int) -> float:
    """The minutes between two events; 0 if the time of either is unknown or still to come."""
    return abs(first - second) / MINUTE if 0 != first <= time and 0 != second <= time else 0
