"""MIND, Wu et al. 2020: impressions with labels, untimed histories, and the articles' text.

As in Gong and Zhu 2022, a session is the clicks of one impression. The publisher shuffled each list, so
their order is arbitrary.
"""

import re
from functools import partial
from pathlib import PurePosixPath

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from recbole_newsfb.convert.cells import join_entities
from recbole_newsfb.convert.events import as_lists
from recbole_newsfb.convert.inputs import Inputs, Member
from recbole_newsfb.convert.lines import parse_blocks, read_delimited, split_of
from recbole_newsfb.convert.log import Log
from recbole_newsfb.convert.options import Options
from recbole_newsfb.convert.times import parse_times

BEHAVIORS, NEWS = "behaviors.tsv", "news.tsv"
_COLUMNS = ["impression_id", "reader_id", "time", "history", "shown"]
_NEWS_COLUMNS = ["article_id", "category", "subcategory", "title", "abstract", "entities"]
_ENTITY = re.compile(r'WikidataId"+: *"+(Q\d+)')


def read(inputs: Inputs, options: Options) -> Log:
    files = inputs.read(_choose, _parse)
    logs = [table for name, table in files.items() if name.endswith(BEHAVIORS) and table]
    if not logs:
        raise inputs.missing(BEHAVIORS, "Give MIND's zips, or the folder that holds them.")
    news = [table for name, table in files.items() if name.endswith(NEWS) and table]
    rows = pa.concat_tables(logs)
    articles = pa.concat_tables(news).group_by(_NEWS_COLUMNS).aggregate([]) if news else None
    history, numbers = _history(rows)
    return Log(
        _clicks(rows),
        articles,
        impressions=rows.drop_columns("history").append_column("history", pa.array(numbers, pa.int32())),
        history=history,
        derive_dwell=False,
        derived={"published"},
    )


def _choose(path: PurePosixPath) -> str | None:
    return f"{split_of(path) or path.parent.name}/{path.name}" if path.name in (BEHAVIORS, NEWS) else None


def _parse(member: Member) -> pa.Table | None:
    if member.path.name == NEWS:
        blocks = list(parse_blocks(member, _news, "id, category, subcategory and title, between tabs", clicks=False))
        return pa.concat_tables(blocks) if blocks else None
    first = member.stream.peek(1).lstrip().split(b"\n")[0]  # type: ignore[attr-defined]
    names = _COLUMNS[1:] if first.count(b"\t") == 3 else _COLUMNS  # an early release has no impression id
    expected = "impression id, user, time, history and impressions, between tabs"
    blocks = list(parse_blocks(member, partial(_behaviors, names), expected))
    if not blocks:
        return None
    table = pa.concat_tables(blocks)
    position = pa.array(np.arange(len(table)))
    if "impression_id" not in names:
        table = table.add_column(0, "impression_id", pc.add(position, 1).cast(pa.string()))
    split = split_of(member.path) if table["clicked"].null_count < len(table) else "test"
    session = pc.binary_join_element_wise(member.name.split("/")[0], table["impression_id"], "-")
    table = table.append_column("session_id", session).append_column("position", position)
    return table.append_column("split", pa.repeat(pa.scalar(split, pa.string()), len(table)))


def _news(block: bytes) -> pa.Table:
    rows = [_article(line) for line in block.decode().split("\n") if line.strip()]
    return pa.table({name: pa.array([row[at] for row in rows], pa.string()) for at, name in enumerate(_NEWS_COLUMNS)})


def _article(line: str) -> list[str | None]:
    """After the abstract come the URL, and the entities of the title and of the abstract."""
    cells = line.rstrip("\r").split("\t", 5)
    if len(cells) < 4 or not cells[0]:
        raise ValueError("a field is missing")
    *texts, rest = cells + [""] * (6 - len(cells))
    return [*(text or None for text in texts), join_entities(_ENTITY.findall(rest))]


def _behaviors(names: list[str], block: bytes) -> pa.Table:
    required = [name for name in names if name != "history"]
    table = read_delimited(block, names, dict.fromkeys(names, pa.string()), required, "\t")
    columns = {name: table[name].combine_chunks() for name in names}
    columns["time"] = parse_times(columns["time"], pattern="%m/%d/%Y %I:%M:%S %p")
    if columns["time"].null_count:
        raise ValueError("the time is missing")

    lists = pc.ascii_split_whitespace(pc.ascii_trim_whitespace(columns["shown"]))
    lengths = pc.list_value_length(lists).to_numpy()
    entries = lists.flatten().dictionary_encode()  # few are distinct, so each is taken apart once
    parts = pc.extract_regex(entries.dictionary, r"^(?P<id>[^-]+)(?P<label>-[01])?$")
    if parts.null_count:
        raise ValueError(f"{entries.dictionary.filter(parts.is_null())[0].as_py()!r} is not like N123-1")
    codes = entries.indices.to_numpy()
    marked, clicked = (
        np.asarray(test)[codes]
        for test in (pc.not_equal(parts.field("label"), ""), pc.equal(parts.field("label"), "-1"))
    )
    marks = np.add.reduceat(marked, np.cumsum(lengths) - lengths, dtype=np.int64)
    if ((marks > 0) & (marks < lengths)).any():
        raise ValueError("only some of the articles have a label")
    ids = parts.field("id").dictionary_encode()
    columns["shown"] = as_lists(ids.take(codes), lengths)
    columns["clicked"] = as_lists(clicked[marked], marks, known=marks > 0)
    columns["history"] = columns["history"].dictionary_encode()
    return pa.table(columns)


def _clicks(rows: pa.Table) -> pa.Table:
    labelled = np.flatnonzero(rows["clicked"].is_valid())
    flags = pc.list_flatten(rows["clicked"])
    places = pc.indices_nonzero(flags).to_numpy().astype(np.int64)
    ends = np.cumsum(pc.list_value_length(rows["clicked"]).drop_null().to_numpy())
    source = labelled[np.searchsorted(ends, places, "right")]
    clicks = rows.select(["session_id", "reader_id", "time"]).take(source)
    articles = pc.list_flatten(rows["shown"].filter(rows["clicked"].is_valid())).filter(flags)
    clicks = clicks.append_column("article_id", articles).append_column("order", pa.array(places))
    return clicks.append_column("impression", pa.array(source, pa.int32()))


def _history(rows: pa.Table) -> tuple[pa.Table | None, np.ndarray]:
    """The distinct histories, and the number of each row's.

    They have no times. Each is stamped, in order, just before the time by which it is known to hold. That is the start
    of the log, or for one that only the test split has, the start of that split.
    """
    texts = rows["history"].unify_dictionaries().combine_chunks()
    readers = rows["reader_id"].combine_chunks().dictionary_encode()
    table = pd.DataFrame(
        {
            "reader": readers.indices,
            "text": texts.indices.fill_null(-1),
            "time": rows["time"],
            "late": pc.equal(rows["split"], "test").fill_null(False),
        }
    )
    start, labelled = table["time"].min(), table["time"][~table["late"]]
    test_start = table["time"].where(table["late"], table["time"].max()).min()
    keys = table["reader"].astype(np.int64) * 2**32 + table["text"]
    table = table[table["text"] >= 0].sort_values("time", kind="stable").drop_duplicates(["reader", "text"])
    numbers = pd.Index(keys[table.index]).get_indexer(keys)
    if table.empty:
        return None, numbers
    # A reader's second history, should there be one, holds only from its own first row.
    late = (table["late"] & bool(len(labelled))) | table.duplicated("reader")
    table["time"] = table["time"].mask(table["late"] & ~table.duplicated(["reader", "late"]), test_start)
    parts = []
    for part in np.array_split(np.arange(len(table)), len(table) // 100_000 + 1):
        lists = pc.ascii_split_whitespace(
            pc.ascii_trim_whitespace(texts.dictionary.take(table["text"].to_numpy()[part]))
        )
        lengths = pc.list_value_length(lists).to_numpy()
        row = np.repeat(part, lengths)
        back = np.repeat(np.cumsum(lengths), lengths) - np.arange(len(row))
        recent = late.to_numpy()[row]
        columns = {
            "reader_id": readers.take(table.index.to_numpy()[row]),
            "article_id": lists.flatten().dictionary_encode(),
            "time": np.where(recent, table["time"].to_numpy()[row] - back, start - 1000 * back),
            "restated": recent,
            "history": row.astype(np.int32),
        }
        parts.append(pa.table(columns).filter(pc.not_equal(lists.flatten(), "")))
    return pa.concat_tables(parts), numbers
