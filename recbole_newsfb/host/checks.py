"""Refusing settings that do not suit the model, the protocol or the data, in one line and before any training."""

import inspect
import re
from collections.abc import Iterable
from dataclasses import asdict
from logging import getLogger
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

from recbole.evaluator.register import metric_information, metric_types
from recbole.model.abstract_recommender import AbstractRecommender
from recbole.utils import EvaluatorType

from recbole_newsfb.data.protocol import SPLIT_TIMES, Protocol
from recbole_newsfb.data.times import duration
from recbole_newsfb.errors import InputError, suggest
from recbole_newsfb.host.names import KEY_IN_CODE, shipped_keys
from recbole_newsfb.host.settings import DEFAULTS
from recbole_newsfb.model.news_recommender import NextClickRecommender

FIXED_BY_PROTOCOL = (
    "benchmark_filename",
    "val_interval",
    "rm_dup_inter",
    "user_inter_num_interval",
    "item_inter_num_interval",
)

FILTERS = ("min_item_clicks", "drop_unseen", "drop_repeating", "false_gap")
OF_NEXT_CLICKS = ("cases", "candidates", *FILTERS, "diversity", "long_tail")
# The settings that each protocol has no use for.
UNUSED = {
    "news": ("prediction_file",),
    "paper": ("prediction_file",),
    "impression": OF_NEXT_CLICKS,
    "recbole": (
        *(*SPLIT_TIMES, *OF_NEXT_CLICKS, "fold", "folds", "valid_share", "split_by", "train_fraction", "sample_cases"),
        *("track", "history", "history_order", "user", "negatives", "softmax", "export_dir", "prediction_file"),
    ),
}


def foreign_keys(config: Any, keys: Iterable[str]) -> set[str]:
    """Those that only other models read, such as embedding_size beside SASRec."""
    foreign = set(keys) - set(config.internal_config_dict)
    if foreign:
        foreign &= shipped_keys() - shipped_keys(of_models=False)
    for kind in config.model_class.__mro__ if foreign else ():
        if issubclass(kind, AbstractRecommender):
            shares_file = kind.__module__ == AbstractRecommender.__module__  # with the other families' bases
            source = inspect.getsource(kind if shares_file else inspect.getmodule(kind) or kind)
            foreign = {key for key in foreign if not re.search(rf"""["']{re.escape(key)}["']""", source)}
    return foreign


def check_read(config: Any, keys: Iterable[str]) -> None:
    """For the keys given to this model alone."""
    for key in sorted(foreign_keys(config, keys)):
        own = sorted(set(config.internal_config_dict) - shipped_keys(of_models=False))
        hint = f"Its own are: {', '.join(own)}." if own else "Remove it."
        raise InputError(f"{config['model']} has no setting '{key}'. {hint}")


def warn_of_unset(config: Any) -> None:
    """Config gives None for a key that it lacks, on which a user's model fails further on. It may also expect that."""
    path = Path(inspect.getfile(config.model_class))
    if config["model_dir"] and path.resolve().parent == Path(config["model_dir"]).resolve():
        for key in sorted(set(KEY_IN_CODE.findall(path.read_text(encoding="utf-8"))) - set(config.final_config_dict)):
            defaults = path.with_name(f"{config['model']}.yaml")
            getLogger().warning(f"{path} reads '{key}', which has no value. Give it a default in {defaults}.")


def check_metrics(settings: dict[str, Any]) -> None:
    metrics = settings["metrics"]
    if not (metrics and isinstance(metrics, list | tuple) and all(isinstance(name, str) for name in metrics)):
        raise InputError(f"metrics cannot be {metrics!r}. Give names, as in [Hit,NDCG].")
    for name in metrics:
        if name.lower() not in metric_types:
            hint = suggest(name, metric_types, f"Choose from: {', '.join(sorted(metric_types))}.")
            raise InputError(f"There is no metric '{name}'. {hint}")


def check_model(settings: dict[str, Any], model: type) -> None:
    """Settings that this model would fail on, or pass over in silence."""
    loss, news = settings.get("loss_type") or "CE", issubclass(model, NextClickRecommender)
    if news and loss not in ("CE", "NCE", "BCE"):
        raise InputError(f"loss_type cannot be {loss!r} for {model.__name__}. Choose one of: CE, NCE, BCE.")
    if model.__module__.startswith("recbole.model.sequential") and loss not in ("CE", "BPR"):
        raise InputError(f"loss_type cannot be {loss!r} for {model.__name__}. Choose one of: CE, BPR.")
    ours = settings["protocol"] != "recbole"
    draws = ours and settings["negative_count"]
    if news and loss != "CE" and not draws:
        raise InputError(f"loss_type {loss} needs negatives. Set negative_count, under --protocol=news or impression.")
    if model.__name__ == "DUMN" and ours and not (draws or settings["train_neg_sample_args"]):
        raise InputError("DUMN learns from clicks and negatives. Set negative_count to 1 or more.")
    if model.__name__ in ("NRMS", "TempRec", "DUMN") and settings["embedding_size"] % settings["n_heads"]:
        raise InputError(f"n_heads {settings['n_heads']} does not divide embedding_size. Change one of them.")
    if settings["learner"] == "muon" and not ours:
        raise InputError("RecBole's own trainer has no learner muon. Use --protocol=news, or --learner=adam.")
    if settings["tail_proportion"] and settings["protocol"] not in ("news", "paper"):
        raise InputError("tail_proportion makes lists from a catalogue. Use --protocol=news.")


def check_used(settings: dict[str, Any], given: dict[str, Any]) -> None:
    """A figure must not seem to come from a setting that its protocol passed over."""
    protocol, usual = settings["protocol"], asdict(Protocol()) | DEFAULTS["everywhere"] | DEFAULTS["under_a_protocol"]
    for key in UNUSED[protocol]:
        if key in given and settings[key] != usual[key]:
            other = "impression" if key == "prediction_file" else "news"
            raise InputError(f"{key} does not apply under protocol '{protocol}'. Remove it, or use --protocol={other}.")


def check_protocol(settings: dict[str, Any], given: dict[str, Any], available: set[str]) -> None:
    """`available` names what this run can give metrics."""
    protocol = settings["protocol"]
    for name in settings["metrics"]:
        missing = set(metric_information[name.lower()]) - available
        if missing or metric_types[name.lower()] != EvaluatorType.RANKING:
            need = min(missing, default="labels")
            lacking = need.removeprefix("data.") if need in ("data.category", "data.content") else None
            cause = f"the dataset has no {lacking}" if lacking else f"it does not fit protocol '{protocol}'"
            raise InputError(f"Metric {name} cannot be computed: {cause}. Leave it out of metrics.")
    metric, _, k = settings["valid_metric"].lower().partition("@")
    names = [name.lower() for name in settings["metrics"]]
    if metric.split("_")[0] not in names or k not in map(str, [*settings["topk"], *[""] * (protocol == "impression")]):
        raise InputError(f"valid_metric {settings['valid_metric']} is not computed. Add it to metrics and topk.")
    for key in (*FIXED_BY_PROTOCOL, "eval_args"):
        if given.get(key) not in (None, {"mode": "full"}):
            raise InputError(f"Protocol '{protocol}' makes its own split. Remove {key}, or use --protocol=recbole.")
    if (settings["train_neg_sample_args"] or {}).get("dynamic"):
        raise InputError(f"Protocol '{protocol}' has no dynamic negatives. Set negatives instead.")
    if settings["update_period"]:
        duration("update_period", settings["update_period"])
    try:
        ZoneInfo(settings["time_zone"])
    except (KeyError, ValueError, TypeError):
        raise InputError(f"time_zone cannot be {settings['time_zone']!r}. Give one such as Europe/Oslo.") from None
