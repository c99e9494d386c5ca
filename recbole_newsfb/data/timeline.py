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
