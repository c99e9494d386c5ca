"""Refusing settings that do not suit the model, the protocol or the data, in one line and before any training."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import TYPE_CHECKING

from recbole.evaluator.register import metric_information, metric_types
from recbole.utils import EvaluatorType

from recbole_newsfb.data.times import duration
from recbole_newsfb.errors import InputError, suggest
from recbole_newsfb.host.own_models import is_own, keys_read_by, own_inputs, recbole_base
from recbole_newsfb.model.base import BATCH_FIELDS, contract_of
from recbole_newsfb.model.news_recommender import NextClickRecommender
from recbole_newsfb.settings import Settings
from recbole_newsfb.settings.names import UNLISTED, general_keys, model_keys, unknown_keys, unknown_setting

if TYPE_CHECKING:
    from recbole_newsfb.host.config import NewsConfig

# How the names of metrics without a K begin.
WHOLE_LIST = ("impression", "pooled", "readerauc", "auc", "gauc", "logloss", "mae", "rmse")


def check_keys(keys: Iterable[str], model: type, defaults: Iterable[str] = (), where: str = "") -> None:
    """Refuse a key that nothing reads. If the model's source cannot tell, refuse only near misses of the defaults."""
    for key in unknown_keys(keys, defaults):
        read = keys_read_by(model)
        is_slip = get_close_matches(str(key), list(defaults), cutoff=0.85) if read is None else key not in read
        if is_slip:
            raise unknown_setting(key, defaults, where)


def foreign_keys(config: "NewsConfig", keys: Iterable[str]) -> set[str]:
    """Those that only other models read, such as embedding_size beside SASRec."""
    foreign = set(keys) - set(config.internal_config_dict)
    if not foreign or (read := keys_read_by(config.model_class)) is None:
        return set()
    unlisted = {key for kind in config.model_class.__mro__ for key in UNLISTED["models"].get(kind.__name__, ())}
    return (foreign - general_keys() - read - unlisted) & model_keys()


def check_read(config: "NewsConfig", keys: Iterable[str]) -> None:
    """For the keys given to this model alone."""
    for key in sorted(foreign_keys(config, keys)):
        own = sorted(set(config.internal_config_dict) & model_keys() - general_keys())
        hint = f"Its own are: {', '.join(own)}." if own else "Remove it."
        raise InputError(f"{config.model} has no setting '{key}'. {hint}")


def check_metrics(config: Settings) -> None:
    metrics = config.metrics
    if not (metrics and isinstance(metrics, list | tuple) and all(isinstance(name, str) for name in metrics)):
        raise InputError(f"metrics cannot be {metrics!r}. Give names, as in [Hit,NDCG].")
    for name in metrics:
        if name.lower() not in metric_types:
            hint = suggest(name, metric_types, f"Choose from: {', '.join(sorted(metric_types))}.")
            raise InputError(f"There is no metric '{name}'. {hint}")


def check_model(config: Settings) -> None:
    """Settings that this model would fail on, or ignore."""
    model, loss = config.model_class, config.loss_type or "CE"
    _check_inputs(config)
    if config.needs_protocol and not config.under_protocol:
        needs = ", ".join(own_inputs(model)) or "whole sessions or everyone's clicks"
        raise InputError(
            f"{config.model} needs {needs}, which RecBole's own splits do not give. "
            "Leave out protocol, and any key that needs --protocol=recbole."
        )
    if issubclass(model, NextClickRecommender):
        if loss not in ("CE", "NCE", "BCE"):
            raise InputError(f"loss_type cannot be {loss!r} for {config.model}. Choose one of: CE, NCE, BCE.")
        if loss != "CE" and not (config.under_protocol and config.negative_count):
            raise InputError(
                f"loss_type {loss} needs negatives. Set negative_count, under --protocol=news or impression."
            )
    elif not is_own(model) and "sequential" in recbole_base(model).__module__ and loss not in ("CE", "BPR"):
        raise InputError(f"loss_type cannot be {loss!r} for {config.model}. Choose one of: CE, BPR.")
    if (check := contract_of(model).settings_problem) and (problem := check(config)):
        raise InputError(problem)
    if config.learner == "muon" and not config.under_protocol:
        raise InputError("RecBole's own trainer has no learner muon. Use --protocol=news, or --learner=adam.")
    if config.tail_proportion and (not config.under_protocol or config.protocol == "impression"):
        raise InputError("tail_proportion makes lists from a catalogue. Use --protocol=news.")


def _check_inputs(config: Settings) -> None:
    inputs = contract_of(config.model_class).inputs or ()
    if isinstance(inputs, str):
        raise InputError(f'{config.model}.inputs must be a tuple. Write ("{inputs}",), with the comma.')
    for name in inputs:
        if name not in BATCH_FIELDS:
            hint = suggest(name, BATCH_FIELDS, f"Choose from: {', '.join(BATCH_FIELDS)}.")
            raise InputError(f"{config.model}.inputs: there is no batch field '{name}'. {hint}")
    for name, key in [("like_list", "like_seconds"), ("dislike_list", "dislike_seconds")]:
        if name in inputs and config[key] is None:
            raise InputError(f"{config.model} reads {name}, which needs {key}. Give it a default in the model's YAML.")


def check_protocol(config: Settings, available: set[str]) -> None:
    """`available` names what this run can give metrics."""
    protocol = config.protocol
    for name in config.metrics:
        missing = set(metric_information[name.lower()]) - available
        if missing or metric_types[name.lower()] != EvaluatorType.RANKING:
            raise InputError(f"Metric {name} cannot be computed: {_cause(config, missing)}. Leave it out of metrics.")
    metric, _, k = config.valid_metric.lower().partition("@")
    lengths = [*map(str, config.topk), *([""] if protocol == "impression" else [])]
    if metric.split("_")[0] not in map(str.lower, config.metrics) or k not in lengths:
        raise InputError(f"valid_metric {config.valid_metric} is not computed. Add it to metrics and topk.")
    if (config.train_neg_sample_args or {}).get("dynamic"):
        raise InputError(f"Protocol '{protocol}' has no dynamic negatives. Set negatives instead.")
    if config.update_period:
        duration("update_period", config.update_period)


def _cause(config: Settings, missing: set[str]) -> str:
    """Why a run cannot give a metric what it needs."""
    causes = {f"data.{name}": f"the dataset has no {name}" for name in ("category", "content")}
    if config.protocol == "impression":
        causes["rec.readers"] = "the dataset has no reader ids"
        causes["rec.probabilities"] = f"{config.model}'s scores are no click probabilities"
        causes |= dict.fromkeys(("rec.items", "rec.topk", "rec.ranks"), "each list of this dataset holds one article")
    return causes.get(min(missing, default=""), f"it does not fit protocol '{config.protocol}'")
