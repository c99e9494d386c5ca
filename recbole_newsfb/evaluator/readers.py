"""The metrics that span lists as a value for each reader, so that a benchmark can resample readers.

A pooled metric is no mean over readers, so each gets its pseudo-value: the metric, plus the reader's pull on it times
the number of readers. Their mean is the metric, and the variance of that mean is the metric's. For the AUC this is
Obuchowski's variance for clustered data (Biometrics, 1997).
"""

import numpy as np
import pandas as pd

from recbole_newsfb.data.columns import Requests
from recbole_newsfb.evaluator.impression_metrics import ReaderAUC, count_below, log_losses


def reader_table(
    requests: Requests, offsets: np.ndarray, scores: np.ndarray, labels: np.ndarray, metrics: list[str]
) -> pd.DataFrame:
    """A row for each reader, and a column for each of the metrics that spans lists.

    Where the reader is unknown, the session stands in, with its number negated.
    """
    who, numbers = np.unique(np.where(requests.reader > 0, requests.reader, -requests.session), return_inverse=True)
    owners, size = np.repeat(numbers.astype(np.int32), np.diff(offsets)), len(who)

    def pull(values: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Of each reader, on the mean of the values."""
        return size * np.bincount(rows, values - values.mean(), size) / len(values)

    table = {"reader": who}
    if "pooledauc" in metrics and 0 < labels.sum() < len(labels):
        clicked, unclicked = scores[labels], scores[~labels]
        wins = count_below(np.sort(unclicked), clicked) / len(unclicked)
        losses = 1 - count_below(np.sort(clicked), unclicked) / len(clicked)
        table["pooledauc"] = wins.mean() + pull(wins, owners[labels]) + pull(losses, owners[~labels])
    if "readerauc" in metrics:
        table["readerauc"] = ReaderAUC.each(offsets, scores, labels, requests.reader)[who.clip(min=0)]
    if "pooledlogloss" in metrics:
        each = log_losses(scores, labels)
        table["pooledlogloss"] = each.mean() + pull(each, owners)
    return pd.DataFrame(table)
