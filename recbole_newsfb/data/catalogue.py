"""The articles of a fold or of an exported model, and the features that models read from them."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from recbole_newsfb.convert.layout import WORD_TABLE
from recbole_newsfb.data import text
from recbole_newsfb.data.columns import NEVER, Ragged
from recbole_newsfb.data.log import ClickLog
from recbole_newsfb.data.times import calendar
from recbole_newsfb.errors import InputError, suggest

LENGTH_CLASSES = 24
MOST_ENTITIES, ENTITY_VOCABULARY = 10, 30_000  # of one article, and of all
TOKEN_FEATURES = ("category", "subcategory", "length_class", "title", "abstract", "entities")
FEATURES = (*TOKEN_FEATURES, "content", "words", "published", "publish_calendar")  # each has its method in Catalogue


@dataclass(eq=False)
class Catalogue:
    """Row i is item i, and row 0 pads."""

    table: pd.DataFrame  # id, published, out (when it became available), words, and log.TEXT_COLUMNS
    vectors: np.ndarray | None  # the dataset's own content vectors
    cut: int  # statistics of text come from the articles available before this time
    time_zone: str
    # Vocabularies and the text projection. Each is fitted on first use, and then stays as articles are added.
    fitted: dict[str, Any] = field(default_factory=dict)
    word_file: Path | None = None  # the dataset's pretrained word vectors. An export has them among its weights
    _features: dict[str, torch.Tensor | None] = field(default_factory=dict, init=False)

    @classmethod
    def of(cls, log: ClickLog, rows: np.ndarray, available_at: np.ndarray, cut: int, time_zone: str) -> "Catalogue":
        table = log.articles.iloc[rows].assign(out=available_at[rows]).reset_index(drop=True)
        vectors = None
        if log.content is not None:
            listed = (rows > 0) & (rows <= len(log.content))
            vectors = np.zeros((len(rows), log.content.shape[1]), np.float32)
            vectors[listed] = log.content[rows[listed] - 1]
        word_file = log.folder / WORD_TABLE
        return cls(table, vectors, cut, time_zone, word_file=word_file if word_file.exists() else None)

    def __len__(self) -> int:
        return len(self.table)

    @cached_property
    def available_at(self) -> np.ndarray:
        """When each item could first be recommended."""
        return self.table["out"].to_numpy()

    def last_available_at(self, times: np.ndarray) -> np.ndarray:
        """The last item that was available at each time."""
        return np.searchsorted(self.available_at[1:], times, side="right")

    def feature(self, name: str) -> torch.Tensor | None:
        """One row for each item, or None if no article has it. docs/extending.md gives the shapes."""
        if name not in FEATURES:
            hint = suggest(name, FEATURES, f"Choose from: {', '.join(FEATURES)}.")
            raise InputError(f"Articles have no feature '{name}'. {hint}")
        if name not in self._features:
            values = getattr(self, f"_{name}")()
            self._features[name] = None if values is None else torch.tensor(values)
        return self._features[name]

    def tokens(self, name: str) -> list[str]:
        """What the numbers of a feature stand for."""
        if name == "length_class":
            return [str(number) for number in range(LENGTH_CLASSES)]
        self.feature(name)
        if name in ("title", "abstract"):
            return ["[PAD]", "[UNK]", *self.fitted.get("title_words", [])]
        return ["[PAD]", *self.fitted.get(name, [])]

    @property
    def word_size(self) -> int:
        """Of the pretrained word vectors; 0 without any."""
        return self._fit("word_size", int, self._pretrained_words[1].shape[1])

    def word_vectors(self) -> torch.Tensor | None:
        """The pretrained vector of each of the titles' tokens, or zeros. None if the dataset has none."""
        if not self.word_size:
            return None
        words, known = self._pretrained_words
        rows = pd.Index(words).get_indexer(self.tokens("title"))
        vectors = np.zeros((len(rows), self.word_size), np.float32)
        if known.shape[1] == self.word_size:
            vectors[rows >= 0] = known[rows[rows >= 0]]
        return torch.from_numpy(vectors)

    @cached_property
    def _pretrained_words(self) -> tuple[list[str], np.ndarray]:
        return text.read_word_vectors(self.word_file) if self.word_file else ([], np.zeros((0, 0)))

    def _fit(self, name: str, fit: Any, values: Any) -> Any:
        if name not in self.fitted:
            self.fitted[name] = fit(values)
        return self.fitted[name]

    def _numbered(self, name: str) -> np.ndarray | None:
        column = self.table[name]
        known = self._fit(name, list, column[column != ""].unique())
        return pd.Index(known).get_indexer(column) + 1 if known else None

    def _category(self) -> np.ndarray | None:
        return self._numbered("category")

    def _subcategory(self) -> np.ndarray | None:
        return self._numbered("subcategory")

    def _length_class(self) -> np.ndarray | None:
        """Word counts in steps of half an octave."""
        words = self.table["words"].to_numpy()
        classes = np.nan_to_num(1 + 2 * np.log2(np.maximum(words, 1))).clip(0, LENGTH_CLASSES - 1)
        return classes.astype(np.int64) if self._fit("has_words", bool, classes.any()) else None

    def _words(self) -> np.ndarray | None:
        return None if self._length_class() is None else np.nan_to_num(self.table["words"].to_numpy(np.float32))

    def _published(self) -> np.ndarray | None:
        published = self.table["published"].to_numpy()
        return published if self._fit("has_published", bool, (published != NEVER).any()) else None

    def _publish_calendar(self) -> np.ndarray | None:
        published = self._published()
        return None if published is None else calendar(published, self.time_zone).astype(np.int64)

    def _known(self, name: str) -> list[str]:
        """A column's text, of the articles that were available in training."""
        texts = self.table[name]
        return texts[(texts.str.strip() != "") & (self.available_at < self.cut)].tolist()

    def _content(self) -> np.ndarray | None:
        vectors = self.vectors
        if vectors is None:
            known = self._known("title")
            projection = self._fit("projection", lambda titles: titles and text.fit_projection(titles), known)
            if not len(projection):
                return None
            vectors = text.title_vectors(self.table["title"].tolist(), projection)
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-12)

    def _title(self) -> np.ndarray | None:
        return self._word_numbers("title")

    def _abstract(self) -> np.ndarray | None:
        return self._word_numbers("abstract") if self._fit("has_abstracts", bool, self._known("abstract")) else None

    def _word_numbers(self, name: str) -> np.ndarray | None:
        """Titles and abstracts share one vocabulary."""
        vocabulary = self._fit("title_words", self._vocabulary, self._known("title") + self._known("abstract"))
        return text.title_words(self.table[name].tolist(), vocabulary, text.MOST_WORDS[name]) if vocabulary else None

    def _vocabulary(self, texts: list[str]) -> list[str]:
        """A word with a pretrained vector means something even if training never meets it."""
        return list(dict.fromkeys(text.fit_vocabulary(texts) + self._pretrained_words[0]))

    def _entities(self) -> np.ndarray | None:
        """An entity outside the vocabulary is left out."""
        vocabulary = self._fit("entities", _commonest_entities, self._known("entities"))
        if not vocabulary:
            return None
        number = {name: place for place, name in enumerate(vocabulary, 1)}
        lists = [[number[name] for name in cell.split() if name in number] for cell in self.table["entities"]]
        entities = Ragged.of(np.fromiter(chain(*lists), np.int64), np.fromiter(map(len, lists), int))
        return entities.padded()[:, :MOST_ENTITIES]


def _commonest_entities(cells: list[str]) -> list[str]:
    return [name for name, _ in Counter(" ".join(cells).split()).most_common(ENTITY_VOCABULARY)]
