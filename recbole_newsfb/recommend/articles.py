"""An export's articles by their raw ids, and adding to them."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from recbole_newsfb.convert.cells import label_key
from recbole_newsfb.convert.content import ENCODER, WORD_VECTORS, article_texts, encode_titles, encoded_fields
from recbole_newsfb.convert.matching import Matcher
from recbole_newsfb.data import text
from recbole_newsfb.data.catalogue import Catalogue
from recbole_newsfb.data.columns import NEVER
from recbole_newsfb.data.log import TEXT_COLUMNS
from recbole_newsfb.errors import InputError
from recbole_newsfb.trainer.snapshot import Snapshot

BLANK = {"id": "", "published": NEVER, "out": NEVER, "embargo": -NEVER, "words": np.nan}
BLANK |= dict.fromkeys(TEXT_COLUMNS, "")
SPARE_ROWS = 512  # blank ones at the end, so that a new article rarely means rebuilding the model


class Articles:
    """Numbers raw ids. Rows whose id is empty are spare, except the first, which pads."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot, self.catalogue = snapshot, (catalogue := snapshot.catalogue)
        self.ids, self.available_at = catalogue.table["id"].to_numpy().copy(), catalogue.available_at
        self.embargo = catalogue.table["embargo"].to_numpy()
        self.item_of = {raw: item for item, raw in enumerate(self.ids) if raw}
        self.matcher = Matcher(self.item_of, urls=snapshot.rules.article_table)
        self.listed_from = self.available_at.copy()  # when each item may first be in a list
        if snapshot.settings["candidates"] != "out":  # such a protocol ranks all of its fold's articles at any time
            self.listed_from[: snapshot.trained] = self.embargo[: snapshot.trained]
        self._withdrawn = np.zeros(len(self.ids), bool)
        self.withdraw(snapshot.withdrawn)

    def numbers(self, ids: Iterable[str]) -> np.ndarray:
        """The items of ids that are spelt as ours; 0 for any other."""
        return np.array([self.item_of.get(raw, 0) for raw in ids], np.int64)

    def items(self, ids: Iterable[str]) -> np.ndarray:
        """The items that ids mean; 0 for one that is unknown."""
        return self.numbers(map(self.matcher, ids))

    def unknown(self, ids: Iterable[str]) -> list[str]:
        return [raw for raw in dict.fromkeys(ids) if raw and raw not in self.item_of]

    def withdraw(self, ids: Iterable[str]) -> None:
        items = self.items(ids)
        self._withdrawn[items], self.listed_from[items] = True, NEVER

    def refresh(self, items: np.ndarray) -> None:
        """After clicks, which may have made these available."""
        items = items[~self._withdrawn[items]]
        self.listed_from[items] = np.minimum(self.listed_from[items], self.available_at[items])

    @property
    def spare(self) -> int:
        return len(self.ids) - len(self.item_of) - 1

    def name(self, ids: list[str]) -> None:
        """Give spare rows these ids."""
        for item, raw in enumerate(ids, len(self.item_of) + 1):
            self.ids[item], self.item_of[raw] = raw, item
        self.withdraw(self.snapshot.withdrawn)

    def extended(self, needed: int) -> Catalogue:
        """A copy of the catalogue, with at least so many spare rows."""
        catalogue = self.catalogue
        table, vectors = catalogue.table.assign(id=self.ids, out=self.available_at), catalogue.vectors
        if vectors is None and len(projection := catalogue.fitted.get("projection", ())):
            vectors = text.title_vectors(table["title"].tolist(), projection)  # kept from now on: this is slow
        more = needed + SPARE_ROWS if needed > self.spare else 0
        if more:
            table = pd.concat([table, pd.DataFrame(BLANK, range(more))], ignore_index=True)
        vectors = None if vectors is None else np.pad(vectors, [(0, more), (0, 0)])
        return replace(catalogue, table=table.copy(), vectors=vectors)


def with_articles(known: Articles, new: pa.Table, vectors: np.ndarray | None, dated: bool) -> Catalogue:
    """A copy that has the new rows. Those of a known id fill in or replace what is known of it.

    `dated` says that they came with a column of publish times, even if it was empty.
    """
    snapshot, ids = known.snapshot, [_known_id(raw, known) for raw in new["article_id"].to_pylist()]
    unknown = known.unknown(ids)
    catalogue = known.extended(len(unknown))
    table, first = catalogue.table, len(known.item_of) + 1
    added = {raw: item for item, raw in enumerate(unknown, first)}
    items = np.array([known.item_of.get(raw) or added[raw] for raw in ids])
    table.loc[first : first + len(unknown) - 1, "id"] = unknown
    for name in set(new.column_names) - {"article_id", "published"}:
        given = new[name].is_valid().to_numpy()
        values = new[name].drop_null().to_numpy()
        if name in ("category", "subcategory"):
            spelling = {label_key(label): label for label in catalogue.fitted.get(name, [])}
            values = [spelling.get(label_key(label), label) for label in values]
        table.loc[items[given], name] = values
    published, embargo, out = (table[name].to_numpy().copy() for name in ("published", "embargo", "out"))
    if "published" in new.column_names or (dated and (published != NEVER).any()):
        # The stated time decides, whatever was clicked. Of several the first does, and without any it is a draft.
        published[items] = NEVER
        if "published" in new.column_names:
            np.minimum.at(published, items, new["published"].fill_null(NEVER).to_numpy())
        embargo[items] = out[items] = published[items]
    else:
        undated = items[(embargo[items] == -NEVER) & (published[items] == NEVER)]
        out[undated] = np.minimum(out[undated], snapshot.latest + 1)
    table["published"], table["embargo"], table["out"] = published, embargo, out
    _add_content(catalogue, items, new, vectors, snapshot)
    return catalogue


def _known_id(raw: str, known: Articles) -> str:
    """The table says which URLs are articles, so one with a query of its own is another article."""
    return raw if "/" in raw else known.matcher(raw)


def _add_content(
    catalogue: Catalogue, items: np.ndarray, new: pa.Table, vectors: np.ndarray | None, snapshot: Snapshot
) -> None:
    """Vectors as given, or else made from the text as they were in training."""
    if vectors is not None:
        if catalogue.vectors is None or not snapshot.content:
            raise InputError("This model was trained without content vectors. Leave out vectors.")
        vectors, shape = np.asarray(vectors, np.float32), (len(items), catalogue.vectors.shape[1])
        if vectors.shape != shape or not np.isfinite(vectors).all():
            raise InputError(f"vectors must be finite, and of shape {shape}: a row for each article.")
        catalogue.vectors[items] = vectors
    elif catalogue.vectors is not None:
        fields = encoded_fields(snapshot.content or {})
        given = [items[new[name].is_valid().to_numpy()] for name in fields if name in new.column_names]
        if not given:
            return
        changed = np.unique(np.concatenate(given))
        texts = article_texts(*(catalogue.table.loc[changed, name] for name in fields))
        if not snapshot.content:
            catalogue.vectors[changed] = text.title_vectors(texts, catalogue.fitted["projection"])
        elif snapshot.content["method"] in (ENCODER, WORD_VECTORS):
            catalogue.vectors[changed] = encode_titles(texts, snapshot.content)
