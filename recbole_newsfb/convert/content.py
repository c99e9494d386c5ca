"""Content vectors for the articles of a dataset."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recbole_newsfb.convert.log import Vectors
from recbole_newsfb.convert.options import Options


def content_of(articles: pa.Table, shipped: Vectors | None, options: Options) -> Vectors | None:
    """One float32 row for each article; zero where unknown."""
    if shipped is None:
        return None
    ids = articles["article_id"].combine_chunks()
    rows = pc.index_in(ids, shipped.ids.cast(pa.string())).fill_null(-1).to_numpy()
    matrix = shipped.matrix[rows].astype(np.float32, copy=False)
    matrix[rows < 0] = 0
    return Vectors(ids, matrix, shipped.about)
