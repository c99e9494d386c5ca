"""A snapshot as a folder of data files: nothing in it is pickled, and nothing is run."""

import hashlib
import json
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import safetensors.numpy
import safetensors.torch

from recbole_newsfb import __version__
from recbole_newsfb.data.catalogue import Catalogue
from recbole_newsfb.data.dataset import NewsDataset
from recbole_newsfb.errors import InputError
from recbole_newsfb.files import whole_folder
from recbole_newsfb.model.base import contract_of
from recbole_newsfb.trainer.snapshot import Snapshot, can_serve

EXPORT_FORMAT = 1
INDEX = "export.json"  # the format version, and the checksum of every other file
FILES = ("model.json", "articles.parquet", "articles.safetensors", "weights.safetensors", "counters.safetensors.zst")
PLAIN_FIELDS = ("settings", "contexts", "signals", "content", "readers", "trained", "latest", "counted")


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
        Snapshot.of(model, dataset).build(kind)
    except Exception as error:  # a constructor may ask its dataset for anything
        cause = str(error).strip().partition("\n")[0]
        raise InputError(f"{refusal}: it needs its training data ({cause}). Leave out export_dir.") from error


def check_target(folder: Path) -> None:
    """Only an earlier export, or an empty folder, is ever replaced."""
    if folder.exists():
        names = {path.name for path in folder.iterdir()} if folder.is_dir() else {folder.name}
        if others := names - {INDEX, *FILES} if INDEX in names else names:
            raise InputError(f"{folder} is not just an export: {min(others)} would be lost. Choose another folder.")


def export(model: Any, dataset: NewsDataset) -> None:
    snapshot = Snapshot.of(model, dataset)
    if (counters := contract_of(model).counters) is not None:
        snapshot.count(counters, dataset)
    write_snapshot(snapshot, Path(str(dataset.config.export_dir)))


def write_snapshot(snapshot: Snapshot, folder: Path) -> None:
    check_target(folder)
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
    if not (folder / INDEX).is_file():
        raise InputError(f"{folder} is not an export: it has no {INDEX}. Make one with run_recbole --export_dir=DIR.")
    name = INDEX
    try:
        index = json.loads((folder / INDEX).read_bytes())
        version, contents = index["format_version"], []
        if version <= EXPORT_FORMAT:
            for name, checksum in [(name, index["sha256"][name]) for name in FILES]:
                contents.append((folder / name).read_bytes())
                if hashlib.sha256(contents[-1]).hexdigest() != checksum:
                    raise ValueError("wrong checksum")
            return _decode(*contents)
    except (ValueError, KeyError, TypeError, FileNotFoundError):
        raise InputError(f"{folder / name} is damaged or missing. Copy or export the model again.") from None
    raise InputError(f"{folder} has format {version}, and this release reads {EXPORT_FORMAT}. Upgrade recbole_newsfb.")


def _encode(snapshot: Snapshot) -> list[bytes]:
    catalogue = snapshot.catalogue
    matrices = {name: value for name, value in catalogue.fitted.items() if isinstance(value, np.ndarray)}
    fitted = {name: value for name, value in catalogue.fitted.items() if name not in matrices}
    plain = {name: getattr(snapshot, name) for name in PLAIN_FIELDS} | {"cut": catalogue.cut, "fitted": fitted}
    arrays = matrices | {"item_counts": snapshot.item_counts, "heat": snapshot.heat, "vectors": catalogue.vectors}
    # safetensors knows no records, and refuses weights that share their memory.
    counters = {name: a.view(np.uint8) if a.dtype.names else a for name, a in snapshot.counters.items()}
    weights = {name: weight.clone().contiguous() for name, weight in snapshot.weights.items()}
    return [
        _json(plain),
        catalogue.table.to_parquet(index=False),
        safetensors.numpy.save({name: np.ascontiguousarray(a) for name, a in arrays.items() if a is not None}),
        safetensors.torch.save(weights),
        pa.compress(safetensors.numpy.save(counters), "zstd", asbytes=True),
    ]


def _decode(model: bytes, table: bytes, matrices: bytes, weights: bytes, counters: bytes) -> Snapshot:
    plain, arrays = json.loads(model), safetensors.numpy.load(matrices)
    item_counts, heat, vectors = arrays.pop("item_counts"), arrays.pop("heat"), arrays.pop("vectors", None)
    articles = pq.read_table(pa.py_buffer(table)).to_pandas(ignore_metadata=True)
    return Snapshot(
        **{name: plain[name] for name in PLAIN_FIELDS},
        catalogue=Catalogue(articles, vectors, plain["cut"], plain["settings"]["time_zone"], plain["fitted"] | arrays),
        item_counts=item_counts,
        heat=heat,
        weights=safetensors.torch.load(weights),
        counters=safetensors.numpy.load(pa.input_stream(pa.py_buffer(counters), "zstd").read()),
    )


def _json(value: Any) -> bytes:
    return json.dumps(value, indent=1).encode() + b"\n"
