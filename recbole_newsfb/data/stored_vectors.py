"""A converted dataset's content vectors on RecBole's own splits, whose Dataset reads only the atomic files."""

import csv
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch.nn import functional as F

from recbole_newsfb.convert.layout import CONTENT


def stored_vectors(dataset: Any) -> torch.Tensor | None:
    """[N, d] unit vectors in RecBole's order of items, or None if the dataset has none."""
    folder = Path(dataset.dataset_path)
    if not (folder / CONTENT).exists():
        return None
    listing = folder / f"{dataset.dataset_name}.item"
    ids = pd.read_csv(listing, sep="\t", usecols=[0], dtype=str, quoting=csv.QUOTE_NONE, na_filter=False).iloc[:, 0]
    rows = pd.Index(ids).get_indexer(dataset.field2id_token[dataset.iid_field])
    return F.normalize(torch.from_numpy(np.load(folder / CONTENT)[rows] * (rows >= 0)[:, None]))
