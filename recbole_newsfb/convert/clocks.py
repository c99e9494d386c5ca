"""Finding the few rows that a wrong clock has stamped far from all the others."""

import numpy as np

from recbole_newsfb.units import HOUR

MOST = 0.05  # of the rows, at each end
STEPS = 1000  # the log is walked in this many steps of equally many rows
SHORTEST_SILENCE = 3 * HOUR


def strays(times: np.ndarray) -> np.ndarray:
    """Marks the times beyond a silence at either end, unlike any within the log.

    Left in, late ones would be the test period, and early ones would set its length and articles' publish times.

    >>> strays(np.append(np.arange(30), 500) * HOUR).nonzero()[0].tolist()
    [30]
    """
    # In steps, so that a thin scatter of wrong times counts as a silence too.
    ordered = np.sort(times)
    marks = np.append(ordered[: -1 : max(1, len(times) // STEPS)], ordered[-1:])
    edge = int(MOST * len(marks) + 0.5)
    if not edge:
        return np.zeros(len(times), bool)
    body = marks[edge:-edge]
    span = body[-1] - body[0]
    silence = max(3 * np.diff(body).max(), span // 20, SHORTEST_SILENCE)
    latest = _reach(marks[-edge - 1 :], silence)
    earliest = -_reach(-marks[edge::-1], max(silence, span))  # a site may well have started slowly
    return (times < earliest) | (times > latest)


def _reach(marks: np.ndarray, silence: int) -> int:
    """How far rising times go before their first silence."""
    broken = np.append(np.diff(marks) > silence, True)
    return marks[broken.argmax()] + silence
