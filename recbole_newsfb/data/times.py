"""Times and durations as config files spell them, and calendar fields in a dataset's time zone."""

from typing import Any

import numpy as np
import pandas as pd

from recbole_newsfb.data.columns import NEVER
from recbole_newsfb.errors import InputError

MILLISECOND = pd.Timedelta(milliseconds=1)


def duration(key: str, value: Any) -> int:
    """Milliseconds in a setting such as 36h or 3d."""
    try:
        span = pd.Timedelta(value) // MILLISECOND if isinstance(value, str) else 0
    except ValueError:
        span = 0
    if not span > 0:
        raise InputError(f"{key}: {value!r} is not a duration. Give a unit, as in 30min, 12h or 3d.")
    return int(span)


def moment(key: str, value: Any, zone: str) -> int:
    """Epoch milliseconds of an ISO date or time. One without an offset is in the dataset's time zone."""
    try:
        stamp = pd.to_datetime(str(value), format="ISO8601")
    except ValueError:
        raise InputError(f"{key}: {value!r} is not a time. Write it as 2017-10-11 or 2017-10-11T06:00Z.") from None
    if stamp.tzinfo is None:
        stamp = stamp.tz_localize(zone, ambiguous=True, nonexistent="shift_forward")
    return stamp.value // 1_000_000


def spelt(time: int) -> str:
    return pd.Timestamp(time, unit="ms").strftime("%Y-%m-%dT%H:%M:%SZ")


def calendar(times: np.ndarray, zone: str) -> np.ndarray:
    """[times, 5] local month, day, weekday, hour and minute, each from 1; zeros for an unknown time."""
    known = times != NEVER
    # Clicks crowd into few minutes, and time zones are slow.
    places, minutes = pd.factorize(np.where(known, times, 0) // 60_000)
    local = pd.DatetimeIndex((minutes * 60).astype("datetime64[s]"), tz="UTC").tz_convert(zone)
    parts = [local.month, local.day, local.weekday + 1, local.hour + 1, local.minute + 1]
    return np.stack(parts, axis=1).astype(np.int8)[places] * known[:, None]
