"""The table of CARTrend's features. It gives their names, groups and offsets; compute.py fills them in.

A model reads its features by name, and an export lists those that it was trained with. So a line may be added
anywhere. Never rename a feature or change its meaning: add another one.
"""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from recbole_newsfb.data.columns import MOST_CONTEXT_FIELDS
from recbole_newsfb.errors import InputError, suggest
from recbole_newsfb.model.cartrend.pool import VOTE_NAMES


class Feature(NamedTuple):
    name: str
    group: str  # `without` leaves out whole groups
    axes: tuple[tuple[str, ...], ...] = ()  # makes it an array, with a label for each index
    mixed: bool = False  # it also enters the ranker's mixtures of shares
    frozen_only: bool = False  # live models do without it
    needs: str = ""  # it is left out where the data lacks this signal, or the one that its group is named after
    for_unseen: bool = False  # only the linear model in unseen.py reads it, since the network would memorise articles

    def column_names(self) -> list[str]:
        """
        >>> Feature("skips", "feedback", (("1h", "6h"),)).column_names()
        ['skips.1h', 'skips.6h']
        """
        return [".".join((self.name, *labels)) for labels in product(*self.axes)]


HALF_LIFE = ("2min", "12min", "1h", "6h", "2d")
FIELD = tuple(f"field{number + 1}" for number in range(MOST_CONTEXT_FIELDS))  # the dataset's own, in its order

CANDIDATE_FEATURES = (
    # Its share of all clicks, and of those that did not open a session.
    Feature("click_share", "popularity", (HALF_LIFE,), mixed=True),
    Feature("onward_share", "popularity", (HALF_LIFE,), mixed=True),
    Feature("exit_share", "popularity", (HALF_LIFE,), mixed=True),  # and that none has followed so far
    Feature("lasting_share", "popularity"),
    # How alike its audience and the last article's are; its share of the clicks from the request's region and so on.
    Feature("audience_like_last", "context", mixed=True),
    Feature("context_share", "context", (FIELD, ("1h", "2d")), mixed=True),
    # Its share of each kind of vote by recent sessions that read this session's articles.
    Feature("vote_share", "transitions", (VOTE_NAMES,), mixed=True),
    # Its place in the session itself, and the share of its clicks that repeat an earlier one of their session.
    Feature("clicks_in_session", "transitions", mixed=True),
    Feature("session_recency", "transitions", mixed=True, needs="repeats"),
    Feature("is_last", "transitions", mixed=True, needs="repeats"),
    Feature("is_second_last", "transitions", mixed=True, needs="repeats"),
    Feature("is_first", "transitions", needs="repeats"),
    Feature("repeat_rate", "transitions", needs="repeats"),
    # From readers' histories: the share of the last article's readers who had read it before; its share of what
    # followed the session's articles; and the share of its own readers who had read those.
    Feature("precedes_last", "transitions", mixed=True),
    Feature("follows_session", "transitions", mixed=True),
    Feature("readers_of_session", "transitions", mixed=True),
    # The reader's history is what they read before this session.
    Feature("clicks_in_history", "reader"),
    Feature("minutes_since_read", "reader"),
    Feature("age_at_last_visit", "reader"),
    Feature("history_category_share", "reader", needs="category"),
    Feature("follows_history", "reader"),
    Feature("readers_of_history", "reader"),
    Feature("audience_like_history", "reader"),
    Feature("vote_share_like_reader", "reader", mixed=True),
    # Ages are in minutes, and a gap is the distance from the last article's time.
    Feature("first_click_age", "age"),
    Feature("publish_age", "age", needs="published"),
    Feature("first_click_gap", "age"),
    Feature("publish_gap", "age", needs="published"),
    Feature("publish_age_when_counted", "age", needs="published"),
    Feature("newer_articles", "age", needs="published"),
    # Of its category. The two counts are of the site's newest articles.
    Feature("same_category", "category"),
    Feature("session_category_share", "category"),
    Feature("new_in_category", "category", needs="published"),
    Feature("newer_in_category", "category", needs="published"),
    Feature("category_share", "category"),
    Feature("category_follows_last", "category"),
    Feature("category_lifetime", "category"),
    Feature("category_context_share", "category", (FIELD,)),
    # How many of its clicks have a known reading time, and their mean; how often it was shown and skipped.
    Feature("timed_reads", "feedback", needs="dwell"),
    Feature("reading_time", "feedback", needs="dwell"),
    Feature("skips_per_click", "feedback", (("1h", "6h"),), needs="skips"),
    # Its clicks over those that chance would give in the lists shown; its share of those lists.
    Feature("click_rate", "feedback", (HALF_LIFE[2:],), needs="skips"),
    Feature("shown_share", "feedback", (HALF_LIFE[2:],), needs="skips"),
    # Where many lists have no click: its clicks for each time shown, over the site's; its share of all that was shown.
    Feature("clicks_per_show", "feedback", ((*HALF_LIFE[2:], "ever"),), needs="unclicked"),
    Feature("show_share", "feedback", ((*HALF_LIFE[2:], "ever"),), needs="unclicked"),
    # Cosines with the mean content of the session, its last three articles, the reader's history and the trending
    # articles; and the greatest and the root mean square of its cosines with the session's articles.
    Feature("content_like_session", "content"),
    Feature("content_like_latest", "content"),
    Feature("content_like_history", "reader", needs="content"),
    Feature("content_like_trending", "content"),
    Feature("content_like_closest", "content"),
    Feature("content_like_some", "content"),
    # Inner products of the vectors in taste.py.
    Feature("session_taste", "taste"),
    Feature("history_taste", "taste", needs="reader"),
    Feature("context_taste", "taste", needs="context"),
    Feature("latest_taste", "taste"),
    Feature("last_taste", "taste"),
    Feature("taste_for_last", "taste"),
    Feature("taste_like_last", "taste"),
    Feature("taste_like_session", "taste"),
    # Expected shares of clicks for articles too new to have been counted. The site's clicks, or one of the category's
    # shares above, are divided among the newest articles by their age.
    Feature("fresh_share", "age", (("1h", "4h"),), mixed=True, frozen_only=True, needs="published"),
    Feature("fresh_by_category", "category", mixed=True, frozen_only=True, needs="published"),
    Feature("fresh_by_last", "category", mixed=True, frozen_only=True, needs="published"),
    Feature("fresh_by_session", "category", mixed=True, frozen_only=True, needs="published"),
    Feature("fresh_by_context", "category", (FIELD,), mixed=True, frozen_only=True, needs="published"),
    Feature("fresh_by_history", "reader", mixed=True, frozen_only=True, needs="published"),
    # How well its category's latest articles did, against the site's; how many articles came in the hour before it.
    Feature("category_appeal", "category", frozen_only=True, needs="linear_unseen", for_unseen=True),
    Feature("published_just_before", "age", frozen_only=True, needs="linear_unseen", for_unseen=True),
)

# These are the same for all of a request's candidates.
REQUEST_FEATURES = (
    Feature("last_click_share_1h", "popularity"),
    Feature("last_click_share_2d", "popularity"),
    Feature("last_onward_share_2d", "popularity"),
    Feature("audience_size", "context", (FIELD,)),
    Feature("total_votes", "transitions", (VOTE_NAMES,)),
    Feature("last_vote_share", "transitions"),  # from the neighbours of the session's earlier articles
    Feature("session_length", "transitions"),
    Feature("session_repeats", "transitions", needs="repeats"),
    Feature("session_reloads", "transitions", needs="repeats"),  # repeats of the article just read
    Feature("last_clicks_in_session", "transitions", needs="repeats"),
    Feature("session_focus", "taste"),  # how alike its articles' vectors are
    Feature("known_reader", "reader"),
    Feature("history_length", "reader"),
    Feature("minutes_since_visit", "reader"),
    Feature("last_first_click_age", "age"),
    Feature("last_publish_age", "age", needs="published"),
    Feature("staleness", "age"),  # the time since the latest click counted
    Feature("published_since_counted", "age", frozen_only=True, needs="published"),
    Feature("fresh_articles", "age", frozen_only=True, needs="published"),  # how many compete for the fresh shares
)


def _record(table: tuple[Feature, ...]) -> np.dtype:
    return np.dtype([(feature.name, "f4", tuple(map(len, feature.axes))) for feature in table])


# The kernels write into records of these types, so that a feature's offset is never spelt out.
CANDIDATE_RECORD, REQUEST_RECORD = _record(CANDIDATE_FEATURES), _record(REQUEST_FEATURES)
GROUPS = tuple(dict.fromkeys(feature.group for feature in CANDIDATE_FEATURES + REQUEST_FEATURES))


class Column(NamedTuple):
    """One number of a feature."""

    name: str
    feature: Feature
    offset: int  # in the record, counted in numbers


@dataclass(frozen=True)
class Selection:
    """The columns that one model reads, in the order of its inputs. The mixed ones come first."""

    of_candidates: list[Column]
    of_request: list[Column]

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.of_candidates + self.of_request]

    @property
    def mixed(self) -> int:
        return sum(column.feature.mixed for column in self.of_candidates)

    @cached_property
    def offsets(self) -> list[np.ndarray]:
        """Of the columns in each kind of record."""
        return [
            np.array([column.offset for column in some], np.uint32) for some in (self.of_candidates, self.of_request)
        ]


def select(config: Any, lacking: Collection[str] = ()) -> Selection:
    """The columns that the `features` setting names; by default, all that suit the track and the data.

    `lacking` has the signals and the context fields that the data lacks.
    """
    of_candidates, of_request = _columns(CANDIDATE_FEATURES), _columns(REQUEST_FEATURES)
    known = of_candidates | of_request
    if "features" not in config:  # an export of release 0.1.0, which did not list them
        names = Path(__file__).with_name("features-0.1.0.txt").read_text().split()
    elif config["features"] is None:
        names = [name for name, column in known.items() if _suits(column, config["track"], lacking)]
    else:
        names = _checked(config["features"], list(known))
    chosen = [of_candidates[name] for name in names if name in of_candidates]
    chosen.sort(key=lambda column: not column.feature.mixed)
    selection = Selection(chosen, [of_request[name] for name in names if name in of_request])
    if not (selection.mixed and selection.of_request):
        raise InputError("features needs a share, such as click_share.1h, and a request's feature, such as staleness.")
    return selection


def _suits(column: Column, track: str, lacking: Collection[str]) -> bool:
    feature = column.feature
    needs = {feature.group, feature.needs, *(field for field in FIELD if field in column.name)}
    return needs.isdisjoint(lacking) and (track == "frozen" or not feature.frozen_only)


def _checked(names: Any, known: list[str]) -> list[str]:
    names = [str(name) for name in (names if isinstance(names, list | tuple) else [names])]
    for name in names:
        if name not in known:
            hint = suggest(name, known, "model/cartrend/features.py lists them; an export may need a later release.")
            raise InputError(f"features: CARTrend has no feature '{name}'. {hint}")
    return list(dict.fromkeys(names))


def _columns(table: tuple[Feature, ...]) -> dict[str, Column]:
    named = [(name, feature) for feature in table for name in feature.column_names()]
    return {name: Column(name, feature, offset) for offset, (name, feature) in enumerate(named)}
