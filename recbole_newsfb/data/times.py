"""Times and durations as config files spell them, and calendar fields in a dataset's time zone."""

from datetime import datetime
from functools import lru_cache
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from recbole_newsfb.convert.times import parse_time
from recbole_newsfb.data.columns import NEVER
from recbole_newsfb.errors import InputError
from recbole_newsfb.units import MINUTE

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
    """Epoch milliseconds of a setting. A time without an offset is in the dataset's time zone."""
    try:
        return parse_time(value, zone)
    except InputError:
        raise InputError(f"{key}: {value!r} is not a time. Write it as 2017-10-11 or 2017-10-11T06:00Z.") from None


def format_time(time: int) -> str:
    return pd.Timestamp(time, unit="ms").strftime("%Y-%m-%dT%H:%M:%SZ")


def calendar(times: np.ndarray, zone: str) -> np.ndarray:
    """[times, 5] local month, day, weekday, hour and minute, each from 1; zeros for an unknown time."""
    known = times != NEVER
    minutes = np.where(known, times, 0) // MINUTE
    # Time zones are slow, and differ from each other only by whole quarters of an hour.
    places, quarters = pd.factorize(minutes // 15)
    fields = np.array([_local(quarter, zone) for quarter in quarters.tolist()], np.int8).reshape(-1, 5)[places]
    fields[:, 4] += minutes % 15
    return fields * known[:, None]


@lru_cache(maxsize=1 << 15)
def _local(quarter: int, zone: str) -> tuple[int, ...]:
    local = datetime.fromtimestamp(quarter * 900, ZoneInfo(zone))
    return local.month, local.day, local.weekday() + 1, local.hour + 1, local.minute + 1
