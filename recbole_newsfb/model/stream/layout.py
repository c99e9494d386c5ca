"""Where each of CARTrend's figures stands in a row."""

from itertools import accumulate

from recbole_newsfb.data.columns import CONTEXT_FIELDS
from recbole_newsfb.model.stream.candidates import IN_SESSION
from recbole_newsfb.model.stream.trend import CONTEXT_RATES, HALF_LIVES

FIELDS = len(CONTEXT_FIELDS)
# How many figures each group of inputs has, and where each group starts.
CANDIDATE_GROUPS = {
    "popularity": 2 * len(HALF_LIVES),
    "context": 1 + FIELDS * len(CONTEXT_RATES),
    "transitions": IN_SESSION + 4,
    "reader": 7,
    "age": 6,
    "category": 7 + FIELDS,
    "feedback": 4,
    "taste": 4,
}
REQUEST_GROUPS = {
    "popularity": 3,
    "context": FIELDS,
    "transitions": IN_SESSION + 1,
    "reader": 3,
    "age": 3,
}
POPULARITY, CONTEXT, TRANSITIONS, READER, AGE, CATEGORY, FEEDBACK, TASTE, CANDIDATE_FIGURES = accumulate(
    CANDIDATE_GROUPS.values(), initial=0
)
LAST_ARTICLE, AUDIENCE, NEIGHBOURS, VISITOR, CLOCK, REQUEST_FIGURES = accumulate(REQUEST_GROUPS.values(), initial=0)
PER = 3000.0  # shares are counted per this many clicks, so that log(1 + share) tells small ones apart
