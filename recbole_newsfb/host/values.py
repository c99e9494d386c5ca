"""Refusing a misspelt name or a senseless value. Nothing here imports torch, so that a slip is answered at once."""

import inspect
import os
from dataclasses import asdict
from pathlib import Path
from typing import Any

from recbole_newsfb.data.protocol import Protocol
from recbole_newsfb.errors import InputError, suggest
from recbole_newsfb.host.datasets import find_dataset
from recbole_newsfb.host.names import KEY_IN_CODE, THEIR_PROPERTIES, model_names, shipped_keys, unknown_model
from recbole_newsfb.host.settings import DEFAULTS, parse_value, read_settings
from recbole_newsfb.limits import MAX_TOPK


def check_early(model: str | None, dataset: str | None, given: dict[str, Any]) -> None:
    """What a command can tell without the model's class. Config checks it all again, and the rest."""
    given = {key: parse_value(key, value) for key, value in given.items()}
    defaults = read_settings(THEIR_PROPERTIES / "overall.yaml") | asdict(Protocol())
    defaults |= DEFAULTS["everywhere"] | DEFAULTS["under_a_protocol"]
    if not given.get("model_dir"):  # a model of the user's own has any name, and any keys
        if model and model not in model_names():
            raise unknown_model(model)
        check_keys(given, defaults)
    check_values(given, defaults)
    if dataset and dataset != "demo":
        find_dataset(dataset, given.get("data_path"))


def check_keys(given: dict[str, Any], defaults: dict[str, Any], model: type | None = None, where: str = "") -> None:
    """A key is known if any model, or this one's code, reads it: one file may serve several models."""
    unknown = set(given) - set(defaults) - shipped_keys() if set(given) - set(defaults) else set()
    if unknown and model:
        unknown -= set(KEY_IN_CODE.findall(inspect.getsource(inspect.getmodule(model) or model)))
    for key in sorted(unknown, key=str):
        hint = suggest(str(key), defaults) or suggest(str(key), shipped_keys(), "docs/settings.md lists ours.")
        raise InputError(f"There is no setting '{key}'{where}. {hint}")


def check_values(settings: dict[str, Any], defaults: dict[str, Any]) -> None:
    for key, value in settings.items():
        choices, default = DEFAULTS["choices"].get(key), defaults.get(key)
        if choices and isinstance(value, str):
            settings[key] = value = value.lower()
        if choices and value not in choices:
            raise InputError(f"{key} cannot be {value!r}. Choose one of: {', '.join(choices)}.")
        if isinstance(default, bool) and value not in (True, False, None):
            raise InputError(f"{key} cannot be {value!r}. Choose True or False.")
        if key in ("data_path", "checkpoint_dir", "valid_metric") and not isinstance(value, str | Path):
            raise InputError(f"{key} cannot be {value!r}. Give a name, or leave the setting out.")
        is_number = isinstance(value, int | float)
        if isinstance(default, int | float) and key != "gpu_id" and isinstance(value, str):
            raise InputError(f"{key} cannot be {value!r}. Give a number.")
        if key in DEFAULTS["ranges"] and (value is not None or default is not None):
            low, high = DEFAULTS["ranges"][key]
            fractional = isinstance(default, float) or isinstance(low, float)
            whole = isinstance(value, int) or fractional
            if not (is_number and whole and low <= value <= (value if high is None else high)):
                span = f"of {low} or more" if high is None else f"from {low} to {high}"
                kind = "number" if fractional else "whole number"
                raise InputError(f"{key} cannot be {value!r}. Give a {kind} {span}.")
    topk = settings.get("topk", 1)
    topk = topk if isinstance(topk, list | tuple) else [topk]
    if not topk or not all(isinstance(k, int) and 0 < k <= MAX_TOPK for k in topk):
        raise InputError(f"topk cannot be {settings['topk']!r}. Give numbers up to {MAX_TOPK:,}, as in 20 or [10,20].")
    for key in ("result_file", "export_dir", "prediction_file", "checkpoint_dir"):
        _check_writable(key, settings.get(key))


def _check_writable(key: str, value: str | None) -> None:
    """Better now than after an hour of training."""
    if value:
        path = Path(value).absolute()
        nearest = next(place for place in (path, *path.parents) if place.exists())
        wants_folder = nearest != path or key.endswith("_dir")
        if nearest.is_dir() != wants_folder or not os.access(nearest, os.W_OK):
            raise InputError(f"{key}: cannot write to {value}. Choose another place.")
