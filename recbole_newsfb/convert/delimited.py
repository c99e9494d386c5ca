"""The rows of a user's CSV or TSV file, as columns of text, with the line on which each row starts."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from recbole_newsfb.convert.cells import CODED
from recbole_newsfb.convert.distinct import unified
from recbole_newsfb.convert.layout import CONTEXT
from recbole_newsfb.errors import InputError

_TEXT = pa.large_string()
_REPEATED = ("article_id", "session_id", "reader_id", "impression_id", *CONTEXT)  # each distinct value is held once
_BATCH = 20_000
_BLOCK = 1 << 21  # bytes; few enough for a block's dictionaries to stay in cache


@dataclass
class Body:
    """The rows below a header."""

    data: bytes
    offset: int
    line: int
    mark: str
    header: list[str]
    places: dict[str, int]
    padded: bool  # a space follows each separator
    label: str

    def quickly(self) -> tuple[dict[str, pa.Array], np.ndarray] | None:
        """Arrow is several times faster, but lax about quotes and vague about lines: for tidy files only."""
        if self.data.find(b'"', self.offset) >= 0:
            return None
        names = [str(place) for place in range(len(self.header))]
        repeated = () if self.padded else _REPEATED
        types = {names[place]: CODED if name in repeated else _TEXT for name, place in self.places.items()}
        try:
            table = pyarrow.csv.read_csv(
                pa.BufferReader(pa.py_buffer(self.data)[self.offset :]),
                pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=_BLOCK),
                pyarrow.csv.ParseOptions(delimiter=self.mark, ignore_empty_lines=False),
                pyarrow.csv.ConvertOptions(
                    column_types=types, include_columns=list(types), null_values=[""], strings_can_be_null=True
                ),
            )
        except pa.ArrowInvalid:
            return None
        columns, filled = {}, np.zeros(len(table), bool)
        for name, place in self.places.items():  # one at a time, so as not to hold all twice
            columns[name], table = unified(table[names[place]]), table.drop_columns(names[place])
        for name in sorted(columns, key=lambda name: name != "article_id"):  # it is quick, and nearly always enough
            if not filled.all():
                coded = columns[name].dictionary_encode()
                inked = pc.match_substring_regex(coded.dictionary, r"\S").take(coded.indices)
                filled |= inked.fill_null(False).to_numpy(zero_copy_only=False)
        if not filled.all():
            if self._empty_lines() != (~filled).sum():  # some have values, though only in other columns
                return None
            columns = {name: column.filter(filled) for name, column in columns.items()}
        return columns, np.flatnonzero(filled) + self.line

    def carefully(self, quoting: Any = csv.QUOTE_MINIMAL) -> tuple[dict[str, pa.Array], np.ndarray]:
        stream = io.BytesIO(self.data)
        stream.seek(self.offset)
        text = io.TextIOWrapper(stream, "utf-8", newline="")
        reader = csv.reader(text, delimiter=self.mark, skipinitialspace=self.padded, strict=True, quoting=quoting)
        width = max(place for place, name in enumerate(self.header) if name.strip()) + 1
        lines: list[int] = []
        start = self.line

        def rows() -> Iterable[list[str]]:
            nonlocal start, width
            for row in reader:
                if "".join(row).strip():
                    if not lines and not "".join(row[len(self.header) :]).strip():
                        width = max(width, len(row))  # every row may end in separators
                    if len(row) != width:
                        raise csv.Error(f"{len(row)} fields in {self.mark.join(row)[:60]!r}, not {width}")
                    if self.line + reader.line_num > start + 1 and self._swallows_rows(row):
                        raise csv.Error("a quote that opens here seems to have swallowed the next rows")
                    lines.append(start)
                    yield row
                start = self.line + reader.line_num

        chunks: dict[str, list[pa.Array]] = {name: [] for name in self.places}
        source, limit = iter(rows()), csv.field_size_limit(2**31 - 1)
        try:
            while batch := list(islice(source, _BATCH)):
                for name, place in self.places.items():
                    chunks[name].append(pa.array([row[place] for row in batch], _TEXT))
        except csv.Error as error:
            if self.mark == "\t" and quoting != csv.QUOTE_NONE:  # in many TSV files a quote is just a letter
                return self.carefully(csv.QUOTE_NONE)
            raise InputError(
                f"{self.label}, line {start}: {error}. Mend or delete the line; "
                f"a value that holds {self.mark!r} or a quote must be in quotes."
            ) from None
        finally:
            csv.field_size_limit(limit)
        columns = {name: pa.chunked_array(parts, _TEXT).combine_chunks() for name, parts in chunks.items()}
        return columns, np.array(lines)

    def drop_bad_lines(self) -> list[int]:
        """Empties the lines that are no whole row on their own, and returns their numbers."""

        def width(line: bytes) -> int:
            try:
                rows = csv.reader([line.decode()], delimiter=self.mark, skipinitialspace=self.padded, strict=True)
                return len(next(rows, []))
            except csv.Error:
                return -1

        widths = dict(enumerate(map(width, self.data[self.offset :].splitlines()), self.line))
        named = max(place for place, name in enumerate(self.header) if name.strip()) + 1
        counts = Counter(widths.values())
        usual = max(range(named, len(self.header) + 1), key=counts.__getitem__)
        self.data, bad = without_lines(self.data, lambda number, _: widths.get(number, 0) not in (0, usual))
        return bad

    def _empty_lines(self) -> int:
        rows = self.data[self.offset :].splitlines()
        return sum(not row.strip(f" \t{self.mark}".encode()) for row in rows)

    def _swallows_rows(self, row: list[str]) -> bool:
        """Whether the further lines of a row look like rows themselves. In prose, a space follows a comma."""
        separator = re.escape(self.mark) + ("" if self.padded or self.mark == "\t" else "(?! )")
        further = [line for line in re.split(r"[\r\n]", self.mark.join(row))[1:] if line.strip()]
        whole = sum(len(re.findall(separator, line)) == len(row) - 1 for line in further)
        return whole > 0 and 2 * whole >= len(further)


def without_lines(data: bytes, is_bad: Callable[[int, bytes], bool]) -> tuple[bytes, list[int]]:
    """The text with its bad lines empty, so that the others keep their numbers; and the numbers of the bad ones."""
    lines = data.splitlines(keepends=True)
    bad = [number for number, line in enumerate(lines, 1) if is_bad(number, line)]
    for number in bad:
        lines[number - 1] = b"\r\n"
    return b"".join(lines), bad
