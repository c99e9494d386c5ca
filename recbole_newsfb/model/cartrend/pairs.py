"""Decayed counts of pairs, such as two articles that one reader read, in a table of fixed size."""

import numpy as np

from recbole_newsfb.model.counting.compiled import inlined

SLOTS = 1 << 22
PAIR = np.dtype([("first", "i4"), ("weight", "f4")])


@inlined
def _slot(pairs: np.ndarray, first: int, second: int) -> np.void:
    """Pairs with the same first member are adjacent, so articles of similar age share cache lines."""
    return pairs[((int(first) * 0x1E3779B97F4A7C15 >> 24) + second) & (SLOTS - 1)]


@inlined
def pair_count(pairs: np.ndarray, first: int, second: int) -> float:
    slot = _slot(pairs, first, second)
    return slot["weight"] * (slot["first"] == first)


@inlined
def add_pair(pairs: np.ndarray, first: int, second: int, weight: float) -> None:
    """Pairs that collide subtract from each other's count, so a count may be too low but is never another pair's."""
    slot = _slot(pairs, first, second)
    if slot["first"] == first:
        slot["weight"] += weight
    elif slot["weight"] > weight:
        slot["weight"] -= weight
    else:
        slot["first"], slot["weight"] = first, weight
