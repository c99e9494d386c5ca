"""Writing a file or a folder whole or not at all, reading it whole, and telling whether files have changed."""

import errno
import hashlib
import os
import re
import shutil
import socket
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from uuid import uuid4

import psutil
from filelock import FileLock

PATIENCE = 3  # seconds to wait for a folder that a writer has moved aside


def digest(paths: Iterable[Path]) -> str:
    """SHA-256 over the files' contents."""
    total = hashlib.sha256()
    for path in paths:
        with path.open("rb") as file:
            while block := file.read(1 << 22):
                total.update(block)
    return total.hexdigest()


@contextmanager
def whole_file(path: str | Path) -> Iterator[Path]:
    """Yield a temporary sibling, with the same suffix, that replaces `path` if the block succeeds."""
    path = Path(path).resolve()
    with _scratch(path) as draft:
        yield draft
        _flush(draft)
        draft.replace(path)


@contextmanager
def whole_folder(path: str | Path) -> Iterator[Path]:
    """Yield an empty temporary sibling that replaces the folder `path` if the block succeeds."""
    path = Path(path).resolve()
    if path.is_file():
        raise NotADirectoryError(f"{path} is a file, where a folder is to be written. Choose another name.")
    with _scratch(path) as draft:
        draft.mkdir()
        yield draft
        for file in draft.rglob("*"):
            if file.is_file():
                _flush(file)
        _swap(draft, path)


@contextmanager
def one_writer(path: str | Path) -> Iterator[None]:
    """Other processes that ask for the same path wait. A hidden lock file stays beside it."""
    path = Path(path).resolve()
    _make_parent(path)
    with FileLock(path.with_name(f".{path.name}.lock")):
        yield


def read_folder(path: str | Path, names: Iterable[str]) -> dict[str, bytes]:
    """Those of the named files that exist, all from one version of a folder that `whole_folder` may be replacing."""
    path, deadline = Path(path).resolve(), time.monotonic() + PATIENCE
    while True:
        with ExitStack() as stack:
            version, files = _version(path), {}
            for name in names:
                with suppress(FileNotFoundError, NotADirectoryError):
                    files[name] = stack.enter_context((path / name).open("rb"))
            aside = version is None and time.monotonic() < deadline and _has_scratch(path)
            if not aside and _version(path) == version:
                return {name: file.read() for name, file in files.items()}
        time.sleep(0.005)


def _version(path: Path) -> tuple[int, int] | None:
    with suppress(FileNotFoundError, NotADirectoryError):
        status = path.stat()
        return status.st_ino, status.st_ctime_ns
    return None


def _has_scratch(path: Path) -> bool:
    siblings = path.parent.iterdir() if path.parent.is_dir() else ()
    return any(other.name.startswith(f".{path.name}.") and ".tmp" in other.suffixes for other in siblings)


def _make_parent(path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    if not os.access(path.parent, os.W_OK):  # or the system's message would name a temporary file
        raise PermissionError(f"cannot write to {path.parent}. Choose another place.")


def _swap(draft: Path, path: Path) -> None:
    """A folder cannot be renamed over another, so the old one steps aside first."""
    while True:
        with _scratch(path) as old:
            try:
                with suppress(FileNotFoundError):
                    path.rename(old)
                draft.rename(path)
                return
            except OSError as error:
                if not isinstance(error, FileExistsError) and error.errno != errno.ENOTEMPTY:
                    raise  # anything but another writer getting in between
            finally:
                if old.exists() and not path.exists():
                    with suppress(OSError):
                        old.rename(path)


@contextmanager
def _scratch(path: Path) -> Iterator[Path]:
    """An unused name beside `path`, removed afterwards, as are those that killed processes left."""
    _make_parent(path)
    prefix = f".{path.name}.{socket.gethostname()}."
    scratch = path.with_name(f"{prefix}{os.getpid()}.{uuid4().hex[:8]}.tmp{path.suffix}")
    _tidy(path, prefix)
    try:
        yield scratch
    finally:
        _remove(scratch)
    _tidy(path, prefix)


def _tidy(path: Path, prefix: str) -> None:
    if path.exists():  # otherwise a leftover may be the only copy of the earlier result
        for sibling in path.parent.iterdir():
            owner = re.match(re.escape(prefix) + r"(\d+)\.[0-9a-f]{8}\.tmp", sibling.name)
            if owner and not psutil.pid_exists(int(owner[1])):
                _remove(sibling)


def _flush(file: Path) -> None:
    with file.open("rb+") as stream:
        os.fsync(stream.fileno())


def _remove(path: Path) -> None:
    shutil.rmtree(path, ignore_errors=True)
    with suppress(OSError):
        path.unlink()
