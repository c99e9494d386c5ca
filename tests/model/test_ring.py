"""The ring, Counters and the index against plain lists."""

import numpy as np
import pytest

from recbole_newsfb.data.columns import NEVER, Ragged, Stream
from recbole_newsfb.model.counting.counters import Counters
from recbole_newsfb.model.counting.index import IndexCounters, after, before
from recbole_newsfb.model.counting.ring import back, click_at, held, last_of_reader, last_of_session, packed

ITEMS = 7


def stream(rows, dwell=np.nan):
    """From (time, item, session, reader) rows. Each click skipped its own item, `time % 3` times."""
    time, item, session, reader = np.array(rows, np.int64).reshape(-1, 4).T
    skipped = Ragged.of(np.repeat(item, time % 3), time % 3)
    return Stream(time, item, session, reader, item[:, None], np.full(len(time), dwell), *skipped)


def random_rows(seed, size, step=3):
    """Some times are equal, some sessions and readers unknown, and most keys share a bucket."""
    random = np.random.default_rng(seed)
    time, item = random.integers(step, size=size).cumsum(), random.integers(1, ITEMS, size)
    keys = random.choice([0, 8, 16, 3, 24, 2**62], (2, size))
    return [tuple(row) for row in np.column_stack([time, item, *keys]).tolist()]


@pytest.mark.parametrize("seed", range(3))
def test_links_equal_searches_of_the_latest_clicks_as_the_ring_wraps(seed):
    counters, rows = Counters(ITEMS, [ITEMS], 8), random_rows(seed, 40)
    for count, row in enumerate(rows, 1):
        counters.observe(stream([row]))
        counters.count_until(NEVER)
        ring, kept = counters.state, range(max(1, count - 7), count + 1)

        def having(column, key, kept=kept):
            return [n for n in kept if key and rows[n - 1][column] == key]

        for number in kept:
            click, (time, item, session, reader) = ring.clicks[number % 8], rows[number - 1]
            assert (click["time"], click["item"], click["context"]) == (time, item, item)
            for link, same in [("on_item", having(1, item)), ("by_reader", having(3, reader))]:
                assert back(ring, number, click[link]) == max((n for n in same if n < number), default=0)
            assert before(ring, number) == max((n for n in having(2, session) if n < number), default=0)
            assert after(ring, number) == min((n for n in having(2, session) if n > number), default=0)
        for key in (8, 16, 3, 24, 2**62, 99):
            assert last_of_session(ring, key) == max(having(2, key), default=0)
            assert last_of_reader(ring, key) == max(having(3, key), default=0)
        for item in range(ITEMS):
            assert held(ring, ring.last_on_item[item]) == max(having(1, item), default=0)


def test_steps_reading_times_and_contexts_by_hand():
    counters = Counters(ITEMS, [ITEMS], 8)
    counters.observe(stream([(1000, 1, 5, 0), (2000, 2, 6, 0), (3500, 3, 5, 0), (9000, 4, 5, 0)], dwell=-1))
    counters.count_until(9000)
    clicks = [click_at(counters.state, number) for number in (1, 2, 3)]
    assert [click["step"] for click in clicks] == [0, 0, 1]
    assert [click["dwell"] for click in clicks] == [2.5, -1, -1]  # the last gap is still the future
    assert packed(np.array([63, 0, 2], np.int8)) == 63 + 2 * 64**2


@pytest.mark.parametrize("seed", range(5))
def test_clicks_observed_in_any_order_are_counted_in_time_order_once_strictly_past(seed):
    random, rows = np.random.default_rng(seed), random_rows(seed, 60)
    counters, waiting, counted = Counters(ITEMS, [ITEMS], 64), [], []
    for part, now in zip(np.array_split(random.permutation(60), 6), range(10, 70, 10), strict=True):
        arrived = [rows[row] for row in part]
        counters.observe(stream(arrived))
        counters.observe(stream([]))
        counters.count_until(now)
        waiting = sorted(waiting + arrived, key=lambda row: row[0])
        counted += [row for row in waiting if row[0] < now]
        waiting = [row for row in waiting if row[0] >= now]
        clicks = counters.state.clicks[1 : counters.state.count[0] + 1]
        assert clicks[["time", "item", "session", "reader"]].tolist() == counted
        for got, expected in zip(counters.uncounted(), stream(waiting), strict=True):
            np.testing.assert_array_equal(got, expected)
    assert counters.emptied().state.count[0] == 0 < counters.state.count[0]


@pytest.mark.parametrize("seed", range(3))
def test_the_index_counts_the_sessions_that_it_holds_and_decays_every_click(seed):
    counters, rows = IndexCounters(ITEMS, [ITEMS], 8, half_life=2), random_rows(seed, 200, step=30)
    for count, row in enumerate(rows, 1):
        counters.observe(stream([row]))
        counters.count_until(NEVER)
        index = counters.state
        pairs = {(session or -n, item) for n, (_, item, session, _) in list(enumerate(rows[:count], 1))[-8:]}
        assert index.sessions.tolist() == [sum(item == j for _, item in pairs) for j in range(ITEMS)]
        assert index.all_sessions[0] == len({session for session, _ in pairs})
        recent = np.zeros(ITEMS)
        for time, item, *_ in rows[:count]:
            recent[item] += 2 ** ((time - row[0]) / 2)
        np.testing.assert_allclose(index.recent / index.all_recent, recent / recent.sum(), atol=1e-12)
    assert rows[-1][0] / 2 > 1024  # enough half-lives to overflow


def test_the_index_makes_room_for_all_of_the_first_clicks():
    counters = IndexCounters(ITEMS, [ITEMS], 8, half_life=2)
    counters.observe(stream(random_rows(0, 100)))
    counters.count_until(NEVER)
    assert held(counters.state.ring, 1) == 1
