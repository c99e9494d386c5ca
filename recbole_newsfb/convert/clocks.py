"""Finding the few rows that a wrong clock has stamped far from all the others."""

import numpy as np
import pandas as pd

from recbole_newsfb.units import HOUR, MINUTE

MOST = 0.05  # of the rows, at each end
STEPS = 1000  # the log is walked in this many steps of equally many rows
SHORTEST_SILENCE = 3 * HOUR
SKEW = 5 * MINUTE  # by which sound clocks may differ
MOST_AHEAD = 30 * MINUTE  # of the time that several readers agree on, for a click on a quiet site
CLICKS_PER_WITNESS = 200  # of the last hour: the busier a site, the more wrong clocks it has


def strays(times: np.ndarray) -> np.ndarray:
    """Marks the times beyond a silence at either end, unlike any within the log.

    Left in, late ones would be the test period, and early ones would set its length and articles' publish times.

    >>> strays(np.append(np.arange(30), 500) * HOUR).nonzero()[0].tolist()
    [30]
    """
    marks = _marks(np.sort(times))
    edge = int(MOST * len(marks) + 0.5)
    if not edge:
        return np.zeros(len(times), bool)
    body = marks[edge:-edge]
    span = body[-1] - body[0]
    silence = max(3 * np.diff(body).max(), span // 20, SHORTEST_SILENCE)
    latest = _reach(marks[-edge - 1 :], silence)
    earliest = -_reach(-marks[edge::-1], max(silence, span))  # a site may well have started slowly
    return (times < earliest) | (times > latest)


class Clock:
    """The time of a stream of clicks. It moves only as far as several readers agree, so that no wrong clock moves it.

    >>> clock = Clock(0)
    >>> clock.advance(np.array([23, 24, 25]) * HOUR, who=np.array([7, 7, 7]), busy=0)
    >>> clock.limit // MINUTE
    5
    >>> clock.advance(np.array([25 * HOUR]), who=np.array([8]), busy=0)
    >>> clock.agreed // HOUR
    25
    """

    def __init__(self, agreed: int, latest: int = 0) -> None:
        self.agreed = agreed
        self.limit = max(agreed + SKEW, latest)  # later times are not believed yet
        self._times = self._who = np.zeros(0, np.int64)  # the latest click of each who is past `agreed`

    def advance(self, times: np.ndarray, who: np.ndarray, busy: float) -> None:
        """Take in some clicks. `busy` is about how many the last hour had."""
        if (times <= self.limit).any():  # those who ran ahead earlier have not been followed
            self._keep(self._times <= self.limit)
        codes, self._who = pd.factorize(np.concatenate([self._who, who]))
        times, self._times = np.concatenate([self._times, times]), np.full(len(self._who), -(1 << 62))
        np.maximum.at(self._times, codes, times)
        witnesses = 2 + int(busy) // CLICKS_PER_WITNESS
        if len(self._times) >= witnesses:
            ordered = np.sort(self._times)
            marks = _marks(ordered)
            edge = max(1, int(MOST * len(marks) + 0.5), min(len(marks) // 3, 10))
            silence = max(3 * int(np.diff(marks[edge:-edge]).max(initial=0)), SKEW)
            agreed = int(min(_reach(marks[-edge - 1 :], silence) - silence, ordered[-witnesses]))
            if agreed > self.agreed:
                self.agreed, self.limit = agreed, max(self.limit, agreed + min(silence, MOST_AHEAD))
        self._keep(self._times > self.agreed)

    def _keep(self, chosen: np.ndarray) -> None:
        self._times, self._who = self._times[chosen], self._who[chosen]


def _marks(ordered: np.ndarray) -> np.ndarray:
    """Times in steps of equally many rows, so that a thin scatter of wrong times counts as a silence too."""
    return np.append(ordered[: -1 : max(1, len(ordered) // STEPS)], ordered[-1:])


def _reach(marks: np.ndarray, silence: int) -> int:
    """How far rising times go before their first silence."""
    broken = np.append(np.diff(marks) > silence, True)
    return marks[broken.argmax()] + silence
