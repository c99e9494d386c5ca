"""The times at which a protocol cuts a log."""

from logging import getLogger
from typing import NamedTuple

import numpy as np

from recbole_newsfb.convert.clocks import strays
from recbole_newsfb.data.protocol import Protocol
from recbole_newsfb.data.times import duration, format_time, moment
from recbole_newsfb.errors import InputError


class Period(NamedTuple):
    """Sessions from `begin` up to `cut` train, and those from `cut` up to `end` test."""

    begin: int
    cut: int
    end: int

    @property
    def test_length(self) -> int:
        return max(1, self.end - self.cut)


def period_of(protocol: Protocol, session_times: np.ndarray) -> Period:
    """The fold's period, for sessions at the given times.

    >>> day = 86_400_000
    >>> rolling = Protocol(test_period="1d", train_period="3d", folds=2, fold=1)
    >>> [round(time / day) for time in period_of(rolling, np.arange(11) * day)]
    [5, 8, 9]
    """
    if not 1 <= protocol.fold <= protocol.folds:
        raise InputError(
            f"fold {protocol.fold} does not exist: protocol '{protocol.protocol}' has folds 1 to {protocol.folds}. "
            "Choose one of them, or set folds."
        )
    first, last = _without_strays(session_times)
    if protocol.period_end is not None:
        last = moment("period_end", protocol.period_end, protocol.time_zone)
    test = (last - first) // 10 if protocol.test_period is None else duration("test_period", protocol.test_period)
    step = test if protocol.fold_step is None else duration("fold_step", protocol.fold_step)
    if protocol.test_start is None:
        cut = last - test - (protocol.folds - protocol.fold) * step
    else:
        cut = moment("test_start", protocol.test_start, protocol.time_zone) + (protocol.fold - 1) * step
    to_the_end = protocol.fold == protocol.folds and (protocol.period_end is not None or protocol.test_period is None)
    # The last fold's test runs on to the end of the log, unless a whole further test period would fit.
    to_the_end &= protocol.test_start is None or protocol.test_period is None or last < cut + 2 * test
    begin = int(session_times.min())
    if protocol.train_period is not None:
        begin = cut - duration("train_period", protocol.train_period)
    return Period(begin, cut, last if to_the_end else cut + test)


def without_wrong_clocks(protocol: Protocol, session_times: np.ndarray) -> np.ndarray:
    """For hand-written files, which `convert` has not cleaned: a few such sessions would be the whole test."""
    if protocol.test_start is not None or protocol.period_end is not None:
        return session_times
    wrong = strays(session_times)
    if wrong.any():
        getLogger().warning(
            f"Left out {wrong.sum():,} sessions that are stamped long before or after all others. "
            "If their times are true, set test_start or period_end."
        )
    return session_times[~wrong]


def empty_split(part: str, period: Period, times: np.ndarray) -> InputError:
    return InputError(
        f"The {part} split is empty: the cut is at {format_time(period.cut)}, and the log runs from "
        f"{format_time(times.min())} to {format_time(times.max())}. Set test_start, test_period or valid_share to fit."
    )


def _without_strays(times: np.ndarray) -> tuple[int, int]:
    """The span of a log, without the few sessions that are stamped long before or after the rest."""
    low, high = np.quantile(times, [0.002, 0.998], method="nearest")
    slack = (high - low) // 100
    usual = times[(times >= low - slack) & (times <= high + slack)]
    return int(usual.min()), int(usual.max()) + 1
