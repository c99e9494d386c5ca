"""The ids, times and reading times that a caller gives as arguments."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta
from numbers import Real
from typing import Any
from uuid import UUID

import numpy as np
import pandas as pd
import pyarrow as pa

from recbole_newsfb.convert.sheets import Wanted
from recbole_newsfb.convert.times import EARLIEST, LATEST, parse_time
from recbole_newsfb.data.columns import NEVER
from recbole_newsfb.errors import InputError

REMEDIES = {
    r"Name yours with --column .*": "Rename yours.",
    r", or give --time-format": "",
    r"Say which, as in --time-format .*": "Write it like 2024-03-04T10:00:00Z.",
    r"give --dwell-in-ms": "divide it by 1000",
}


def reworded(message: str) -> str:
    """The readers' remedies name flags that only `newsfb convert` has."""
    for advice, instead in REMEDIES.items():
        message = re.sub(advice, instead, message)
    return message


@contextmanager
def without_flags() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(reworded(str(error))) from None


def raw_id(value: Any) -> str:
    """11, 11.0 and "11" are one id."""
    if isinstance(value, float | np.floating) and value.is_integer():
        return str(int(value))
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def raw_ids(name: str, values: Any, columns: Mapping[str, str]) -> list[str]:
    """From any collection of ids, or a table's column of them. What is not understood is refused."""
    if isinstance(values, list | tuple) and all(type(value) is str for value in values):
        return list(values)
    if isinstance(values, pd.DataFrame):
        found = Wanted(("article_id",), (), dict(columns)).find([str(column) for column in values.columns])
        if not found and values.shape[1] != 1:
            raise InputError(f"{name} is a table without a column article_id. Give the column that holds the ids.")
        values = values.iloc[:, found[0][1] if found else 0]
    elif isinstance(values, pa.Array | pa.ChunkedArray):
        values = values.to_pylist()
    elif isinstance(values, Mapping) and "article_id" in values:
        values = values["article_id"]
    values = values.tolist() if hasattr(values, "tolist") else values
    remedy = "Give a list of article ids, as in ['11', '42']."
    if isinstance(values, str | bytes) or not isinstance(values, Iterable):
        raise InputError(f"{name} is {values!r}. {remedy}")
    return [one_id(name, value, remedy) for value in values]


def one_id(name: str, value: Any, remedy: str = "Give one id.") -> str:
    """Empty if it is missing."""
    if type(value) is str:
        return value
    if not (pd.api.types.is_scalar(value) or isinstance(value, UUID)) or isinstance(value, bool | np.bool_):
        raise InputError(f"{name} holds a {type(value).__name__}. {remedy}")
    return "" if pd.isna(value) else raw_id(value)


def unknown_times(count: int) -> np.ndarray:
    """They differ, so that no click seems to be sent twice; and fall, so that no gap seems to be a reading time."""
    return NEVER - np.arange(count)


def is_known(times: np.ndarray) -> np.ndarray:
    return times < NEVER // 2


def timings(prefix: str, count: int, times: Any, seconds: Any, zone: str) -> tuple[np.ndarray, np.ndarray]:
    """When some clicks were made, and for how long each article was read."""
    clicked = unknown_times(count)
    for place, time in enumerate(_one_each(f"{prefix}times", times, count)):
        if not pd.isna(time):
            clicked[place] = moment(time, zone)
    if seconds is None:
        return clicked, np.full(count, np.nan, np.float32)
    seconds = _one_each(f"{prefix}reading_times", seconds, count)
    with suppress(ValueError, TypeError):
        dwell = np.array([_seconds(value) for value in seconds], np.float32)
        if dwell.ndim == 1 and not ((dwell < 0) | np.isinf(dwell)).any():
            return clicked, dwell
    raise InputError(f"{prefix}reading_times cannot be {seconds}. Give seconds, or None where unknown.")


def moment(value: Any, zone: str) -> int:
    """Epoch milliseconds. The usual forms skip `parse_time`, which takes as long as a model's answer."""
    for per_second in (1, 1000) if isinstance(value, Real) else ():
        if EARLIEST <= float(value) / per_second < LATEST:
            return round(float(value) * (1e6 / per_second)) // 1000
    if isinstance(value, str) and value[4:5] == "-":
        with suppress(ValueError):
            value = datetime.fromisoformat(value.replace("Z", "+00:00"))
    if isinstance(value, datetime) and value is not pd.NaT:
        stamp = pd.Timestamp(value)
        stamp = stamp if stamp.tzinfo else stamp.tz_localize(zone, ambiguous=True, nonexistent="shift_forward")
        return round(stamp.timestamp() * 1e6) // 1000
    with without_flags():
        return parse_time(value, zone)


def _seconds(value: Any) -> Any:
    if isinstance(value, timedelta | np.timedelta64):  # as a number, it would be in nanoseconds
        return pd.Timedelta(value).total_seconds()
    return np.nan if pd.isna(value) else value


def _one_each(name: str, values: Any, count: int) -> list[Any]:
    if values is None:
        return []
    if isinstance(values, str) or not isinstance(values, Collection):
        raise InputError(f"{name} is {values!r}. Give a list, with a value for each click.")
    if len(values) != count:
        raise InputError(f"{name} has {len(values)} values for {count} clicks. Give one each; None is unknown.")
    return list(values)
