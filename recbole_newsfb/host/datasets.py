"""Finding a dataset's folder, and the settings that it brings."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from recbole_newsfb.convert.layout import IMPRESSIONS, SPLITS, read_manifest
from recbole_newsfb.errors import InputError, suggest
from recbole_newsfb.settings.files import DATA_FOLDERS
from recbole_newsfb.settings.names import RECBOLE_PROPERTIES
from recbole_newsfb.settings.reading import read_settings
from recbole_newsfb.settings.split import PROTOCOLS

ACCURACY = ["Hit", "Recall", "NDCG", "MRR"]
METRICS_OF_ANY_RUN = {"rec.items", "rec.topk", "rec.read", "data.tail", "data.num_items", "data.count_items"}
OF_SHOWN_LISTS = ["ImpressionAUC", "ImpressionMRR", "NDCG", "PooledAUC", "ReaderAUC", "PooledLogLoss"]


def find_dataset(name: str, data_path: str | None) -> Path:
    """The demo is made on first use. Nothing is ever downloaded."""
    if not isinstance(name, str):
        raise InputError(
            f"dataset is a {type(name).__name__}. Give the name of a folder in data_path. "
            "recbole_newsfb.from_frames makes one from DataFrames."
        )
    if name == "ml-100k":
        return RECBOLE_PROPERTIES.parent / "dataset_example" / name
    roots = [Path(data_path)] if data_path else [Path(folder) for folder in DATA_FOLDERS]
    for root in roots:
        if any((root / name).glob("*.inter")):
            return root / name
    if name == "demo":
        from recbole_newsfb.convert.simulate import write_demo

        write_demo(roots[0] / name)
        return roots[0] / name
    if (path := Path(name)).name != name:
        raise InputError(f"dataset is a name, and not a path. Give {path.name}, with data_path {path.parent}.")
    present = [path.parent.name for path in roots[0].glob("*/*.inter")]
    hint = suggest(name, [*present, "demo", "ml-100k"], "Make it with `newsfb convert`, or set data_path.")
    raise InputError(f"There is no dataset '{name}' in {roots[0]}. {hint}")


def is_converted(folder: Path) -> bool:
    return (folder / "manifest.json").exists()


def given_parts(folder: Path) -> list[str] | None:
    """The default of `benchmark_filename`, for a folder that holds the usual parts and no whole log."""
    if (folder / f"{folder.name}.inter").exists():
        return None
    parts = [part for part in SPLITS if (folder / f"{folder.name}.{part}.inter").exists()]
    present = sorted(path.name for path in folder.glob("*.inter"))
    if len(parts) == len(present) and {"train", "test"} <= set(parts):
        return parts
    raise InputError(
        f"{folder} has {', '.join(present)}, and no {folder.name}.inter. "
        f"Rename it, or name the parts of {folder.name}.PART.inter in benchmark_filename."
    )


def our_protocol(folder: Path, settings: dict[str, Any]) -> dict[str, str]:
    """The setting that gives every model the same cases. A converted dataset needs none."""
    if is_converted(folder):
        return {}
    return {"protocol": "given" if settings.get("benchmark_filename") or given_parts(folder) else "news"}


def source_of(folder: Path) -> str | None:
    """The converter that wrote a dataset, such as globo."""
    return read_manifest(folder)["source"] if is_converted(folder) else None


def own_settings(folder: Path) -> dict[str, Any]:
    """The YAML that `convert` wrote beside the data."""
    return read_settings(folder / f"{folder.name}.yaml") if is_converted(folder) else {}


def protocols_of(*layers: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """Each protocol's settings, from the layers' `protocols` blocks. A later layer beats an earlier one."""
    protocols: dict[str, dict[str, Any]] = {"news": {}}
    for blocks in (layer.get("protocols") or {} for layer in layers):
        if not (isinstance(blocks, dict) and all(isinstance(block, dict | None) for block in blocks.values())):
            raise InputError(f"protocols cannot be {blocks!r}. Write it as {{news: {{test_period: 1d}}}}.")
        for name, block in blocks.items():
            if name not in PROTOCOLS:
                raise InputError(f"protocols cannot have '{name}'. Choose from: {', '.join(PROTOCOLS)}.")
            protocols[name] = protocols.get(name, {}) | (block or {})
    return protocols


def available_to_metrics(folder: Path, signals: dict[str, str], protocol: str, probabilities: bool) -> set[str]:
    """`probabilities` says whether the model's scores are those of a click."""
    has = {name for name, state in signals.items() if state != "absent"}
    available = (
        METRICS_OF_ANY_RUN
        | ({"data.category"} if "category" in has else set())
        | ({"data.content"} if has & {"content", "title"} else set())
    )
    if protocol != "impression":
        return available | {"rec.meanrank"}
    available |= {"rec.shown", "rec.ranks"}
    available |= {"rec.readers"} if "reader" in has else set()
    available |= {"rec.probabilities"} if probabilities else set()
    return available - {"rec.items", "rec.topk", "rec.ranks"} if _has_lists_of_one(folder) else available


def _has_lists_of_one(folder: Path) -> bool:
    """From the file's footer, where an empty list counts as one value too."""
    with suppress(pa.ArrowException, OSError, UnicodeDecodeError, ValueError):  # loading the data names the damage
        footer = pq.read_metadata(folder / IMPRESSIONS)
        column = [leaf.path.partition(".")[0] for leaf in footer.schema].index("shown")
        groups = map(footer.row_group, range(footer.num_row_groups))
        return sum(group.column(column).num_values for group in groups) == footer.num_rows
    return False


def default_metrics(available: set[str], of_dataset: Any) -> Any:
    """A dataset's own list serves all models, so it may name a log loss that this one cannot have."""
    if "rec.ranks" in available:  # training samples a longer list's skips, and their number would decide the log loss
        available = available - {"rec.probabilities"}
    if isinstance(of_dataset, list) and "rec.probabilities" not in available:
        return [name for name in of_dataset if name != "PooledLogLoss"]
    if of_dataset is not None:
        return of_dataset
    if "rec.shown" in available:
        from recbole.evaluator.register import metric_information  # it loads torch, which a slip must not wait for

        return [name for name in OF_SHOWN_LISTS if available.issuperset(metric_information[name.lower()])]
    return [
        *ACCURACY,
        *(["ILD", "unEXP", "F1"] if "data.category" in available else []),
        *(["ContentILD", "ContentUnEXP"] if "data.content" in available else []),
        *["Coverage", "TailCoverage", "Tail"],
    ]
