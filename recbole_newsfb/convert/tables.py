"""A user's clicks and articles, from a file or a DataFrame, as clean tables.

Ids are strings, times are int64 epoch milliseconds, and an optional column with no value is left out.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from recbole_newsfb.convert import cells
from recbole_newsfb.convert.badlines import FEW
from recbole_newsfb.convert.cells import CODED
from recbole_newsfb.convert.inputs import Inputs
from recbole_newsfb.convert.layout import CONTEXT
from recbole_newsfb.convert.options import Options
from recbole_newsfb.convert.sheets import Sheet, Wanted, from_bytes, from_frame
from recbole_newsfb.convert.times import parse_times
from recbole_newsfb.errors import InputError

_WHO = ("session_id", "reader_id")
_SAMPLE = 1_000_000  # reading times, whose median tells their unit
_FLAGS = ("clicked", "liked", "disliked")
CLICKS = ("article_id", "time"), (*_WHO, "dwell", "shown", *_FLAGS, "label", "impression_id", *CONTEXT)
SPLIT_CLICKS = ("article_id",), ("time", *CLICKS[1])
ARTICLES = ("article_id",), ("published", "category", "subcategory", "title", "abstract", "entities", "words")
Source: TypeAlias = str | Path | pd.DataFrame | Sheet


def read_clicks(source: Source, options: Options | None = None) -> pa.Table:
    """article_id, time, session_id or reader_id or both, and whichever optional columns have values."""
    options = options or Options()
    sheet = sheet_of(source, Wanted(*CLICKS, options.columns), "clicks")
    table = coded_clicks(sheet, options)
    who = [name for name in _WHO if name in table.column_names]
    key = next((name for name in who if table[name].null_count < len(table)), who[0])
    sheet.require(key, table[key].combine_chunks())
    return _decoded(table.drop_columns([name for name in who if name != key and table[name].null_count == len(table)]))


def coded_clicks(sheet: Sheet, options: Options) -> pa.Table:
    """A row for each good one of the sheet, which is used up. Strings are dictionary-encoded, and placeholders null."""
    if not set(_WHO) & set(sheet.columns):
        raise InputError(f"{sheet.label}: no column session_id or reader_id. Name yours with --column reader_id=YOURS.")
    _settle_kind(sheet)
    columns = _parse(sheet, options, required=("article_id", "time"), kept=(*_WHO, "clicked"))
    if "clicked" in columns and columns["clicked"].null_count:
        if not pc.all(columns["clicked"]).as_py():  # an empty cell is a no only where there is no other
            sheet.require("clicked", columns["clicked"])
        columns["clicked"] = columns["clicked"].fill_null(False)
    if "shown" in sheet.columns:
        shown = sheet.parsed("shown", partial(cells.parse_lists, known_ids=columns["article_id"].dictionary))
        if len(shown.values):
            columns["shown"] = shown
    if "dwell" in columns:
        columns["dwell"] = pc.divide(columns["dwell"], 1000.0 if options.dwell_in_ms else 1.0)
        read = (columns["dwell"].filter(columns["clicked"]) if "clicked" in columns else columns["dwell"]).drop_null()
        if (
            len(read) > (FEW if sheet.lenient else 0)
            and (usual := np.median(read.to_numpy()[:: len(read) // _SAMPLE + 1])) > 3600
        ):
            raise InputError(
                f"{sheet.label}: dwell is in seconds, and its median is {usual:,.0f}. "
                "If it holds milliseconds, give --dwell-in-ms."
            )
    table = pa.table(columns)
    if not (sheet.bad_rows or sheet.bad_lines):
        return table
    sheet.fault = sheet.fault or f"{sheet.label}, line {min(sheet.bad_lines)}: not a whole row of UTF-8 text."
    if len(sheet.bad_rows) == len(table) and len(table) + len(sheet.bad_lines) > FEW:  # the fault is the table's
        raise InputError(sheet.fault)
    return table.filter(~np.isin(np.arange(len(table)), list(sheet.bad_rows)))


def _settle_kind(sheet: Sheet) -> None:
    """A row is a click, or else an article shown. RecBole's `label` says which, but the name has other uses too."""
    columns = sheet.columns
    if "label" in columns and not {"clicked", "shown"} & set(columns):
        trial = replace(sheet, bad_rows=set())
        with suppress(InputError):
            flags = trial.parsed("label", cells.parse_flags)
            if len(flags) - flags.null_count > len(trial.bad_rows):
                columns["clicked"] = columns.pop("label")
    if {"clicked", "shown"} <= set(columns):
        raise InputError(
            f"{sheet.label} has both shown and clicked. Give a row for each click with its list in shown, "
            "or a row for each article shown with clicked."
        )
    unused = ["label"] if {"clicked", "shown"} & set(columns) else ["label", "impression_id"]
    sheet.ignored += [name for name in unused if columns.pop(name, None) is not None]


def read_articles(source: Source, options: Options | None = None) -> pa.Table:
    """article_id, and whichever optional columns have values. Rows keep their order."""
    options = options or Options()
    sheet = sheet_of(source, Wanted(*ARTICLES, options.columns), "articles")
    columns = _parse(sheet, options, required=("article_id",))
    ids = columns["article_id"].dictionary_decode()
    totals = pc.match_substring_regex(ids, r"^(grand )?(total|sum)s?:?$", ignore_case=True)
    for name in {"published", "title", "category"} & set(columns):
        totals = pc.and_(totals, columns[name].is_null())
    with sheet.locating("article_id"):
        cells.refuse(ids, totals, "is a row of totals. Delete it.")
    return _decoded(pa.table(columns))


def read_sheet(inputs: Inputs, path: Path, wanted: Wanted) -> Sheet:
    """The one table at `path`, which may be compressed."""
    sheets = inputs.read(
        lambda file: file.name,
        lambda member: from_bytes(member.whole(), wanted, str(member.path)),
        [path],
    )
    if len(sheets) != 1:
        raise InputError(f"{path} holds {len(sheets)} files. Give one table.")
    return sheets.popitem()[1]


def _decoded(table: pa.Table) -> pa.Table:
    kinds = {CODED: pa.string(), pa.list_(CODED): pa.list_(pa.string())}
    return table.cast(pa.schema({field.name: kinds.get(field.type, field.type) for field in table.schema}))


def sheet_of(source: Source, wanted: Wanted, label: str) -> Sheet:
    if isinstance(source, Sheet):
        return source
    if isinstance(source, pd.DataFrame):
        return from_frame(source, wanted, label)
    return read_sheet(Inputs([]), Path(source), wanted)


def _parse(
    sheet: Sheet, options: Options, required: tuple[str, ...], kept: tuple[str, ...] = ()
) -> dict[str, pa.Array]:
    """Empty columns are left out, unless they are `kept`."""
    times = partial(parse_times, zone=options.time_zone, pattern=options.time_format)
    ids = partial(cells.parse_ids, typed=sheet.delimited)
    parsers: dict[str, Callable[[pa.Array], pa.Array]] = {
        "article_id": ids,
        **dict.fromkeys((*_WHO, "impression_id"), partial(ids, placeholders=True)),
        **dict.fromkeys(_FLAGS, cells.parse_flags),
        **dict.fromkeys(("time", "published"), times),
        **dict.fromkeys(("category", "subcategory", *CONTEXT), cells.parse_labels),
        **dict.fromkeys(("title", "abstract"), cells.parse_text),
        "entities": cells.parse_entities,
        "dwell": partial(_parse_dwell, in_ms=options.dwell_in_ms),
        "words": partial(cells.parse_numbers, whole=True),
    }
    columns = {}
    for name in filter(sheet.columns.__contains__, parsers):
        column = sheet.parsed(name, parsers[name])
        if name in required:
            sheet.require(name, column)
        del sheet.columns[name]
        if name in (*required, *kept) or column.null_count < len(column):
            columns[name] = column
    return columns


def _parse_dwell(values: pa.Array, in_ms: bool) -> pa.Array:
    """A DataFrame's or a Parquet file's durations have a unit of their own."""
    if pa.types.is_duration(values.type):
        values = pc.divide(values.cast(pa.duration("ms"), safe=False).cast(pa.int64()), 1.0 if in_ms else 1000.0)
    return cells.parse_numbers(values)
