"""Users' sessions and clicks, as the columns that training and evaluation use."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from numbers import Real
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from recbole_newsfb.convert.inputs import Inputs
from recbole_newsfb.convert.layout import CONTEXT
from recbole_newsfb.convert.options import Options
from recbole_newsfb.convert.sheets import Wanted, from_frame
from recbole_newsfb.convert.tables import read_clicks, read_sheet
from recbole_newsfb.convert.times import EARLIEST, LATEST, parse_time
from recbole_newsfb.data.batch import Lists
from recbole_newsfb.data.columns import NEVER, Ragged, Stream, key_of
from recbole_newsfb.data.timeline import latest
from recbole_newsfb.errors import InputError, suggest
from recbole_newsfb.recommend.articles import Articles
from recbole_newsfb.trainer.snapshot import Snapshot

Source: TypeAlias = str | Path | pd.DataFrame
SESSIONS = Wanted(("session_id", "article_id"), ("time", "reader_id", "dwell", "shown", *CONTEXT))
STREAM = Wanted((*SESSIONS.required, "time"), SESSIONS.optional[1:])
REMEDIES = {
    r"Name yours with --column .*": "Rename yours.",
    r", or give --time-format": "",
    r"Say which, as in --time-format .*": "Write it like 2024-03-04T10:00:00Z.",
    r"give --dwell-in-ms": "divide it by 1000",
}
NO_CLICKS = Lists(*(np.zeros(0, kind) for kind in "qqf"))


@dataclass
class SessionColumns:
    """Clicks, oldest first, one session after another."""

    item: Ragged  # 0 is an article that the model does not know
    time: np.ndarray  # NEVER is unknown
    dwell: np.ndarray  # NaN is unknown, and negative is not given
    context: np.ndarray  # [sessions, fields]
    name: np.ndarray  # [sessions] raw ids; empty if unknown
    reader: np.ndarray  # likewise
    feedback: dict[str, Ragged]  # by batch field: the items shown, liked and disliked
    history: Lists = NO_CLICKS  # [clicks] the reader's earlier ones, where there is only one session

    def take(self, rows: np.ndarray) -> "SessionColumns":
        clicks, offsets = Ragged.spans(self.item.offsets[rows], self.item.offsets[rows + 1] - self.item.offsets[rows])
        who = self.context[rows], self.name[rows], self.reader[rows]
        feedback = {name: lists.take(rows) for name, lists in self.feedback.items()}
        return SessionColumns(
            Ragged(self.item.values[clicks], offsets), self.time[clicks], self.dwell[clicks], *who, feedback
        )

    def logged(self, names: Sequence[str], width: int) -> dict[str, np.ndarray]:
        """[sessions, width] the latest items of the named kinds of feedback."""
        return {name: _latest(lists, width) for name, lists in self.feedback.items() if name in names}

    def lists(self, at: int, width: int, dwell_signal: str | None) -> Lists:
        """The latest clicks on known articles. A click with no time is taken as just made."""
        dwell, (items, offsets) = self.dwell.astype(np.float32), self.item
        gaps = np.diff(self.time, append=NEVER)
        derived = np.where((gaps > 0) & (gaps < NEVER // 2) & (dwell_signal == "derived"), gaps / 1000, np.nan)
        dwell = np.where(dwell < 0, derived, dwell)
        if dwell_signal != "logged":  # in training, that of the last click was never known
            dwell[offsets[1:][offsets[1:] > 0] - 1] = np.nan
        own = items, np.minimum(self.time, at), dwell
        # Row 0 is the padding's.
        items, time, dwell = (np.concatenate([[0], *parts]) for parts in zip(self.history, own, strict=True))
        known = Ragged(np.arange(len(items)), np.append(0, offsets[1:] + 1 + len(self.history.item))).where(items > 0)
        rows = _latest(known, width)
        return Lists(items[rows], time[rows], dwell[rows])


def _latest(lists: Ragged, width: int) -> np.ndarray:
    places, real = latest(lists.offsets[1:], lists.lengths, width)
    return np.append(lists.values, 0)[places] * real


def single_list(items: np.ndarray) -> Ragged:
    return Ragged(items, np.array([0, len(items)]))


@contextmanager
def without_flags() -> Iterator[None]:
    """The readers' remedies name flags that only `newsfb convert` has."""
    try:
        yield
    except InputError as error:
        message = str(error)
        for advice, instead in REMEDIES.items():
            message = re.sub(advice, instead, message)
        raise InputError(message) from None


def raw_id(value: Any) -> str:
    """11, 11.0 and "11" are one id."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def raw_ids(name: str, values: Iterable[Any]) -> list[str]:
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise InputError(f"{name} is {values!r}. Give a list of article ids, as in ['11', '42'].")
    return [raw_id(value) for value in values]


def timings(prefix: str, count: int, times: Any, seconds: Any, zone: str) -> tuple[np.ndarray, np.ndarray]:
    """When some clicks were made, and for how long each article was read."""
    times, seconds = _one_each(f"{prefix}times", times, count), _one_each(f"{prefix}reading_times", seconds, count)
    clicked = np.array([NEVER if pd.isna(time) else moment(time, zone) for time in times], np.int64)
    with suppress(ValueError, TypeError):
        dwell = np.array(seconds, np.float32)
        if dwell.ndim == 1 and not ((dwell < 0) | np.isinf(dwell)).any():
            return clicked, dwell
    raise InputError(f"{prefix}reading_times cannot be {list(seconds)}. Give seconds, or None where unknown.")


def moment(value: Any, zone: str) -> int:
    """Epoch milliseconds. The usual forms skip `parse_time`, which takes as long as a model's answer."""
    for per_second in (1, 1000) if isinstance(value, Real) else ():
        if EARLIEST <= float(value) / per_second < LATEST:
            return round(float(value) * (1e6 / per_second)) // 1000
    if isinstance(value, str) and value[4:5] == "-":
        with suppress(ValueError):
            value = datetime.fromisoformat(value.replace("Z", "+00:00"))
    if isinstance(value, datetime) and value is not pd.NaT:
        stamp = pd.Timestamp(value)
        stamp = stamp if stamp.tzinfo else stamp.tz_localize(zone, ambiguous=True, nonexistent="shift_forward")
        return round(stamp.timestamp() * 1e6) // 1000
    with without_flags():
        return parse_time(value, zone)


def _one_each(name: str, values: Sequence[Any] | None, count: int) -> Sequence[Any]:
    if values is not None and len(values) != count:
        raise InputError(f"{name} has {len(values)} values for {count} clicks. Give one each; None is unknown.")
    return [None] * count if values is None else values


class Contexts:
    """Numbers devices, regions and so on as training did. Values that it never met are 0."""

    def __init__(self, contexts: dict[str, list[str]]) -> None:
        self.numbers = {
            name: {value.casefold(): number for number, value in reversed(list(enumerate(values)))}
            for name, values in contexts.items()
        }

    def one(self, context: Mapping[str, Any]) -> np.ndarray:
        """[1, fields]"""
        for name in set(context) - set(CONTEXT):
            raise InputError(f"There is no context '{name}'. {suggest(name, CONTEXT, 'Use ' + ', '.join(CONTEXT))}")
        return np.array([[self._number(name, context.get(name)) for name in self.numbers]], np.int8)

    def of(self, clicks: pa.Table) -> np.ndarray:
        """[clicks, fields]"""
        context = np.zeros((len(clicks), len(self.numbers)), np.int8)
        for place, name in enumerate(self.numbers):
            values, places = _coded(clicks, name)
            context[:, place] = np.array([self._number(name, value) for value in values], np.int8)[places]
        return context

    def _number(self, name: str, value: Any) -> int:
        return 0 if value is None else self.numbers[name].get(raw_id(value).strip().casefold(), 0)


@without_flags()
def clicks_of(source: Source, wanted: Wanted, zone: str) -> pa.Table:
    """As `read_clicks`, but `wanted` may do without times, and a dwell column stays even if it is empty."""
    if isinstance(source, pd.DataFrame):
        sheet = from_frame(source, wanted, "clicks")
    else:
        sheet = read_sheet(Inputs([]), Path(source), wanted)
    given = set(sheet.columns)
    sheet.columns.setdefault("time", pa.repeat(10**9, len(sheet.columns["article_id"])))
    table = read_clicks(sheet, Options(time_zone=zone))
    if "dwell" in given - set(table.column_names):  # its values are unknown, and not to be derived from gaps
        table = table.append_column("dwell", pa.nulls(len(table), pa.float64()))
    return table if "time" in given else table.drop_columns("time")


def sessions_of(clicks: pa.Table, articles: Articles, contexts: Contexts) -> SessionColumns:
    """The sessions, as first met. Clicks with no time keep their order."""
    names, places = _coded(clicks, "session_id")
    time = _numbers(clicks, "time", NEVER)
    order = np.lexsort((time, places))
    clicks = clicks.take(order)
    item = Ragged.of(articles.column(clicks["article_id"].combine_chunks()), np.bincount(places))
    last = clicks.take(item.offsets[1:] - 1)
    readers, places = _coded(last, "reader_id")
    shown, dwell = (
        _shown(clicks, articles),
        _numbers(clicks, "dwell", np.nan if "dwell" in clicks.column_names else -1.0),
    )
    feedback = {"unclick_list": Ragged(shown.values, shown.offsets[item.offsets])}
    return SessionColumns(item, time[order], dwell, contexts.of(last), names, readers[places], feedback)


def stream_of(clicks: pa.Table, articles: Articles, contexts: Contexts, snapshot: Snapshot) -> Stream:
    item = articles.column(clicks["article_id"].combine_chunks())
    keys = [key_of(raw)[places] for raw, places in (_coded(clicks, name) for name in ("session_id", "reader_id"))]
    derived = snapshot.signals.get("dwell") == "derived" and "dwell" not in clicks.column_names
    shown = _shown(clicks, articles)
    skipped = shown.where((shown.values > 0) & (shown.values != item[shown.owners]))
    dwell = _numbers(clicks, "dwell", -1.0 if derived else np.nan)
    return Stream(clicks["time"].to_numpy(), item, keys[0], keys[1], contexts.of(clicks), dwell, *skipped)


def _shown(clicks: pa.Table, articles: Articles) -> Ragged:
    """For each click, the list from which it was chosen."""
    if "shown" not in clicks.column_names:
        return Ragged.of(np.zeros(0, np.int64), np.zeros(len(clicks), np.int64))
    shown = clicks["shown"].combine_chunks()
    return Ragged.of(articles.column(shown.flatten()), pc.list_value_length(shown).fill_null(0).to_numpy())


def _coded(table: pa.Table, name: str) -> tuple[np.ndarray, np.ndarray]:
    """A column's distinct texts, and each row's place among them. What is missing is the empty text."""
    if name not in table.column_names:
        return np.array([""], object), np.zeros(len(table), np.int64)
    coded = table[name].fill_null("").combine_chunks().dictionary_encode()
    return coded.dictionary.to_numpy(zero_copy_only=False), coded.indices.to_numpy()


def _numbers(table: pa.Table, name: str, missing: float) -> np.ndarray:
    return table[name].fill_null(missing).to_numpy() if name in table.column_names else np.full(len(table), missing)
