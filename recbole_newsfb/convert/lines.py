"""Parse a publisher's files in large blocks, and still name the line that is wrong."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import PurePosixPath
from typing import TypeVar

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from recbole_newsfb.convert.inputs import BLOCK, Member
from recbole_newsfb.errors import InputError
from recbole_newsfb.limits import MAX_CLICKS, check_size

T = TypeVar("T")
BOM = b"\xef\xbb\xbf"
_SPLITS = {"train": "train", "dev": "valid", "valid": "valid", "test": "test"}


def parse_blocks(
    member: Member, parse: Callable[[bytes], T], expected: str, line: int = 1, clicks: bool = True
) -> Iterator[T]:
    """Apply `parse` to blocks of whole lines. It raises ValueError if any one line in a block is bad.

    Bad lines are left out and counted: as rows of the log, unless the file holds something other than `clicks`.
    """
    file, tally = str(member.path), member.bad_lines

    def good_parts(block: bytes, line: int) -> Iterator[T]:
        """A block that fails is halved until its bad lines stand alone."""
        try:
            if block and not block.isspace():
                yield parse(block)
            return
        except (ValueError, OverflowError) as error:
            fault = f"line {line}: {_reason(error)}. Expected {expected}"
        half = block.find(b"\n", len(block) // 2, -1) + 1 or block.rfind(b"\n", 0, -1) + 1
        if half:
            yield from good_parts(block[:half], line)
            yield from good_parts(block[half:], line + block.count(b"\n", 0, half))
        elif block.endswith(b"\n"):
            tally.add(file, fault, clicks)
        else:
            raise InputError(f"{file}, {fault}. The file seems to be cut off. Download it again, or delete the line.")

    while block := member.stream.read(BLOCK) + member.stream.readline(BLOCK):
        lines = block.count(b"\n")
        tally.read[file] += lines
        yield from good_parts(block.removeprefix(BOM) if line == 1 else block, line)
        line += lines
        check_size(line, MAX_CLICKS, f"lines in {file}")


def _reason(error: Exception) -> str:
    reason = re.sub(r"Row #\d+: |In CSV column #\d+: |CSV (parse error: |conversion )", "", str(error))
    return _one_line(reason.split(". Write")[0])


def read_delimited(
    block: bytes, names: list[str], types: dict[str, pa.DataType], required: list[str], delimiter: str = ","
) -> pa.Table:
    """The columns in `types`, from lines without a header. Only commas come with quoting."""
    if delimiter == "," and b'"' in block and any(line.count(b'"') % 2 for line in block.split(b"\n")):
        raise ValueError("a quote is not closed")  # it would swallow the lines up to the next one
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
