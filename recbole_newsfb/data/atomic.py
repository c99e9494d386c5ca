"""Reading an atomic file that was written by hand. RecBole's splits and our protocols share this reader."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recbole_newsfb.convert.cells import blank, cast, known_text, refuse
from recbole_newsfb.convert.delimited import Body
from recbole_newsfb.convert.sheets import Sheet
from recbole_newsfb.errors import InputError, check_exists, suggest
from recbole_newsfb.limits import check_memory

ENCODING = "utf-8-sig"  # UTF-8, with or without the mark that spreadsheets put first


@dataclass(frozen=True)
class AtomicFile:
    path: Path
    separator: str = "\t"
    encoding: str = ENCODING

    @cached_property
    def types(self) -> dict[str, str]:
        """RecBole's type of each column, in the header's order."""
        check_exists(self.path)
        with self.path.open(encoding=self.encoding, errors="replace") as file:
            fields = file.readline().rstrip("\n").split(self.separator)
        types = {}
        for field in fields:
            if not (found := re.fullmatch(r"([^:]+):((?:token|float)(?:_seq)?)", field)):
                raise InputError(
                    f"{self.path}, line 1: cannot read {field[:60]!r}. Write each column as name:type, such as "
                    f"item_id:token, with {self.separator!r} between them, or set field_separator."
                )
            if found[1] in types:
                raise InputError(f"{self.path}, line 1: two columns are {found[1]}. Rename one.")
            types[found[1]] = found[2]
        return types

    def require(self, column: str, key: str) -> None:
        """`key` is the setting that names the column."""
        if column not in self.types:
            hint = suggest(str(column), self.types, f"It has {', '.join(self.types)}.")
            raise InputError(f"{self.path}, line 1: no column '{column}'. {hint} Add it, or change {key}.")

    def read(self, names: list[str]) -> Sheet:
        """Columns of type float as numbers, and the others as text. An empty cell is null, and NA is a good id."""
        header = list(self.types)
        places = {name: header.index(name) for name in names}
        data = self._as_utf8()
        below_header = re.match(rb"[^\r\n]*(\r\n|\r|\n)?", data)
        assert below_header
        body = Body(data, below_header.end(), 2, self.separator, header, places, False, str(self.path))
        columns, lines = body.quickly() or body.carefully()
        sheet = Sheet(str(self.path), {}, header, [], lines)
        for name, column in columns.items():
            sheet.columns[name] = text = column.cast(pa.string())
            with sheet.locating(name):
                if self.types[name] == "float":
                    sheet.columns[name] = parse_floats(text)
                else:
                    sheet.columns[name] = blank(text, pc.equal(text, ""))
        return sheet

    def _as_utf8(self) -> bytes:
        check_memory(4 * self.path.stat().st_size, f"Loading {self.path}", "Take a shorter period.")
        data = self.path.read_bytes()
        try:
            return data if data.isascii() else data.decode(self.encoding).encode()
        except UnicodeDecodeError as error:
            line = data.count(b"\n", 0, error.start) + 1
            raise InputError(
                f"{self.path}, line {line}: cannot decode it. Save it as UTF-8, or set encoding."
            ) from None


def inter_paths(folder: Path, parts: list[str] | tuple[str, ...] | None) -> list[Path]:
    """NAME.inter, or the files of RecBole's `benchmark_filename`."""
    suffixes = [f"{part}.inter" for part in parts] if parts else ["inter"]
    return [folder / f"{folder.name}.{suffix}" for suffix in suffixes]


def parse_floats(cells: pa.Array) -> pa.Array:
    """Null where a cell is empty, or says NA or the like."""
    numbers = cast(known_text(cells), pa.float64(), "is not a number. Mend it.")
    refuse(cells, pc.is_inf(numbers), "is infinite. Mend it, or leave it empty.")
    return numbers


def split_cells(cells: pa.Array, separator: str) -> tuple[pa.Array, np.ndarray]:
    """All entries of a column of sequences, and how many each row has."""
    lists = pc.split_pattern(cells.fill_null(""), separator)
    filled = pc.not_equal(lists.flatten(), "")
    owners = pc.list_parent_indices(lists).filter(filled).to_numpy()
    return lists.flatten().filter(filled), np.bincount(owners, minlength=len(cells))


def labelled_as_clicks(sheet: Sheet, name: str, least: float | None = None) -> np.ndarray:
    """Which rows have a label above 0, or a value of at least `least`."""
    with sheet.locating(name):
        values = cast(sheet.columns[name], pa.float64(), "is not a number. Write 0 or 1, or name it in unused_col.")
    clicked = pc.greater(values, 0) if least is None else pc.greater_equal(values, least)
    return clicked.fill_null(False).to_numpy(zero_copy_only=False)
