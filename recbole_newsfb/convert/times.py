"""Times as people write them, turned into int64 epoch milliseconds whatever the machine's zone."""

import re
from collections import defaultdict
from contextlib import suppress
from datetime import datetime
from itertools import product
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from recbole_newsfb.convert.cells import blank, cast, known_text, refuse
from recbole_newsfb.errors import InputError, suggest

# Epoch seconds of 1979 and 2100. The range is narrow enough to tell seconds from milliseconds.
EARLIEST, LATEST = 300_000_000, 4_102_444_800
_DATES = (
    *("%d/%m/%Y", "%m/%d/%Y", "%d/%m/%y", "%m/%d/%y", "%d-%m-%Y", "%m-%d-%Y", "%d.%m.%Y", "%Y/%m/%d"),
    *("%Y.%m.%d", "%Y-%m-%d", "%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%b %d, %Y", "%B %d, %Y", "%a, %d %b %Y"),
)
_CLOCKS = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p")
_ISO = r"\d{4}-\d\d-\d\d([T ]\d\d[\d:.]*(Z|[+-][\d:]+)?)?"
_NOT_A_TIME = "is not a time. Write it like 2024-03-04T10:00:00Z or as epoch seconds, or give --time-format."


def parse_time(value: object, zone: str | None = None) -> int:
    """One time: text, epoch seconds or milliseconds, or a datetime.

    >>> parse_time("2017-10-04T12:00Z") == parse_time("4 Oct 2017 09:00", "America/Sao_Paulo")
    True
    """
    time = parse_times(pa.array([str(value)]), zone)[0].as_py()
    if time is None:
        raise InputError(f"{value!r} {_NOT_A_TIME}")
    return time


def parse_times(values: pa.Array, zone: str | None = None, pattern: str | None = None) -> pa.Array:
    """A column of times; unknown ones stay null. Those that name no zone are in `zone`, by default UTC.

    `pattern` (as strptime) is for spellings that are rare, or could be read day first or month first.
    """
    check_zone(zone)
    if pa.types.is_timestamp(values.type) or pa.types.is_date(values.type):
        if getattr(values.type, "tz", None):
            return _milliseconds(values)
        return _localise(values, zone)
    if pa.types.is_floating(values.type) or (pa.types.is_integer(values.type) and not pattern):
        return _from_epoch(blank(values, pc.is_nan(values)))
    if not pattern and len(values) and (iso := re.fullmatch(_ISO, str(values[0].as_py()))):
        with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):  # a tidy column needs none of the copies below
            return parse_times(values.cast(pa.timestamp("ns", "UTC" if iso[2] else None)), zone)
    text = known_text(values)
    if text.null_count == len(text):
        return pa.nulls(len(text), pa.int64())
    usual = _usual(text)
    first = usual[0]
    if pattern and any(_fits(time, pattern) for time in usual):
        return _from_patterns(text, [pattern], zone)
    if re.fullmatch(r"[\d.]+", first) and first.count(".") < 2:
        return _from_epoch(text)
    if first.endswith((" UTC", " GMT")):
        text, first = pc.replace_substring_regex(text, " (UTC|GMT)$", "Z"), first[:-4] + "Z"
    if re.fullmatch(_ISO, first):
        zoned = pc.match_substring_regex(text, r":\d\d(\.\d+)?(Z|[+-][\d:]+)$")
        absolute = cast(blank(text, pc.invert(zoned)), pa.timestamp("ns", "UTC"), _NOT_A_TIME)
        local = cast(blank(text, zoned), pa.timestamp("ns"), _NOT_A_TIME)
        return pc.coalesce(_milliseconds(absolute), _localise(local, zone))
    patterns = [] if pattern else map("".join, product(_DATES, _CLOCKS, ("", "%z", " %z")))
    fitting = [pattern for pattern in patterns if _fits(first, pattern) or _fits(usual[-1], pattern)]
    if not fitting:
        shape = "".join(r"\d+" if part[0] in "0123456789" else r"\D+" for part in re.findall(r"[0-9]+|[^0-9]+", first))
        refuse(text, pc.match_substring_regex(text, f"^{shape}$"), _NOT_A_TIME)
    return _from_patterns(text, fitting, zone)


def _usual(text: pa.Array) -> list[str]:
    """A few values of the commonest shape, so that one odd row does not decide how all are read."""
    known, shapes = text.drop_null(), defaultdict(list)
    for row in range(0, len(known), max(1, len(known) // 8)):
        time = known[row].as_py()
        shapes[re.sub(r"[^\W\d]+", "a", re.sub(r"\d+", "0", time))].append(time)
    return max(shapes.values(), key=len)


def check_zone(zone: str | None) -> None:
    try:
        ZoneInfo(zone or "UTC")
    except (KeyError, ValueError, OSError):
        hint = suggest(zone or "", available_timezones(), "Name one like Europe/Oslo.")
        raise InputError(f"Unknown time zone '{zone}'. {hint}") from None


def check_epoch(times: pa.Array | pa.ChunkedArray, per_second: int = 1000) -> None:
    """For a publisher's numeric times, whose unit is known."""
    for time in pc.min_max(times).as_py().values():
        if time is not None and not EARLIEST <= time / per_second < LATEST:
            raise ValueError(f"{time} is not a time")


def _from_epoch(values: pa.Array) -> pa.Array:
    whole = pa.types.is_integer(values.type)
    floats = values.cast(pa.float64(), safe=False) if whole else cast(values, pa.float64(), _NOT_A_TIME)
    numbers = floats.to_numpy(zero_copy_only=False)
    times = np.full(len(numbers), np.nan)
    for per_second in (1, 1e3, 1e6, 1e9):
        fits = (numbers >= EARLIEST * per_second) & (numbers < LATEST * per_second)
        times[fits] = np.floor(np.round(numbers[fits] * (1e6 / per_second)) / 1000)
    refuse(values, np.isnan(times) & ~np.isnan(numbers), _NOT_A_TIME)
    return pa.array(times, from_pandas=True).cast(pa.int64())


def _fits(text: str, pattern: str) -> bool:
    try:
        datetime.strptime(text, pattern)
    except (ValueError, re.error):
        return False
    return True


def _from_patterns(text: pa.Array, patterns: list[str], zone: str | None) -> pa.Array:
    """The one reading that suits every value."""
    coded = text.dictionary_encode()
    distinct = coded.dictionary.to_pandas()
    distinct = distinct.mask(distinct.isin(["now", "today"]))  # pandas would read the clock
    readings = []
    for pattern in patterns:
        times = pd.to_datetime(distinct, format=pattern, errors="coerce", utc="%z" in pattern)
        readings.append(parse_times(pa.array(times), zone).take(coded.indices))
    best = min(readings, key=lambda reading: reading.null_count)
    refuse(text, pc.and_(best.is_null(), text.is_valid()), _NOT_A_TIME)
    readings = [reading for reading in readings if reading.null_count == text.null_count]
    problem = f"could be day first or month first. Say which, as in --time-format '{patterns[0]}'."
    refuse(text, pc.not_equal(readings[0], readings[-1]), problem)
    return readings[0]


def _localise(values: pa.Array, zone: str | None) -> pa.Array:
    """The hour that occurs twice when summer time ends is read as its first."""
    if not pa.types.is_timestamp(values.type):
        values = values.cast(pa.timestamp("ms"))
    if zone in (None, "UTC"):
        return _milliseconds(values)
    first = np.ones(len(values), bool)
    local = cast(values, pa.timestamp("ns"), _NOT_A_TIME).to_pandas()
    return _milliseconds(pa.array(local.dt.tz_localize(zone, ambiguous=first, nonexistent="shift_forward")))


def _milliseconds(values: pa.Array) -> pa.Array:
    return values.cast(pa.timestamp("ms", values.type.tz), safe=False).cast(pa.int64())
