"""Each source's time zone and protocols, from dataset_configs/."""

from pathlib import Path
from typing import Any

import yaml

_PACKAGE = Path(__file__).parents[1]


def dataset_config(source: str) -> dict[str, Any]:
    """The YAML of a source. The wheel has the folder inside the package, a checkout beside it."""
    folder = _PACKAGE / "dataset_configs"
    if not folder.is_dir():
        folder = _PACKAGE.parent / "dataset_configs"
    return yaml.safe_load((folder / f"{source}.yaml").read_text(encoding="utf-8"))
