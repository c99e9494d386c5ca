"""A whole converted dataset, read into columns. plain.py reads hand-written files into the same."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from logging import getLogger
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from recbole_newsfb.convert.distinct import dense_ranks
from recbole_newsfb.convert.layout import CONTEXT, SPLITS, read_manifest
from recbole_newsfb.convert.tokens import unescape
from recbole_newsfb.data.columns import MOST_CONTEXT_FIELDS, NEVER, Clicks, ItemEvents, Ragged, Visits
from recbole_newsfb.errors import InputError
from recbole_newsfb.files import digest
from recbole_newsfb.limits import MAX_SESSION, check_memory, check_size

DATA_SUFFIXES = {".inter", ".item", ".parquet", ".npy", ".json", ".user", ".kg", ".link"}
FARTHEST = 5e10  # seconds from the origin, some 1,600 years; milliseconds since 1970 are far more
ROWS_AT_ONCE = 1 << 18
TEXT_COLUMNS = ("category", "subcategory", "title", "abstract", "entities")
TRAIN, VALID, TEST = range(len(SPLITS))


@dataclass(frozen=True)
class Impressions:
    visits: Visits
    shown: Ragged
    clicked: np.ndarray  # parallel to shown.values
    labelled: np.ndarray
    dwell: np.ndarray  # seconds spent on the article clicked; NaN is unknown
    publisher: pa.Table  # impression_id, split and position, as the publisher gave them
    history: np.ndarray  # the number of each list's history in `fixed_history`; -1 is none
    never_shown: np.ndarray  # lists that are only to be ranked

    @cached_property
    def click_counts(self) -> np.ndarray:
        return np.diff(np.flatnonzero(self.clicked).searchsorted(self.shown.offsets))

    @cached_property
    def without_click(self) -> np.ndarray:
        """Whether each list is known to have been passed over whole."""
        return self.labelled & (self.click_counts == 0) & (self.shown.lengths > 0)


class Vocabulary:
    """Numbers raw ids from 1 as they are met. 0 is the empty id."""

    def __init__(self) -> None:
        self.tokens = pa.array([""])

    def __call__(self, column: pa.ChunkedArray) -> np.ndarray:
        known = len(self.tokens)
        chunks = [self.tokens, *column.cast(pa.string()).fill_null("").chunks]
        encoded = pa.chunked_array(chunks).dictionary_encode().combine_chunks()
        self.tokens = encoded.dictionary
        return encoded.indices.to_numpy()[known:]

    def of_runs(self, column: pa.ChunkedArray) -> np.ndarray:
        """The same numbers, and quicker for millions of ids whose rows come together, as a session's do."""
        known, column = len(self.tokens), column.cast(pa.string()).fill_null("")
        if not len(column):
            return np.zeros(0, np.int32)
        starts = np.append(True, pc.not_equal(column[1:], column[:-1]).to_numpy())
        ids = pa.concat_arrays([self.tokens, *column.filter(starts).chunks])
        ranks, firsts = dense_ranks(ids)
        new = np.zeros(len(ids), bool)
        new[firsts] = True
        self.tokens, numbers = ids.filter(new), new.cumsum(dtype=np.int32)[firsts] - 1
        return numbers[ranks[known:]].repeat(np.diff(np.flatnonzero(starts), append=len(starts)))

    def raw(self, numbers: np.ndarray | None = None) -> np.ndarray:
        tokens = self.tokens if numbers is None else self.tokens.take(numbers)
        return unescape(tokens).to_numpy(zero_copy_only=False)


class ClickLog:
    """Clicks by session and time, articles (row 0 pads), and whatever else the source logged."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.manifest = folder, self._read_manifest(folder)
        self.sessions, self.readers, items = Vocabulary(), Vocabulary(), Vocabulary()
        table, listing = self._read_clicks(), self._read_listing()
        if listing is not None and len(np.unique(items(listing["item_id"]))) < len(listing):
            raise InputError(f"{self._path('item')} lists an article twice. Convert the dataset again.")
        present = [name for name in CONTEXT if name in table.column_names]
        self.contexts = {name: Vocabulary() for name in present[:MOST_CONTEXT_FIELDS]}
        for name in present[MOST_CONTEXT_FIELDS:]:
            getLogger().info(f"Models take at most {MOST_CONTEXT_FIELDS} context fields, so they do not get {name}.")
        clicks = Clicks(
            **self._visits(table),
            impression=self._floats(table, "impression", -1).astype(np.int32),
            item=items(table["item_id"]),
            dwell=self._floats(table, "dwell", np.nan).astype(np.float32),
        )
        self.session_parts: np.ndarray | None = None  # of a split as given, by the session's number
        self.targets_from: np.ndarray | None = None  # by session: earlier clicks are only the first case's input
        if "is_target" in table.column_names:
            targets = clicks[table["is_target"].to_numpy()]
            self.targets_from = np.full(len(self.sessions.tokens), NEVER)
            np.minimum.at(self.targets_from, targets.session, targets.time)
        if "split" in table.column_names:
            self.session_parts = np.zeros(len(self.sessions.tokens), np.int8)
            self.session_parts[clicks.session] = parts_of(table["split"])
        del table
        pa.default_memory_pool().release_unused()
        blank = (clicks.time == NEVER) | (clicks.item == 0) | (clicks.session == 0)
        if blank.any():
            raise InputError(f"{self._path('inter')}, line {blank.argmax() + 2}: fill in its id and time.")
        steps = np.diff(clicks.session)
        if (steps < 0).any() or ((steps == 0) & (np.diff(clicks.time) < 0)).any():
            clicks = clicks[np.lexsort((clicks.time, clicks.session))]
        longest = np.bincount(clicks.session).max()
        check_size(longest, MAX_SESSION, f"clicks of one session in {self._path('inter')}", "Cut it, or remove it.")
        self.clicks = clicks
        self.articles = self._articles(items, listing)

    def signal(self, name: str) -> str:
        """Whether a signal is logged, derived or absent."""
        return self.manifest.get("signals", {}).get(name, "absent")

    @cached_property
    def digest(self) -> str:
        return folder_digest(self.folder)

    @cached_property
    def session_ids(self) -> pd.Index:
        """The raw id of each session, by its number."""
        return pd.Index(self.sessions.raw())

    @cached_property
    def content(self) -> np.ndarray | None:
        """Vectors of the listed articles: article i has row i - 1."""
        path = self.folder / "content.npy"
        return np.load(path, mmap_mode="r") if path.exists() else None

    @cached_property
    def impressions(self) -> Impressions | None:
        table = self._parquet("impressions")
        if table is None:
            return None
        lengths = pc.list_value_length(table["shown"]).to_numpy()
        shown = Ragged.of(pc.list_flatten(table["shown"]).to_numpy() + 1, lengths)
        labelled = table["clicked"].is_valid().to_numpy()
        clicked = np.zeros(len(shown.values), bool)
        clicked[np.repeat(labelled, lengths)] = pc.list_flatten(table["clicked"]).to_numpy()
        visits = Visits(**self._visits(table), impression=np.arange(len(table), dtype=np.int32))
        dwell = self._floats(table, "dwell", np.nan).astype(np.float32)
        publisher = table.select(["impression_id", "split", "position"])
        history, never_shown = self._floats(table, "history", -1), self._floats(table, "never_shown", 0)
        return Impressions(
            visits, shown, clicked, labelled, dwell, publisher, history.astype(np.int32), never_shown > 0
        )

    @cached_property
    def history(self) -> ItemEvents:
        """Readers' clicks outside the sessions."""
        return self._events("history", "dwell")

    def fixed_history(self) -> ItemEvents | None:
        """The histories that the publisher gives with its lists, in order. `session` holds the number of each."""
        table = self._parquet("fixed_history")
        if table is None:
            return None
        numbers, items, dwell = (table[name].to_numpy() for name in ("history", "item", "dwell"))
        return ItemEvents(self._times(table, "timestamp"), numbers, np.zeros(len(table), np.int8), items + 1, dwell)

    @cached_property
    def singles(self) -> Clicks:
        """The sessions of one click. Their session and reader are raw ids, so that reading them numbers nobody."""
        table = self._parquet("singles")
        if table is None:
            return self.named(self.clicks[:0])

        def cells(name: str) -> pa.Array:
            return (
                table[name].combine_chunks().fill_null("") if name in table.column_names else pa.repeat("", len(table))
            )

        context = np.empty((len(table), len(self.contexts)), np.int32)
        for place, (name, vocabulary) in enumerate(self.contexts.items()):
            context[:, place] = pc.index_in(cells(name), vocabulary.tokens).fill_null(0)
        session, reader = (unescape(cells(name)).to_numpy(zero_copy_only=False) for name in ("session_id", "reader_id"))
        lists, dwell = self._floats(table, "impression", -1), self._floats(table, "dwell", np.nan)
        visits = self._times(table, "timestamp"), session, reader, context, lists.astype(np.int32)
        return Clicks(*visits, table["item"].to_numpy() + 1, dwell.astype(np.float32))

    def named(self, clicks: Clicks) -> Clicks:
        """With raw ids for their session and reader, as in `singles`."""
        return replace(clicks, session=self.sessions.raw(clicks.session), reader=self.readers.raw(clicks.reader))

    @cached_property
    def feedback(self) -> ItemEvents:
        """Explicit likes and dislikes."""
        return self._events("feedback", "liked")

    def _read_manifest(self, folder: Path) -> dict[str, Any]:
        return read_manifest(folder)

    def _read_clicks(self) -> pa.Table:
        ids = ["session_id", "item_id", *(["split"] if "splits" in self.manifest else [])]
        table = self._atomic("inter", ids, ["reader_id", *CONTEXT], ["dwell", "impression"], "timestamp")
        if table is None or not len(table):
            raise InputError(f"{self._path('inter')} is missing or empty. Make it with `newsfb convert`.")
        return table

    def _read_listing(self) -> pa.Table | None:
        return self._atomic("item", ["item_id"], TEXT_COLUMNS, ["published", "words"])

    def _events(self, name: str, value: str) -> ItemEvents:
        table = self._parquet(name)
        if table is None:
            table = pa.table({"item": pa.array([], pa.int32())})
        who = self._visits(table)
        values = self._floats(table, value, np.nan).astype(np.float32)
        return ItemEvents(who["time"], who["session"], who["reader"], table["item"].to_numpy() + 1, values)

    def _visits(self, table: pa.Table) -> dict[str, Any]:
        def numbers(vocabulary: Callable[[pa.ChunkedArray], np.ndarray], name: str) -> np.ndarray:
            return vocabulary(table[name]) if name in table.column_names else np.zeros(len(table), np.int32)

        context = np.empty((len(table), len(self.contexts)), np.int32)
        for place, (name, vocabulary) in enumerate(self.contexts.items()):
            context[:, place] = numbers(vocabulary, name)
        return {
            "time": self._times(table, "timestamp"),
            "session": numbers(self.sessions.of_runs, "session_id"),
            "reader": numbers(self.readers.of_runs, "reader_id"),
            "context": context,
        }

    def _articles(self, items: Vocabulary, listing: pa.Table | None) -> pd.DataFrame:
        articles = pd.DataFrame({"id": items.raw(), "published": NEVER, "words": np.nan})
        articles[list(TEXT_COLUMNS)] = ""
        if listing is not None:
            listed = slice(1, len(listing))
            articles.loc[listed, "published"] = self._times(listing, "published")
            articles.loc[listed, "words"] = self._floats(listing, "words", np.nan)
            for name in set(TEXT_COLUMNS) & set(listing.column_names):
                articles.loc[listed, name] = unescape(listing[name].combine_chunks()).to_numpy(False)
        return articles

    def _times(self, table: pa.Table, name: str) -> np.ndarray:
        """A part at a time, so that the steps stay in cache."""
        starts = range(0, len(table) or 1, ROWS_AT_ONCE)
        return np.concatenate([self._milliseconds(table.slice(start, ROWS_AT_ONCE), name) for start in starts])

    def _milliseconds(self, table: pa.Table, name: str) -> np.ndarray:
        seconds = self._floats(table, name, np.nan)
        if (wrong := np.abs(seconds) > FARTHEST).any():
            raise InputError(f"{self.folder}: {name} {seconds[wrong][0]:g} is not a time. Give seconds.")
        times = np.rint(np.nan_to_num(seconds) * 1000).astype(np.int64)
        times += 1000 * self.manifest.get("time_origin", 0)
        times[np.isnan(seconds)] = NEVER
        return times

    @staticmethod
    def _floats(table: pa.Table, name: str, missing: float) -> np.ndarray:
        if name not in table.column_names:
            return np.full(len(table), missing, float)
        return table[name].cast(pa.float64()).fill_null(missing).to_numpy()

    def _path(self, suffix: str) -> Path:
        return self.folder / f"{self.folder.name}.{suffix}"

    def _parquet(self, name: str) -> pa.Table | None:
        path = self.folder / f"{name}.parquet"
        try:
            return pq.read_table(path, page_checksum_verification=True) if path.exists() else None
        except (pa.ArrowException, OSError, UnicodeDecodeError):
            raise InputError(f"{path} is damaged. Convert the dataset again.") from None

    def _atomic(self, suffix: str, ids: list[str], texts: Any, numbers: list[str], *times: str) -> pa.Table | None:
        """The named columns of an atomic file, of which the ids and times must be there."""
        path = self._path(suffix)
        if not path.exists():
            return None
        check_memory(2 * path.stat().st_size, f"Loading {path}", "Convert a shorter period.")
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            header = [field.split(":")[0] for field in file.readline().rstrip("\n").split("\t")]
        promised = [name for name in TEXT_COLUMNS if name in texts and self.signal(name) != "absent"]
        for name in [*ids, *times, *promised]:
            if name not in header:
                raise InputError(f"{path}, line 1: no column '{name}'. Convert the dataset again.")
        types = dict.fromkeys([*ids, *texts], pa.string()) | dict.fromkeys([*numbers, *times], pa.float64())
        try:
            return pyarrow.csv.read_csv(
                path,
                pyarrow.csv.ReadOptions(column_names=header, skip_rows=1),
                pyarrow.csv.ParseOptions(delimiter="\t", quote_char=False),
                pyarrow.csv.ConvertOptions(column_types=types, include_columns=[n for n in header if n in types]),
            )
        except pa.ArrowInvalid as error:
            raise InputError(f"{path} is damaged ({str(error).splitlines()[0]}). Convert it again.") from None


def parts_of(splits: pa.ChunkedArray) -> np.ndarray:
    """TRAIN, VALID or TEST for each name of a split. A row without one trains."""
    return pc.index_in(splits.cast(pa.string()), pa.array(SPLITS)).fill_null(TRAIN).to_numpy()


def data_files(folder: Path) -> list[Path]:
    """Also NAME.SUFFIX, for RecBole's `additional_feat_suffix`."""
    files = [path for path in folder.iterdir() if path.is_file() and path.suffix != ".yaml"]
    return sorted(path for path in files if path.suffix in DATA_SUFFIXES or path.stem == folder.name)


def load_log(folder: str | Path) -> ClickLog:
    """The converted dataset in a folder. Runs in one process share it for as long as its files stay the same."""
    folder = Path(folder).absolute()
    return _load(folder, folder_state(folder))


def folder_digest(folder: Path) -> str:
    """SHA-256 over a dataset's files."""
    return _digest(folder.absolute(), folder_state(folder))


def folder_state(folder: Path) -> tuple:
    """Differs once a file has changed."""
    stats = [(path.name, path.stat()) for path in data_files(folder)]
    return tuple((name, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for name, s in stats)


@lru_cache
def _digest(folder: Path, _state: tuple) -> str:
    return digest(data_files(folder))


@lru_cache(maxsize=1)
def _load(folder: Path, _state: tuple) -> ClickLog:
    return ClickLog(folder)
