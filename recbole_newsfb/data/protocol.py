"""A protocol's settings, and the times at which it cuts a log."""

from dataclasses import dataclass, fields
from typing import Any, NamedTuple

import numpy as np

from recbole_newsfb.data.times import duration, moment, spelt
from recbole_newsfb.errors import InputError

SPLIT_TIMES = ("test_start", "period_end", "test_period", "train_period", "fold_step")


class Period(NamedTuple):
    """Sessions from `begin` up to `cut` train, and those from `cut` up to `end` test."""

    begin: int
    cut: int
    end: int


@dataclass(frozen=True)
class Protocol:
    """Everything that decides a run's cases and candidates. host/defaults.yaml explains each key."""

    protocol: str = "news"
    fold: int = 1
    folds: int = 1
    time_zone: str = "UTC"
    repeats: bool = False
    test_start: Any = None
    period_end: Any = None
    test_period: str | None = None
    train_period: str | None = None
    fold_step: str | None = None
    valid_share: float = 0.1
    cases: str = "all"
    candidates: str = "out"
    split_by: str = "start"
    min_item_clicks: int = 0
    drop_unseen: bool = False
    drop_repeating: bool = False
    train_fraction: float = 1.0
    sample_cases: int | None = None

    @classmethod
    def of(cls, config: Any) -> "Protocol":
        """From a Config or a mapping. Keys that it lacks keep their defaults."""
        return cls(**{f.name: config[f.name] for f in fields(cls) if f.name in config})

    def period(self, session_times: np.ndarray) -> Period:
        """This fold's period, for sessions at the given times.

        >>> day = 86_400_000
        >>> rolling = Protocol(test_period="1d", train_period="3d", folds=2, fold=1)
        >>> [round(time / day) for time in rolling.period(np.arange(11) * day)]
        [5, 8, 9]
        """
        if not 1 <= self.fold <= self.folds:
            raise InputError(
                f"fold {self.fold} does not exist: protocol '{self.protocol}' has folds 1 to {self.folds}. "
                "Choose one of them, or set folds."
            )
        first, last = _without_strays(session_times)
        if self.period_end is not None:
            last = moment("period_end", self.period_end, self.time_zone)
        test = (last - first) // 10 if self.test_period is None else duration("test_period", self.test_period)
        step = test if self.fold_step is None else duration("fold_step", self.fold_step)
        if self.test_start is None:
            cut = last - test - (self.folds - self.fold) * step
        else:
            cut = moment("test_start", self.test_start, self.time_zone) + (self.fold - 1) * step
        to_the_end = self.fold == self.folds and (self.period_end is not None or self.test_period is None)
        # A last fold takes in the odd hours up to the end, but not the days of folds that were left out.
        to_the_end &= self.test_start is None or self.test_period is None or last < cut + 2 * test
        begin = int(session_times.min())
        if self.train_period is not None:
            begin = cut - duration("train_period", self.train_period)
        return Period(begin, cut, last if to_the_end else cut + test)


def empty_split(part: str, period: Period, times: np.ndarray) -> InputError:
    return InputError(
        f"The {part} split is empty: the cut is at {spelt(period.cut)}, and the log runs from "
        f"{spelt(times.min())} to {spelt(times.max())}. Set test_start, test_period or valid_share to fit."
    )


def _without_strays(times: np.ndarray) -> tuple[int, int]:
    """The span of a log, less the odd sessions that are stamped long before or after the rest."""
    low, high = np.quantile(times, [0.002, 0.998], method="nearest")
    slack = (high - low) // 100
    usual = times[(times >= low - slack) & (times <= high + slack)]
    return int(usual.min()), int(usual.max()) + 1
