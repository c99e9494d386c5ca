"""Entering our models and metrics in RecBole's zoo, and finding a model with its defaults."""

import sys
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

from recbole.evaluator import register as metrics
from recbole.utils import get_model

from recbole_newsfb.errors import InputError
from recbole_newsfb.evaluator.news_metrics import NEWS_METRICS
from recbole_newsfb.host import compat
from recbole_newsfb.host.own_models import is_own, load_model, own_inputs, source_file
from recbole_newsfb.host.patching import overlay, redirect
from recbole_newsfb.settings.names import OUR_MODELS, model_names, unknown_model
from recbole_newsfb.settings.reading import read_settings

BLOCKS = {"sources", "signals", "protocols", "tracks", "for_shops"}  # a model's defaults for some runs only


def install() -> None:
    enter_models()
    for metric in NEWS_METRICS:
        register_metric(metric)


@cache
def enter_models() -> None:
    """RecBole looks a model up as a module of its family, and takes one that is already loaded."""
    for name in _our_modules().values():
        import_module(f"recbole.model.{name.partition('.')[0]}")
        sys.modules[f"recbole.model.{name}"] = import_module(f"recbole_newsfb.model.{name}")
    for theirs, adapter in _adapters().items():
        sys.modules[theirs.__module__] = overlay(sys.modules[theirs.__module__], **{theirs.__name__: adapter})
        redirect(theirs, adapter)  # RecBole's own module is out of sys.modules now, and so keeps its class


def register_metric(metric: Any) -> None:
    """Make a metric class known by its name. RecBole builds these tables once, when it is imported."""
    name = metric.__name__.lower()
    metrics.metrics_dict[name] = metric
    metrics.metric_information[name] = metric.metric_need
    metrics.metric_types[name] = metric.metric_type
    if metric.smaller:
        metrics.smaller_metrics.append(name)


def find_model(name: str, model_dir: str | Path | None = None) -> type:
    """A model's class, with or without `register`. One of the user's own is the class NAME in model_dir/name.py."""
    compat.prepare_models()
    path = Path(model_dir or "") / f"{name.lower()}.py"
    if model_dir and path.exists():
        enter_models()  # the file may import any of them from RecBole
        return load_model(path, name)
    try:
        if module := _our_modules().get(name.lower()):
            return getattr(import_module(f"recbole_newsfb.model.{module}"), name)
        kind = get_model(name)
    except (ValueError, AttributeError, ModuleNotFoundError) as error:
        if isinstance(error, ModuleNotFoundError) and name in model_names():
            raise InputError(f"{name} needs the package '{error.name}'. Install it.") from None
        raise unknown_model(name, path if model_dir else None) from None
    return _adapters().get(kind, kind)


def model_defaults(model: type) -> dict[str, Any]:
    """Settings from the YAML files of a model and its bases: ours in properties/, a user's beside the class."""
    settings: dict[str, Any] = {"needs_protocol": True} if own_inputs(model) else {}
    for kind in reversed(model.__mro__):
        source = source_file(kind)
        for folder in [OUR_MODELS / "properties", *([source.parent] if source else [])]:
            if (path := folder / f"{kind.__name__}.yaml").exists():
                values = read_settings(path)
                if is_own(kind):  # or its base's blocks would override the user's values
                    for name in BLOCKS & settings.keys():
                        settings[name] = _without(settings[name], values.keys() - BLOCKS)
                settings |= values
    return settings


def _without(block: Any, keys: set[str]) -> Any:
    if not isinstance(block, dict):
        return block
    return {name: _without(inner, keys) for name, inner in block.items() if name not in keys}


@cache
def _our_modules() -> dict[str, str]:
    """FAMILY.name, by the model's name in lower case."""
    return {path.stem: f"{path.parent.name}.{path.stem}" for path in sorted(OUR_MODELS.glob("*_recommender/[!_]*.py"))}


def _adapters() -> dict[type, type]:
    """They import RecBole's models, and so must wait for compat.prepare_models."""
    return import_module("recbole_newsfb.host.adapters").ADAPTERS
