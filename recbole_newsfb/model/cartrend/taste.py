"""Embeddings of articles and contexts, learned online. They generalise where counts of pairs are too sparse.

Each click takes one Adagrad step on a sampled softmax. Its negatives are drawn from the latest clicks, so they are
as popular as the clicked article, and the embeddings learn readers' taste rather than popularity.
"""

from typing import Any, NamedTuple

import numpy as np

from recbole_newsfb.model.counting.compiled import fastmath_kernel, inlined
from recbole_newsfb.model.counting.ring import Ring, click_at

SIZE = 32
NEGATIVES, NEGATIVES_FROM = 15, 3000  # for each click, drawn from so many of the latest clicks
LEARNING_RATE, INITIAL_SPREAD, CONTEXT_WEIGHT = 0.9, 0.035, 0.5


class Taste(NamedTuple):
    """The last column of each table is Adagrad's sum of squared gradients."""

    read: np.ndarray  # [items, SIZE + 1] what having read an article says about a reader
    context: np.ndarray  # [context values, SIZE + 1] and what a device or region says
    appeal: np.ndarray  # [items, SIZE + 1] to whom an article appeals

    @classmethod
    def empty(cls, n_items: int, context_values: int) -> "Taste":
        return cls(*(np.zeros((rows, SIZE + 1), np.float32) for rows in (n_items, context_values, n_items)))


@inlined
def _draw(number: int, sample: int) -> int:
    """A number below 2**31 that looks random, and is the same whenever the stream is replayed."""
    mixed = (number * 64 + sample) * 0x1E3779B97F4A7C15
    return ((mixed ^ mixed >> 29) * 0x3F58476D1CE4E5B9 >> 32) & 0x7FFFFFFF


@inlined
def dot(vector: np.ndarray, table: np.ndarray, row: int) -> Any:
    total = np.float32(0)
    for dim in range(SIZE):
        total += vector[dim] * table[row, dim]
    return total


@inlined
def add_row(vector: np.ndarray, table: np.ndarray, row: int, weight: float) -> None:
    for dim in range(SIZE):
        vector[dim] += np.float32(weight) * table[row, dim]


@inlined
def _step(table: np.ndarray, row: int, gradient: np.ndarray, weight: float, square: float) -> None:
    """An Adagrad step along weight * gradient. `square` is the gradient's squared norm."""
    table[row, SIZE] += square * weight**2
    rate = np.float32(LEARNING_RATE * weight / np.sqrt(1 + table[row, SIZE]))
    for dim in range(SIZE):
        table[row, dim] += rate * gradient[dim]


@inlined
def _initialise(table: np.ndarray, row: int, number: int) -> None:
    """Give a row a small random vector, unless it has one."""
    if not table[row, 0]:
        for dim in range(SIZE):
            table[row, dim] = (_draw(number, NEGATIVES + 1 + dim) / 2**30 - 1) * INITIAL_SPREAD


@fastmath_kernel
def learn_taste(taste: Taste, ring: Ring, earlier: np.ndarray, context: np.ndarray, work: np.ndarray) -> None:
    """Learn from the ring's latest click, given its reader's earlier articles, latest first, and its context.

    `work` is scratch space of shape [3, SIZE].
    """
    read, of_context, appeal = taste
    number, reader, gradient, errors = ring.count[0], work[0], work[1], work[2]
    item = click_at(ring, number)["item"]
    _initialise(read, item, number)
    work.fill(0)
    norm = 0.0
    for steps_back in range(len(earlier)):
        norm += 1 / (1 + steps_back)
    for steps_back, other in enumerate(earlier):
        add_row(reader, read, other, np.sqrt(1 / (1 + steps_back) / norm))
    for field, value in enumerate(context):
        _initialise(of_context, value, -8 * number - field)
        add_row(reader, of_context, value, CONTEXT_WEIGHT)

    window = min(number, NEGATIVES_FROM, len(ring.clicks))
    for sample in range(1 + NEGATIVES):
        errors[sample] = dot(reader, appeal, _candidate(ring, number, sample, window))
    best, total = errors[: 1 + NEGATIVES].max(), np.float32(0)
    for sample in range(1 + NEGATIVES):
        errors[sample] = np.exp(errors[sample] - best)
        total += errors[sample]
    for sample in range(1 + NEGATIVES):
        candidate, error = _candidate(ring, number, sample, window), (sample == 0) - errors[sample] / total
        add_row(gradient, appeal, candidate, error)
        _step(appeal, candidate, reader, error, 1.0)

    square = dot(gradient, work, 1)  # with itself
    for steps_back, other in enumerate(earlier):
        _step(read, other, gradient, np.sqrt(1 / (1 + steps_back) / norm), square)
    for value in context:
        _step(of_context, value, gradient, CONTEXT_WEIGHT, square)


@inlined
def _candidate(ring: Ring, number: int, sample: int, window: int) -> int:
    """Sample 0 is the clicked article, and the others are negatives."""
    return click_at(ring, number - (sample > 0) * (_draw(number, sample) * window >> 31))["item"]
