"""CARTrend uses several cores by giving each whole pieces of work, so that no result depends on their number."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from itertools import starmap

import torch
from recbole.data.interaction import Interaction

from recbole_newsfb.data.loader import NewsLoader

MOST_THREADS = 4  # in replaying, each counts all the clicks for itself


@contextmanager
def single_threaded() -> Iterator[int]:
    """Keeps torch from splitting its sums, whose rounding would change. Gives the number of threads that it had."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield threads
    finally:
        torch.set_num_threads(threads)


@contextmanager
def workers() -> Iterator[ThreadPoolExecutor]:
    """Threads in place of torch's own."""
    with single_threaded() as threads:
        count = min(threads, MOST_THREADS)
        with ThreadPoolExecutor(count, initializer=torch.set_num_threads, initargs=(1,)) as executor:
            yield executor


def overlapped(function: Callable, arguments: Iterator[tuple]) -> list:
    """The function's results in order. Other threads, if there are any, call it while this one makes the arguments."""
    if torch.get_num_threads() == 1:
        return list(starmap(function, arguments))
    results, waiting = [], deque[Future]()
    with workers() as executor:
        for some in arguments:
            waiting.append(executor.submit(function, *some))
            if len(waiting) > MOST_THREADS:
                results.append(waiting.popleft().result())
    return results + [job.result() for job in waiting]


class SingleThreadedLoader(NewsLoader):
    """The steps between its batches run on one thread."""

    def __iter__(self) -> Iterator[Interaction]:
        with single_threaded():
            yield from super().__iter__()
