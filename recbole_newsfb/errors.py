"""The one error that commands print as a line, without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path


class InputError(ValueError):
    """Something that the user can fix. The message names the cause and the remedy."""


def suggest(word: str, known: Iterable[str], otherwise: str = "") -> str:
    """A sentence that proposes the known word nearest to a misspelt one."""
    spellings = {name.lower(): name for name in known}
    nearest = get_close_matches(word.lower(), spellings, n=1, cutoff=0.7)
    return f"Did you mean '{spellings[nearest[0]]}'?" if nearest else otherwise


def check_exists(path: Path) -> None:
    if not path.exists():
        raise InputError(f"{path} does not exist. Check the path.")
