"""Building the configured model, inside the wrappers that its settings switch on."""

from typing import Any

from recbole_newsfb.errors import InputError
from recbole_newsfb.fastpath.wrappers import TailPreferring, WithFreshness
from recbole_newsfb.model.base import contract_of
from recbole_newsfb.settings import Settings

# By the key that switches each on, innermost first. One is built from (config, dataset, base), and keeps `base`.
WRAPPERS: dict[str, type] = {wrapper.key: wrapper for wrapper in (TailPreferring, WithFreshness)}


def build_model(config: Settings, dataset: Any, kind: type | None = None) -> Any:
    """An untrained model inside any wrapper that the Config switches on. `kind` replaces the Config's class."""
    kind = kind or config.model_class
    model = kind(config, dataset)
    for wrapper in _wanted(config, kind).values():
        model = wrapper(config, dataset, model)
    return model


def rebuild_model(model: Any, config: Settings, dataset: Any) -> Any:
    """An untrained model like the given one, on other data."""
    return build_model(config, dataset, type(_layers(model)[-1]))


def check_wrapped(model: Any, config: Settings) -> None:
    """A script that calls the model's class itself gets no wrapper, and must not seem to."""
    layers = _layers(model)
    for key, wrapper in _wanted(config, type(layers[-1])).items():
        if not any(isinstance(layer, wrapper) for layer in layers):
            raise InputError(f"{key} wraps the model. Build it with recbole_newsfb.build_model(config, dataset).")


def _wanted(config: Settings, kind: type) -> dict[str, type]:
    own = contract_of(kind).own_switches
    return {key: wrapper for key, wrapper in WRAPPERS.items() if config[key] and key not in own}


def _layers(model: Any) -> list[Any]:
    """The model and all that it wraps, outermost first."""
    return [model, *_layers(model.base)] if type(model) in WRAPPERS.values() else [model]
