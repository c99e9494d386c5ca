"""Finding a dataset's folder, and the settings that it brings."""

from pathlib import Path
from typing import Any

from recbole_newsfb.convert.layout import SPLITS, read_manifest
from recbole_newsfb.errors import InputError, suggest
from recbole_newsfb.settings.files import DATA_FOLDERS
from recbole_newsfb.settings.names import RECBOLE_PROPERTIES
from recbole_newsfb.settings.reading import read_settings
from recbole_newsfb.settings.split import PROTOCOLS

ACCURACY = ["Hit", "Recall", "NDCG", "MRR"]
METRICS_OF_ANY_RUN = {"rec.items", "rec.topk", "rec.read", "data.tail", "data.num_items", "data.count_items"}


def find_dataset(name: str, data_path: str | None) -> Path:
    """The demo is made on first use. Nothing is ever downloaded."""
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


def available_to_metrics(signals: dict[str, str], protocol: str) -> set[str]:
    has = {name for name, state in signals.items() if state != "absent"}
    return (
        METRICS_OF_ANY_RUN
        | ({"data.category"} if "category" in has else set())
        | ({"data.content"} if has & {"content", "title"} else set())
        | {"rec.shown" if protocol == "impression" else "rec.meanrank"}
    )


def default_metrics(available: set[str]) -> list[str]:
    if "rec.shown" in available:
        return ["ImpressionAUC", "ImpressionMRR", "NDCG", "PooledAUC", "PooledLogLoss"]
    return [
        *ACCURACY,
        *(["ILD", "unEXP", "F1"] if "data.category" in available else []),
        *(["ContentILD", "ContentUnEXP"] if "data.content" in available else []),
        *["Coverage", "TailCoverage", "Tail"],
    ]
