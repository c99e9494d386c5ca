"""Titles as vectors and as word numbers, in any language and without a download."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

DIMENSIONS = 64
FITTED_TITLES = 30_000  # the latest; more change the basis little
VOCABULARY = 30_000
TITLE_WORDS = 30
# Scripts that are written without spaces give a word for each character.
WORD = re.compile(r"[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]|[^\s\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff!-/:-@]+")


def fit_projection(titles: Sequence[str]) -> np.ndarray:
    """[hashed n-grams, DIMENSIONS]: TF-IDF weights and their SVD, folded into one matrix."""
    counts = _ngrams(titles[-FITTED_TITLES:])
    idf = np.log((1 + counts.shape[0]) / (1 + counts.getnnz(axis=0))).astype(np.float32) + 1
    weighted = normalize(counts.multiply(idf).tocsr())
    basis = randomized_svd(weighted, min(DIMENSIONS, len(titles)), n_iter=3, random_state=0)[2]
    return np.ascontiguousarray(idf[:, None] * basis.T)


def title_vectors(titles: Sequence[str], projection: np.ndarray) -> np.ndarray:
    return _ngrams(titles) @ projection


def fit_vocabulary(titles: Sequence[str]) -> list[str]:
    counts = Counter(word for title in titles for word in WORD.findall(title.lower()))
    return [word for word, _ in counts.most_common(VOCABULARY)]


def title_words(titles: Sequence[str], vocabulary: list[str]) -> np.ndarray:
    """[titles, longest] word numbers: 0 pads, and 1 is a word outside the vocabulary."""
    number = {word: place for place, word in enumerate(vocabulary, 2)}
    words = np.zeros((len(titles), TITLE_WORDS), np.int64)
    for row, title in zip(words, titles, strict=True):
        found = [number.get(word, 1) for word in WORD.findall(title.lower())[:TITLE_WORDS]]
        row[: len(found)] = found
    return words[:, : max(1, words.any(axis=0).sum())]


def _ngrams(titles: Sequence[str]) -> Any:
    """Character n-grams need no tokeniser, and let inflected and compound words meet."""
    hasher = HashingVectorizer(
        analyzer="char_wb",
        ngram_range=(2, 4),
        n_features=1 << 15,
        alternate_sign=False,
        norm=None,
        dtype=np.float32,
    )
    return hasher.transform(titles)
