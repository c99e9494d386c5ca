"""Wrapping a function of RecBole's where it stands."""

from collections.abc import Callable
from functools import wraps
from typing import Any


def around(owner: Any, name: str) -> Callable[[Callable], None]:
    """Replace owner.name by the decorated function, which gets the original as its first argument."""

    def replace(wrapper: Callable) -> None:
        original = getattr(owner, name)
        setattr(owner, name, wraps(original)(lambda *args, **options: wrapper(original, *args, **options)))

    return replace
