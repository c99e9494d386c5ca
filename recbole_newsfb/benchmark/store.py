"""Finished runs on disk, each in a folder named by its key. Any number of benchmarks can share a store."""

import json
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from filelock import BaseFileLock, FileLock, Timeout

from recbole_newsfb.benchmark.runs import CODE, INCIDENTAL, Record, Run
from recbole_newsfb.errors import InputError
from recbole_newsfb.files import whole_file, whole_folder

STORE_FORMAT = 1


class Store:
    def __init__(self, folder: Path, any_code: bool = False) -> None:
        """With `any_code`, a run that this code has not made is read from the latest version that has."""
        self.folder, self.any_code = folder, any_code

    def place(self, run: Run) -> Path:
        own = self.folder / run.key
        if own.exists() or not self.any_code:
            return own
        names = run.name, _request(run.model, run.identity, run.settings)
        alike = [pair for name in names for pair in self._of_other_versions.get(name, [])]
        others = [folder for folder, files in alike if files <= {*run.identity["files"]}]
        return max(others, key=lambda path: path.stat().st_mtime, default=own)

    def result(self, run: Run) -> dict[str, Any] | None:
        path = self.place(run) / "run.json"
        if not path.exists():
            return None
        with self._readable(run):
            stored = json.loads(path.read_bytes())
            version, result = int(stored["format_version"]), stored["result"]
        if version > STORE_FORMAT:
            raise InputError(f"{path} has format {version}, newer than {STORE_FORMAT}. Upgrade recbole_newsfb.")
        return result

    def cases(self, run: Run) -> pd.DataFrame:
        with self._readable(run):
            return pd.read_parquet(self.place(run) / "cases.parquet")

    def readers(self, run: Run) -> pd.DataFrame | None:
        """Only under the impression protocol. Earlier versions kept none."""
        path = self.place(run) / "readers.parquet"
        with self._readable(run):
            return pd.read_parquet(path) if path.exists() else None

    def lists(self, run: Run) -> pa.Table | None:
        """The run's cases_file. Earlier versions kept none."""
        path = self.place(run) / "lists.parquet"
        with self._readable(run):
            return pq.read_table(path) if path.exists() else None

    def keep(self, run: Run, record: Record) -> None:
        with whole_folder(self.folder / run.key) as draft:
            stored = {"format_version": STORE_FORMAT, "result": record.result, "identity": run.identity}
            (draft / "run.json").write_text(json.dumps(stored, indent=1, default=str), encoding="utf-8")
            if record.cases is not None:
                record.cases.to_parquet(draft / "cases.parquet", compression="zstd")
            if record.readers is not None:
                record.readers.to_parquet(draft / "readers.parquet", compression="zstd")
            if record.lists is not None:
                (draft / "lists.parquet").write_bytes(record.lists)
        self.failure_log(run.key).unlink(missing_ok=True)

    def failure_log(self, key: str) -> Path:
        return self.folder / "failures" / f"{key}.log"

    def keep_failure(self, key: str, reason: str, details: str) -> None:
        with whole_file(self.failure_log(key)) as draft:
            draft.write_text(f"{reason}\n\n{details}", encoding="utf-8")

    def failure(self, key: str) -> str | None:
        """Why the latest attempt failed, in a line."""
        log = self.failure_log(key)
        return log.read_text(encoding="utf-8").partition("\n")[0] if log.exists() else None

    def claim(self, key: str) -> BaseFileLock | None:
        """The key's lock, unless another holds it. The system frees the lock of a process that is killed."""
        (self.folder / "locks").mkdir(parents=True, exist_ok=True)
        lock = FileLock(self.folder / "locks" / f"{key}.lock")
        with suppress(Timeout):
            lock.acquire(blocking=False)
        return lock if lock.is_locked else None

    @cached_property
    def _of_other_versions(self) -> dict[str, list[tuple[Path, set[str]]]]:
        """Their folders, each with the digests of the user's files. Listed by the run's name, and by `_request`."""
        found = defaultdict(list)
        for folder in self.folder.glob("*-*"):
            name, _, code = folder.name.rpartition("-")
            found[name].append((folder, set[str]()))
            with suppress(ValueError, KeyError, TypeError, OSError):
                stored = json.loads((folder / "run.json").read_bytes())
                model, identity = name.rpartition("-")[0].removesuffix("-trial"), stored["identity"]
                if code != CODE:
                    found[_request(model, identity, stored["result"]["settings"])].append(
                        (folder, {*identity["files"]})
                    )
        return found

    @contextmanager
    def _readable(self, run: Run) -> Iterator[None]:
        try:
            yield
        except (ValueError, KeyError, TypeError, FileNotFoundError):
            raise InputError(f"{self.place(run)} is damaged. Delete it, and it will be run again.") from None


def _request(model: str, identity: dict[str, Any], settings: dict[str, Any]) -> str:
    """What was asked for. Another version's defaults may differ, so only the given settings count."""
    given = {key: value for key, value in settings.items() if key not in INCIDENTAL}
    # Through JSON and back, as a stored run has been; 1 and 1.0 are one value.
    given = json.loads(json.dumps(given, default=str), parse_int=float)
    return json.dumps([model, identity["trial"], identity["data"], given], sort_keys=True)
