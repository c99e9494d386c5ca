"""The index that Markov and the neighbour methods share: the ring, and how popular each article is."""

from typing import NamedTuple

import numpy as np

from recbole_newsfb.data.columns import NEVER, Stream
from recbole_newsfb.model.counting.compiled import inlined, kernel, subroutine
from recbole_newsfb.model.counting.counters import Counters, count_next, is_due
from recbole_newsfb.model.counting.ring import Ring, back, click_at

RESCALE_AFTER = 256  # half-lives; a float64 overflows after 1024
LASTING_WEIGHT = 1e-3  # popularity = share of recent clicks + LASTING_WEIGHT * share of all sessions


class Index(NamedTuple):
    ring: Ring
    sessions: np.ndarray  # [items] the ring's sessions that have this article
    all_sessions: np.ndarray  # [1]
    recent: np.ndarray  # [items] clicks, each counted 2 ** ((its time - origin) / half_life) times
    all_recent: np.ndarray  # [1]
    origin: np.ndarray  # [1] milliseconds, like the next two
    half_life: np.ndarray  # [1]
    latest: np.ndarray  # [1] the time of the latest click


class SessionBatch(NamedTuple):
    """A batch of requests, in time order."""

    time: np.ndarray  # [B]
    session: np.ndarray  # [B] keys; 0 is unknown
    items: np.ndarray  # [B, T] oldest first, padded on the right with 0


class IndexCounters(Counters):
    """The ring grows to hold the first clicks observed, which are the dataset's. After that its size is fixed."""

    def __init__(self, n_items: int, context_sizes: list[int], capacity: int, half_life: int) -> None:
        self.half_life = half_life
        super().__init__(n_items, context_sizes, capacity)

    def new_state(self) -> Index:
        return Index(
            ring=super().new_state(),
            sessions=np.zeros(self.n_items, np.int64),
            all_sessions=np.zeros(1, np.int64),
            recent=np.zeros(self.n_items),
            all_recent=np.zeros(1),
            origin=np.array([-NEVER], np.int64),
            half_life=np.array([self.half_life], np.int64),
            latest=np.array([-NEVER], np.int64),
        )

    def count_until(self, time: int) -> None:
        count_until(self.state, self.waiting, self.cursor, time)

    def observe(self, clicks: Stream) -> None:
        super().observe(clicks._replace(reader=np.zeros(len(clicks.time), np.int64)))  # unused, and slow to link
        ring, size = self.state.ring, len(self.waiting.time)
        if not ring.count[0] and size > len(ring.clicks):
            self.state = self.state._replace(ring=Ring.empty(len(ring.last_on_item), size))


@inlined
def before(ring: Ring, number: int) -> int:
    """The session's previous click, or 0."""
    return back(ring, number, click_at(ring, number)["before"])


@inlined
def after(ring: Ring, number: int) -> int:
    """The session's next click, or 0."""
    link = click_at(ring, number)["after"]
    return number + link if link else 0


@inlined
def decay(age: int, scale: float, floor: float) -> float:
    """exp(-age / scale), down to a floor, so that old clicks still count where there are no others."""
    return max(np.exp(-age / scale), floor)


@subroutine
def _count_sessions(index: Index, number: int, change: int) -> None:
    """Update the counts of sessions for a click that has entered the ring (change 1) or is about to leave (-1)."""
    ring = index.ring
    item, other = click_at(ring, number)["item"], number
    while True:
        other = before(ring, other) if change > 0 else after(ring, other)
        if not other:
            break
        if click_at(ring, other)["item"] == item:
            return
    index.sessions[item] += change
    if not before(ring, number) and not after(ring, number):
        index.all_sessions[0] += change


@kernel
def count_until(index: Index, waiting: Stream, cursor: np.ndarray, time: int) -> None:
    ring = index.ring
    while is_due(waiting, cursor, time):
        if ring.count[0] >= len(ring.clicks):
            _count_sessions(index, ring.count[0] - len(ring.clicks) + 1, -1)
        number = count_next(ring, waiting, cursor)
        _count_sessions(index, number, 1)
        click = click_at(ring, number)
        index.latest[0] = max(index.latest[0], click["time"])
        # Forward decay: later clicks weigh more, so the counts need not be shrunk as time passes.
        doublings = (click["time"] - index.origin[0]) / index.half_life[0]
        if doublings > RESCALE_AFTER:
            shrink = 0.5**doublings
            for item in range(len(index.recent)):
                index.recent[item] *= shrink
            index.all_recent[0] *= shrink
            index.origin[0], doublings = click["time"], 0.0
        index.recent[click["item"]] += 2.0**doublings
        index.all_recent[0] += 2.0**doublings


@subroutine
def add_popularity(index: Index, scores: np.ndarray, weight: float) -> None:
    """Add to one request's scores each article's popularity (about 1 in all), times `weight` of the best score."""
    if weight and index.all_sessions[0]:
        weight *= scores.max() or 1.0
        recent, sessions = index.recent, index.sessions
        per_click, per_session = weight / index.all_recent[0], weight * LASTING_WEIGHT / index.all_sessions[0]
        for item in range(len(scores)):
            scores[item] += per_click * recent[item] + per_session * sessions[item]
