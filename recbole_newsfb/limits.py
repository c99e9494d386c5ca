"""The limits of size. docs/limits.md gives their reasons."""

import psutil

from recbole_newsfb.errors import InputError

MAX_CLICKS = 250_000_000
MAX_SHOWN = 2**31 - 1  # in all lists together: their offsets are 32-bit
MAX_ARTICLES = 10_000_000
MAX_SESSION = MAX_LIST = 10_000  # clicks in one session, and articles in one shown list
MAX_TOPK = 10_000


def check_size(count: int, limit: int, what: str, remedy: str = "Convert a shorter period.") -> None:
    if count > limit:
        raise InputError(f"{count:,} {what} are over the limit of {limit:,}. {remedy}")


def check_memory(size: float, what: str, remedy: str) -> None:
    """Otherwise the system would kill the process, with no message and only after minutes."""
    if size > (free := psutil.virtual_memory().available):
        raise InputError(f"{what} needs about {size / 1e9:,.0f} GB, and {free / 1e9:,.0f} GB are free. {remedy}")
