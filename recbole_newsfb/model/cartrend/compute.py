"""The values of the features in features.py, for one request and its candidates.

No value may be negative, since the network reads log(1 + value). Constant factors bring the values that matter
above 1, where that logarithm tells them apart. A constant added to a divisor is a prior, in clicks.
"""

import numpy as np

from recbole_newsfb.model.cartrend.pairs import pair_count
from recbole_newsfb.model.cartrend.pool import (
    IN_HISTORY,
    IN_SESSION,
    MINUTES_SINCE_READ,
    VOTES,
    Pool,
    Request,
    newest_articles,
    published_by,
)
from recbole_newsfb.model.cartrend.taste import CONTEXT_WEIGHT, SIZE, add_row, dot
from recbole_newsfb.model.cartrend.trends import (
    BY_CONTEXT,
    CATEGORY_CLICKS,
    CLICKS_1H,
    CLICKS_2D,
    CLICKS_6H,
    CONTEXT_2D,
    CONTEXT_HALF_LIFE,
    DEPARTURES,
    LOG_AGES,
    LOG_READING_TIME,
    ONWARD,
    PAIRED_CLICKS,
    PAIRS_FROM,
    SKIPS_1H,
    SKIPS_6H,
    TASTE_CLICKS,
    TIMED_READS,
    Site,
    Trends,
)
from recbole_newsfb.model.counting.compiled import fastmath_kernel, inlined, kernel
from recbole_newsfb.units import HOUR, MINUTE

SHARE_SCALE = 3000.0  # a share is given as clicks in so many
SESSION_SCALE, HISTORY_SCALE = 10, 30  # but a category's share of what one reader read is much larger


@kernel
def compute_features(
    trends: Trends, site: Site, pool: Pool, request: Request, items: np.ndarray, rows: np.ndarray, overall: np.void
) -> None:
    """Fill in rows[i], a CANDIDATE_RECORD, for each items[i], and `overall`, a REQUEST_RECORD. They start as zeros."""
    history = pool.history[pool.history > 0]
    _popularity(trends, request, items, rows, overall)
    _context(trends, request, items, rows, overall)
    _transitions(trends, pool, request, items, rows, overall)
    _reader(trends, site, pool, request, history, items, rows, overall)
    _age(trends, site, request, items, rows, overall)
    _category(trends, site, pool, request, items, rows)
    _feedback(trends, request, items, rows)
    _taste(trends, request, history, items, rows)
    _fresh_shares(site, pool, request, items, rows, overall)


@fastmath_kernel
def _popularity(trends: Trends, request: Request, items: np.ndarray, rows: np.ndarray, overall: np.void) -> None:
    counts, last, lives = trends.counts, request.last, len(request.one_click)
    per_click = SHARE_SCALE / (counts[0, :lives] + request.one_click)
    per_onward = SHARE_SCALE / (counts[0, ONWARD : ONWARD + lives] + request.one_click)
    if last:
        overall["last_click_share_1h"] = counts[last, CLICKS_1H] * per_click[CLICKS_1H]
        overall["last_click_share_2d"] = counts[last, CLICKS_2D] * per_click[CLICKS_2D]
        overall["last_onward_share_2d"] = counts[last, ONWARD + CLICKS_2D] * per_onward[CLICKS_2D]
    for index, item in enumerate(items):
        row = rows[index]
        for life in range(lives):
            row["click_share"][life] = counts[item, life] * per_click[life]
            row["onward_share"][life] = counts[item, ONWARD + life] * per_onward[life]


@fastmath_kernel
def _context(trends: Trends, request: Request, items: np.ndarray, rows: np.ndarray, overall: np.void) -> None:
    in_context, one_click = trends.in_context, request.one_click
    all_clicks = trends.counts[0, CLICKS_2D] + one_click[CLICKS_2D]
    for field, value in enumerate(request.context):
        overall["audience_size"][field] = SHARE_SCALE * in_context[0, CONTEXT_2D, value] / all_clicks
        for kind, life in enumerate(CONTEXT_HALF_LIFE):
            per_click = SHARE_SCALE / (in_context[0, kind, value] + 10 * one_click[life])
            for index, item in enumerate(items):
                rows[index]["context_share"][field, kind] = in_context[item, kind, value] * per_click
    for index, likeness in enumerate(_audience_likeness(trends, request, request.items[-1:], items)):
        rows[index]["audience_like_last"] = likeness


@fastmath_kernel
def _audience_likeness(trends: Trends, request: Request, read: np.ndarray, items: np.ndarray) -> np.ndarray:
    """How much more often than chance each candidate's readers share a context value with those of `read`, cubed."""
    in_context, clicks, one_click = trends.in_context, trends.counts[:, CLICKS_2D], request.one_click[CLICKS_2D]
    lift, result = np.zeros(in_context.shape[2], np.float32), np.zeros(len(items), np.float32)
    for item in read:
        for value, everyone in enumerate(in_context[0, CONTEXT_2D]):
            share = in_context[item, CONTEXT_2D, value] / (clicks[item] + one_click)
            lift[value] += share * clicks[0] / (everyone + 10 * one_click) / len(read) / len(request.context)
    for index, item in enumerate(items):
        likeness = np.float32(0)
        for value in range(len(lift)):
            likeness += lift[value] * in_context[item, CONTEXT_2D, value]
        result[index] = (likeness / (clicks[item] + one_click)) ** 3
    return result


@fastmath_kernel
def _transitions(
    trends: Trends, pool: Pool, request: Request, items: np.ndarray, rows: np.ndarray, overall: np.void
) -> None:
    evidence, row_of, pairs, last = pool.evidence, pool.row_of, trends.pairs, request.last
    for kind in range(VOTES):
        overall["total_votes"][kind] = evidence[0, kind]
    overall["session_length"] = len(request.items)
    per_vote = 300 / (evidence[0, :VOTES] + 2)
    per_reader = SHARE_SCALE / (trends.counts[last, CLICKS_2D] + 10 * request.one_click[CLICKS_2D]) * (last > 0)
    follows, readers = _read_together(trends, request, request.items[-3:], items)
    for index, item in enumerate(items):
        row = rows[index]
        if row_of[item]:
            for kind in range(VOTES):
                row["vote_share"][kind] = evidence[row_of[item], kind] * per_vote[kind]
            row["clicks_in_session"] = evidence[row_of[item], IN_SESSION]
        row["precedes_last"] = pair_count(pairs, item, last) * per_reader
        row["follows_session"], row["readers_of_session"] = follows[index], readers[index]


@fastmath_kernel
def _read_together(
    trends: Trends, request: Request, read: np.ndarray, items: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each candidate's share of what followed the articles in `read`, and the share of its readers who read those."""
    pairs, clicks, one_click = trends.pairs, trends.counts[:, CLICKS_2D], request.one_click[CLICKS_2D]
    follows, readers = np.zeros(len(items), np.float32), np.zeros(len(items), np.float32)
    for earlier in read:
        total = trends.counts[earlier, PAIRS_FROM] + 10 * one_click
        per_follower = SHARE_SCALE / total / len(read)
        per_reader = 30 / np.sqrt(total / (clicks[0] + one_click)) / len(read)  # a rarely read article says more
        for index, item in enumerate(items):
            together = pair_count(pairs, earlier, item)
            follows[index] += together * per_follower
            readers[index] += together * per_reader / (clicks[item] + 3 * one_click)
    return follows, readers


@fastmath_kernel
def _reader(
    trends: Trends,
    site: Site,
    pool: Pool,
    request: Request,
    history: np.ndarray,
    items: np.ndarray,
    rows: np.ndarray,
    overall: np.void,
) -> None:
    overall["known_reader"], overall["history_length"] = request.reader != 0, len(history)
    if not len(history):
        return
    evidence, row_of, first_seen, category = pool.evidence, pool.row_of, trends.first_seen, site.category
    last_visit = request.time - int(evidence[row_of[history[0]], MINUTES_SINCE_READ] * MINUTE)
    overall["minutes_since_visit"] = _minutes(request.time, last_visit)
    category_shares = _category_shares(site, pool, history)
    follows, readers = _read_together(trends, request, history[:PAIRED_CLICKS], items)
    likeness = _audience_likeness(trends, request, history[:PAIRED_CLICKS], items)
    for index, item in enumerate(items):
        row = rows[index]
        row["clicks_in_history"] = evidence[row_of[item], IN_HISTORY]
        row["minutes_since_read"] = evidence[row_of[item], MINUTES_SINCE_READ]
        row["age_at_last_visit"] = _minutes(last_visit, first_seen[item])
        row["history_category_share"] = HISTORY_SCALE * category_shares[category[item]]
        row["follows_history"], row["readers_of_history"] = follows[index], readers[index]
        row["audience_like_history"] = likeness[index]


@kernel
def _age(trends: Trends, site: Site, request: Request, items: np.ndarray, rows: np.ndarray, overall: np.void) -> None:
    first_seen, published, older, time, last = trends.first_seen, site.published, site.older, request.time, request.last
    overall["last_first_click_age"] = _minutes(time, first_seen[last])
    overall["last_publish_age"] = _minutes(time, published[last])
    overall["staleness"] = max(time - request.counted_until, 0) / (10 * MINUTE)
    published_so_far = published_by(site, time)
    overall["published_since_counted"] = max(published_so_far - published_by(site, request.counted_until), 0)
    for index, item in enumerate(items):
        row = rows[index]
        row["first_click_age"] = _minutes(time, first_seen[item])
        row["publish_age"] = _minutes(time, published[item])
        row["first_click_gap"] = _gap(time, first_seen[item], first_seen[last])
        row["publish_gap"] = _gap(time, published[item], published[last])
        row["publish_age_when_counted"] = _minutes(request.counted_until, published[item])
        row["newer_articles"] = 2 + min(max(published_so_far - older[item], 0), 2000)


@fastmath_kernel
def _category(trends: Trends, site: Site, pool: Pool, request: Request, items: np.ndarray, rows: np.ndarray) -> None:
    """A category's shares and lifetime are smoothed towards the site's, with a prior of two clicks."""
    if len(pool.new_in_category) == 1:  # the dataset has no categories
        return
    table, pairs, context, one_click = trends.in_category, trends.pairs, request.context, request.one_click[CLICKS_2D]
    prior, last_category = 2 * one_click, site.category[request.last]
    usual_log_age = table[0, LOG_AGES] / (table[0, CATEGORY_CLICKS] + prior)
    session_shares = _category_shares(site, pool, request.items)
    for index, item in enumerate(items):
        row, category = rows[index], site.category[item]
        row["new_in_category"] = pool.new_in_category[category]
        row["newer_in_category"] = pool.newer_in_category[pool.row_of[item]]
        if not category:
            continue
        row["same_category"] = category == last_category
        row["session_category_share"] = SESSION_SCALE * session_shares[category]
        share = (table[category, CATEGORY_CLICKS] + 0.01 * one_click) / (table[0, CATEGORY_CLICKS] + prior)
        row["category_share"] = SHARE_SCALE * share
        follows = pair_count(pairs, -last_category, category) + prior * share
        row["category_follows_last"] = SHARE_SCALE * follows / (table[last_category, DEPARTURES] + prior)
        log_age = (table[category, LOG_AGES] + prior * usual_log_age) / (table[category, CATEGORY_CLICKS] + prior)
        row["category_lifetime"] = 30 * np.exp(log_age - usual_log_age)
        for field, value in enumerate(context):
            clicks = table[category, BY_CONTEXT + value] + prior * share
            row["category_context_share"][field] = SHARE_SCALE * clicks / (table[0, BY_CONTEXT + value] + prior)


@fastmath_kernel
def _feedback(trends: Trends, request: Request, items: np.ndarray, rows: np.ndarray) -> None:
    counts, one_click = trends.counts, request.one_click
    for index, item in enumerate(items):
        row = rows[index]
        clicks_1h = counts[item, CLICKS_1H] + one_click[CLICKS_1H]
        clicks_6h = counts[item, CLICKS_6H] + one_click[CLICKS_6H]
        row["timed_reads"] = 10 * counts[item, TIMED_READS] / clicks_6h
        mean_log_time = counts[item, LOG_READING_TIME] / (counts[item, TIMED_READS] + 0.1 * one_click[CLICKS_6H])
        row["reading_time"] = mean_log_time**4
        row["skips_per_click"][0] = counts[item, SKIPS_1H] / clicks_1h
        row["skips_per_click"][1] = counts[item, SKIPS_6H] / clicks_6h


@fastmath_kernel
def _taste(trends: Trends, request: Request, history: np.ndarray, items: np.ndarray, rows: np.ndarray) -> None:
    taste, appeal = trends.taste, trends.taste.appeal
    of_session = _taste_of(taste.read, request.items[-TASTE_CLICKS:])
    of_history = _taste_of(taste.read, history[:TASTE_CLICKS])
    of_context, of_last = np.zeros(SIZE, np.float32), appeal[request.last]
    for value in request.context:
        add_row(of_context, taste.context, value, CONTEXT_WEIGHT)
    last_square = dot(of_last, appeal, request.last)
    for index, item in enumerate(items):
        row = rows[index]
        row["session_taste"] = _from_logit(dot(of_session, appeal, item))
        row["history_taste"] = _from_logit(dot(of_history, appeal, item))
        row["context_taste"] = _from_logit(dot(of_context, appeal, item))
        norms = np.sqrt(last_square * dot(appeal[item], appeal, item)) + 0.05
        row["taste_like_last"] = _from_logit(4 * dot(of_last, appeal, item) / norms)


@fastmath_kernel
def _fresh_shares(
    site: Site, pool: Pool, request: Request, items: np.ndarray, rows: np.ndarray, overall: np.void
) -> None:
    """As shares, these hold on a quiet day as on a busy one. They read the category's features from `rows`."""
    published, category = site.published, site.category
    total_1h, total_4h, in_category = 0.0, 0.0, np.zeros_like(pool.new_in_category)
    for item in newest_articles(site, request.time):
        age = request.time - published[item]
        total_1h += _age_weight(age, HOUR)
        total_4h += _age_weight(age, 4 * HOUR)
        in_category[category[item]] += _age_weight(age, 4 * HOUR)
    overall["fresh_articles"] = total_4h
    for index, item in enumerate(items):
        row, age = rows[index], request.time - published[item]
        if age < 0:  # not yet published, or without a publish time
            continue
        row["fresh_share"][0] = SHARE_SCALE * _age_weight(age, HOUR) / (total_1h + 1)
        row["fresh_share"][1] = SHARE_SCALE * _age_weight(age, 4 * HOUR) / (total_4h + 1)
        of_category = _age_weight(age, 4 * HOUR) / (in_category[category[item]] + 0.3)
        row["fresh_by_category"] = of_category * row["category_share"]
        row["fresh_by_last"] = of_category * row["category_follows_last"]
        row["fresh_by_session"] = of_category * row["session_category_share"] * SHARE_SCALE / SESSION_SCALE
        row["fresh_by_history"] = of_category * row["history_category_share"] * SHARE_SCALE / HISTORY_SCALE
        for field in range(len(request.context)):
            row["fresh_by_context"][field] = of_category * row["category_context_share"][field]


@inlined
def _age_weight(age: int, half_at: int) -> float:
    return 1 / (1 + (age / half_at) ** 2)


@inlined
def _taste_of(embeddings: np.ndarray, read: np.ndarray) -> np.ndarray:
    vector = np.zeros(SIZE, np.float32)
    for item in read:
        add_row(vector, embeddings, item, 1 / np.sqrt(len(read)))
    return vector


@inlined
def _from_logit(logit: float) -> float:
    """A positive value whose log(1 + value) is close to linear in the logit."""
    return np.exp(np.float32(min(max(logit, -10), 10) / 2 + 6))


@kernel
def _category_shares(site: Site, pool: Pool, read: np.ndarray) -> np.ndarray:
    """[categories] each one's share of the articles in `read`."""
    shares = np.zeros_like(pool.new_in_category)
    for item in read:
        shares[site.category[item]] += (site.category[item] > 0) / len(read)
    return shares


@inlined
def _minutes(time: int, since: int) -> float:
    """1 more than the minutes since an event; 0 if its time is unknown or still to come."""
    return 1 + (time - since) / MINUTE if since != 0 and since <= time else 0


@inlined
def _gap(time: int, first: int, second: int) -> float:
    """The minutes between two events; 0 if the time of either is unknown or still to come."""
    return abs(first - second) / MINUTE if 0 != first <= time and 0 != second <= time else 0
