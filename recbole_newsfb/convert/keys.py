"""Ids as 63-bit keys, which are the same in every process and whatever other ids there are."""

import numpy as np
import pandas as pd

TIE_BITS = 20  # few enough to fit beside a time in one int64


def key_of(raw_ids: np.ndarray) -> np.ndarray:
    """A key for each raw id; 0 for the empty id."""
    keys = pd.util.hash_array(raw_ids, categorize=False) >> np.uint64(1)
    return np.where(raw_ids == "", 0, keys.astype(np.int64))


def pair_key(first: np.ndarray, second: np.ndarray | int) -> np.ndarray:
    """A key for each pair of keys or times."""
    return (pd.util.hash_array(first * 1_000_003 + second) >> np.uint64(1)).view(np.int64)


def tie_order(article_keys: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Orders a session's clicks of equal time, in a way that holds no pattern to learn."""
    return pair_key(article_keys, times) & (1 << TIE_BITS) - 1
