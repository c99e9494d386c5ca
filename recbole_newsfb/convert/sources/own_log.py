"""A newsroom's own clicks, in one table or many, with an optional table of articles."""

import os
from pathlib import Path, PurePosixPath

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recbole_newsfb.convert.configs import dataset_config
from recbole_newsfb.convert.inputs import Inputs, Member, located
from recbole_newsfb.convert.layout import SPLITS
from recbole_newsfb.convert.log import Log
from recbole_newsfb.convert.options import Options
from recbole_newsfb.convert.rules import log_of
from recbole_newsfb.convert.sheets import Sheet, Wanted, from_bytes, plain
from recbole_newsfb.convert.tables import ARTICLES, CLICKS, SPLIT_CLICKS, coded_clicks, read_articles, read_sheet
from recbole_newsfb.convert.times import check_zone
from recbole_newsfb.errors import InputError, suggest

_SUFFIXES = (".csv", ".tsv", ".jsonl", ".ndjson", ".json", ".parquet")


def read(inputs: Inputs, options: Options) -> Log:
    own = OwnLog(options, parts=list(options.parts))
    if options.articles:  # first: it is small, and its faults should not wait for the clicks
        own.add_articles(read_sheet(inputs, options.articles, own.article_columns))
    for part, paths in (options.parts or {"clicks": inputs.paths}).items():
        _read_part(inputs, paths, part, own)
    return own.log()


def _read_part(inputs: Inputs, paths: list[Path], part: str, own: "OwnLog") -> None:
    base = os.path.commonpath([located(path).parent for path in paths])
    others = Inputs([path for path in (own.options.articles, own.options.vectors) if path])

    def choose(path: PurePosixPath) -> str | None:
        if inputs.named(path) or (path.suffix.lower() in _SUFFIXES and not others.named(path)):
            return f"{part}/{path.relative_to(base)}"
        return None

    def parse(member: Member) -> None:
        own.add_clicks(from_bytes(member.whole(), own.click_columns, str(member.path)), part)

    if not inputs.read(choose, parse, paths):
        raise Inputs(paths).missing("CSV, TSV, JSON Lines or Parquet file", "Give the file of clicks itself.")


class OwnLog:
    """Gathers sheets, from files or DataFrames, and checks that they belong together."""

    def __init__(self, options: Options, parts: list[str]) -> None:
        """`parts` are those of a split as given, and none for a whole log."""
        check_zone(options.time_zone)
        ours = [name for names in (*CLICKS, *ARTICLES) for name in names]
        for name in set(options.columns.values()) - set(ours):
            raise InputError(f"--column: unknown name '{name}'. {suggest(name, ours, 'Use ' + ', '.join(ours))}")
        self.options, self.parts = options, parts
        required, optional = SPLIT_CLICKS if parts else CLICKS
        self.click_columns = Wanted(required, optional, options.columns)
        self.article_columns = Wanted(*ARTICLES, options.columns)
        self.tables: list[tuple[str, pa.Table]] = []  # each with its label
        self.articles: pa.Table | None = None
        self.articles_label = ""
        self.headers: set[str] = set()
        self.ignored: set[str] = set()

    def add_articles(self, sheet: Sheet) -> None:
        self.articles, self.articles_label = read_articles(sheet, self.options), sheet.label
        self._note(sheet)

    def add_clicks(self, sheet: Sheet, part: str) -> None:
        """The parts of a split must come in their order."""
        table = coded_clicks(sheet, self.options)
        if self.parts:
            table = table.append_column("split", pa.array(np.full(len(table), SPLITS.index(part), np.int8)))
        if len(table):
            self.tables.append((sheet.label, table))
        self._note(sheet)

    def log(self) -> Log:
        """Uses up the tables."""
        for theirs, name in self.options.columns.items():
            if plain(theirs) not in self.headers:
                raise InputError(f"--column {name}={theirs}: no table has that column. {suggest(theirs, self.ignored)}")
        if not self.tables:
            raise InputError("The log holds no click. Check that it is the right one, and complete.")
        for name in ("session_id", "time", "clicked"):
            self._check_all_or_none(name)
        log = log_of(self._rows(), self.articles, self.options)
        if not len(log.clicks):
            raise InputError("No row of the log is clicked. Check that the column clicked holds 1 for a click.")
        if self.articles is not None:
            self._check_overlap(log.coded("article_id"), self.articles["article_id"])
        log.notes["ignored_columns"] = sorted(name.strip() for name in self.ignored)
        if self.parts:
            log.notes["splits"] = self.parts
        log.config = {"time_zone": self.options.time_zone or "UTC"} | self._protocols(log)
        return log

    def _note(self, sheet: Sheet) -> None:
        self.headers.update(map(plain, sheet.header))
        self.ignored.update(sheet.ignored)

    def _rows(self) -> pa.Table:
        tables, self.tables = [table for _, table in self.tables], []
        return pa.concat_tables(tables, promote_options="default")

    def _check_all_or_none(self, column: str) -> None:
        labels = {column in table.column_names: label for label, table in self.tables}
        if len(labels) > 1:
            raise InputError(f"{labels[True]} has a column {column}, and {labels[False]} has none. Give both the same.")

    def _check_overlap(self, clicked: pa.DictionaryArray, listed: pa.ChunkedArray) -> None:
        if not pc.any(pc.is_in(listed, clicked.dictionary)).as_py():
            raise InputError(
                f"{self.articles_label} lists no clicked article, such as {clicked[0].as_py()!r}. "
                "Spell the ids alike in both."
            )

    def _protocols(self, log: Log) -> dict:
        config = dataset_config("given" if self.parts else "log")
        if log.impressions is None:
            del config["protocols"]["impression"]
        return {key: config[key] for key in ("protocol", "protocols") if key in config}
