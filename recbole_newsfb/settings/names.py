"""The names of all models and settings. They come from fields and YAML files, since importing models takes seconds."""

from collections.abc import Iterable
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import yaml

from recbole_newsfb.errors import InputError, suggest
from recbole_newsfb.settings import FIELDS, Derived, ModelKeys
from recbole_newsfb.settings.reading import read_settings

OUR_MODELS = Path(__file__).parents[1] / "model"
RECBOLE_PROPERTIES = Path(str(getattr(find_spec("recbole"), "origin", ""))).with_name("properties")
UNLISTED = read_settings(Path(__file__).with_name("recbole_keys.yaml"))
NOT_SETTINGS = {"sources", "signals", "tracks", "needs_protocol", "for_shops"}  # keys that only a model's YAML may have


def model_names() -> list[str]:
    """RecBole's models and ours: those with both a YAML and a module of that name."""
    roots = RECBOLE_PROPERTIES.parent / "model", OUR_MODELS
    modules = {path.stem for root in roots for path in root.glob("*/*.py")}
    names = {file.stem for file in _model_files() if file.stem.lower() in modules and not file.stem.islower()}
    return sorted(names | {"Pop", "Random", "XGBoost", "LightGBM"}, key=str.lower)  # no YAML is named as these are


def unknown_model(name: str, path: Path | None = None) -> InputError:
    """`path` is where a model of the user's own was looked for."""
    own = f"Your own must be in {path}, spelt so." if path else "model_dir adds your own."
    return InputError(
        f"There is no model '{name}'. {suggest(name, model_names(), '`newsfb models` lists them.')} {own}"
    )


@cache
def general_keys() -> frozenset[str]:
    """The keys that are not one model's own."""
    files = [RECBOLE_PROPERTIES / name for name in ("overall.yaml", "dataset/sample.yaml", "dataset/ml-100k.yaml")]
    keys = _keys_in([*files, *RECBOLE_PROPERTIES.glob("quick_start_config/*.yaml")])
    ours = FIELDS.keys() - ModelKeys.fields().keys() - Derived.fields().keys()
    return keys.union(ours, UNLISTED["general"], ["protocols"])


@cache
def model_keys() -> frozenset[str]:
    """The keys of all RecBole's models and ours."""
    return _keys_in(_model_files()).union(*UNLISTED["models"].values()) - NOT_SETTINGS


def unknown_keys(keys: Iterable[str], known: Iterable[str] = ()) -> list[str]:
    """Those that nothing shipped reads. Another model's key is known, since one file may serve several models."""
    unknown = set(keys) - set(known)
    for shipped in (general_keys, model_keys):  # each is read only if it is needed
        unknown = unknown and unknown - shipped()
    return sorted(unknown, key=str)


def unknown_setting(key: str, likely: Iterable[str] = (), where: str = "") -> InputError:
    hint = suggest(str(key), likely) or suggest(str(key), general_keys() | model_keys(), "docs/settings.md lists ours.")
    return InputError(f"There is no setting '{key}'{where}. {hint}")


def _model_files() -> list[Path]:
    return [*(RECBOLE_PROPERTIES / "model").glob("*.yaml"), *(OUR_MODELS / "properties").glob("*.yaml")]


def _keys_in(files: Iterable[Path]) -> frozenset[str]:
    quick = getattr(yaml, "CSafeLoader", yaml.SafeLoader)  # there are over a hundred files
    return frozenset(key for path in files for key in yaml.load(path.read_bytes(), quick) or ())
