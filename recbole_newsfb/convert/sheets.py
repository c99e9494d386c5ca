"""A user's CSV, TSV, JSON Lines or Parquet file, or DataFrame, as raw columns that remember their lines."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import datetime
from functools import lru_cache
from itertools import product
from typing import Any

import msgspec
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from recbole_newsfb.convert.cells import BadCell, blank
from recbole_newsfb.convert.delimited import Body, without_lines
from recbole_newsfb.convert.lines import BOM, open_parquet
from recbole_newsfb.errors import InputError, suggest

MISSING = "is missing. Fill it in or delete the row."
_TEXT = pa.large_string()
_HEADER_WITHIN = 30  # lines
# RecBole's names for ours. Each is taken only if a table has none of the columns listed, the first of which it becomes.
_ALIASES = {"itemid": ("article_id",), "timestamp": ("time",), "userid": ("reader_id", "session_id")}


@dataclass
class Sheet:
    label: str
    columns: dict[str, pa.Array]  # by our names
    header: list[str]
    ignored: list[str]  # the columns that are not ours
    lines: np.ndarray | None = None  # where each row starts, in a text file
    delimited: bool = False
    lenient: bool = False  # a bad row is noted, where otherwise it is an error
    bad_rows: set[int] = field(default_factory=set)
    bad_lines: list[int] = field(default_factory=list)  # those that gave no row at all
    fault: str = ""  # what is wrong with the first bad row

    def parsed(self, name: str, parse: Callable[[pa.Array], pa.Array]) -> pa.Array:
        """A column. The cells of bad rows are null, or empty lists."""
        values = self.columns[name]
        with self.locating(name):
            while True:
                try:
                    return parse(values)
                except BadCell as error:
                    bad = np.zeros(len(values), bool)
                    bad[self._note(name, error)] = True
                    values = values.take(pa.array(np.arange(len(values)), mask=bad))

    def require(self, name: str, column: pa.Array) -> None:
        """A row without a value in this parsed column is bad."""
        if column.null_count:
            with self.locating(name):
                missing = pc.indices_nonzero(column.is_null()).to_numpy()
                self._note(name, BadCell(self.columns.get(name, column), missing, MISSING))

    @contextmanager
    def locating(self, name: str) -> Iterator[None]:
        """Adds the file, line and column to an error about a cell."""
        try:
            yield
        except BadCell as error:
            raise InputError(self._located(name, error)) from None
        except (pa.ArrowNotImplementedError, pa.ArrowTypeError, pa.ArrowInvalid):
            kind = self.columns[name].type
            raise InputError(f"{self.label}: {name} holds {kind}. Store it as text or numbers.") from None

    def _note(self, name: str, error: BadCell) -> list[int]:
        if not self.lenient:
            raise error
        rows = [error.row, *map(int, error.others)]
        self.bad_rows.update(rows)
        self.fault = self.fault or self._located(name, error)
        return rows

    def _located(self, name: str, error: BadCell) -> str:
        place = f"row {error.row + 1}" if self.lines is None else f"line {self.lines[error.row]}"
        return f"{self.label}, {place}: {name} {error}"


@dataclass
class Wanted:
    """The columns to look for. Letter case, spaces and punctuation in a name do not matter."""

    required: tuple[str, ...]
    optional: tuple[str, ...]
    renames: dict[str, str] = field(default_factory=dict)  # the file's name -> ours
    lenient: bool = False  # as for Sheet

    def find(self, header: list[str]) -> list[tuple[str, int]]:
        ours = (*self.required, *self.optional)
        keys = [plain(name) for name in header]
        names = {plain(theirs): name for theirs, name in self.renames.items() if plain(theirs) in keys}
        names = {plain(name): name for name in ours if name not in names.values()} | names
        found = {names.get(key) for key in keys}
        names = {alias: meant[0] for alias, meant in _ALIASES.items() if found.isdisjoint(meant)} | names
        return [(names[key], place) for place, key in enumerate(keys) if names.get(key) in ours]

    def locate(self, header: list[str], label: str) -> tuple[dict[str, int], list[str]]:
        """The place of each of our columns, and the names of the others."""
        found = self.find(header)
        places = dict(found)
        for name, place in found:
            if places[name] != place:
                raise InputError(f"{label}: two columns are {name}. Rename one.")
        others = [name for place, name in enumerate(header) if name.strip() and place not in places.values()]
        for name in self.required:
            if name not in places:
                seen = ", ".join(ascii(other[:30]) for other in header[:12])
                hint = f"{suggest(name, others)} Name yours with --column {name}=YOURS.".strip()
                raise InputError(f"{label}: no column {name} among {seen}. {hint}")
        return places, others


@lru_cache(maxsize=1024)
def plain(name: str) -> str:
    """Without case, punctuation or the type that RecBole's headers add."""
    return re.sub(r":(token|float)(_seq)?$|[\W_]", "", name.casefold())


def from_frame(frame: pd.DataFrame, wanted: Wanted, label: str) -> Sheet:
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"{label} is a {type(frame).__name__}. Give a pandas DataFrame.")
    if levels := [name for name in frame.index.names if name is not None and name not in frame.columns]:
        frame = frame.reset_index(levels)
    header = [str(name) for name in frame.columns]
    places, ignored = wanted.locate(header, label)
    series = [values for _, values in frame.items()]
    columns = {name: _column(series[at]) for name, at in places.items()}
    return Sheet(label, columns, header, ignored, lenient=wanted.lenient)


def from_bytes(data: bytes, wanted: Wanted, label: str) -> Sheet:
    if data.startswith(b"PAR1"):
        with open_parquet(data, label) as file:
            names = file.schema_arrow.names
            places, ignored = wanted.locate(names, label)
            table = file.read([names[place] for place in places.values()])
            columns = {name: _flat(table[names[at]]) for name, at in places.items()}
            return Sheet(label, columns, names, ignored, lenient=wanted.lenient)
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise InputError(f"{label} is a workbook. Save it as CSV in UTF-8.")
    data = data.removeprefix(BOM)
    if not data or data.isspace():
        raise InputError(f"{label} is empty. Export it again.")
    try:
        data.isascii() or data.decode()
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        if wanted.lenient and line > 1:
            data, bad_lines = without_lines(data, lambda _, text: text.decode(errors="ignore").encode() != text)
            sheet = from_bytes(data, wanted, label)
            sheet.bad_lines += bad_lines
            return sheet
        raise InputError(f"{label}, line {line}: not UTF-8 text. Save the file as UTF-8.") from None
    if re.match(rb"\s*(#|//).*\s+\{\s*\"", data):
        raise InputError(f"{label} starts with a comment, which JSON Lines does not allow. Delete that line.")
    if re.match(rb"\s*\[\s*\{", data):
        raise InputError(f"{label} is one JSON array. Save it as JSON Lines, one object a line.")
    return (_json_lines if re.match(rb"\s*\{", data) else _delimited)(data, wanted, label)


def _flat(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if pa.types.is_string(column.type):
        column = column.cast(_TEXT)
    return column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column


def _column(values: Iterable[Any]) -> pa.Array:
    """Python values as a column: as text, if their types are mixed."""

    def spell(value: Any) -> str | None:
        if isinstance(value, list | tuple | np.ndarray):
            return msgspec.json.encode([spell(entry) or "" for entry in value]).decode()
        if pd.isna(value):
            return None
        return str(int(value) if isinstance(value, float) and value.is_integer() else value)

    first = None
    if getattr(values, "dtype", np.dtype(object)) == "O":
        values = values.to_numpy() if isinstance(values, pd.Series) else values
        first = next(iter(values), None)
    if not isinstance(first, datetime):  # Arrow would take a naive datetime for UTC
        with suppress(pa.ArrowException, OverflowError):
            return _flat(pa.array(values, _TEXT if isinstance(first, str) else None, from_pandas=True))
    return pa.array([spell(value) for value in values], _TEXT)


def _json_lines(data: bytes, wanted: Wanted, label: str) -> Sheet:
    data = re.sub(rb'(?<!\\)": ?NaN(?=[,}])', b'":null', data) if b"NaN" in data else data  # as Python writes it
    decoder = msgspec.json.Decoder(dict[str, Any])
    cells: dict[str, dict[int, Any] | None] = {}
    lines: list[int] = []
    bad_lines = []
    for number, line in enumerate(data.splitlines(), 1):
        if line.strip():
            try:
                record = decoder.decode(line)
            except ValueError as error:
                if wanted.lenient:
                    bad_lines.append(number)
                    continue
                raise InputError(f"{label}, line {number}: {error}. Put one JSON object on each line.") from None
            for key, value in record.items():
                if key not in cells:
                    cells[key] = {} if wanted.find([key]) else None
                if (column := cells[key]) is not None:
                    column[number] = value
            lines.append(number)
    places, ignored = wanted.locate(list(cells), label)
    kept = list(cells.values())
    columns = {name: _column(list(map((kept[at] or {}).get, lines))) for name, at in places.items()}
    return Sheet(label, columns, list(cells), ignored, np.array(lines), lenient=wanted.lenient, bad_lines=bad_lines)


def _delimited(data: bytes, wanted: Wanted, label: str) -> Sheet:
    top = data[: 1 << 20].splitlines(keepends=True)[:_HEADER_WITHIN]

    def cells(choice: tuple[int, str]) -> list[str]:
        text = top[choice[0]].decode(errors="replace")[:100_000].replace("\0", "")
        return next(csv.reader([text], delimiter=choice[1], skipinitialspace=True), [])

    # The header is the line, and the separator the one, that gives most of our columns.
    choices = product(range(len(top)), ",\t;|")
    above, mark = max(choices, key=lambda c: (len(wanted.find(cells(c))), -c[0], len(cells(c))))
    header = cells((above, mark))
    places, ignored = wanted.locate(header, f"{label}, line {above + 1}")
    padded = f"{mark} ".encode() in top[above]
    body = Body(data, sum(map(len, top[: above + 1])), above + 2, mark, header, places, padded, label)
    quick = body.quickly()
    bad_lines: list[int] = []
    try:
        columns, lines = quick or body.carefully()
    except InputError:
        if not wanted.lenient:
            raise
        bad_lines = body.drop_bad_lines()
        columns, lines = body.carefully()
    if padded or not quick:
        for name, column in columns.items():
            column = pc.utf8_trim_whitespace(column) if padded else column
            columns[name] = blank(column, pc.equal(column, ""))
    # Files that were joined end to end repeat their header.
    again = pc.equal(columns["article_id"], header[places["article_id"]]).fill_null(False)
    if pc.any(again).as_py():
        rows = pc.invert(again)
        columns, lines = {name: column.filter(rows) for name, column in columns.items()}, lines[np.asarray(rows)]
    return Sheet(label, columns, header, ignored, lines, delimited=True, lenient=wanted.lenient, bad_lines=bad_lines)
