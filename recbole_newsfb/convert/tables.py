"""A user's clicks and articles, from a file or a DataFrame, as clean tables.

Ids are strings, times are int64 epoch milliseconds, and an optional column with no value is left out.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from recbole_newsfb.convert import cells
from recbole_newsfb.convert.cells import CODED
from recbole_newsfb.convert.inputs import Inputs
from recbole_newsfb.convert.layout import CONTEXT
from recbole_newsfb.convert.options import Options
from recbole_newsfb.convert.sheets import Sheet, Wanted, from_bytes, from_frame
from recbole_newsfb.convert.times import parse_times
from recbole_newsfb.errors import InputError

CLICKS = ("article_id", "time"), ("session_id", "reader_id", "dwell", "shown", *CONTEXT)
ARTICLES = ("article_id",), ("published", "category", "subcategory", "title", "words")
Source: TypeAlias = str | Path | pd.DataFrame | Sheet


def read_clicks(source: Source, options: Options | None = None) -> pa.Table:
    """article_id, time, session_id or reader_id or both, and optionally dwell, shown and context."""
    options = options or Options()
    return _decoded(coded_clicks(_sheet(source, Wanted(*CLICKS, options.columns), "clicks"), options))


def coded_clicks(sheet: Sheet, options: Options) -> pa.Table:
    """As `read_clicks`, with strings dictionary-encoded to save memory. Uses up the sheet."""
    who = [name for name in ("session_id", "reader_id") if name in sheet.columns]
    if not who:
        raise InputError(f"{sheet.label}: no column session_id or reader_id. Name yours with --column reader_id=YOURS.")
    key = next((name for name in who if sheet.columns[name].null_count < len(sheet.columns[name])), who[0])
    columns = _parse(sheet, options, required=(key, "article_id", "time"))
    if "shown" in sheet.columns:
        with sheet.locating("shown"):
            shown = cells.parse_lists(sheet.columns["shown"], columns["article_id"].dictionary)
        if len(shown.values):
            columns["shown"] = shown
    if "dwell" in columns:
        columns["dwell"] = pc.divide(columns["dwell"], 1000.0 if options.dwell_in_ms else 1.0)
        if (usual := np.nanmedian(columns["dwell"].to_numpy(zero_copy_only=False))) > 3600:
            raise InputError(
                f"{sheet.label}: dwell is in seconds, and its median is {usual:,.0f}. "
                "If it holds milliseconds, give --dwell-in-ms."
            )
    return pa.table(columns)


def read_articles(source: Source, options: Options | None = None) -> pa.Table:
    """article_id, and optionally published, category, subcategory, title and words. Rows keep their order."""
    options = options or Options()
    sheet = _sheet(source, Wanted(*ARTICLES, options.columns), "articles")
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


def _sheet(source: Source, wanted: Wanted, label: str) -> Sheet:
    if isinstance(source, Sheet):
        return source
    if isinstance(source, pd.DataFrame):
        return from_frame(source, wanted, label)
    return read_sheet(Inputs([]), Path(source), wanted)


def _parse(sheet: Sheet, options: Options, required: tuple[str, ...]) -> dict[str, pa.Array]:
    times = partial(parse_times, zone=options.time_zone, pattern=options.time_format)
    ids = partial(cells.parse_ids, typed=sheet.delimited)
    parsers: dict[str, Callable[[pa.Array], pa.Array]] = {
        **dict.fromkeys(("article_id", "session_id", "reader_id"), ids),
        **dict.fromkeys(("time", "published"), times),
        **dict.fromkeys(("category", "subcategory", *CONTEXT), cells.parse_labels),
        "title": cells.parse_text,
        "dwell": cells.parse_numbers,
        "words": partial(cells.parse_numbers, whole=True),
    }
    columns = {}
    for name in filter(sheet.columns.__contains__, parsers):
        with sheet.locating(name):
            column = parsers[name](sheet.columns[name])
            if name in required:
                cells.refuse(sheet.columns[name], column.is_null(), "is missing. Fill it in or delete the row.")
        del sheet.columns[name]
        if name in required or column.null_count < len(column):
            columns[name] = column
    return columns
