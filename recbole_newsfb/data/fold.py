"""One fold of a log: its clicks, its catalogue, and its training examples and cases."""

from dataclasses import replace
from functools import cached_property, lru_cache
from logging import getLogger

import numpy as np

from recbole_newsfb.convert.keys import key_of
from recbole_newsfb.data.catalogue import Catalogue
from recbole_newsfb.data.columns import NEVER, Clicks, Ragged, Requests, Stream
from recbole_newsfb.data.given import given_split
from recbole_newsfb.data.impressions import (
    clicks_with_impressions,
    impression_requests,
    never_shown_articles,
    sightings,
)
from recbole_newsfb.data.log import ClickLog
from recbole_newsfb.data.period import empty_split, period_of, without_wrong_clocks
from recbole_newsfb.data.plain import PlainLog
from recbole_newsfb.data.protocol import Protocol
from recbole_newsfb.data.times import duration

CONTEXT_VALUES = 63  # the commonest values of a context field; the rest count as unknown
MOST_VALID_CASES = 20_000  # enough to choose an epoch by


class Fold:
    """Items are numbered in the order they became available, so the articles available at any time are 1 to n."""

    def __init__(self, log: ClickLog, protocol: Protocol) -> None:
        self.log, self.protocol = log, protocol
        self.by_impression = protocol.protocol == "impression"
        _report_unlisted(log.manifest)
        # Sessions of one click are no examples, but a live model meets them, and cannot know that no click follows.
        self.singles = log.singles if protocol.protocol == "news" else log.named(log.clicks[:0])
        clicks = clicks_with_impressions(log) if self.by_impression else self._filtered(log.clicks)
        if not len(clicks):
            raise empty_split("training", period_of(protocol, log.clicks.time), log.clicks.time)
        starts, lengths = session_spans(clicks)
        session_times = clicks.time[starts if protocol.split_by == "start" else starts + lengths - 1]
        self.given = given_split(log, protocol)
        uncleaned = isinstance(log, PlainLog) and not self.given
        believed = without_wrong_clocks(protocol, session_times) if uncleaned else session_times
        self.period = self.given.period if self.given else period_of(protocol, believed)
        begin, cut, end = self.period
        # For each click, the time that places its session in training, validation or the test.
        placed = np.repeat(session_times, lengths)
        inside = (placed >= begin) & (placed < end)
        clicked = clicks.item[inside]
        if protocol.false_gap and protocol.false_gap_in == "training":
            kept = ~(self._back_dated(clicks, cut) & (placed < cut) & (clicks.time < cut))
            clicks, placed, inside = clicks[kept], placed[kept], inside[kept]
        available_at = self._available_times(clicks)
        clicks, placed = clicks[inside], placed[inside]
        if protocol.drop_unseen:
            seen = np.bincount(clicks.item[placed < cut], minlength=len(available_at)) > 0
            clicks, placed = clicks[seen[clicks.item]], placed[seen[clicks.item]]
            clicked = clicks.item
        if not (clicks.time < cut).any():
            raise empty_split("training", self.period, log.clicks.time)

        last_click = int(clicks.time.max())
        self.article_rows = rows = self._candidates(clicked, last_click, available_at)
        self.item_of = np.zeros(len(available_at), np.int32)  # a row of the log's articles -> its item here, or 0
        self.item_of[rows] = np.arange(len(rows))
        self.catalogue = Catalogue.of(log, rows, available_at, cut, protocol.time_zone)
        self.context_numbers = self._common_contexts(clicks.context[clicks.time < cut])
        self.clicks = replace(clicks, item=self.item_of[clicks.item], context=self.context_of(clicks.context))
        singles = self.singles[(self.singles.time >= begin) & (self.singles.time <= max(end, last_click))]
        self.singles = singles[self.item_of[singles.item] > 0]  # as the log has them

        if self.by_impression:
            self.examples, cases = impression_requests(self)
            case_times = cases.time
            example_times = self.examples.time
        else:
            self.examples = next_click_requests(self.clicks)
            cases, example_times = self.examples, placed[self.examples.end]
            if protocol.cases == "last":
                cases = cases[np.append(cases.session[1:] != cases.session[:-1], True)[: len(cases)]]
            case_times = placed[cases.end]
        if self.given:
            self.examples, example_times = self.given.within_parts(self.examples, example_times)
            cases, case_times = self.given.within_parts(cases, case_times)
        self._early_in_test = (placed >= cut) & (clicks.time < cut)  # only where a session's end places it
        self._split(example_times, cases, case_times)

    def _split(self, example_times: np.ndarray, cases: Requests, case_times: np.ndarray) -> None:
        protocol, cut = self.protocol, self.period.cut
        # Splitting by a session's end leaves the test sessions' earlier clicks before the cut.
        self._held_out = (example_times >= cut) & (self.examples.target_time < cut)
        trained = example_times[(self.examples.target_time < cut) & ~self._held_out]
        if not len(trained):
            raise empty_split("training", self.period, self.log.clicks.time)
        self.kept_from = -NEVER  # earlier clicks are not training data, for models that learn or for those that count
        if protocol.train_fraction < 1:
            self.kept_from = int(np.quantile(trained, 1 - protocol.train_fraction, method="higher"))
        self._held_out |= example_times < self.kept_from
        self.valid_cut = self._valid_cut(trained)
        valid = (case_times >= self.valid_cut) & (case_times < cut) & (cases.target_time < cut)
        valid &= cases.target_time >= self.valid_cut  # or it would be a training example too
        whole = protocol.valid_share is not None or (self.given and self.given.valid_cut)
        most = protocol.sample_cases or (None if whole else MOST_VALID_CASES)
        self.valid_cases = _sample(cases[valid], most)
        self.test_cases = _sample(cases[case_times >= cut], protocol.sample_cases)
        sizes = {
            "training": np.count_nonzero((self.examples.target_time < self.valid_cut) & ~self._held_out),
            "validation": len(self.valid_cases) or protocol.valid_share == 0,
            "test": len(self.test_cases),
        }
        for part, size in sizes.items():
            if not size:
                raise empty_split(part, self.period, self.log.clicks.time)

    def _valid_cut(self, trained: np.ndarray) -> int:
        """By default validation is as long as the test, and so as stale and as cold, but leaves half the examples."""
        share = self.protocol.valid_share
        if share == 0:
            return self.period.cut
        if self.given and self.given.valid_cut:
            return self.given.valid_cut
        start = int(np.quantile(trained, 1 - self.protocol.train_fraction * (share or 0.5), method="lower"))
        if share:
            return start
        # A gap in the log before the cut must not leave validation empty.
        return max(start, min(self.period.cut, int(trained.max()) + 1) - self.period.test_length)

    def examples_between(self, start: int, stop: int) -> Requests:
        """The training examples whose targets were clicked from `start` up to `stop`."""
        target_time = self.examples.target_time
        return self.examples[(target_time >= start) & (target_time < stop) & ~self._held_out]

    def counts_before(self, time: int) -> np.ndarray:
        counted = (self.clicks.time >= self.kept_from) & (self.clicks.time < time) & ~self._early_in_test
        return np.bincount(self.clicks.item[counted], minlength=len(self.catalogue))

    def stream(self, start: int, stop: int) -> Stream:
        """Everyone's clicks from `start` up to `stop`."""
        first, last = self._stream.time.searchsorted([max(start, self.kept_from), stop])
        return self._stream.rows(first, max(first, last))

    def stream_of(self, clicks: Clicks, item_of: np.ndarray) -> Stream:
        """From clicks as `ClickLog.named` gives them."""
        clicks = clicks[np.argsort(clicks.time, kind="stable")]
        who = key_of(clicks.session), key_of(clicks.reader), self.context_of(clicks.context)
        return Stream(clicks.time, item_of[clicks.item], *who, clicks.dwell, *self.skipped.take(clicks.impression))

    def context_of(self, context: np.ndarray) -> np.ndarray:
        """The log's numbers for context values, as this fold numbers them."""
        numbered = np.empty(context.shape, np.int8)
        for field, table in enumerate(self.context_numbers):
            numbered[:, field] = table.take(context[:, field], mode="clip")
        return numbered

    @cached_property
    def skipped(self) -> Ragged:
        """For each impression, the items shown and not clicked."""
        impressions = self.log.impressions
        if impressions is None:
            return Ragged(np.zeros(0, np.int32), np.zeros(1, np.int64))
        shown = Ragged(self.item_of[impressions.shown.values], impressions.shown.offsets)
        return shown.where(~impressions.clicked & np.repeat(impressions.labelled, shown.lengths) & (shown.values > 0))

    @cached_property
    def session_keys(self) -> np.ndarray:
        sessions = self.clicks.session[session_spans(self.clicks)[0]]
        keys = np.zeros(len(self.log.sessions.tokens), np.int64)
        keys[sessions] = key_of(self.log.sessions.raw(sessions))
        return keys

    @cached_property
    def reader_keys(self) -> np.ndarray:
        return key_of(self.log.readers.raw())

    @cached_property
    def _stream(self) -> Stream:
        clicks = self.clicks[np.argsort(self.clicks.time, kind="stable")]
        keys = self.session_keys[clicks.session], self.reader_keys[clicks.reader]
        skipped = self.skipped.take(clicks.impression)
        stream = Stream(clicks.time, clicks.item, *keys, clicks.context, clicks.dwell, *skipped)
        return stream.merged(self.stream_of(self.singles, self.item_of)) if len(self.singles) else stream

    def _filtered(self, clicks: Clicks) -> Clicks:
        if self.protocol.false_gap and self.protocol.false_gap_in == "all":
            clicks = clicks[~self._back_dated(clicks, clicks.time)]
        if self.protocol.drop_repeating:
            pairs = np.sort(clicks.session.astype(np.int64) << 32 | clicks.item)
            clicks = clicks[~np.isin(clicks.session, pairs[1:][np.diff(pairs) == 0] >> 32)]
        if self.protocol.min_item_clicks:
            clicks = clicks[np.bincount(clicks.item)[clicks.item] >= self.protocol.min_item_clicks]
            clicks = clicks[np.bincount(clicks.session)[clicks.session] > 1]
            self.singles = self.singles[np.isin(self.singles.item, clicks.item)]
        return clicks

    def _back_dated(self, clicks: Clicks, times: np.ndarray | int) -> np.ndarray:
        """Back-dated clicks on articles that nothing shows to have been available by the given times."""
        false_gap = duration("false_gap", self.protocol.false_gap)
        suspect = (np.diff(clicks.time, prepend=0) == false_gap) & (np.diff(clicks.session, prepend=-1) == 0)
        return suspect & (times < self._available_times(clicks[~suspect])[clicks.item])

    def _available_times(self, clicks: Clicks) -> np.ndarray:
        """When each article could first be recommended: once published, or else just after its first click."""
        available_at = self.log.articles["published"].to_numpy().copy()
        for some in (clicks, self.singles):
            np.minimum.at(available_at, some.item, some.time + 1)
        if self.by_impression:
            np.minimum.at(available_at, *sightings(self.log))
        return available_at

    def _candidates(self, clicked: np.ndarray, last_click: int, available_at: np.ndarray) -> np.ndarray:
        """The rows of the log's articles that make up the catalogue, in the order they became available."""
        begin, _, end = self.period
        chosen = np.bincount(clicked, minlength=len(available_at)) > 0
        if self.protocol.candidates == "out" or self.by_impression:
            chosen |= available_at <= max(end, last_click)
        elif self.protocol.candidates == "clicked_or_new":
            chosen |= (available_at >= begin) & (available_at < end)
        if self.by_impression:
            chosen[never_shown_articles(self.log)] = True
        rows = np.flatnonzero(chosen)
        return np.concatenate([[0], rows[np.argsort(available_at[rows], kind="stable")]])

    def _common_contexts(self, known: np.ndarray) -> list[np.ndarray]:
        tables, self.context_values = [], {}
        for column, (name, vocabulary) in zip(known.T, self.log.contexts.items(), strict=True):
            counts = np.bincount(column)
            counts[0] = 0
            common = np.argsort(-counts, kind="stable")[: min(CONTEXT_VALUES, np.count_nonzero(counts))]
            tables.append(np.zeros(len(counts) + 1, np.int8))  # the last place takes values met later
            tables[-1][common] = np.arange(1, len(common) + 1)
            self.context_values[name] = ["", *vocabulary.raw(common)]
        return tables


def _report_unlisted(manifest: dict) -> None:
    if manifest.get("source") != "log":
        return
    if pages := manifest.get("unlisted_pages"):
        getLogger().warning(
            f"{manifest['dropped']['unlisted_article']:,} clicks are on pages that the table of articles lacks, "
            f"and are not learned. The most clicked: {', '.join(ascii(page[:60]) for page in pages)}."
        )
    elif "article_table" not in manifest and manifest.get("options", {}).get("articles"):
        getLogger().warning("This dataset keeps clicks on pages that its table of articles lacks. Convert it again.")


def _sample(cases: Requests, most: int | None) -> Requests:
    """Cases in time order: all of them, or a fixed random sample."""
    rows = np.arange(len(cases))
    if most:
        rows = np.sort(np.random.default_rng(0).permutation(rows)[:most])
    return cases[rows[np.argsort(cases.time[rows], kind="stable")]]


def session_spans(clicks: Clicks) -> tuple[np.ndarray, np.ndarray]:
    """The first row and the length of each session."""
    starts = np.flatnonzero(np.diff(clicks.session, prepend=-1))
    return starts, np.diff(starts, append=len(clicks))


def next_click_requests(clicks: Clicks) -> Requests:
    """One request for every click after a session's first, made at the time of the click before."""
    starts, lengths = session_spans(clicks)
    places = np.arange(len(clicks), dtype=np.int32) - np.repeat(starts.astype(np.int32), lengths)
    end = np.flatnonzero(places).astype(np.int32)
    last = end - 1
    return Requests(
        time=clicks.time[last],
        session=clicks.session[last],
        reader=clicks.reader[last],
        context=clicks.context.take(last, axis=0),
        impression=clicks.impression[end],
        end=end,
        length=places[end],
        target=clicks.item[end],
        target_time=clicks.time[end],
    )


make_fold = lru_cache(maxsize=1)(Fold)
