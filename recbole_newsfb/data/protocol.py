"""A protocol's settings."""

from dataclasses import dataclass, fields
from typing import Any

SPLIT_TIMES = ("test_start", "period_end", "test_period", "train_period", "fold_step")


@dataclass(frozen=True)
class Protocol:
    """Everything that decides a run's cases and candidates. docs/settings.md explains each key."""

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
    false_gap: str | None = None
    train_fraction: float = 1.0
    sample_cases: int | None = None

    @classmethod
    def of(cls, config: Any) -> "Protocol":
        """From a Config or a mapping. Keys that it lacks keep their defaults."""
        return cls(**{f.name: config[f.name] for f in fields(cls) if f.name in config})
