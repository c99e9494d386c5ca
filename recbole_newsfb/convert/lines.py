"""Parse a publisher's files in large blocks, and still name the line that is wrong."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import PurePosixPath
from typing import TypeVar

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from recbole_newsfb.convert.cells import first_failure
from recbole_newsfb.convert.inputs import BLOCK, Member
from recbole_newsfb.errors import InputError
from recbole_newsfb.limits import MAX_CLICKS, check_size

T = TypeVar("T")
BOM = b"\xef\xbb\xbf"
_SPLITS = {"train": "train", "dev": "valid", "valid": "valid", "test": "test"}


def parse_blocks(member: Member, parse: Callable[[bytes], T], expected: str, line: int = 1) -> Iterator[T]:
    """Apply `parse` to blocks of whole lines. It raises ValueError if any one line in a block is bad."""
    while block := member.stream.read(BLOCK) + member.stream.readline(BLOCK):
        if line == 1:
            block = block.removeprefix(BOM)
        try:
            if block and not block.isspace():
                yield parse(block)
        except (ValueError, OverflowError) as error:
            offset, reason = _first_bad_line(block.split(b"\n"), parse, error)
            raise InputError(
                f"{member.path}, line {line + offset}: {reason}. Expected {expected}. "
                "Mend or delete the line, or download the file again."
            ) from None
        line += block.count(b"\n")
        check_size(line, MAX_CLICKS, f"lines in {member.path}")


def _first_bad_line(lines: list[bytes], parse: Callable[[bytes], object], error: Exception) -> tuple[int, str]:
    errors = [error]

    def attempt(start: int, stop: int) -> None:
        try:
            if (part := b"\n".join(lines[start:stop])).strip():
                parse(part + b"\n")
        except (ValueError, OverflowError) as found:
            errors.append(found)
            raise ValueError from None

    offset = first_failure(len(lines), attempt)
    reason = re.sub(r"Row #\d+: |In CSV column #\d+: |CSV (parse error: |conversion )", "", str(errors[-1]))
    return offset, _one_line(reason.split(". Write")[0])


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
    require_columns(names, required, f"{member.path}, line 1")
    return names


def require_columns(names: list[str], required: list[str], label: str) -> None:
    for name in required:
        if name not in names:
            raise InputError(f"{label}: no column {name}. Give the publisher's file unchanged.")


@contextmanager
def open_parquet(data: bytes, label: str) -> Iterator[pq.ParquetFile]:
    try:
        yield pq.ParquetFile(pa.BufferReader(data))
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        raise InputError(f"{label} is cut off or damaged ({_one_line(str(error))}). Fetch it again.") from None


def split_of(path: PurePosixPath) -> str | None:
    """The publisher's split, from the name of the folder or archive that holds a file."""
    found = re.findall("|".join(_SPLITS), path.parent.name.lower())
    return _SPLITS[found[-1]] if found else None


def _one_line(text: str) -> str:
    return "".join(c if c.isprintable() else " " for c in text[:160]).rstrip(". ")
