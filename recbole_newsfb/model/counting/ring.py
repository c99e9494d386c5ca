"""A ring buffer of the latest clicks, each linked to earlier ones with the same article, session and reader."""

from typing import NamedTuple

import numpy as np

from recbole_newsfb.model.counting.compiled import inlined, subroutine

FIELD_BITS, PACKED_FIELDS = 6, 5  # a click keeps its first five context fields in one int32
# Clicks are numbered from 1 as they arrive, and 0 is "none". A link is the distance to the other click.
CLICK = np.dtype(
    [
        ("time", "i8"),
        ("session", "i8"),
        ("reader", "i8"),
        ("item", "i4"),
        ("context", "i4"),  # see `packed`
        ("dwell", "f4"),
        ("on_item", "i4"),  # back to the last click on this article
        ("before", "i4"),  # back to the session's previous click
        ("after", "i4"),  # on to the session's next click, once that has come
        ("by_reader", "i4"),  # back to the reader's previous click
        ("session_chain", "i4"),  # back to the last click whose session is in the same hash bucket
        ("reader_chain", "i4"),  # the same for its reader
        ("step", "i4"),  # its position in the session, from 0
    ]
)


class Ring(NamedTuple):
    clicks: np.ndarray  # [capacity] CLICK; the capacity is a power of two
    count: np.ndarray  # type: ignore[assignment]  # [1] the number of the latest click
    last_on_item: np.ndarray  # [items]
    session_buckets: np.ndarray  # [capacity / 2] the latest click in each hash bucket
    reader_buckets: np.ndarray

    @classmethod
    def empty(cls, n_items: int, capacity: int) -> "Ring":
        capacity = 1 << max(capacity - 1, 3).bit_length()
        sizes = (1, n_items, capacity // 2, capacity // 2)
        return cls(np.zeros(capacity, CLICK), *(np.zeros(size, np.int64) for size in sizes))


@inlined
def click_at(ring: Ring, number: int) -> np.void:
    return ring.clicks[number & (len(ring.clicks) - 1)]


@inlined
def held(ring: Ring, number: int) -> int:
    """The number, or 0 if that click has been overwritten."""
    return number if number > ring.count[0] - len(ring.clicks) else 0


@inlined
def back(ring: Ring, number: int, link: int) -> int:
    """The click that a backward link leads to, or 0."""
    return held(ring, number - link) if link else 0


@inlined
def last_of_session(ring: Ring, key: int) -> int:
    number = held(ring, ring.session_buckets[key & (len(ring.session_buckets) - 1)])
    while number and click_at(ring, number)["session"] != key:
        number = back(ring, number, click_at(ring, number)["session_chain"])
    return number


@inlined
def last_of_reader(ring: Ring, key: int) -> int:
    number = held(ring, ring.reader_buckets[key & (len(ring.reader_buckets) - 1)]) if key else 0
    while number and click_at(ring, number)["reader"] != key:
        number = back(ring, number, click_at(ring, number)["reader_chain"])
    return number


@inlined
def packed(context: np.ndarray) -> int:
    """A click's context values as one number."""
    bits = 0
    for field in range(min(len(context), PACKED_FIELDS)):
        bits |= int(context[field]) << FIELD_BITS * field
    return bits


@inlined
def packed_field(bits: int, field: int) -> int:
    return bits >> FIELD_BITS * field & (1 << FIELD_BITS) - 1


@inlined
def _link(ring: Ring, number: int, earlier: int) -> int:
    return number - earlier if earlier and held(ring, earlier) else 0


@subroutine
def append(ring: Ring, time: int, item: int, session: int, reader: int, context: int, dwell: float) -> int:
    """Add a click, and return its number."""
    number = ring.count[0] = ring.count[0] + 1
    # The slot that this click takes no longer counts as held, so no search can end on it.
    before = last_of_session(ring, session) if session else 0
    by_reader = last_of_reader(ring, reader)
    click = click_at(ring, number)
    click["time"], click["item"], click["session"], click["reader"] = time, item, session, reader
    click["context"], click["dwell"], click["after"], click["step"] = context, dwell, 0, 0
    click["before"], click["by_reader"] = _link(ring, number, before), _link(ring, number, by_reader)
    click["on_item"] = _link(ring, number, ring.last_on_item[item])
    ring.last_on_item[item] = number
    if before:
        previous = click_at(ring, before)
        previous["after"], click["step"] = number - before, previous["step"] + 1
        if previous["dwell"] < 0:
            previous["dwell"] = (time - previous["time"]) / 1000
    mask = len(ring.session_buckets) - 1
    click["session_chain"] = _link(ring, number, ring.session_buckets[session & mask])
    click["reader_chain"] = _link(ring, number, ring.reader_buckets[reader & mask])
    if session:
        ring.session_buckets[session & mask] = number
    if reader:
        ring.reader_buckets[reader & mask] = number
    return number
