"""Embeddings of articles and contexts, learned online. They generalise where counts of pairs are too sparse.

Each click takes one Adagrad step on a sampled softmax. Its negatives are drawn from the latest clicks, so they are
as popular as the clicked article, and the embeddings learn readers' taste rather than popularity. They never
have met the click that they score, so the ranker can trust them in training as far as in the test.
"""

from typing import Any, NamedTuple

import numpy as np

from recbole_newsfb.model.cartrend.arrays import clear
from recbole_newsfb.model.counting.compiled import inlined, subroutine
from recbole_newsfb.model.counting.ring import Ring, back, click_at, packed_field

SIZE = 32
NEGATIVES, NEGATIVES_FROM = 15, 3000  # for each click, drawn from so many of the latest clicks
REHEARSED_FROM = 200_000  # the same for the clicks that are learned again
INITIAL_SPREAD, CONTEXT_WEIGHT = 0.035, 0.5
TASTE_CLICKS = 24  # a reader's latest clicks that make up their taste


class Taste(NamedTuple):
    """The last column of each table is Adagrad's sum of squared gradients."""

    read: np.ndarray  # [items, SIZE + 1] what having read an article says about a reader
    context: np.ndarray  # [context values, SIZE + 1] and what a device or region says
    appeal: np.ndarray  # [items, SIZE + 1] to whom an article appeals

    @classmethod
    def empty(cls, n_items: int, context_values: int) -> "Taste":
        return cls(*(np.zeros((rows, SIZE + 1), np.float32) for rows in (n_items, context_values, n_items)))


class Learning(NamedTuple):
    """How the embeddings learn."""

    rehearsals: int  # earlier clicks that are learned again after each new one
    tie: float  # how far an article's appeal is part of what reading it says
    rate: float
    penalty: float
    weights: np.ndarray  # [clicks, steps back] each click's weight in a reader's vector; the squares add up to 1

    @classmethod
    def of(
        cls, rehearsals: int, tie: float = 0.7, rate: float = 0.55, penalty: float = 0.15, steepness: float = 1.2
    ) -> "Learning":
        weights = np.tri(TASTE_CLICKS + 1, TASTE_CLICKS, -1) / np.arange(1, TASTE_CLICKS + 1) ** steepness
        return cls(rehearsals, tie, rate, penalty, weights / np.linalg.norm(weights, axis=1, keepdims=True).clip(min=1))


FIRST_LEARNING = Learning.of(0, tie=0.0, rate=0.9, penalty=0.0, steepness=0.5)  # for exports of release 0.1.0


class TasteWork(NamedTuple):
    """Scratch space for a step."""

    earlier: np.ndarray
    candidates: np.ndarray
    vectors: np.ndarray

    @classmethod
    def empty(cls) -> "TasteWork":
        return cls(np.empty(TASTE_CLICKS, np.int32), np.empty(1 + NEGATIVES, np.int32), np.empty((3, SIZE), np.float32))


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
def add_read(vector: np.ndarray, taste: Taste, rules: Learning, item: int, weight: float) -> None:
    """Add what having read an article says."""
    add_row(vector, taste.read, item, weight)
    add_row(vector, taste.appeal, item, weight * rules.tie)


@subroutine
def _step(
    table: np.ndarray, row: int, gradient: np.ndarray, weight: float, square: float, rate: float, penalty: float
) -> None:
    """An Adagrad step along weight * gradient, with an L2 penalty. `square` is the gradient's squared norm."""
    table[row, SIZE] += square * weight * weight
    rate /= np.sqrt(1 + table[row, SIZE])
    kept, step = np.float32(1 - rate * penalty), np.float32(rate * weight)
    for dim in range(SIZE):
        table[row, dim] = kept * table[row, dim] + step * gradient[dim]


@subroutine
def _initialise(table: np.ndarray, row: int, number: int) -> None:
    """Give a row a small random vector, unless it has one."""
    if not table[row, 0]:
        for dim in range(SIZE):
            table[row, dim] = (_draw(number, NEGATIVES + 1 + dim) / 2**30 - 1) * INITIAL_SPREAD


@subroutine
def learn_taste(taste: Taste, rules: Learning, ring: Ring, context_starts: np.ndarray, work: TasteWork) -> None:
    """Learn from the ring's latest click, and again from a few earlier ones."""
    latest = ring.count[0]
    _initialise(taste.read, click_at(ring, latest)["item"], latest)
    for field in range(len(context_starts)):
        value = context_starts[field] + packed_field(click_at(ring, latest)["context"], field)
        _initialise(taste.context, value, -8 * latest - field)
    remembered = min(latest, len(ring.clicks))
    for turn in range(1 + rules.rehearsals):
        steps_back = (turn > 0) * (_draw(-latest, turn) * min(remembered, REHEARSED_FROM) >> 31)
        window = min(remembered - steps_back, NEGATIVES_FROM)
        for sample in range(1 + NEGATIVES):  # sample 0 is the clicked article
            further = (sample > 0) * (_draw(latest + (turn << 40), sample) * window >> 31)
            work.candidates[sample] = click_at(ring, latest - steps_back - further)["item"]
        earlier = work.earlier[: earlier_items(ring, latest - steps_back, work.earlier)]
        if len(earlier) or not turn:
            _learn(taste, rules, earlier, context_starts, click_at(ring, latest - steps_back)["context"], work)


@subroutine
def earlier_items(ring: Ring, number: int, items: np.ndarray) -> int:
    """Fill in what a click's reader, or else its session, read before, latest first. Returns how many."""
    for count in range(len(items)):
        click = click_at(ring, number)
        number = back(ring, number, click["by_reader"] if click["reader"] else click["before"])
        if not number:
            return count
        items[count] = click_at(ring, number)["item"]
    return len(items)


@subroutine
def _learn(
    taste: Taste, rules: Learning, earlier: np.ndarray, context_starts: np.ndarray, context: int, work: TasteWork
) -> None:
    read, of_context, appeal = taste
    reader, gradient, errors, weights = work.vectors[0], work.vectors[1], work.vectors[2], rules.weights[len(earlier)]
    clear(reader)
    clear(gradient)
    for steps_back in range(len(earlier)):
        add_read(reader, taste, rules, earlier[steps_back], weights[steps_back])
    for field in range(len(context_starts)):
        add_row(reader, of_context, context_starts[field] + packed_field(context, field), CONTEXT_WEIGHT)

    best, total = -np.inf, 0.0
    for sample in range(1 + NEGATIVES):
        errors[sample] = dot(reader, appeal, work.candidates[sample])
        best = max(best, np.float64(errors[sample]))
    for sample in range(1 + NEGATIVES):
        errors[sample] = np.exp(np.float32(errors[sample] - best))
        total += errors[sample]
    for sample in range(1 + NEGATIVES):
        candidate, error = work.candidates[sample], (sample == 0) - errors[sample] / total
        add_row(gradient, appeal, candidate, error)
        _step(appeal, candidate, reader, error, 1.0, rules.rate, rules.penalty * (sample == 0))

    square = np.float64(dot(gradient, work.vectors, 1))  # with itself
    for steps_back in range(len(earlier)):
        item, weight = earlier[steps_back], weights[steps_back]
        _step(read, item, gradient, weight, square, rules.rate, rules.penalty * weight * weight)
        _step(appeal, item, gradient, rules.tie * weight, square, rules.rate, 0.0)
    for field in range(len(context_starts)):
        value = context_starts[field] + packed_field(context, field)
        _step(of_context, value, gradient, CONTEXT_WEIGHT, square, rules.rate, 0.0)
