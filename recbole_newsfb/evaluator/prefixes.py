"""What had been read before each case. It is the same for every model, whatever part of it a model takes."""

from collections.abc import Iterator

import numpy as np

from recbole_newsfb.data.columns import Ragged, Requests
from recbole_newsfb.data.dataset import NewsDataset
from recbole_newsfb.data.history import histories_of

HISTORY = 50  # clicks; as many as a model gets under `impression` by default
CASES_AT_ONCE = 1 << 16


def prefixes(dataset: NewsDataset, requests: Requests) -> Ragged:
    """The session so far. Under `impression`, the reader's history comes before it: MIND's cases have nothing else."""
    parts = list(prefixes_in_parts(dataset, requests))
    return Ragged.of(np.concatenate([p.values for p in parts]), np.concatenate([p.lengths for p in parts]))


def prefixes_in_parts(dataset: NewsDataset, requests: Requests) -> Iterator[Ragged]:
    """The histories of millions of cases take gigabytes."""
    for start in range(0, len(requests), CASES_AT_ONCE):
        some = requests[start : start + CASES_AT_ONCE]
        session = dataset.read(some)
        if not dataset.fold.by_impression:
            yield session
            continue
        earlier = histories_of(dataset.fold).earlier_clicks(some, dataset.horizon, HISTORY)[0]
        real = earlier > 0
        order = np.argsort(np.append(real.nonzero()[0], session.owners), kind="stable")
        yield Ragged.of(np.append(earlier[real], session.values)[order], real.sum(axis=1) + session.lengths)
