"""The files of a download, in folders or archives alike: read once, in blocks, hashed and with progress."""

import gzip
import hashlib
import io
import lzma
import os
import struct
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, Any

from tqdm import tqdm

from recbole_newsfb.convert.badlines import BadLines
from recbole_newsfb.errors import InputError
from recbole_newsfb.limits import check_memory

BLOCK = 1 << 24
COPIES = 2.5  # memory for each byte of a file that is read whole, at the least
_TARS = (".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")
_DAMAGE = (EOFError, zlib.error, lzma.LZMAError, gzip.BadGzipFile, zipfile.BadZipFile, tarfile.TarError)

# Gives a file's path, archives included, the name under which a reader wants it, or None.
Chooser = Callable[[PurePosixPath], str | None]


@dataclass
class Member:
    """One wanted file, open for reading."""

    name: str  # as the reader's chooser gave it
    path: PurePosixPath  # for messages
    stream: IO[bytes]
    size: int  # bytes, unpacked; 0 is unknown
    bad_lines: BadLines  # of the whole download

    def whole(self) -> bytes:
        """A file of known size is read in one piece, and so never copied."""
        blocks: list[bytes] = []
        held, step = 0, self.size or BLOCK
        while self.stream.peek(1):  # type: ignore[attr-defined]
            if held + step > BLOCK:
                check_memory(COPIES * (held + step) - held, f"Reading {self.path}", "Split it into several files.")
            blocks.append(self.stream.read(step))
            held, step = held + len(blocks[-1]), BLOCK
        return b"".join(blocks)


class Inputs:
    def __init__(self, paths: list[Path]) -> None:
        self.paths, self.bad_lines = paths, BadLines()
        self._seen: dict[str, tuple[PurePosixPath, str]] = {}

    def __str__(self) -> str:
        return ", ".join(map(str, self.paths))

    def hashes(self) -> dict[str, str]:
        """The SHA-256 of each file read, after unpacking."""
        return {name: digest for name, (_, digest) in sorted(self._seen.items())}

    def read(self, choose: Chooser, parse: Callable[[Member], Any], paths: list[Path] | None = None) -> dict:
        """Parse each chosen file, by name. A second copy, say unpacked beside its archive, is skipped."""
        parsed = {}
        with tqdm(desc="reading", unit="B", unit_scale=True, leave=False, disable=None, delay=1) as progress:

            def take(path: PurePosixPath, stream: IO[bytes], size: int) -> None:
                name, tap = choose(path) or "", _Tap(stream, progress)
                if name not in self._seen:
                    parsed[name] = parse(Member(name, path, io.BufferedReader(tap, 1 << 20), size, self.bad_lines))
                while tap.read(1 << 20):
                    pass
                first, digest = self._seen.setdefault(name, (path, tap.hash.hexdigest()))
                if digest != tap.hash.hexdigest():
                    raise InputError(f"{first} and {path} are both {name}, but differ. Give only one of them.")

            for path in self.paths if paths is None else paths:
                _Walk(choose, take).disk(path, located(path))
        self.bad_lines.check()
        return dict(sorted(parsed.items()))

    def named(self, path: PurePosixPath) -> bool:
        """Whether the user gave this very file, in which case its name need not be the publisher's."""
        return any(located(given) in (path, path.with_name(path.name + ".gz")) for given in self.paths)

    def missing(self, what: str, remedy: str) -> InputError:
        return InputError(f"{self} holds no {what}. {remedy}")


def located(path: Path) -> PurePosixPath:
    """The path that a chooser sees: absolute, but with links unresolved, since their names matter."""
    return PurePosixPath(Path(os.path.normpath(path.absolute())).as_posix())


@dataclass
class _Walk:
    choose: Chooser
    take: Callable[[PurePosixPath, IO[bytes], int], None]

    def disk(self, file: Path, path: PurePosixPath) -> None:
        if not file.is_dir():
            self.entry(path, lambda: file.open("rb"), file.stat().st_size if file.exists() else 0)
            return
        for child in sorted(file.iterdir()):
            if not child.name.startswith("."):
                self.disk(child, path / child.name)

    def entry(self, path: PurePosixPath, open_it: Callable[[], Any], size: int = 0) -> None:
        name = path.name.lower()
        if name.startswith("._") or "__MACOSX" in path.parts:
            return
        if name.endswith(".zip"):
            unreadable = _intact(path, NotImplementedError, RuntimeError)  # a rare method, or a password
            with unreadable, open_it() as stream, zipfile.ZipFile(stream) as archive:
                for info in archive.infolist():
                    with _intact(path, OSError):
                        archive.open(info).close()  # checks the name: a damaged one would hide its file
                    if not info.is_dir():
                        self.entry(path / info.filename.lstrip("/"), partial(archive.open, info), info.file_size)
        elif name.endswith(_TARS):
            with _intact(path), open_it() as stream, tarfile.open(fileobj=stream) as tar:
                for member in tar:
                    if member.isfile():
                        self.entry(path / member.name.lstrip("/"), partial(tar.extractfile, member), member.size)
                while tar.fileobj.read(BLOCK):  # the checksum comes last
                    pass
        elif name.endswith(".7z"):
            self.seven_zip(path, open_it)
        elif name.endswith(".gz"):
            if self.choose(path.with_suffix("")):
                with _intact(path), open_it() as stream:
                    self.entry(path.with_suffix(""), partial(gzip.open, stream))
        elif self.choose(path):
            with open_it() as stream:
                self.take(path, stream, size)

    def seven_zip(self, path: PurePosixPath, open_it: Callable[[], Any]) -> None:
        """py7zr cannot stream, so the wanted files pass through a temporary folder."""
        import py7zr

        with tempfile.TemporaryDirectory() as folder:
            damage = _intact(path, py7zr.exceptions.ArchiveError, struct.error)
            with damage, open_it() as stream, py7zr.SevenZipFile(stream) as archive:
                archive.extract(folder, [name for name in archive.getnames() if self.choose(path / name)])
            self.disk(Path(folder), path)


@contextmanager
def _intact(path: PurePosixPath, *more: type[Exception]) -> Iterator[None]:
    damage: tuple[type[Exception], ...] = (*_DAMAGE, *more)
    try:
        yield
    except damage as error:
        reason = str(error).splitlines()[0].rstrip(":") if str(error) else type(error).__name__
        raise InputError(f"{path} is cut off or damaged ({reason}). Download it again.") from None


class _Tap(io.RawIOBase):
    """Hashes and counts what passes through."""

    def __init__(self, stream: IO[bytes], progress: tqdm) -> None:
        self.stream, self.progress, self.hash = stream, progress, hashlib.sha256()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count = self.stream.readinto(memoryview(buffer)[:BLOCK])  # type: ignore[attr-defined]
        self.hash.update(memoryview(buffer)[:count])
        self.progress.update(count)
        return count
