"""The commands. Heavy libraries are imported only once the arguments are parsed, so --help is quick."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from recbole_newsfb.errors import InputError


@contextmanager
def plain_errors() -> Iterator[None]:
    """End with one line, not a traceback, for whatever the user can fix."""
    try:
        yield
    except (InputError, OSError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        sys.exit(130)
