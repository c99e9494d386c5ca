"""Entering our models and metrics in RecBole's zoo, and finding a model with its defaults."""

import inspect
import sys
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from typing import Any

from recbole.evaluator import register as metrics
from recbole.utils import get_model

from recbole_newsfb.errors import InputError
from recbole_newsfb.evaluator.news_metrics import NEWS_METRICS
from recbole_newsfb.host.names import OUR_MODELS, model_names, unknown_model
from recbole_newsfb.host.settings import read_settings


def install() -> None:
    for path in sorted(OUR_MODELS.glob("*_recommender/[!_]*.py")):
        # RecBole looks a model up as a module of its family, and takes one that is already loaded.
        name = f"{path.parent.name}.{path.stem}"
        import_module(f"recbole.model.{path.parent.name}")
        sys.modules[f"recbole.model.{name}"] = import_module(f"recbole_newsfb.model.{name}")
    for metric in NEWS_METRICS:
        register_metric(metric)


def register_metric(metric: Any) -> None:
    """Make a metric class known by its name. RecBole builds these tables once, when it is imported."""
    name = metric.__name__.lower()
    metrics.metrics_dict[name] = metric
    metrics.metric_information[name] = metric.metric_need
    metrics.metric_types[name] = metric.metric_type
    if metric.smaller:
        metrics.smaller_metrics.append(name)


def find_model(name: str, model_dir: str | None = None) -> type:
    """A model's class. One of the user's own is the class NAME in model_dir/name.py."""
    path = Path(model_dir or "") / f"{name.lower()}.py"
    if model_dir and path.exists() and (spec := spec_from_file_location(path.stem, path)) and spec.loader:
        spec.name = f"recbole.model.general_recommender.{path.stem}"  # the family that is searched first
        spec.loader.name = spec.name  # type: ignore[attr-defined]
        sys.modules[spec.name] = module = module_from_spec(spec)
        spec.loader.exec_module(module)
        if not hasattr(module, name):
            del sys.modules[spec.name]
            raise InputError(f"{path} has no class {name}. Name the class as the model, with the same capitals.")
    try:
        return get_model(name)
    except (ValueError, AttributeError, ModuleNotFoundError) as error:
        if isinstance(error, ModuleNotFoundError) and name in model_names():
            raise InputError(f"{name} needs the package '{error.name}'. Install it.") from None
        raise unknown_model(name, path if model_dir else None) from None


def model_defaults(model: type) -> dict[str, Any]:
    """Settings from the YAML files of a model and its bases: ours in properties/, a user's beside the class."""
    settings: dict[str, Any] = {}
    for kind in reversed(model.__mro__[:-1]):
        for folder in (OUR_MODELS / "properties", Path(inspect.getfile(kind)).parent):
            if (path := folder / f"{kind.__name__}.yaml").exists():
                settings |= read_settings(path)
    return settings
