"""A table of clicks, read as `newsfb convert log` read the model's dataset, but with its bad rows left out."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property, lru_cache
from logging import getLogger
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from recbole_newsfb.convert import shown
from recbole_newsfb.convert.cells import label_key
from recbole_newsfb.convert.identity import forget
from recbole_newsfb.convert.keys import TIE_BITS, key_of, tie_order
from recbole_newsfb.convert.layout import CONTEXT
from recbole_newsfb.convert.log import UNKNOWN, Log
from recbole_newsfb.convert.matching import Matcher
from recbole_newsfb.convert.options import Options
from recbole_newsfb.convert.sheets import Sheet, Wanted, plain
from recbole_newsfb.convert.tables import CLICKS, SPLIT_CLICKS, coded_clicks, sheet_of
from recbole_newsfb.data.columns import Ragged
from recbole_newsfb.errors import InputError, check_exists, suggest
from recbole_newsfb.recommend.articles import Articles
from recbole_newsfb.recommend.values import raw_id, reworded, without_flags
from recbole_newsfb.trainer.snapshot import Snapshot

Source: TypeAlias = str | Path | pd.DataFrame
CLICK, LIST, LIKE, DISLIKE = range(4)  # what a row of a ClickTable tells of


def options_of(snapshot: Snapshot) -> Options:
    rules, zone = snapshot.rules, snapshot.settings["time_zone"]
    return Options(columns=rules.columns, time_zone=zone, time_format=rules.time_format, dwell_in_ms=rules.dwell_in_ms)


def read_table(source: Source, wanted: Wanted, label: str) -> Sheet:
    if not isinstance(source, str | Path | pd.DataFrame):
        raise InputError(f"{label} is a {type(source).__name__}. Give a pandas DataFrame, or the path of a file.")
    if not isinstance(source, pd.DataFrame):
        check_exists(Path(source))
    sheet = sheet_of(source, wanted, label)
    if sheet.ignored:
        _name_ignored(label, *sheet.ignored)
    return sheet


@lru_cache
def _name_ignored(label: str, *columns: str) -> None:
    """Once, as every batch has them. A misnamed `published` would list an article before its time."""
    getLogger(__name__).warning(f"These columns of the {label} are not read: {', '.join(map(ascii, columns))}.")


def read_log(source: Source, snapshot: Snapshot, needs_times: bool) -> Log:
    """The good rows, as they are. Without a column `time`, they are stamped in their order."""
    options, (required, optional) = options_of(snapshot), CLICKS if needs_times else SPLIT_CLICKS
    with without_flags():
        sheet = read_table(source, Wanted(required, optional, options.columns, lenient=True), "clicks")
        theirs = {plain(name) for name, ours in options.columns.items() if ours == "dwell"}
        if theirs and theirs.isdisjoint(map(plain, sheet.header)):  # milliseconds were the unit of that column
            options = replace(options, dwell_in_ms=False)
        log = Log(coded_clicks(sheet, options))
    if sheet.fault:
        log.dropped["bad_row"] = len(sheet.bad_rows) + len(sheet.bad_lines)
        getLogger(__name__).warning(f"Left out {log.dropped['bad_row']:,} bad rows. {reworded(sheet.fault)}")
    for column, placeholders in snapshot.rules.placeholders.items():
        forget(log, column, placeholders)
    if not any(name in log.clicks.column_names and not log.clicks[name].null_count for name in shown.WHO):
        log.drop((log.codes("session_id") == UNKNOWN) & (log.codes("reader_id") == UNKNOWN), "no_session_or_reader")
    if "time" not in log.clicks.column_names:
        log.put("time", pa.array(np.arange(len(log.clicks))))
        log.notes["times"] = "row_order"
    return log


class ClickTable:
    """A log's clicks, followed by its likes and dislikes, and by its lists where they have rows of their own."""

    def __init__(self, log: Log, matcher: Matcher) -> None:
        log.clicks = matcher.rows(log.clicks)
        if all(map(log.has, ("clicked", "impression_id", "reader_id"))):  # strangers may share the other ids
            parts = (log.clicks[name].cast(pa.string()) for name in ("impression_id", "reader_id"))
            log.put("impression_id", pc.binary_join_element_wise(next(parts), next(parts).fill_null(""), "\0"))
        shown.take_lists(log)
        tables, kinds = [log.clicks], [np.full(len(log.clicks), CLICK)]
        if log.row_per_shown and (lists := log.impressions) is not None:
            who = [name for name in (*shown.WHO, "time", *CONTEXT) if name in lists.column_names]
            tables.append(lists.select(who).append_column("impression", pa.array(range(len(lists)), pa.int32())))
            kinds.append(np.full(len(lists), LIST))
        if log.feedback is not None:
            tables.append(log.feedback.drop_columns("liked"))
            kinds.append(np.where(log.feedback["liked"].to_numpy(), LIKE, DISLIKE))
        if len(tables) > 1:
            log.clicks = pa.concat_tables(tables, promote_options="default")
        self.log, self.kind, self.time = log, np.concatenate(kinds), log.clicks["time"].to_numpy()

    def coded(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        """A column's distinct texts, and each row's place among them. What is missing is the empty text."""
        texts = self.log.coded(name).dictionary.to_numpy(zero_copy_only=False) if self.log.has(name) else []
        return np.append(np.asarray(texts, object), ""), self.log.codes(name)

    def keys(self, name: str) -> np.ndarray:
        texts, places = self.coded(name)
        return key_of(texts)[places]

    @cached_property
    def article_ids(self) -> tuple[np.ndarray, np.ndarray]:
        return self.coded("article_id")

    @cached_property
    def moments(self) -> np.ndarray:
        """What convert sorts a session's clicks by, as one number."""
        ids, places = self.article_ids
        return self.time << TIE_BITS | tie_order(key_of(ids)[places], self.time)

    def items(self, articles: Articles) -> np.ndarray:
        ids, places = self.article_ids
        return articles.numbers(ids.tolist())[places]

    def dwell(self, signals: dict[str, str]) -> np.ndarray | None:
        """Seconds; or None, where they are to be derived as in training."""
        if self.log.has("dwell"):
            return self.log.clicks["dwell"].to_numpy()
        return None if signals.get("dwell") == "derived" else np.full(len(self.time), np.nan)

    def lists(self, rows: np.ndarray, articles: Articles, skipped_only: bool) -> Ragged:
        """The list that goes with each of some rows, without the articles that were not out."""
        if (lists := self.log.impressions) is None:
            return Ragged(np.zeros(0, np.int64), np.zeros(len(rows) + 1, np.int64))
        ids = lists["shown"].combine_chunks()
        coded, lengths = ids.flatten(), pc.list_value_length(ids).to_numpy()
        items = articles.numbers(coded.dictionary.to_pylist())[coded.indices.to_numpy()]
        wanted = (items > 0) & (articles.embargo[items] <= np.repeat(lists["time"].to_numpy(), lengths))
        if "times" in self.log.notes:
            wanted = items > 0
        if skipped_only:
            wanted &= ~pc.list_flatten(lists["clicked"]).to_numpy()
        numbers = self.log.clicks["impression"].fill_null(UNKNOWN).to_numpy()
        return Ragged.of(items, lengths).where(wanted).take(numbers[rows])


class Contexts:
    """Numbers devices, regions and so on as training did. Values that it never met are 0."""

    def __init__(self, contexts: dict[str, list[str]]) -> None:
        self.numbers = {
            name: {label_key(value): number for number, value in reversed(list(enumerate(values)))}
            for name, values in contexts.items()
        }

    def one(self, context: Mapping[str, Any]) -> np.ndarray:
        """[1, fields]"""
        if not isinstance(context, Mapping):
            raise InputError(f"context is a {type(context).__name__}. Give a dict, as in {{'device': 'mobile'}}.")
        for name in set(context) - set(CONTEXT):
            raise InputError(f"There is no context '{name}'. {suggest(name, CONTEXT, 'Use ' + ', '.join(CONTEXT))}")
        return np.array([[self._number(name, context.get(name)) for name in self.numbers]], np.int8)

    def of(self, table: ClickTable, rows: np.ndarray) -> np.ndarray:
        """[rows, fields]"""
        context = np.zeros((len(rows), len(self.numbers)), np.int8)
        for place, name in enumerate(self.numbers):
            values, places = table.coded(name)
            context[:, place] = np.array([self._number(name, value) for value in values], np.int8)[places[rows]]
        return context

    def _number(self, name: str, value: Any) -> int:
        return 0 if value is None else self.numbers[name].get(label_key(raw_id(value)), 0)


def warn_of(dropped: Counter[str]) -> None:
    """Reloads and other pages are part of any log. These are signs of a fault."""
    faults = {
        "late": "made over an hour before the latest ones known",
        "wrong_clock": "stamped in the future, or far ahead of all others",
        "no_session_or_reader": "without a session_id or reader_id",
    }
    for reason in filter(dropped.get, faults):
        getLogger(__name__).warning(f"Left out {dropped[reason]:,} clicks {faults[reason]}.")
