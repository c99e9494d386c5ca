"""Clearing, searching and sorting in place. numba's own versions make arrays, and take seconds to compile."""

from typing import NamedTuple

import numpy as np

from recbole_newsfb.model.counting.compiled import inlined, subroutine


class Sorter(NamedTuple):
    """Row 0 of `items` and `bits` is to be sorted. Row 1 is scratch space."""

    items: np.ndarray  # [2, capacity]
    bits: np.ndarray  # [2, capacity] those of their scores, which as integers have the same order
    starts: np.ndarray  # [256] where each value of a byte goes

    @classmethod
    def empty(cls, capacity: int) -> "Sorter":
        return cls(np.empty((2, capacity), np.int32), np.empty((2, capacity), np.uint32), np.empty(256, np.uint32))


@inlined
def put(sorter: Sorter, place: int, item: int, score: float) -> None:
    """The score must not be negative."""
    sorter.items[0, place], sorter.bits[0, place] = item, np.float32(score).view(np.uint32)


@subroutine
def sort_by_score(sorter: Sorter, size: int) -> None:
    """A stable radix sort of the first `size` items, best first."""
    items, bits, starts = sorter.items, sorter.bits, sorter.starts
    for byte in range(4):
        source, start = byte & 1, 0
        for value in range(256):
            starts[value] = 0
        for place in range(size):
            starts[bits[source, place] >> 8 * byte & 255] += 1
        for value in range(255, -1, -1):
            starts[value], start = start, start + starts[value]
        for place in range(size):
            key = bits[source, place]
            into = starts[key >> 8 * byte & 255]
            starts[key >> 8 * byte & 255] += 1
            items[1 - source, into], bits[1 - source, into] = items[source, place], key


@subroutine
def count_up_to(rising: np.ndarray, limit: int) -> int:
    """How many of the values are at most `limit`."""
    low, high = 0, len(rising)
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if rising[middle] <= limit else (low, middle)
    return low


@inlined
def clear(values: np.ndarray) -> None:
    for index in range(len(values)):
        values[index] = 0
