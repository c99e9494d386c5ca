"""The one event table: a log with every id replaced by its rank, so that no result depends on row order."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from recbole_newsfb.convert.distinct import dense_ranks
from recbole_newsfb.convert.layout import CONTEXT
from recbole_newsfb.convert.log import UNKNOWN, Log
from recbole_newsfb.limits import MAX_ARTICLES, MAX_LIST, MAX_SHOWN, check_size

_IDS = ("article_id", "session_id", "reader_id", *CONTEXT)


@dataclass
class Events:
    """Tables with the columns of `Log`. An id is an int32 index into `names[column]`, or UNKNOWN."""

    names: dict[str, pa.Array]
    clicks: pd.DataFrame
    history: pd.DataFrame
    feedback: pd.DataFrame
    impressions: pd.DataFrame  # without its lists
    lists: pa.Table | None  # shown and clicked, row for row with impressions
    articles: pa.Table  # row i is article i
    listed: np.ndarray  # [articles] bool: the source's articles table has it
    singles: pd.DataFrame = field(default_factory=pd.DataFrame)  # the sessions of one click, once cleaned
    fixed_history: pd.DataFrame = field(default_factory=pd.DataFrame)  # the publisher's, row for row, once cleaned

    def shown(self) -> tuple[np.ndarray, np.ndarray]:
        """All shown articles end to end, and the length of each list."""
        if self.lists is None:
            return np.empty(0, np.int32), np.empty(0, np.int32)
        column = self.lists["shown"]
        return pc.list_flatten(column).to_numpy(), pc.list_value_length(column).to_numpy()


def encode(log: Log) -> Events:
    """Moves the tables out of `log`, so that a large one is not held twice."""
    if log.articles is not None:
        log.articles = _each_once(log.articles, log.repaired)
    parts = ("clicks", "history", "feedback", "impressions", "articles")
    tables: dict[str, dict[str, pa.ChunkedArray]] = {}
    for part in parts:
        table = getattr(log, part)
        tables[part] = {} if table is None else dict(zip(table.column_names, table.columns, strict=True))
        setattr(log, part, None)
    impressions = tables["impressions"]
    if impressions:
        lengths = pc.list_value_length(impressions["shown"]).to_numpy()
        check_size(int(lengths.sum()), MAX_SHOWN, "shown articles")
        check_size(lengths.max(initial=0), MAX_LIST, "articles in one shown list", "Keep those that the reader saw.")
        impressions["article_id"] = pc.list_flatten(impressions.pop("shown"))

    names = {}
    for column in _IDS:
        having = [table for table in tables.values() if column in table]
        if having:
            names[column], codes = _rank([table.pop(column) for table in having])
            for table, ranks in zip(having, codes, strict=True):
                table[column] = ranks

    check_size(len(names["article_id"]), MAX_ARTICLES, "articles", "Check that the column holds articles' ids.")
    lists = None
    if impressions:
        shown = as_lists(impressions.pop("article_id"), lengths)
        lists = pa.table({"shown": shown, "clicked": impressions.pop("clicked")})

    listing = tables.pop("articles")
    row = np.full(len(names["article_id"]), UNKNOWN)
    if listing:
        articles = listing.pop("article_id").to_numpy()
        row[articles] = np.arange(len(articles))
    rows = pa.array(row, mask=row == UNKNOWN)
    details = {"article_id": names["article_id"]} | {name: cells.take(rows) for name, cells in listing.items()}
    frames = {part: _frame(tables.pop(part)) for part in list(tables)}
    pa.default_memory_pool().release_unused()
    return Events(names, **frames, lists=lists, articles=pa.table(details), listed=row != UNKNOWN)


def as_lists(values: pa.Array | np.ndarray, lengths: np.ndarray, known: np.ndarray | None = None) -> pa.Array:
    """Cut `values` into consecutive lists, which are null where not `known`."""
    offsets = np.append(0, np.cumsum(lengths, dtype=np.int64))
    check_size(int(offsets[-1]), MAX_SHOWN, "shown articles")
    mask = None if known is None else pa.array(~known)
    return pa.ListArray.from_arrays(offsets.astype(np.int32), values, mask=mask)


def _each_once(articles: pa.Table, repaired: Counter[str]) -> pa.Table:
    """Of an article listed several times, the version published first."""
    if len(articles["article_id"].unique()) == len(articles):
        return articles
    names = sorted(articles.column_names, key=lambda name: (name != "article_id", name != "published", name))
    articles = articles.sort_by([(name, "ascending") for name in names])
    ids = articles["article_id"].combine_chunks()
    first = np.append(True, pc.not_equal(ids[1:], ids[:-1]))
    repaired["article_listed_again"] += int((~first).sum())
    return articles.filter(first)


def _rank(columns: list[pa.ChunkedArray]) -> tuple[pa.Array, list[pa.Array]]:
    """The distinct values of all columns in order, as strings, and each cell's place among them."""
    coded = [columns.pop(0).combine_chunks().dictionary_encode() for _ in range(len(columns))]
    kind = pa.int64() if all(pa.types.is_integer(c.dictionary.type) for c in coded) else pa.string()
    values = pa.concat_arrays([column.dictionary.cast(kind) for column in coded])
    if kind == pa.string():
        numbers, example = dense_ranks(values)
    else:
        _, example, numbers = np.unique(values.to_numpy(), return_index=True, return_inverse=True)
    places = pa.array(numbers, pa.int32())
    starts = np.cumsum([0] + [len(column.dictionary) for column in coded])
    ranks = [places[start:].take(c.indices).fill_null(UNKNOWN) for start, c in zip(starts, coded, strict=False)]
    return values.take(example).cast(pa.string()), ranks


def _frame(columns: dict[str, pa.ChunkedArray]) -> pd.DataFrame:
    if not columns:
        return pd.DataFrame({"article_id": np.empty(0, np.int32), "time": np.empty(0, np.int64)})
    strings = {pa.string(): pd.ArrowDtype(pa.string())}
    return pa.table(columns).to_pandas(split_blocks=True, types_mapper=strings.get)
