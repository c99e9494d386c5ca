"""The names of all models and settings, read from their files. Importing them would take seconds."""

import re
from dataclasses import fields
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from recbole_newsfb.data.protocol import Protocol
from recbole_newsfb.errors import InputError, suggest
from recbole_newsfb.host.settings import DEFAULTS

OUR_MODELS = Path(__file__).parents[1] / "model"
THEIR_PROPERTIES = Path(str(getattr(find_spec("recbole"), "origin", ""))).with_name("properties")
KEY_IN_CODE = re.compile(r"""config(?:\[|\.get\()\s*["']([\w-]+)["']""")
KEY_IN_YAML = re.compile(r"^([\w-]+) *:", re.MULTILINE)
ONE_MODEL = re.compile(r"(_recommender|properties/model|model/properties)(/[^/]+|\.py)$")
LAUNCH_KEYS = {"nproc", "world_size", "ip", "port", "offset", "local_rank", "protocols"}


def model_names() -> list[str]:
    """RecBole's models and ours: those with both a YAML and a module of that name."""
    files = [*(THEIR_PROPERTIES / "model").glob("*.yaml"), *(OUR_MODELS / "properties").glob("*.yaml")]
    modules = {path.stem for root in (THEIR_PROPERTIES.parent / "model", OUR_MODELS) for path in root.glob("*/*.py")}
    names = {file.stem for file in files if file.stem.lower() in modules and not file.stem.islower()}
    return sorted(names | {"Pop", "Random", "XGBoost", "LightGBM"}, key=str.lower)  # no YAML is named as these are


def unknown_model(name: str, path: Path | None = None) -> InputError:
    """`path` is where a model of the user's own was looked for."""
    own = f"Your own must be in {path}, spelt so." if path else "model_dir adds your own."
    return InputError(
        f"There is no model '{name}'. {suggest(name, model_names(), '`newsfb models` lists them.')} {own}"
    )


@cache
def shipped_keys(of_models: bool = True) -> frozenset[str]:
    """Without `of_models`, the keys that something other than a single model reads."""
    keys = {*DEFAULTS["everywhere"], *DEFAULTS["under_a_protocol"], *(f.name for f in fields(Protocol))}
    for root in (THEIR_PROPERTIES.parent, OUR_MODELS):
        for pattern, glob in [(KEY_IN_CODE, "*.py"), (KEY_IN_YAML, "*.yaml")]:
            for path in root.rglob(glob):
                if not path.stem.endswith("url") and (of_models or not ONE_MODEL.search(path.as_posix())):
                    keys.update(pattern.findall(path.read_text(encoding="utf-8")))
    return frozenset(keys | LAUNCH_KEYS)
