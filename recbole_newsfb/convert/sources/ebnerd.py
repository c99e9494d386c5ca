"""EB-NeRD, RecSys Challenge 2024: impressions with reading times, timed histories, and articles."""

from pathlib import PurePosixPath

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from recbole_newsfb.convert.cells import join_entities
from recbole_newsfb.convert.events import as_lists
from recbole_newsfb.convert.inputs import Inputs, Member
from recbole_newsfb.convert.lines import open_parquet, require_columns, split_of
from recbole_newsfb.convert.log import UNKNOWN, Log
from recbole_newsfb.convert.options import Options

ARTICLES, BEHAVIORS, HISTORY = "articles.parquet", "behaviors.parquet", "history.parquet"
_ID, _TIME, _IDS = pa.int64(), pa.timestamp("ms"), pa.list_(pa.int32())
# The publisher's name -> ours and its type. Totals of views and reading time are from the future: left out.
_COLUMNS = {
    ARTICLES: {
        "article_id": ("article_id", _ID),
        "published_time": ("published", _TIME),
        "category_str": ("category", pa.string()),
        "subcategory": ("subcategory", _IDS),
        "title": ("title", pa.string()),
        "subtitle": ("abstract", pa.string()),
        "ner_clusters": ("entities", pa.list_(pa.string())),
        "body": ("words", pa.large_string()),
    },
    BEHAVIORS: {
        "impression_id": ("impression_id", _ID),
        "impression_time": ("time", _TIME),
        "user_id": ("reader_id", _ID),
        "session_id": ("session_id", _ID),
        "article_ids_inview": ("shown", _IDS),
        "article_ids_clicked": ("chosen", _IDS),
        "device_type": ("device", _ID),
        "next_read_time": ("dwell", pa.float32()),  # read_time is of the page that showed the list
        # The test set asks for one fixed list to be ranked for many readers, some of it before it is published.
        "is_beyond_accuracy": ("never_shown", pa.bool_()),
    },
    HISTORY: {
        "user_id": ("reader_id", _ID),
        "article_id_fixed": ("article_id", _IDS),
        "impression_time_fixed": ("time", pa.list_(_TIME)),
        "read_time_fixed": ("dwell", pa.list_(pa.float32())),
    },
}
_REQUIRED = {ARTICLES: 1, BEHAVIORS: 5, HISTORY: 3}  # how many of the first columns


def read(inputs: Inputs, options: Options) -> Log:
    files = inputs.read(_choose, _parse)
    _number_histories(files)
    tables = {
        kind: pa.concat_tables(parts, promote_options="default")
        for kind in _COLUMNS
        if (parts := [table for name, table in files.items() if name.endswith(kind)])
    }
    if BEHAVIORS not in tables:
        raise inputs.missing(BEHAVIORS, "Give an EB-NeRD zip, or the folder that it unpacks to.")
    rows = tables[BEHAVIORS]
    log = Log(_clicks(rows), tables.get(ARTICLES), history=tables.get(HISTORY))
    log.impressions = rows.drop_columns(["chosen", "dwell"])
    if log.history is not None:
        # A later split's history tells again, at slightly later times, the clicks of the split before.
        restated = pc.greater_equal(log.history["time"], pc.min(rows["time"]))
        log.history = log.history.append_column("restated", restated)
    return log


def _number_histories(files: dict[str, pa.Table]) -> None:
    """A reader has one history in each split, which holds for all of their lists there."""
    first = 0
    for split in sorted({name.split("/")[0] for name in files}):
        readers = pa.array([], _ID)
        if f"{split}/{HISTORY}" in files:
            readers = files[f"{split}/{HISTORY}"]["reader_id"].unique()
        for name in files.keys() & {f"{split}/{HISTORY}", f"{split}/{BEHAVIORS}"}:
            numbers = pc.add(pc.index_in(files[name]["reader_id"], readers), pa.scalar(first, pa.int32()))
            files[name] = files[name].append_column("history", numbers.fill_null(UNKNOWN))
        first += len(readers)


def _choose(path: PurePosixPath) -> str | None:
    if path.name == ARTICLES:  # the test set has a table of its own
        return f"test/{ARTICLES}" if "testset" in path.parent.name else ARTICLES
    return f"{split_of(path) or path.parent.name}/{path.name}" if path.name in _COLUMNS else None


def _parse(member: Member) -> pa.Table:
    kind, label = member.path.name, str(member.path)
    wanted = _COLUMNS[kind]
    required = list(wanted)[: _REQUIRED[kind]]
    with open_parquet(member.whole(), label) as file:
        require_columns(file.schema_arrow.names, required, label)
        table = file.read([name for name in wanted if name in file.schema_arrow.names])
        table.validate(full=True)
        member.bad_lines.read[label] += len(table)
        table = _good_rows(table, required, member)
        columns = {
            ours: (table[name] if name in table.column_names else pa.chunked_array([pa.nulls(len(table))])).cast(
                cells, safe=False
            )
            for name, (ours, cells) in wanted.items()
        }
    if kind == ARTICLES:
        return _articles(columns)
    return _history(columns) if kind == HISTORY else _impressions(columns, member)


def _good_rows(table: pa.Table, required: list[str], member: Member) -> pa.Table:
    faults = {f"{name} has an empty value": _has_null(table[name]) for name in required}
    if member.path.name == HISTORY:
        lists = [column for column in table.drop_columns("user_id").columns if column.null_count < len(column)]
        lengths = np.array([pc.list_value_length(column).fill_null(0).to_numpy() for column in lists])
        faults["its lists differ in length"] = (lengths != lengths[:1]).any(axis=0)
    bad = np.zeros(len(table), bool)
    for problem, rows in faults.items():
        if count := int((rows & ~bad).sum()):
            fault = f"row {rows.argmax() + 1}: {problem}"
            member.bad_lines.add(str(member.path), fault, member.path.name == BEHAVIORS, count)
            bad |= rows
    return table.filter(~bad) if bad.any() else table


def _has_null(column: pa.ChunkedArray) -> np.ndarray:
    bad = column.is_null().to_numpy().copy()
    if pa.types.is_nested(column.type) and (entries := pc.list_flatten(column)).null_count:
        bad[pc.list_parent_indices(column).filter(entries.is_null()).to_numpy()] = True
    return bad


def _articles(columns: dict[str, pa.ChunkedArray]) -> pa.Table:
    words = pc.count_substring_regex(columns["words"], r"\S+")
    first = [ids[0] if ids else None for ids in columns["subcategory"].to_pylist()]
    changed = {
        "published": columns["published"].cast(pa.int64()),
        "subcategory": pa.array(first, pa.int32()),
        "abstract": pc.if_else(pc.equal(columns["abstract"], ""), None, columns["abstract"]),
        "entities": pa.array(map(join_entities, columns["entities"].to_pylist()), pa.string()),
        "words": pc.if_else(pc.greater(words, 0), words, None),
    }
    return pa.table(columns | changed)


def _history(columns: dict[str, pa.ChunkedArray]) -> pa.Table:
    lengths = pc.list_value_length(columns["article_id"]).to_numpy()
    flat: dict[str, pa.Array] = {"reader_id": np.repeat(columns["reader_id"].to_numpy(), lengths)}
    for name in ("article_id", "time", "dwell"):
        if columns[name].null_count < len(lengths) or name != "dwell":
            flat[name] = pc.list_flatten(columns[name])
    return pa.table(flat | {"time": flat["time"].cast(pa.int64())})


def _impressions(columns: dict[str, pa.ChunkedArray], member: Member) -> pa.Table:
    shown, chosen = columns["shown"].combine_chunks(), columns["chosen"].combine_chunks()
    labelled = chosen.is_valid().to_numpy(zero_copy_only=False)
    lengths = pc.list_value_length(shown).to_numpy() * labelled
    shown = shown.filter(labelled)
    pairs = np.repeat(np.arange(len(lengths), dtype=np.int64) << 32, lengths) + shown.flatten().to_numpy()
    clicked = pd.Series(pairs, copy=False).isin(_pairs(chosen)).to_numpy()
    prefix = member.name.split("/")[0]  # session ids are unique only within a split
    split = split_of(member.path) if labelled.any() else "test"
    changed = {
        "time": columns["time"].cast(pa.int64()),
        "impression_id": columns["impression_id"].cast(pa.string()),
        "session_id": pc.binary_join_element_wise(prefix, columns["session_id"].cast(pa.string()), "-"),
        "clicked": as_lists(clicked, lengths, known=labelled),
        "split": pa.repeat(pa.scalar(split, pa.string()), len(lengths)),
        "never_shown": columns["never_shown"].fill_null(False),
        "position": np.arange(len(lengths)),
    }
    return pa.table(columns | changed)


def _pairs(chosen: pa.ListArray) -> np.ndarray:
    """Each distinct (row, clicked article) as one number, in logged order."""
    rows = pc.list_parent_indices(chosen).filter(chosen.flatten().is_valid()).to_numpy()
    return pd.unique((rows.astype(np.int64) << 32) + chosen.flatten().drop_null().to_numpy())


def _clicks(rows: pa.Table) -> pa.Table:
    chosen = rows["chosen"].combine_chunks()
    source = pc.list_parent_indices(chosen).filter(chosen.flatten().is_valid()).to_numpy()
    clicks = rows.select(["session_id", "reader_id", "time", "device"]).take(source)
    # One reading time for several clicked articles belongs to none of them for sure.
    several = np.bincount(_pairs(chosen) >> 32, minlength=len(rows))[source] > 1
    ids = rows["impression_id"].cast(pa.int64()).to_numpy()[source]
    columns = {
        "article_id": chosen.flatten().drop_null(),
        "dwell": pc.if_else(several, None, rows["dwell"].take(source)),
        "impression": source.astype(np.int32),
        "order": (ids << 20) + np.arange(len(source)) - np.searchsorted(source, source),
    }
    return pa.table(dict(zip(clicks.column_names, clicks.columns, strict=True)) | columns)
