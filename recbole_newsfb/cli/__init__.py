"""The commands. Heavy libraries are imported only once the arguments are parsed, so --help is quick."""

import argparse
import errno
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from recbole_newsfb.errors import InputError

REMEDIES: dict[int | None, str] = {
    **dict.fromkeys([errno.ENOSPC, errno.EDQUOT, errno.EFBIG], ". Free some space, or write to another disk."),
    **dict.fromkeys([errno.EACCES, errno.EROFS], ". Check its permissions, or work in another folder."),
}


class Parser(argparse.ArgumentParser):
    """Refuses a second value for a flag that takes one, where argparse would silently keep the last."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options, formatter_class=argparse.RawDescriptionHelpFormatter)
        self.register("action", None, _StoreOnce)


class _StoreOnce(argparse.Action):
    def __call__(self, parser: Any, namespace: Any, values: Any, option_string: str | None = None) -> None:
        if getattr(namespace, self.dest) not in (self.default, values):
            raise argparse.ArgumentError(self, "is given twice. Keep one.")
        setattr(namespace, self.dest, values)


@contextmanager
def plain_errors() -> Iterator[None]:
    """End with one line, not a traceback, for whatever the user can fix."""
    try:
        yield
    except InputError as error:
        sys.exit(f"error: {error}")
    except OSError as error:
        sys.exit(f"error: {error}{REMEDIES.get(error.errno, '')}")
    except MemoryError:
        sys.exit("error: out of memory. Take a shorter period, or smaller batches.")
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        sys.exit(130)
