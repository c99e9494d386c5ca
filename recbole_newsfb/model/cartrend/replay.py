"""Replaying requests against the click stream, to give each its candidates and features as they stood at the time."""

from typing import Any, NamedTuple

import numpy as np

from recbole_newsfb.data.columns import Stream
from recbole_newsfb.model.cartrend.appeal import compute_for_unseen
from recbole_newsfb.model.cartrend.arrays import Sorter, clear, count_up_to
from recbole_newsfb.model.cartrend.compute import SCRATCH_ROWS, compute_features
from recbole_newsfb.model.cartrend.features import CANDIDATE_RECORD, REQUEST_RECORD, Selection
from recbole_newsfb.model.cartrend.pool import (
    EARLIER_CLICKS,
    HISTORY,
    LEAST_VISITS,
    NEWEST,
    Pool,
    Request,
    add_reading,
    add_trending,
    add_two_steps,
    add_votes,
)
from recbole_newsfb.model.cartrend.shortlist import rank_pool, sample_negatives, vote_weights
from recbole_newsfb.model.cartrend.taste import SIZE
from recbole_newsfb.model.cartrend.trends import Site, TrendCounters, Trends, Work, count_until, weigh_click
from recbole_newsfb.model.counting.compiled import lean_kernel, subroutine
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

    def rows(self, some: slice) -> "RequestBatch":
        return RequestBatch(*(column[some] for column in self))


class Candidates(NamedTuple):
    """C candidates for each of B requests, with the selected features."""

    items: np.ndarray  # [B, C]; 0 pads
    features: np.ndarray  # [B, C, columns]
    request_features: np.ndarray  # [B, columns]
    weights: np.ndarray  # [B, C] how many shortlisted articles each sampled one represents
    unseen: np.ndarray  # [B, C] whether no click on it had been counted


class ReplayRules(NamedTuple):
    repeats: bool  # whether the session's own articles may be shortlisted
    least_visits: int
    for_unseen: bool  # whether to compute those features, which take long
    vote_weights: np.ndarray
    offsets: np.ndarray  # of the selected columns, in a candidate's record
    request_offsets: np.ndarray


class Space(NamedTuple):
    """Scratch space for one request. All features are written by name into records, and the selected ones copied."""

    session: np.ndarray
    history: np.ndarray
    numbers: np.ndarray  # flat: a CANDIDATE_RECORD for each candidate
    rows: np.ndarray  # the same memory, as records
    request_numbers: np.ndarray
    overall: np.ndarray
    scratch: np.ndarray  # [SCRATCH_ROWS, enough for any vector or list of a feature's]


class Replayer:
    """Gives requests their candidates and features. It keeps scratch space, so each thread needs its own."""

    def __init__(self, site: Site, selection: Selection, repeats: bool = False, lasting_votes: bool = True) -> None:
        """Without `lasting_votes`, the shortlist is that of release 0.1.0."""
        visits = LEAST_VISITS if lasting_votes else 0
        for_unseen = any(column.feature.for_unseen for column in selection.of_candidates)
        self.rules = ReplayRules(bool(repeats), visits, for_unseen, vote_weights(lasting_votes), *selection.offsets)
        self.pool, self.work = (
            Pool.empty(len(site.category), site.category.max() + 1),
            Work.empty(len(site.context_starts)),
        )
        self.sorter = Sorter.empty(len(self.pool.items))

    def __call__(
        self,
        counters: TrendCounters,
        requests: RequestBatch,
        items: np.ndarray,
        shortlist_size: int = 0,
        draws: np.ndarray | None = None,
    ) -> Candidates:
        """The features of the [B, C] `items`. With a `shortlist_size`, `items` is first filled with the shortlists.

        For training, items[:, 0] holds the targets and `draws` [B] uniform random numbers. The other columns then get
        negatives sampled from the shortlist, and a target that missed the shortlist becomes 0.
        """
        rules, trends, site = self.rules, counters.state, counters.site
        candidates = Candidates(
            items=items,
            features=np.empty((*items.shape, len(rules.offsets)), np.float32),
            request_features=np.empty((len(items), len(rules.request_offsets)), np.float32),
            weights=np.ones(items.shape, np.float32),
            unseen=np.zeros(items.shape, bool),
        )
        rows, overall = np.empty(items.shape[1], CANDIDATE_RECORD), np.empty(1, REQUEST_RECORD)
        widest = max(SIZE, len(rows), len(trends.in_category), trends.in_context.shape[2], site.content.shape[1])
        space = Space(
            session=np.empty(requests.items.shape[1], np.int32),
            history=np.empty(HISTORY, np.int32),
            numbers=rows.view(np.float32),
            rows=rows,
            request_numbers=overall.view(np.float32),
            overall=overall,
            scratch=np.empty((SCRATCH_ROWS, widest), np.float32),
        )
        stream = trends, site, counters.waiting, counters.cursor, self.work
        draws = np.zeros(0) if draws is None else draws
        _replay(*stream, self.pool, self.sorter, space, rules, requests, shortlist_size, draws, candidates)
        return candidates


@lean_kernel
def _replay(
    trends: Trends,
    site: Site,
    waiting: Stream,
    cursor: np.ndarray,
    work: Work,
    pool: Pool,
    sorter: Sorter,
    space: Space,
    rules: ReplayRules,
    requests: RequestBatch,
    shortlist_size: int,
    draws: np.ndarray,
    candidates: Candidates,
) -> None:
    ring = trends.ring
    for number in range(len(requests.time)):
        count_until(trends, site, waiting, cursor, work, requests.known_until[number])
        counted_until = click_at(ring, ring.count[0])["time"]
        time = counted_until if site.tick else requests.time[number]
        weigh_click(max(counted_until - trends.origin[0], 0), work.weights)
        for field in range(len(work.context)):
            work.context[field] = site.context_starts[field] + requests.context[number, field]
        session = space.session[: _without_padding(requests.items[number], space.session)]
        published = count_up_to(site.publish_times, time)
        request = Request(
            time=time,
            items=session,
            last=session[len(session) - 1] if len(session) else 0,
            context=work.context,
            packed_context=packed(requests.context[number]),
            reader=requests.reader[number],
            history=space.history[: add_reading(pool, ring, session, requests.reader[number], time, space.history)],
            newest=site.by_publish_time[max(published - NEWEST, 0) : published],
            published=published,
            counted_until=counted_until,
            one_click=work.weights,
        )
        visits = np.int64(0)
        for steps_back in range(min(len(session), 1 + EARLIER_CLICKS)):
            visits += add_votes(pool, ring, request, steps_back)
        if visits < rules.least_visits:
            add_two_steps(pool, ring, rules.least_visits - visits)
        add_trending(pool, ring, trends.trending, site.category, request.newest)

        items = candidates.items[number]
        if shortlist_size:
            size = rank_pool(pool, trends, site, request, rules.repeats, rules.vote_weights, space.scratch, sorter)
            shortlisted = sorter.items[0][: min(size, shortlist_size)]
            if len(draws):
                sample_negatives(shortlisted, items, candidates.weights[number], draws[number])
            else:
                _without_padding(shortlisted, items)
        length = 0
        for index in range(len(items)):
            length = index + 1 if items[index] else length
            candidates.unseen[number, index] = trends.first_seen[items[index]] == 0

        clear(space.numbers)
        clear(space.request_numbers)
        compute_features(trends, site, pool, request, items[:length], space.rows, space.overall[0], space.scratch)
        if rules.for_unseen:
            compute_for_unseen(trends, site, request, items[:length], space.rows, space.scratch)
        _copy(space.numbers, CANDIDATE_WIDTH, rules.offsets, candidates.features[number])
        _copy(space.request_numbers, REQUEST_WIDTH, rules.request_offsets, candidates.request_features[number:][:1])


@subroutine
def _without_padding(padded: np.ndarray, items: np.ndarray) -> int:
    """Copy the items that are not 0, and return how many."""
    length = 0
    for index in range(len(padded)):
        if padded[index]:
            items[length] = padded[index]
            length += 1
    return length


@subroutine
def _copy(numbers: np.ndarray, width: int, offsets: np.ndarray, selected: np.ndarray) -> None:
    for row in range(len(selected)):
        record = numbers[row * width :]
        for column in range(len(offsets)):
            selected[row, column] = record[offsets[column]]
