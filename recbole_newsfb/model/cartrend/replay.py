"""Replaying requests against the click stream, to give each its candidates and features as they stood at the time."""

from typing import Any, NamedTuple

import numpy as np

from recbole_newsfb.data.columns import Stream
from recbole_newsfb.model.cartrend.compute import compute_features
from recbole_newsfb.model.cartrend.features import CANDIDATE_RECORD, REQUEST_RECORD, Selection
from recbole_newsfb.model.cartrend.pool import Request, fill_pool, new_pool
from recbole_newsfb.model.cartrend.shortlist import sample_negatives, shortlist
from recbole_newsfb.model.cartrend.trends import HALF_LIVES, Site, TrendCounters, Trends, count_until
from recbole_newsfb.model.counting.compiled import inlined, kernel
from recbole_newsfb.model.counting.ring import click_at, packed

CANDIDATE_WIDTH, REQUEST_WIDTH = CANDIDATE_RECORD.itemsize // 4, REQUEST_RECORD.itemsize // 4  # in float32 numbers


class RequestBatch(NamedTuple):
    time: np.ndarray  # [B]
    known_until: np.ndarray  # [B] the clicks before this time are counted; in rising order
    items: np.ndarray  # [B, T] the sessions so far, padded with 0
    context: np.ndarray  # [B, fields]
    reader: np.ndarray  # [B]

    @classmethod
    def of(cls, batch: Any, item_list_field: str) -> "RequestBatch":
        names = ("request_time", "request_time", item_list_field, "context", "reader_key")
        return cls(*(np.ascontiguousarray(batch[name].cpu().numpy()) for name in names))


class Candidates(NamedTuple):
    """C candidates for each of B requests, with the selected features."""

    items: np.ndarray  # [B, C]; 0 pads
    features: np.ndarray  # [B, C, columns]
    request_features: np.ndarray  # [B, columns]
    weights: np.ndarray  # [B, C] how many shortlisted articles each sampled one represents


def replay(
    counters: TrendCounters,
    selection: Selection,
    requests: RequestBatch,
    items: np.ndarray,
    shortlist_size: int = 0,
    repeats: bool = False,
    draws: np.ndarray | None = None,
) -> Candidates:
    """The features of the [B, C] `items`. With a `shortlist_size`, `items` is first filled with the shortlists.

    For training, items[:, 0] holds the targets and `draws` [B] uniform random numbers. The other columns then get
    negatives sampled from the shortlist, and a target that missed the shortlist becomes 0.
    """
    candidates = Candidates(
        items=items,
        features=np.empty((*items.shape, len(selection.of_candidates)), np.float32),
        request_features=np.empty((len(items), len(selection.of_request)), np.float32),
        weights=np.ones(items.shape, np.float32),
    )
    draws = np.zeros(0) if draws is None else draws
    stream = counters.state, counters.site, counters.waiting, counters.cursor
    _replay(*stream, requests, shortlist_size, bool(repeats), draws, *selection.spans, candidates)
    return candidates


@kernel
def _replay(
    trends: Trends,
    site: Site,
    waiting: Stream,
    cursor: np.ndarray,
    requests: RequestBatch,
    shortlist_size: int,
    repeats: bool,
    draws: np.ndarray,
    spans: np.ndarray,
    request_spans: np.ndarray,
    candidates: Candidates,
) -> None:
    pool = new_pool(len(site.category), len(trends.in_category))
    # All features are written by name into these, and the selected ones copied out.
    numbers = np.empty(candidates.items.shape[1] * CANDIDATE_WIDTH, np.float32)
    request_numbers = np.empty(REQUEST_WIDTH, np.float32)
    rows, overall = numbers.view(CANDIDATE_RECORD), request_numbers.view(REQUEST_RECORD)
    for number in range(len(requests.time)):
        count_until(trends, site, waiting, cursor, requests.known_until[number])
        request, items = _request(trends, site, requests, number), candidates.items[number]
        fill_pool(pool, trends, site, request)
        if shortlist_size:
            shortlisted = shortlist(pool, trends, site, request, repeats, shortlist_size)
            if len(draws):
                sample_negatives(shortlisted, items, candidates.weights[number], draws[number])
            else:
                for rank, item in enumerate(shortlisted):
                    items[rank] = item

        numbers.fill(0)
        request_numbers.fill(0)
        compute_features(trends, site, pool, request, _unpadded(items), rows, overall[0])
        _copy(numbers, CANDIDATE_WIDTH, spans, candidates.features[number])
        _copy(request_numbers, REQUEST_WIDTH, request_spans, candidates.request_features[number : number + 1])


@inlined
def _request(trends: Trends, site: Site, requests: RequestBatch, number: int) -> Request:
    padded, context = requests.items[number], requests.context[number]
    items = padded[padded > 0].astype(np.int32)
    counted_until = click_at(trends.ring, trends.ring.count[0])["time"]
    return Request(
        time=requests.time[number],
        items=items,
        last=items[-1] if len(items) else 0,
        context=site.context_starts + context,
        packed_context=packed(context),
        reader=requests.reader[number],
        counted_until=counted_until,
        one_click=np.exp2(max(counted_until - trends.origin[0], 0) / HALF_LIVES),
    )


@inlined
def _unpadded(items: np.ndarray) -> np.ndarray:
    length = len(items)
    while length and not items[length - 1]:
        length -= 1
    return items[:length]


@kernel
def _copy(numbers: np.ndarray, width: int, spans: np.ndarray, selected: np.ndarray) -> None:
    for row in range(len(selected)):
        column = 0
        for span in range(len(spans)):
            start, length = row * width + spans[span, 0], spans[span, 1] - spans[span, 0]
            for step in range(length):  # unsigned indices need no check for < 0, so this loop is vectorised
                selected[row, np.uint64(column + step)] = numbers[np.uint64(start + step)]
            column += length
