"""Titles as vectors and as word numbers, in any language and without a download."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from scipy.sparse import csr_matrix
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from recbole_newsfb.convert.content import WORD, WORD_COLUMNS
from recbole_newsfb.data.columns import Ragged
from recbole_newsfb.errors import InputError

DIMENSIONS = 64
FITTED_TITLES = 30_000  # the latest; more change the basis little
VOCABULARY = 30_000
MOST_WORDS = {"title": 30, "abstract": 50}


def fit_projection(titles: Sequence[str]) -> np.ndarray:
    """[hashed n-grams, DIMENSIONS]: TF-IDF weights and their SVD, folded into one matrix."""
    uses, words = _split(titles[-FITTED_TITLES:])
    counts = uses @ _ngrams(words)
    idf = np.log((1 + counts.shape[0]) / (1 + counts.getnnz(axis=0))).astype(np.float32) + 1
    used = np.flatnonzero(counts.getnnz(axis=0))
    weighted = normalize(counts.multiply(idf).tocsr()[:, used])
    basis = randomized_svd(weighted, min(DIMENSIONS, *weighted.shape), n_iter=3, random_state=0)[2]
    projection = np.zeros((len(idf), len(basis)), np.float32)
    projection[used] = idf[used, None] * basis.T
    return projection


def title_vectors(titles: Sequence[str], projection: np.ndarray) -> np.ndarray:
    uses, words = _split(titles)
    return uses @ (_ngrams(words) @ projection)


def fit_vocabulary(titles: Sequence[str]) -> list[str]:
    uses, pieces = _split(titles)
    counts: Counter[str] = Counter()
    for piece, count in zip(pieces, np.bincount(uses.indices).tolist(), strict=True):
        for word in WORD.findall(piece.lower()):
            counts[word] += count
    return [word for word, _ in counts.most_common(VOCABULARY)]


def title_words(titles: Sequence[str], vocabulary: list[str], most: int = MOST_WORDS["title"]) -> np.ndarray:
    """[titles, longest] word numbers: 0 pads, and 1 is a word outside the vocabulary."""
    number = {word: place for place, word in enumerate(vocabulary, 2)}
    uses, pieces = _split(titles)
    found = [[number.get(word, 1) for word in WORD.findall(piece.lower())] for piece in pieces]
    words = Ragged.of(np.fromiter(chain(*found), np.int64), np.fromiter(map(len, found), int)).take(uses.indices)
    words = Ragged(words.values, words.offsets[uses.indptr])
    return words.where(np.arange(len(words.values)) - words.offsets[words.owners] < most).padded()


def read_word_vectors(path: Path) -> tuple[list[str], np.ndarray]:
    """The words of a dataset converted with --word-vectors, and [words, d] their vectors."""
    try:
        words, vectors = pq.read_table(path, columns=WORD_COLUMNS, page_checksum_verification=True).columns
        return words.to_pylist(), pc.list_flatten(vectors).to_numpy().reshape(len(words), -1)
    except (pa.ArrowException, OSError, ValueError):
        raise InputError(f"{path} is damaged. Convert the dataset again.") from None


def _split(titles: Sequence[str]) -> tuple[Any, list[str]]:
    """A sparse [titles, pieces] matrix, in the titles' own order, and the distinct pieces between spaces.

    Titles share most of their words, so each is looked at once.
    """
    lists = pc.utf8_split_whitespace(pa.array(titles, pa.large_string()))
    coded = lists.flatten().dictionary_encode()
    uses = np.ones(len(coded), np.float32), coded.indices.to_numpy(), lists.offsets.to_numpy()
    return csr_matrix(uses, (len(lists), len(coded.dictionary))), coded.dictionary.to_pylist()


def _ngrams(words: Sequence[str]) -> Any:
    """Character n-grams need no tokeniser, and match inflected and compound words."""
    hasher = HashingVectorizer(
        analyzer="char_wb",
        ngram_range=(2, 4),
        n_features=1 << 15,
        alternate_sign=False,
        norm=None,
        dtype=np.float32,
    )
    return hasher.transform(words or [""])[: len(words)]
