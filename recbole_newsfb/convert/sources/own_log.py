"""A newsroom's own clicks, in one file or many, with an optional table of articles."""

import os
from pathlib import PurePosixPath

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recbole_newsfb.convert.events import UNKNOWN, as_lists
from recbole_newsfb.convert.inputs import Inputs, Member, located
from recbole_newsfb.convert.log import Log
from recbole_newsfb.convert.options import Options
from recbole_newsfb.convert.sessions import unused_mark
from recbole_newsfb.convert.sheets import Wanted, from_bytes, plain
from recbole_newsfb.convert.tables import ARTICLES, CLICKS, coded_clicks, read_articles, read_sheet
from recbole_newsfb.convert.times import check_zone
from recbole_newsfb.errors import InputError, suggest

_SUFFIXES = (".csv", ".tsv", ".jsonl", ".ndjson", ".json", ".parquet")


def read(inputs: Inputs, options: Options) -> Log:
    check_zone(options.time_zone)
    ours = [name for names in (*CLICKS, *ARTICLES) for name in names]
    for name in set(options.columns.values()) - set(ours):
        raise InputError(f"--column: unknown name '{name}'. {suggest(name, ours, 'Use ' + ', '.join(ours))}")
    base = os.path.commonpath([located(path).parent for path in inputs.paths])
    others = Inputs([path for path in (options.articles, options.vectors) if path])
    used: set[str] = set()
    ignored: set[str] = set()

    def choose(path: PurePosixPath) -> str | None:
        if inputs.named(path) or (path.suffix.lower() in _SUFFIXES and not others.named(path)):
            return f"clicks/{path.relative_to(base)}"
        return None

    def parse(member: Member) -> pa.Table:
        sheet = from_bytes(member.whole(), Wanted(*CLICKS, options.columns), str(member.path))
        used.update(map(plain, sheet.header))
        ignored.update(sheet.ignored)
        return coded_clicks(sheet, options)

    articles = None
    if options.articles:  # first: it is small, and its faults should not wait for the clicks
        sheet = read_sheet(inputs, options.articles, Wanted(*ARTICLES, options.columns))
        used.update(map(plain, sheet.header))
        ignored.update(sheet.ignored)
        articles = read_articles(sheet, options)
    files = inputs.read(choose, parse)
    if not files:
        raise inputs.missing("CSV, TSV, JSON Lines or Parquet file", "Give the file of clicks itself.")
    for theirs, name in options.columns.items():
        if plain(theirs) not in used:
            raise InputError(f"--column {name}={theirs}: no file has that column. {suggest(theirs, ignored)}")
    keyed = {name for name, table in files.items() if "session_id" in table.column_names and len(table)}
    if unkeyed := keyed and [name for name in files if name not in keyed and len(files[name])]:
        raise InputError(f"{min(keyed)} has session ids, and {unkeyed[0]} has none. Convert them apart.")

    tables = [table for table in files.values() if len(table)] or list(files.values())
    log = Log(pa.concat_tables(tables, promote_options="default"), articles)
    log.sessions = "provider" if keyed else "idle"
    log.config["time_zone"] = options.time_zone or "UTC"
    log.notes["ignored_columns"] = sorted(name.strip() for name in ignored)
    if articles is not None and len(log.clicks):
        _check_overlap(log.clicks["article_id"], articles["article_id"], str(options.articles))
    if keyed and "reader_id" in log.clicks.column_names:
        _separate_readers(log)
    if "shown" in log.clicks.column_names:
        _add_impressions(log)
    else:
        log.config["protocols"] = {"news": {}}
    return log


def _check_overlap(clicked: pa.ChunkedArray, listed: pa.ChunkedArray, label: str) -> None:
    if not pc.any(pc.is_in(listed, clicked.combine_chunks().dictionary)).as_py():
        raise InputError(
            f"{label} lists no clicked article, such as {clicked[0].as_py()!r}. Spell the ids alike in both."
        )


def _separate_readers(log: Log) -> None:
    """Many systems number sessions for each reader, so that an id alone would merge strangers."""
    sessions, readers = (log.clicks[name].combine_chunks() for name in ("session_id", "reader_id"))
    session, reader = sessions.indices.to_numpy(), readers.indices.fill_null(UNKNOWN).to_numpy()
    some_reader = np.full(len(sessions.dictionary), UNKNOWN, np.int32)
    np.maximum.at(some_reader, session, reader)
    shared = np.unique(session[(reader != some_reader[session]) & (reader != UNKNOWN)])
    if len(shared):
        log.repaired["session_id_shared_by_readers"] += len(shared)
        mark, ids = unused_mark(sessions.dictionary, "/"), sessions.dictionary_decode()
        apart = pc.binary_join_element_wise(readers.dictionary_decode().fill_null(""), ids, mark)
        ids = pc.if_else(np.isin(session, shared), apart, ids)
        log.clicks = log.clicks.drop_columns("session_id").append_column("session_id", ids)


def _add_impressions(log: Log) -> None:
    """Each row's list is one impression. The clicked article ends the list, if the list lacks it."""
    listing = pc.list_value_length(log.clicks["shown"]).fill_null(0).to_numpy() > 0
    rows = log.clicks.filter(listing).combine_chunks()
    clicked, lengths = rows["article_id"].cast(pa.string()), pc.list_value_length(rows["shown"]).to_numpy()
    coded = pa.chunked_array([*rows["article_id"].chunks, *pc.list_flatten(rows["shown"]).chunks]).combine_chunks()
    target, shown = np.split(coded.indices.to_numpy(), [len(rows)])
    ends = np.cumsum(lengths)
    lacking = ~np.logical_or.reduceat(shown == np.repeat(target, lengths), ends - lengths)
    shown, lengths = np.insert(shown, ends[lacking], target[lacking]), lengths + lacking
    log.repaired["clicked_article_added_to_its_list"] += int(lacking.sum())

    impressions = rows.drop_columns([name for name in ("shown", "dwell") if name in rows.column_names])
    columns = {
        "order": pc.rank(clicked, tiebreaker="dense"),
        "shown": as_lists(pa.DictionaryArray.from_arrays(shown, coded.dictionary), lengths),
        "clicked": as_lists(shown == np.repeat(target, lengths), lengths),
    }
    log.impressions = pa.table({n: impressions[n] for n in impressions.column_names if n != "article_id"} | columns)
    source = np.where(listing, np.cumsum(listing) - 1, UNKNOWN).astype(np.int32)
    log.clicks = log.clicks.drop_columns("shown").append_column("impression", pa.array(source))
