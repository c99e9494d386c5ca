"""Hand-written atomic files as a ClickLog, with RecBole's data keys applied."""

from functools import cached_property, lru_cache
from logging import getLogger
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from recbole_newsfb.convert.cells import join_entities, refuse
from recbole_newsfb.convert.layout import SPLITS
from recbole_newsfb.convert.sheets import Sheet
from recbole_newsfb.convert.times import parse_times
from recbole_newsfb.convert.tokens import escape
from recbole_newsfb.data import presplit
from recbole_newsfb.data.atomic import AtomicFile, labelled_as_clicks, parse_floats, split_cells
from recbole_newsfb.data.columns import NEVER, Ragged
from recbole_newsfb.data.layout import Layout
from recbole_newsfb.data.log import FARTHEST, ClickLog, folder_state
from recbole_newsfb.errors import InputError
from recbole_newsfb.units import DAY

MISSING = "is missing. Fill it in or delete the row."
OLDEST = 30 * 365 * DAY  # a year or a spreadsheet's day number, read as seconds since 1970, is older


class SideColumn(NamedTuple):
    """A column of a file that describes articles or users, in RecBole's terms."""

    kind: str  # token, token_seq, float or float_seq
    values: np.ndarray  # a row for each article or reader of the log; zeros where it is unknown
    tokens: list[str]  # what the numbers of a token stand for


class PlainLog(ClickLog):
    def __init__(self, layout: Layout, zone: str) -> None:
        """`zone` is that of times which are written as dates."""
        self.layout, self.settings, self.zone = layout, layout.settings, zone
        self.article_sheets = {suffix: self._sheet(suffix, key) for suffix, key in layout.article_files.items()}
        super().__init__(layout.folder)
        self._check_articles()

    @cached_property
    def content(self) -> np.ndarray | None:
        name = self.layout.articles.get("content")
        return self.article_features[name].values[1:] if name else None

    @cached_property
    def article_features(self) -> dict[str, SideColumn]:
        """All columns but those that the catalogue makes its own features of."""
        known = {theirs for ours, theirs in self.layout.articles.items() if ours != "content"}
        ids = self.articles["id"].to_numpy()
        return {
            name: self._feature(sheet, name, suffix, self.layout.article_files[suffix], ids)
            for suffix, sheet in self.article_sheets.items()
            for name in sheet.columns
            if name not in (*known, self.layout.article_files[suffix])
        }

    @cached_property
    def reader_features(self) -> dict[str, SideColumn]:
        if not self.layout.loaded("user"):
            return {}
        key = self.layout.clicks["reader_id"]
        sheet, ids = self._sheet("user", key), self.readers.raw()
        return {name: self._feature(sheet, name, "user", key, ids) for name in sheet.columns if name != key}

    def _check_articles(self) -> None:
        """Otherwise the models would run without what these files say, and nobody would know."""
        clicked = self.articles.iloc[np.flatnonzero(np.bincount(self.clicks.item))]
        for suffix, key in self.layout.article_files.items():
            if not clicked["id"].isin(self.article_sheets[suffix].columns[key].to_pandas()).any():
                raise InputError(
                    f"{self.layout.file(suffix).path} lists none of the clicked articles, such as "
                    f"{clicked['id'].iloc[0]!r}. Write each {key} as the clicks do, or remove the file."
                )
        published, times = clicked["published"][clicked["published"] != NEVER], self.clicks.time
        if len(published) and (published.min() > times.max() or published.max() < times.min() - OLDEST):
            raise InputError(
                f"In {self.folder}, every clicked article is published after the last click, or decades before the "
                "first. Give `published` on the clicks' clock: as dates, or as seconds since the same origin."
            )

    def _read_manifest(self, folder: Path) -> dict:
        return {"signals": self.layout.signals}

    def _read_clicks(self) -> pa.Table:
        names = SPLITS if len(self.layout.parts) == len(SPLITS) else (SPLITS[0], SPLITS[-1])
        parts = [self._part(file) for file in self.layout.parts]
        if len(parts) == 1:
            return _escaped(parts[0])
        labelled = zip(parts, names, strict=True)
        rows = pa.concat_tables(part.append_column("split", pa.repeat(name, len(part))) for part, name in labelled)
        if "earlier" in rows.column_names:
            rows = presplit.clicks_of_lists(rows, self.settings["seq_separator"])
        else:
            presplit.check_whole_sessions(rows)
        rows, notes = presplit.one_after_another(rows)
        if notes:
            self.manifest |= notes
            self.manifest["signals"].pop("published", None)
        return _escaped(rows)

    def _read_listing(self) -> pa.Table | None:
        """Each article of any file, with the columns that the catalogue knows."""
        if not self.article_sheets:
            return None
        keys = {
            suffix: sheet.columns[self.layout.article_files[suffix]] for suffix, sheet in self.article_sheets.items()
        }
        ids = pa.concat_arrays(keys.values()).unique()
        listing = {"item_id": ids}
        for suffix, sheet in self.article_sheets.items():
            rows = pc.index_in(ids, keys[suffix])
            for ours, theirs in self.layout.articles.items():
                if theirs in sheet.columns and ours != "content":
                    listing[ours] = self._column(sheet, theirs, ours).take(rows)
        if "published" not in self.manifest["signals"]:
            listing.pop("published", None)
        for name in {"title", "abstract", "entities"} & set(listing):
            tokens = pc.split_pattern(listing[name], self.settings["seq_separator"])
            if (most := (self.settings["seq_len"] or {}).get(self.layout.articles[name])) is not None:
                tokens = pc.list_slice(tokens, 0, most)
            if name == "entities":
                listing[name] = pa.array(map(join_entities, tokens.to_pylist()), pa.string())
            elif most is not None:
                listing[name] = pc.binary_join(tokens, " ")
        return _escaped(pa.table(listing))

    def _part(self, file: AtomicFile) -> pa.Table:
        """The clicks of one file, under our names."""
        columns = dict(self.layout.clicks)
        for name in columns.values():
            file.require(name, "benchmark_filename")
        sheet = file.read(list(dict.fromkeys(columns.values())))
        label = columns.pop("label", None)
        rows = pa.table({ours: self._column(sheet, theirs, ours) for ours, theirs in columns.items()})
        for ours in {"session_id", "item_id", "timestamp", "earlier"} & set(columns):
            with sheet.locating(columns[ours]):
                refuse(sheet.columns[columns[ours]], rows[ours].combine_chunks().is_null(), MISSING)
        if label:
            clicked = labelled_as_clicks(sheet, label, (self.settings["threshold"] or {}).get(label))
            rows = _kept(rows, clicked, f"{file.path}: by {label}, they are no clicks")
        if self.settings["filter_inter_by_user_or_item"]:
            for suffix, ours in [("item", "item_id"), ("user", "reader_id")]:
                if self.layout.loaded(suffix):
                    key = self.layout.article_files.get(suffix, columns[ours])
                    listed = pc.is_in(rows[ours], self._sheet(suffix, key).columns[key])
                    rows = _kept(rows, listed.to_numpy(), f"{file.path}: the .{suffix} file lacks their {key}")
        if not len(rows):
            raise InputError(f"{file.path} holds no click. Check the file, and any threshold.")
        if "timestamp" not in columns:
            return rows
        # Sorted before the times are rounded to milliseconds.
        return rows.take(np.lexsort((rows["timestamp"].to_numpy(), presplit.numbers(rows["session_id"]))))

    def _sheet(self, suffix: str, key: str) -> Sheet:
        """A file with a row for each id in the column `key`."""
        file = self.layout.file(suffix)
        file.require(key, "load_col")
        sheet = file.read(list(dict.fromkeys([key, *self.layout.loaded(suffix)])))
        with sheet.locating(key):
            ids = sheet.columns[key] = sheet.columns[key].cast(pa.string())
            refuse(ids, ids.is_null(), MISSING)
            refuse(ids, ids.to_pandas().duplicated().to_numpy(), "is listed twice. Keep one row.")
        return sheet

    def _column(self, sheet: Sheet, theirs: str, ours: str) -> pa.Array:
        """With the type that ClickLog expects, whatever the header says."""
        column = sheet.columns[theirs]
        with sheet.locating(theirs):
            if ours in ("timestamp", "published"):
                return self._seconds(column)
            if ours in ("dwell", "words"):
                return column if pa.types.is_floating(column.type) else parse_floats(column)
            return column.cast(pa.string())

    def _seconds(self, times: pa.Array) -> pa.Array:
        """From dates, seconds since any origin, or milli-, micro- or nanoseconds since 1970."""
        try:
            times = times.cast(pa.float64())
        except pa.ArrowInvalid:
            return pc.divide(parse_times(times, self.zone).cast(pa.float64()), 1000.0)
        usual, unit = pc.approximate_median(times).as_py() or 0, 1.0
        if 1970e10 <= usual < 2100e10:  # as milliseconds, these would be after the year 2500
            stamps = parse_times(times.cast(pa.int64(), safe=False), self.zone, "%Y%m%d%H%M%S")
            return pc.divide(stamps.cast(pa.float64()), 1000.0)
        while FARTHEST * unit < usual < np.inf:
            unit *= 1000
        seconds = pc.divide(times, unit)
        refuse(times, pc.greater(pc.abs(seconds), FARTHEST), "is not a time in the unit of the others. Mend it.")
        return seconds

    def _feature(self, sheet: Sheet, name: str, suffix: str, key: str, ids: np.ndarray) -> SideColumn:
        kind, cells = self.layout.file(suffix).types[name], sheet.columns[name]
        if kind.endswith("_seq"):
            entries, lengths = split_cells(cells, self.settings["seq_separator"])
        else:
            entries, lengths = cells.drop_null(), cells.is_valid().to_numpy(zero_copy_only=False).astype(int)
        tokens: list[str] = []
        if kind.startswith("token"):
            coded = entries.dictionary_encode()
            values, tokens = coded.indices.to_numpy().astype(np.int64) + 1, ["[PAD]", *coded.dictionary.to_pylist()]
        else:
            values = pd.to_numeric(entries.to_numpy(zero_copy_only=False), errors="coerce").astype(np.float32)
            bad = np.bincount(np.repeat(np.arange(len(cells)), lengths), ~np.isfinite(values), len(cells)) > 0
            with sheet.locating(name):
                refuse(cells, bad, "must hold finite numbers. Mend it, or set seq_separator.")
        rows = pd.Index(sheet.columns[key].to_pylist()).get_indexer(ids)
        table = Ragged.of(values, lengths).take(rows).padded()[:, : (self.settings["seq_len"] or {}).get(name)]
        return SideColumn(kind, table if kind.endswith("_seq") else table[:, 0], tokens)


def _kept(rows: pa.Table, wanted: np.ndarray, reason: str) -> pa.Table:
    if not wanted.all():
        getLogger().info(f"Left out {(~wanted).sum():,} rows of {reason}.")
    return rows.filter(wanted)


def _escaped(rows: pa.Table) -> pa.Table:
    """Text as a converted dataset holds it."""
    columns = zip(rows.column_names, rows.columns, strict=True)
    return pa.table(
        {name: escape(cells, keep_spaces=True) if cells.type == pa.string() else cells for name, cells in columns}
    )


def load_plain(layout: Layout, zone: str) -> PlainLog:
    """Runs in one process share it for as long as its files stay the same."""
    return _load(layout, zone, folder_state(layout.folder))


@lru_cache(maxsize=1)
def _load(layout: Layout, zone: str, _state: tuple) -> PlainLog:
    return PlainLog(layout, zone)
