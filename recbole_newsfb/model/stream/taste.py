"""Vectors for articles and contexts, learned click by click. They tell who reads what, where counts are too sparse.

A click takes one Adagrad step on a softmax between its article and some that others have just clicked. Those are as
popular as it is, so the vectors learn taste alone.
"""

from typing import Any, NamedTuple

import numpy as np

from recbole_newsfb.model.stream.compiled import inlined, quick_kernel
from recbole_newsfb.model.stream.ring import Ring, click_at

SIZE, RIVALS, RIVALS_AMONG = 32, 15, 3000  # rivals come from so many of the latest clicks
RATE, FIRST_SPREAD, CONTEXT_WEIGHT = 0.9, 0.035, 0.5


class Taste(NamedTuple):
    """The last column of each table sums the squares of that vector's gradients."""

    read: np.ndarray  # [items, SIZE + 1] what having read an article says about a reader
    context: np.ndarray  # [context values, SIZE + 1] and what a device or region says
    appeal: np.ndarray  # [items, SIZE + 1] to whom an article appeals

    @classmethod
    def empty(cls, n_items: int, context_values: int) -> "Taste":
        return cls(*(np.zeros((rows, SIZE + 1), np.float32) for rows in (n_items, context_values, n_items)))


@inlined
def _draw(number: int, turn: int) -> int:
    """A number below 2**31 that looks random, and is the same whenever the stream is replayed."""
    mixed = (number * 64 + turn) * 0x1E3779B97F4A7C15
    return ((mixed ^ mixed >> 29) * 0x3F58476D1CE4E5B9 >> 32) & 0x7FFFFFFF


@inlined
def dot(vector: np.ndarray, table: np.ndarray, row: int) -> Any:
    total = np.float32(0)
    for place in range(SIZE):
        total += vector[place] * table[row, place]
    return total


@inlined
def gather(vector: np.ndarray, table: np.ndarray, row: int, weight: float) -> None:
    for place in range(SIZE):
        vector[place] += np.float32(weight) * table[row, place]


@inlined
def _step(table: np.ndarray, row: int, gradient: np.ndarray, weight: float, square: float) -> None:
    table[row, SIZE] += square * weight**2
    rate = np.float32(RATE * weight / np.sqrt(1 + table[row, SIZE]))
    for place in range(SIZE):
        table[row, place] += rate * gradient[place]


@inlined
def begin(table: np.ndarray, row: int, number: int) -> None:
    """Give a row its first vector, unless it has one."""
    if not table[row, 0]:
        for place in range(SIZE):
            table[row, place] = (_draw(number, RIVALS + 1 + place) / 2**30 - 1) * FIRST_SPREAD


@quick_kernel
def learn_taste(taste: Taste, ring: Ring, earlier: np.ndarray, context: np.ndarray, work: np.ndarray) -> None:
    """From the ring's latest click, its reader's earlier articles, latest first, and its context values."""
    read, of_context, appeal = taste
    number, reader, gradient, errors = ring.count[0], work[0], work[1], work[2]
    item = click_at(ring, number)["item"]
    begin(read, item, number)
    work.fill(0)
    norm = 0.0
    for back in range(len(earlier)):
        norm += 1 / (1 + back)
    for back, other in enumerate(earlier):
        gather(reader, read, other, np.sqrt(1 / (1 + back) / norm))
    for field, value in enumerate(context):
        begin(of_context, value, -8 * number - field)
        gather(reader, of_context, value, CONTEXT_WEIGHT)

    among = min(number, RIVALS_AMONG, len(ring.clicks))
    for turn in range(1 + RIVALS):
        errors[turn] = dot(reader, appeal, _candidate(ring, number, turn, among))
    best, total = errors[: 1 + RIVALS].max(), np.float32(0)
    for turn in range(1 + RIVALS):
        errors[turn] = np.exp(errors[turn] - best)
        total += errors[turn]
    for turn in range(1 + RIVALS):
        candidate, error = _candidate(ring, number, turn, among), (turn == 0) - errors[turn] / total
        gather(gradient, appeal, candidate, error)
        _step(appeal, candidate, reader, error, 1.0)

    square = dot(gradient, work, 1)
    for back, other in enumerate(earlier):
        _step(read, other, gradient, np.sqrt(1 / (1 + back) / norm), square)
    for value in context:
        _step(of_context, value, gradient, CONTEXT_WEIGHT, square)


@inlined
def _candidate(ring: Ring, number: int, turn: int, among: int) -> int:
    """The clicked article at turn 0, and then its rivals."""
    return click_at(ring, number - (turn > 0) * (_draw(number, turn) * among >> 31))["item"]
