"""A converted dataset's content and word vectors on RecBole's own splits, whose Dataset reads only the atomic files."""

import csv
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import pandas as pd
import torch
from torch.nn import functional as F

from recbole_newsfb.convert.content import WORD
from recbole_newsfb.convert.layout import CONTENT, WORD_TABLE
from recbole_newsfb.data.text import read_word_vectors


def stored_vectors(dataset: Any) -> torch.Tensor | None:
    """[N, d] unit vectors in RecBole's order of items, or None if the dataset has none."""
    folder = Path(dataset.dataset_path)
    if not (folder / CONTENT).exists():
        return None
    listing = folder / f"{dataset.dataset_name}.item"
    ids = pd.read_csv(listing, sep="\t", usecols=[0], dtype=str, quoting=csv.QUOTE_NONE, na_filter=False).iloc[:, 0]
    rows = pd.Index(ids).get_indexer(dataset.field2id_token[dataset.iid_field])
    return F.normalize(torch.from_numpy(np.load(folder / CONTENT)[rows] * (rows >= 0)[:, None]))


def stored_word_vectors(dataset: Any, fields: tuple[str, ...]) -> torch.Tensor | None:
    """A vector, or zeros, for each token of some fields in turn. None if the dataset has no word vectors."""
    path = Path(dataset.dataset_path) / WORD_TABLE
    if not path.exists():
        return None
    words, vectors = read_word_vectors(path)
    tokens = [token for field in fields for token in dataset.field2id_token.get(field, ())]
    # RecBole's tokens keep their capitals and punctuation.
    found = (WORD.search(unquote(token).lower()) if token != "[PAD]" else None for token in tokens)
    rows = pd.Index(words).get_indexer([word[0] if word else "" for word in found])
    return torch.from_numpy(vectors[rows] * (rows >= 0)[:, None])
