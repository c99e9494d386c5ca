"""An export's articles by their raw ids, and adding to them."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from recbole_newsfb.convert.content import ENCODER, WORD_VECTORS, encode_titles
from recbole_newsfb.data import text
from recbole_newsfb.data.catalogue import Catalogue
from recbole_newsfb.data.columns import NEVER
from recbole_newsfb.errors import InputError
from recbole_newsfb.trainer.snapshot import Snapshot

BLANK = {"id": "", "published": NEVER, "out": NEVER, "words": np.nan, "category": "", "subcategory": "", "title": ""}
SPARE_ROWS = 512  # blank ones at the end, so that a new article rarely means rebuilding the model


class Articles:
    """Numbers raw ids. Rows whose id is empty are spare, except the first, which pads."""

    def __init__(self, catalogue: Catalogue) -> None:
        self.catalogue = catalogue
        self.ids, self.available_at = catalogue.table["id"].to_numpy().copy(), catalogue.available_at
        self.item_of = {raw: item for item, raw in enumerate(self.ids) if raw}

    def items(self, ids: Iterable[str]) -> np.ndarray:
        """0 for an id that is unknown."""
        return np.array([self.item_of.get(raw, 0) for raw in ids], np.int64)

    def column(self, ids: pa.Array) -> np.ndarray:
        """As `items`, for many ids of which few differ."""
        coded = ids.dictionary_encode()
        return self.items(coded.dictionary.to_pylist())[coded.indices.to_numpy()]

    def unknown(self, ids: pa.Array | pa.ChunkedArray) -> list[str]:
        return [raw for raw in ids.unique().to_pylist() if raw not in self.item_of]

    @property
    def spare(self) -> int:
        return len(self.ids) - len(self.item_of) - 1

    def name(self, ids: list[str]) -> None:
        """Give spare rows these ids."""
        for item, raw in enumerate(ids, len(self.item_of) + 1):
            self.ids[item], self.item_of[raw] = raw, item

    def extended(self, needed: int) -> "Articles":
        """A copy, with at least so many spare rows."""
        catalogue = self.catalogue
        table, vectors = catalogue.table.assign(id=self.ids, out=self.available_at), catalogue.vectors
        if vectors is None and len(projection := catalogue.fitted.get("projection", ())):
            vectors = text.title_vectors(table["title"].tolist(), projection)  # kept from now on: this is slow
        more = needed + SPARE_ROWS if needed > self.spare else 0
        if more:
            table = pd.concat([table, pd.DataFrame(BLANK, range(more))], ignore_index=True)
        vectors = None if vectors is None else np.pad(vectors, [(0, more), (0, 0)])
        return Articles(replace(catalogue, table=table.copy(), vectors=vectors))


def with_articles(known: Articles, new: pa.Table, vectors: np.ndarray | None, snapshot: Snapshot) -> Articles:
    """A copy that has the new rows. Those of a known id fill in or replace what is known of it."""
    ids = new["article_id"].combine_chunks()
    unknown = known.unknown(ids)
    articles = known.extended(len(unknown))
    articles.name(unknown)
    catalogue, items = articles.catalogue, articles.column(ids)
    table = catalogue.table
    for name in new.column_names[1:]:
        given = new[name].is_valid().to_numpy()
        values = new[name].drop_null().to_numpy()
        if name in ("category", "subcategory"):
            spelling = {label.casefold(): label for label in catalogue.fitted.get(name, [])}
            values = [spelling.get(label.casefold(), label) for label in values]
        table.loc[items[given], name] = values
    # An article is available once published, or already clicked. One with no publish time is available from now.
    available_at, published = articles.available_at.copy(), table["published"].to_numpy()[items]
    clicked = np.isfinite(snapshot.heat.take(items, mode="clip")) & (items < len(snapshot.heat))
    unclicked = np.where(published == NEVER, np.minimum(available_at[items], snapshot.latest + 1), published)
    available_at[items] = np.where(clicked, np.minimum(available_at[items], published), unclicked)
    table["id"], table["out"] = articles.ids, available_at
    _add_content(catalogue, items, new, vectors, snapshot)
    return Articles(replace(catalogue))


def _add_content(
    catalogue: Catalogue, items: np.ndarray, new: pa.Table, vectors: np.ndarray | None, snapshot: Snapshot
) -> None:
    """Vectors as given, or else made from the titles as they were in training."""
    if vectors is not None:
        if catalogue.vectors is None or not snapshot.content:
            raise InputError("This model was trained without content vectors. Leave out vectors.")
        vectors, shape = np.asarray(vectors, np.float32), (len(items), catalogue.vectors.shape[1])
        if vectors.shape != shape or not np.isfinite(vectors).all():
            raise InputError(f"vectors must be finite, and of shape {shape}: a row for each article.")
        catalogue.vectors[items] = vectors
    elif catalogue.vectors is not None and "title" in new.column_names:
        titled, titles = items[new["title"].is_valid().to_numpy()], new["title"].drop_null().to_pylist()
        if not snapshot.content:
            catalogue.vectors[titled] = text.title_vectors(titles, catalogue.fitted["projection"])
        elif snapshot.content["method"] in (ENCODER, WORD_VECTORS):
            catalogue.vectors[titled] = encode_titles(titles, snapshot.content)
