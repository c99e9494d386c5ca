"""Parse a publisher's text file in large blocks, and still name the line that is wrong."""

import re
from collections.abc import Callable, Iterator
from typing import TypeVar

import pyarrow as pa
import pyarrow.csv

from recbole_newsfb.convert.inputs import BLOCK, Member
from recbole_newsfb.errors import InputError

T = TypeVar("T")
CODED = pa.dictionary(pa.int32(), pa.string())  # strings that repeat
_BOM = b"\xef\xbb\xbf"


def parse_blocks(member: Member, parse: Callable[[bytes], T], expected: str, line: int = 1) -> Iterator[T]:
    """Apply `parse` to blocks of whole lines. It raises ValueError if any one line in a block is bad."""
    while block := member.stream.read(BLOCK) + member.stream.readline(BLOCK):
        if line == 1:
            block = block.removeprefix(_BOM)
        try:
            if block and not block.isspace():
                yield parse(block)
        except ValueError as error:
            offset, reason = _first_bad_line(block.split(b"\n"), parse, error)
            raise InputError(
                f"{member.path}, line {line + offset}: {reason}. Expected {expected}. "
                "Mend or delete the line, or download the file again."
            ) from None
        line += block.count(b"\n")


def _first_bad_line(
    lines: list[bytes], parse: Callable[[bytes], object], error: Exception
) -> tuple[int, str]:
    low, high = 0, len(lines)
    while high - low > 1:
        middle = (low + high) // 2
        try:
            if (half := b"\n".join(lines[low:middle])).strip():
                parse(half + b"\n")
            low = middle
        except ValueError as found:
            high, error = middle, found
    reason = re.sub(r"Row #\d+: |In CSV column #\d+: |CSV (parse error: |conversion )", "", str(error))
    return low, "".join(c if c.isprintable() else " " for c in reason[:160]).rstrip(". ")


def read_delimited(
    block: bytes, names: list[str], types: dict[str, pa.DataType], required: list[str], delimiter: str = ","
) -> pa.Table:
    """The columns in `types`, from lines without a header. Only commas come with quoting."""
    table = pyarrow.csv.read_csv(
        pa.BufferReader(block),
        pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(block) + 1),
        pyarrow.csv.ParseOptions(delimiter=delimiter, quote_char='"' if delimiter == "," else False),
        pyarrow.csv.ConvertOptions(
            column_types=types, include_columns=list(types), null_values=[""], strings_can_be_null=True
        ),
    )
    for name in required:
        if table[name].null_count:
            raise ValueError(f"{name} is empty")
    return table


def read_header(member: Member, required: list[str]) -> list[str]:
    """The column names on a CSV file's first line."""
    text = member.stream.readline(BLOCK).decode("utf-8-sig", errors="replace")
    names = [name.strip().strip('"') for name in text.split(",")]
    for name in required:
        if name not in names:
            raise InputError(f"{member.path}, line 1: no column {name}. Give the publisher's file unchanged.")
    return names
