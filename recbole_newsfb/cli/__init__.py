"""The commands. Heavy libraries are imported only once the arguments are parsed, so --help is quick."""

import errno
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from recbole_newsfb.errors import InputError

REMEDIES: dict[int | None, str] = {
    **dict.fromkeys([errno.ENOSPC, errno.EDQUOT, errno.EFBIG], ". Free some space, or write to another disk."),
    **dict.fromkeys([errno.EACCES, errno.EROFS], ". Check its permissions, or work in another folder."),
}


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
