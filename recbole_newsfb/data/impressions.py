"""The impression protocol: each logged list is a case, and each click on one a training example."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from recbole_newsfb.convert.layout import LEADERBOARDS
from recbole_newsfb.data.columns import NEVER, Clicks, Requests
from recbole_newsfb.data.log import ClickLog, Impressions
from recbole_newsfb.data.timeline import Timeline
from recbole_newsfb.errors import InputError

if TYPE_CHECKING:
    from recbole_newsfb.data.fold import Fold


def logged_impressions(log: ClickLog) -> Impressions:
    if log.impressions is None:
        raise InputError(f"Dataset '{log.folder.name}' has no shown lists. Use --protocol=news.")
    return log.impressions


def clicks_with_impressions(log: ClickLog) -> Clicks:
    """The sessions' clicks, and those of one-click sessions, which only the impressions record."""
    impressions = logged_impressions(log)
    places = np.flatnonzero(impressions.clicked)
    lists = np.searchsorted(impressions.shown.offsets, places, side="right") - 1
    alone = ~np.isin(lists, log.clicks.impression)
    times, singles = impressions.visits.time.copy(), log.singles[log.singles.impression >= 0]
    times[singles.impression] = singles.time  # at its list's time, a click would be known before it was made
    extra = Clicks(
        **vars(replace(impressions.visits, time=times)[lists[alone]]),
        item=impressions.shown.values[places[alone]],
        dwell=impressions.dwell[lists[alone]],  # were it unknown only here, it would tell that no click follows
    )
    clicks = Clicks.joined([log.clicks, extra])
    return clicks[np.lexsort((clicks.time, clicks.session))]


def sightings(log: ClickLog) -> tuple[np.ndarray, np.ndarray]:
    """Every article in a list, and when it was shown there, which may be never."""
    impressions = logged_impressions(log)
    times = np.where(impressions.never_shown, NEVER, impressions.visits.time)
    return impressions.shown.values, np.repeat(times, impressions.shown.lengths)


def never_shown_articles(log: ClickLog) -> np.ndarray:
    """Those of the lists that are only to be ranked. They need scores, whether or not they ever became available."""
    impressions = logged_impressions(log)
    return impressions.shown.values[np.repeat(impressions.never_shown, impressions.shown.lengths)]


def impression_requests(fold: "Fold") -> tuple[Requests, Requests]:
    """The training examples and the cases. Unless its history is fixed, a request sees its session's earlier clicks."""
    impressions, clicks = logged_impressions(fold.log), fold.clicks
    visits = impressions.visits
    end, length = Timeline(clicks.session, clicks.time).before(visits.session, visits.time)
    if fold.protocol.fixed_history:
        if fold.log.manifest["source"] not in LEADERBOARDS:
            raise InputError(f"fixed_history is for the tasks of {' and '.join(LEADERBOARDS)}. Remove it.")
        length[:] = 0
    visits = replace(visits, context=fold.context_of(visits.context))
    lists = Requests(**vars(visits), end=end, length=length, target=np.zeros_like(end), target_time=visits.time)
    inside = (visits.time >= fold.period.begin) & (visits.time < fold.period.end)

    places = np.flatnonzero(impressions.clicked)
    clicked_in = np.searchsorted(impressions.shown.offsets, places, side="right") - 1
    examples = replace(lists[clicked_in], target=fold.item_of[impressions.shown.values[places]])
    return examples[inside[clicked_in]], lists[inside]
