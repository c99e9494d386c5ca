"""What every reader returns: the source's events, in any order, with raw ids."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa


@dataclass
class Vectors:
    """Content vectors that come with the data."""

    ids: pa.Array
    matrix: np.ndarray  # [ids, d]
    about: dict[str, Any]  # for the manifest


@dataclass
class Log:
    """Times are int64 epoch milliseconds and `dwell` is seconds. Columns in brackets are optional.

    Ids are integers or strings, plain or dictionary-encoded, but of one kind across the tables.
    """

    # article_id, time, [session_id, reader_id, dwell, context..., impression (a row of that table),
    # order (among a session's clicks of equal time)]
    clicks: pa.Table
    # article_id, [category, subcategory, published, words, title]
    articles: pa.Table | None = None
    # time, shown (a list of ids), clicked (a parallel list),
    # [impression_id, session_id, reader_id, split, position, context...]
    impressions: pa.Table | None = None
    # reader_id, article_id, time, [dwell, restated (may be a known click, told again at another time)]
    history: pa.Table | None = None
    # article_id, time, liked, [session_id, reader_id]
    feedback: pa.Table | None = None
    vectors: Vectors | None = None

    sessions: str = "provider"  # the rule, unless the user names another
    derive_dwell: bool = True  # from the gap to the next click, if none is logged
    false_gap: int | None = None  # a gap, in ms, that the provider made up
    false_early_clicks: bool = False  # a click before publication is wrong, rather than the publish time
    lists_articles: bool = True  # False if `articles` was only gathered from the clicks
    # Signals that were not logged. `published` here asks for the time at which each article is first seen.
    derived: set[str] = field(default_factory=set)
    keep_rereads: bool = False  # leave a return to an earlier article for the protocol to handle

    config: dict[str, Any] = field(default_factory=dict)  # overrides the source's YAML
    notes: dict[str, Any] = field(default_factory=dict)  # for the manifest
    dropped: Counter[str] = field(default_factory=Counter)  # rows, by reason
    repaired: Counter[str] = field(default_factory=Counter)  # values, by reason
