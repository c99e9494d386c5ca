"""Reading a benchmark file, in any of the spellings that YAML invites."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from recbole_newsfb.errors import InputError, suggest
from recbole_newsfb.host.early import check_early
from recbole_newsfb.settings import check_values
from recbole_newsfb.settings.reading import parse_value, read_settings

FILE_KEYS = ("title", "models", "tune", "baselines", "compare", "columns", "published", "cases_file")
ENTRY_KEYS = ("label", "dataset", "folds", "seeds", "search")
ONE_RUN_ONLY = ("result_file", "export_dir", "prediction_file", "config_files", "nproc")


@dataclass(frozen=True)
class Entry:
    """A model on a dataset. Its settings are the file's, then its own, then the command line's."""

    label: str
    model: str
    dataset: str
    settings: dict[str, Any]
    own_keys: tuple[str, ...]  # those given to this model alone


@dataclass(frozen=True)
class Spec:
    path: Path
    text: str
    overrides: dict[str, str]
    title: str
    entries: list[Entry]
    tune: dict[str, Any] | None  # trials, at_once, and any settings for the trials alone
    baselines: list[str]  # labels
    compare: list[str]  # the metrics to test; the first ranks the rows
    columns: list[str]
    published: list[dict[str, Any]]
    cases_file: str | None


def read_spec(path: Path, overrides: dict[str, str]) -> Spec:
    content = read_settings(path)
    typed = {key: parse_value(key, value) for key, value in overrides.items()}
    try:
        return _spec(path, content, typed, overrides)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def listed(value: Any) -> list:
    """A list, one value, or values between commas."""
    if isinstance(value, str):
        return [part.strip() for part in value.split(",") if part.strip()]
    return [] if value is None else list(value) if isinstance(value, list | tuple) else [value]


def _spec(path: Path, content: dict[str, Any], typed: dict[str, Any], overrides: dict[str, str]) -> Spec:
    text = yaml.safe_dump(content, allow_unicode=True, sort_keys=False, default_flow_style=None, width=100)
    own = {key: typed.pop(key, content.pop(key, None)) for key in FILE_KEYS}
    for key in map(str, [*content, *typed]):
        if key.lower() in (*FILE_KEYS, *ENTRY_KEYS) and not key.islower() or f"{key}s" in FILE_KEYS or key == "label":
            hint = suggest(key, [*FILE_KEYS, *ENTRY_KEYS[1:]], "Give it to one of the models.")
            raise InputError(f"'{key}' is not a key of a benchmark file. {hint}")
    models = own["models"]
    models = [{name: settings} for name, settings in models.items()] if isinstance(models, dict) else listed(models)
    if not models:
        raise InputError("no models are listed. Add a line such as `models: [Pop, GRU4Rec, CARFeedback]`.")
    models = [_model(item) for item in models]
    repeats = Counter(model for model, label, _ in models if label is None)
    entries = []
    for model, label, settings in models:
        if label is None:
            apart = [f"{key}={x}" for key, x in settings.items() if key not in ("dataset", "track", "protocol")]
            label = f"{model} ({', '.join(apart)})" if repeats[model] > 1 and apart else model
        entries += _entries(" ".join(str(label).split()), model, _merged(content, settings, typed), tuple(settings))
    labels = [entry.label for entry in entries]
    baselines = [own["baselines"]] if own["baselines"] in labels else [str(x) for x in listed(own["baselines"])]
    check_labels(baselines, labels)
    check_values({"cases_file": own["cases_file"]}, {})
    return Spec(
        path=path,
        text=text,
        overrides=overrides,
        title=" ".join(str(own["title"] or path.stem).split()),
        entries=entries,
        tune=_tune(own["tune"]),
        baselines=baselines,
        compare=[str(name).lower() for name in listed(own["compare"])],
        columns=[str(name).lower() for name in listed(own["columns"])],
        published=[_published(block) for block in listed(own["published"])],
        cases_file=own["cases_file"],
    )


def check_labels(wanted: list[str], labels: list[str]) -> None:
    for label in wanted:
        if label not in labels:
            hint = suggest(label, labels, f"Choose from: {'; '.join(dict.fromkeys(labels))}.")
            raise InputError(f"No model has the label '{label}'. {hint}")


def _model(item: Any) -> tuple[str, Any, dict[str, Any]]:
    """The model's name, its label if it has one, and its own settings."""
    if isinstance(item, str):
        return item, None, {}
    settings = dict(item) if isinstance(item, dict) else {}
    heading = None
    if settings and not {"model", "name"} & set(settings):
        heading = next(iter(settings))
        inner = settings.pop(heading)
        settings = {**(inner or {}), **settings} if isinstance(inner, dict | None) else {"model": None}
    if isinstance(settings.get("settings"), dict):
        settings |= settings.pop("settings")
    names = [settings.pop(key) for key in ("model", "name") if key in settings] + [heading] * (heading is not None)
    if not names or not isinstance(names[0], str):
        raise InputError(f"cannot read {item!r} under models. Write `- NAME` or `- NAME: {{key: value}}`.")
    for key in set(settings) & set(FILE_KEYS):
        raise InputError(f"'{key}' holds for all models alike. Move it from {names[0]} to the top of the file.")
    return names[0], settings.pop("label", names[1] if len(names) > 1 else None), settings


def _merged(*layers: dict[str, Any]) -> dict[str, Any]:
    merged: dict[str, Any] = {}
    for layer in layers:
        if "seed" in layer and "seeds" in layer:
            raise InputError("both seed and seeds are given. Keep one.")
        merged |= {"seeds": listed(layer["seed"])} if "seed" in layer else {}
        merged |= {key: value for key, value in layer.items() if key != "seed"}
    return merged


def _entries(label: str, model: str, settings: dict[str, Any], own_keys: tuple[str, ...]) -> list[Entry]:
    for key in ONE_RUN_ONLY:
        if settings.get(key):
            raise InputError(f"{key} is for a single run. Remove it, and use it with run_recbole.")
    datasets = listed(settings.pop("dataset", None))
    if not datasets:
        raise InputError(f"{label} has no dataset. Add a line such as `dataset: demo`.")
    for dataset in datasets:
        try:
            check_early(
                model, str(dataset), {key: x for key, x in settings.items() if key not in (*ENTRY_KEYS, "fold")}
            )
        except InputError as error:
            raise InputError(f"model {label}: {error}") from None
    return [Entry(label, model, str(dataset), settings, own_keys) for dataset in datasets]


def _tune(value: Any) -> dict[str, Any] | None:
    if value is None:
        return None
    tune = dict(value) if isinstance(value, dict) else {"trials": 0 if value is False else value}
    if type(tune.get("trials")) is not int or tune["trials"] < 0:
        raise InputError(f"tune cannot be {value!r}. Give the number of trials for each model, as in `tune: 20`.")
    if type(at_once := tune.setdefault("at_once", 1)) is not int or at_once < 1:
        raise InputError(f"at_once cannot be {at_once!r}. Give the number of trials that may run side by side.")
    return tune


def _published(block: Any) -> dict[str, Any]:
    shape = "Write `published: {source: WHERE, figures: {LABEL: {hit@20: 0.1}}}`, and optionally its dataset."
    known = isinstance(block, dict) and set(block) <= {"source", "figures", "dataset", "protocol", "track"}
    if not (known and block.get("source") and isinstance(block.get("figures"), dict)):
        raise InputError(f"cannot read the published block. {shape}")
    figures = {}
    for label, row in block["figures"].items():
        if not isinstance(row, dict) or not all(isinstance(x, int | float) for x in row.values()):
            raise InputError(f"the published figures of {label} are not numbers. {shape}")
        figures[" ".join(str(label).split())] = {str(name).lower(): float(x) for name, x in row.items()}
    return block | {"source": " ".join(str(block["source"]).split()), "figures": figures}
