"""The features that only the linear model in unseen.py reads. They take long, so only such a model computes them."""

import numpy as np

from recbole_newsfb.model.cartrend.arrays import clear, count_up_to
from recbole_newsfb.model.cartrend.pool import Request
from recbole_newsfb.model.cartrend.trends import ALL_CLICKS, Site, Trends
from recbole_newsfb.model.counting.compiled import inlined, subroutine
from recbole_newsfb.units import HOUR

JUDGED_ARTICLES = 1500  # the latest published, by which a category's appeal is judged
CROWDED_HOUR = 20  # articles; more make no difference

Array = np.ndarray


@subroutine
def compute_for_unseen(trends: Trends, site: Site, request: Request, items: Array, rows: Array, scratch: Array) -> None:
    """A category's appeal is the mean logarithm of its articles' clicks, so one big story adds little to it."""
    counts, first_seen, published = trends.counts, trends.first_seen, site.published
    stop = count_up_to(site.publish_times, request.counted_until)
    judged = site.by_publish_time[max(stop - JUDGED_ARTICLES, 0) : stop]
    articles, all_clicks, all_logs = 1e-3, 1e-3, 1e-3
    for place in range(len(judged)):
        weight = _evidence(published[judged[place]], first_seen[judged[place]], request.counted_until)
        articles, all_clicks = articles + weight, all_clicks + weight * counts[judged[place], ALL_CLICKS]
    sizes, logs = scratch[0], scratch[1]  # by category
    clear(sizes)
    clear(logs)
    for place in range(len(judged)):
        item = judged[place]
        weight = _evidence(published[item], first_seen[item], request.counted_until)
        log = weight * np.log1p(50 * counts[item, ALL_CLICKS] * articles / all_clicks)
        sizes[site.category[item]] += weight
        logs[site.category[item]] += log
        all_logs += log
    for index in range(len(items)):
        row, item, category = rows[index], items[index], site.category[items[index]]
        row["category_appeal"] = (logs[category] * articles / all_logs + 2) / (sizes[category] + 2)
        if published[item] <= request.time:
            just_before = site.older[item] - count_up_to(site.publish_times, published[item] - HOUR)
            row["published_just_before"] = min(just_before, CROWDED_HOUR)


@inlined
def _evidence(published: int, first_seen: int, counted_until: int) -> float:
    """How far an article's clicks tell its success: not if its first hours went uncounted, and little in those."""
    from_the_start = first_seen != 0 and first_seen < published + 12 * HOUR
    return min((counted_until - published) / (3 * HOUR), 1.0) if from_the_start else 0.0
