"""Finding someone's events before a time."""

import numpy as np


class Timeline:
    """Events sorted by owner and time. `order` maps a place in that sorting to the event's row."""

    def __init__(self, owners: np.ndarray, times: np.ndarray) -> None:
        self._times, ranks = np.unique(times, return_inverse=True)
        keys = owners.astype(np.int64) << 32 | ranks
        self.order = np.argsort(keys, kind="stable")
        self._keys = keys[self.order]

    def before(self, owners: np.ndarray, times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Where each owner's events strictly before the time end, and how many they are. Owner 0 has none.

        >>> timeline = Timeline(np.array([1, 1, 2, 1]), np.array([10, 20, 5, 30]))
        >>> [column.tolist() for column in timeline.before(np.array([1, 2]), np.array([30, 5]))]
        [[2, 3], [2, 0]]
        """
        first = owners.astype(np.int64) << 32
        end = np.searchsorted(self._keys, first | np.searchsorted(self._times, times))
        return end, np.where(owners == 0, 0, end - np.searchsorted(self._keys, first))


def latest(end: np.ndarray, length: np.ndarray, width: int) -> tuple[np.ndarray, np.ndarray]:
    """The last `width` places of each span, oldest first: [spans, width] places, and which are real."""
    length = np.minimum(length, width)
    steps = np.arange(width)
    real = steps < length[:, None]
    return ((end - length)[:, None] + steps) * real, real


def keep_latest(real: np.ndarray, width: int, *tables: np.ndarray) -> list[np.ndarray]:
    """Each [B, T] table's last `width` real cells, moved to the left: [B, width], with zeros after them.

    >>> table = np.array([[1, 0, 2, 3], [0, 4, 0, 0]])
    >>> keep_latest(table > 0, 2, table)[0].tolist()
    [[2, 3], [4, 0]]
    """
    counts = real.sum(axis=1, keepdims=True)
    kept = real & (real.cumsum(axis=1, dtype=np.int32) > counts - width)
    filled = np.arange(width) < counts
    packed = [np.zeros(filled.shape, table.dtype) for table in tables]
    for into, table in zip(packed, tables, strict=True):
        into[filled] = table[kept]
    return packed


def stable_hash(seed: int, *keys: np.ndarray) -> np.ndarray:
    """A random-looking number below 2**56 for each combination of keys, the same in any batch or process."""
    mixed = np.full(1, seed, np.uint64)
    for key in keys:
        mixed = (mixed + key.astype(np.uint64)) * np.uint64(0x9E3779B97F4A7C15)
        mixed = (mixed ^ mixed >> np.uint64(29)) * np.uint64(0xBF58476D1CE4E5B9)
        mixed ^= mixed >> np.uint64(32)
    return (mixed >> np.uint64(8)).astype(np.int64)
