"""What every reader returns: the source's events, in any order, with raw ids."""

from collections import Counter
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa

UNKNOWN = -1  # the number of an id that is missing


@dataclass
class Vectors:
    """Content vectors that come with the data."""

    ids: pa.Array
    matrix: np.ndarray  # [ids, d]
    about: dict[str, Any]  # for the manifest
    words: pa.Table | None = None  # the word vectors that they were made from


@dataclass
class Log:
    """Times are int64 epoch milliseconds and `dwell` is seconds. Columns in brackets are optional.

    Ids are integers or strings, plain or dictionary-encoded, but of one kind across the tables.
    """

    # article_id, time, [session_id, reader_id, dwell, context..., impression (a row of that table),
    # order (among a session's clicks of equal time), split (a place in layout.SPLITS)]
    clicks: pa.Table
    # article_id, [category, subcategory, published, words, title, abstract, entities (see `cells.join_entities`)]
    articles: pa.Table | None = None
    # time, shown (a list of ids), clicked (a parallel list),
    # [impression_id, session_id, reader_id, split, position, dwell, context...,
    # history (the number of the one that the publisher gives with it, or UNKNOWN),
    # never_shown (a list that is only to be ranked)]
    impressions: pa.Table | None = None
    # reader_id, article_id, time, [dwell, restated (may be a known click, told again at another time),
    # history (the number of the publisher's history that it is part of, in which the rows keep their order)]
    history: pa.Table | None = None
    # article_id, time, liked, [session_id, reader_id]
    feedback: pa.Table | None = None
    vectors: Vectors | None = None

    sessions: str = "provider"  # the rule, unless the user names another
    derive_dwell: bool = True  # from the gap to the next click, if none is logged
    false_gap: int | None = None  # a gap, in ms, that the provider made up
    false_early_clicks: bool = False  # a click before publication is wrong, rather than the publish time
    own: bool = False  # a user's own log, which serving goes on from
    table_decides: bool = False  # only the listed articles count, each from its publish time
    lists_articles: bool = True  # False if `articles` was only gathered from the clicks
    # Signals that were not logged. `published` here asks for the time at which each article is first seen.
    derived: set[str] = field(default_factory=set)
    keep_rereads: bool = False  # leave a return to an earlier article for the protocol to handle
    row_per_shown: bool = False  # lists were logged whether or not they got a click, and clicks on one may tie

    config: dict[str, Any] = field(default_factory=dict)  # overrides the source's YAML
    notes: dict[str, Any] = field(default_factory=dict)  # for the manifest
    dropped: Counter[str] = field(default_factory=Counter)  # rows of the log of clicks, by reason
    dropped_other: Counter[str] = field(default_factory=Counter)  # what other tables lost, by reason
    repaired: Counter[str] = field(default_factory=Counter)  # values, by reason

    def has(self, column: str) -> bool:
        """Whether any click has a value there."""
        return column in self.clicks.column_names and self.clicks[column].null_count < len(self.clicks)

    def coded(self, column: str) -> pa.DictionaryArray:
        """A column of ids, in one piece."""
        ids = self.clicks[column]
        if ids.num_chunks != 1 or not pa.types.is_dictionary(ids.type):
            self.put(column, ids.combine_chunks().dictionary_encode())
        return self.clicks[column].chunk(0)

    def codes(self, column: str) -> np.ndarray:
        """Each click's place in the dictionary of `coded`, or UNKNOWN."""
        if not self.has(column):
            return np.full(len(self.clicks), UNKNOWN, np.int32)
        return self.coded(column).indices.fill_null(UNKNOWN).to_numpy()

    def parts(self) -> list[slice]:
        """The rows of each part of a split as given, which come in order; or else all rows."""
        splits = self.clicks["split"].to_numpy() if self.has("split") else np.zeros(1)
        starts = np.flatnonzero(np.diff(splits)) + 1
        return [slice(start, stop) for start, stop in pairwise([0, *starts, len(self.clicks)])]

    def put(self, column: str, values: pa.Array | pa.ChunkedArray) -> None:
        self.clicks = pa.table(dict(zip(self.clicks.column_names, self.clicks.columns, strict=True)) | {column: values})

    def drop(self, unwanted: np.ndarray, reason: str) -> None:
        if unwanted.any():
            self.dropped[reason] += int(unwanted.sum())
            self.clicks = self.clicks.filter(~unwanted)
