"""A snapshot as a folder of data files: nothing in it is pickled, and nothing is run."""

import hashlib
import json
import time
from contextlib import suppress
from dataclasses import asdict
from logging import getLogger
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import safetensors.numpy
import safetensors.torch

from recbole_newsfb import __version__
from recbole_newsfb.convert.clocks import Clock
from recbole_newsfb.convert.options import Rules
from recbole_newsfb.data.catalogue import Catalogue
from recbole_newsfb.data.columns import Stream
from recbole_newsfb.data.dataset import NewsDataset
from recbole_newsfb.data.gate import Gate
from recbole_newsfb.data.log import TEXT_COLUMNS
from recbole_newsfb.data.open_sessions import OpenSessions
from recbole_newsfb.errors import InputError
from recbole_newsfb.files import one_writer, read_folder, whole_folder
from recbole_newsfb.trainer.handover import snapshot_for_serving
from recbole_newsfb.trainer.snapshot import Snapshot, can_serve

EXPORT_FORMAT = 2
INDEX = "export.json"  # the format version, and the checksum of every other file
FILES = ("model.json", "articles.parquet", "articles.safetensors", "weights.safetensors", "counters.safetensors.zst")
PLAIN_FIELDS = (
    *("settings", "contexts", "signals", "content", "readers"),
    *("trained", "latest", "counted", "withdrawn", "trained_at"),
)


def check_export(model: Any, dataset: NewsDataset) -> None:
    """Refuse now whatever would stop the export after training."""
    config, kind = dataset.config, dataset.config.model_class
    folder = Path(str(config.export_dir)).resolve()
    check_target(folder)
    for key in ("checkpoint_dir", "result_file", "prediction_file"):
        if config[key] and Path(config[key]).resolve().is_relative_to(folder):
            raise InputError(f"export_dir would also hold {key}. Give it a folder of its own, such as saved/model.")
    refusal = f"{config.model} cannot be exported"
    if not can_serve(kind):
        raise InputError(f"{refusal}: it does not read sessions. Choose a sequential model, or leave out export_dir.")
    try:
        Snapshot.of(model, dataset, dataset.fold.article_rows).build(kind)
    except Exception as error:  # a constructor may ask its dataset for anything
        cause = str(error).strip().partition("\n")[0]
        raise InputError(f"{refusal}: it needs its training data ({cause}). Leave out export_dir.") from error


def check_target(folder: Path) -> None:
    """Only an earlier export, or an empty folder, is ever replaced."""
    with suppress(FileNotFoundError):
        names = {folder.name} if folder.is_file() else {path.name for path in folder.iterdir()}
        if others := names - {INDEX, *FILES} if INDEX in names else names:
            raise InputError(f"{folder} is not just an export: {min(others)} would be lost. Choose another folder.")


def export(model: Any, dataset: NewsDataset) -> None:
    snapshot = snapshot_for_serving(model, dataset)
    write_snapshot(snapshot, Path(str(dataset.config.export_dir)), just_trained=True)
    if snapshot.withdrawn:
        getLogger().info(f"The {len(snapshot.withdrawn):,} articles withdrawn from the earlier export stay withdrawn.")


def write_snapshot(snapshot: Snapshot, folder: Path, just_trained: bool = False) -> None:
    """Never over a later training. The snapshot takes over the withdrawals of the export that it replaces."""
    check_target(folder)
    with one_writer(folder):
        trained_at, withdrawn = _replaced(folder)
        if just_trained:  # later, even if another machine's clock runs ahead
            snapshot.trained_at = max(time.time_ns() // 10**6, trained_at + 1)
        elif trained_at > snapshot.trained_at:
            raise InputError(
                f"{folder} holds a newer training, which saving would undo. "
                "Load that one and give it the latest articles, withdrawals and clicks, or save to another folder."
            )
        snapshot.withdrawn = sorted({*snapshot.withdrawn, *withdrawn})
        contents = dict(zip(FILES, _encode(snapshot), strict=True))
        index = {
            "format_version": EXPORT_FORMAT,
            "written_by": f"recbole_newsfb {__version__}",
            "sha256": {name: hashlib.sha256(data).hexdigest() for name, data in contents.items()},
        }
        with whole_folder(folder) as draft:
            for name, data in (contents | {INDEX: _json(index)}).items():
                (draft / name).write_bytes(data)


def read_snapshot(folder: Path) -> Snapshot:
    written = _written(folder)  # first: if the folder is replaced meanwhile, the snapshot must not seem the newer
    contents = read_folder(folder, (INDEX, *FILES))
    if INDEX not in contents:
        raise InputError(f"{folder} is not an export: it has no {INDEX}. Make one with run_recbole --export_dir=DIR.")
    name = INDEX
    try:
        index = json.loads(contents[INDEX])
        if (version := index["format_version"]) <= EXPORT_FORMAT:
            for name, checksum in [(name, index["sha256"][name]) for name in FILES]:
                if hashlib.sha256(contents[name]).hexdigest() != checksum:
                    raise ValueError("wrong checksum")
            return _decode(_plain(contents[FILES[0]], written), *(contents[name] for name in FILES[1:]))
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{folder / name} is damaged or missing. Copy or export the model again.") from None
    raise InputError(f"{folder} has format {version}, and this release reads {EXPORT_FORMAT}. Upgrade recbole_newsfb.")


def _replaced(folder: Path) -> tuple[int, list[str]]:
    """When the export in a folder was trained, and its withdrawals. A damaged one is no loss."""
    with suppress(FileNotFoundError, ValueError, KeyError, TypeError):
        plain = _plain((folder / FILES[0]).read_bytes(), _written(folder))
        return plain["trained_at"], plain["withdrawn"]
    return 0, []


def _written(folder: Path) -> int:
    with suppress(FileNotFoundError, NotADirectoryError):
        return (folder / INDEX).stat().st_mtime_ns // 10**6
    return 0


def _plain(model: bytes, written: int) -> dict[str, Any]:
    """The contents of model.json, with what format 1 lacks. That counts as trained when it was written."""
    plain = json.loads(model)
    rules = asdict(Rules.of({"signals": plain["signals"]}))
    return {"rules": rules, "agreed": plain["latest"], "withdrawn": [], "trained_at": written} | plain


def _encode(snapshot: Snapshot) -> list[bytes]:
    catalogue = snapshot.catalogue
    matrices = {name: value for name, value in catalogue.fitted.items() if isinstance(value, np.ndarray)}
    fitted = {name: value for name, value in catalogue.fitted.items() if name not in matrices}
    plain = {name: getattr(snapshot, name) for name in PLAIN_FIELDS} | {"cut": catalogue.cut, "fitted": fitted}
    plain |= {"rules": asdict(snapshot.rules), "agreed": snapshot.gate.clock.agreed}
    arrays = matrices | {"item_counts": snapshot.item_counts, "heat": snapshot.heat, "vectors": catalogue.vectors}
    # safetensors knows no records, and refuses weights that share their memory.
    counters = {name: a.view(np.uint8) if a.dtype.names else a for name, a in snapshot.counters.items()}
    counters["open_sessions"] = snapshot.sessions.rows()
    if (held := snapshot.gate.held) is not None:
        counters |= {f"held.{name}": np.ascontiguousarray(column) for name, column in held._asdict().items()}
    weights = {name: weight.clone().contiguous() for name, weight in snapshot.weights.items()}
    return [
        _json(plain),
        catalogue.table.assign(out=catalogue.available_at).to_parquet(index=False),
        safetensors.numpy.save({name: np.ascontiguousarray(a) for name, a in arrays.items() if a is not None}),
        safetensors.torch.save(weights),
        pa.compress(safetensors.numpy.save(counters), "zstd", asbytes=True),
    ]


def _decode(plain: dict[str, Any], table: bytes, matrices: bytes, weights: bytes, counters: bytes) -> Snapshot:
    arrays, rules = safetensors.numpy.load(matrices), Rules(**plain["rules"])
    recent = safetensors.numpy.load(pa.input_stream(pa.py_buffer(counters), "zstd").read())
    held = Stream(*(recent.pop(f"held.{name}") for name in Stream._fields)) if "held.time" in recent else None
    sessions = OpenSessions(rules, plain["settings"]["repeats"], recent.pop("open_sessions", None))
    sessions.move_to(plain["agreed"])
    item_counts, heat, vectors = arrays.pop("item_counts"), arrays.pop("heat"), arrays.pop("vectors", None)
    articles = pq.read_table(pa.py_buffer(table)).to_pandas(ignore_metadata=True)
    articles = articles.assign(**{name: "" for name in TEXT_COLUMNS if name not in articles})  # format 1 has fewer
    snapshot = Snapshot(
        **{name: plain[name] for name in PLAIN_FIELDS},
        catalogue=Catalogue(articles, vectors, plain["cut"], plain["settings"]["time_zone"], plain["fitted"] | arrays),
        item_counts=item_counts,
        heat=heat,
        weights=safetensors.torch.load(weights),
        counters=recent,
        rules=rules,
        gate=Gate(Clock(plain["agreed"], plain["latest"]), held),
        sessions=sessions,
    )
    if "embargo" not in articles:
        snapshot.catalogue.table = snapshot.with_embargoes(articles)
    return snapshot


def _json(value: Any) -> bytes:
    return json.dumps(value, indent=1).encode() + b"\n"
