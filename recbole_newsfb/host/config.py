"""Teaching RecBole's Config our keys, so that a model and a dataset are all that a run needs."""

import os
from collections.abc import Callable
from dataclasses import asdict
from time import perf_counter
from typing import Any

import torch
from recbole.config import Config
from recbole.utils import InputType, ModelType

from recbole_newsfb.data.protocol import Protocol
from recbole_newsfb.errors import InputError
from recbole_newsfb.host import checks, datasets, needs, values, zoo
from recbole_newsfb.host.patching import around
from recbole_newsfb.host.settings import DEFAULTS, parse_value, read_settings
from recbole_newsfb.trainer import ranks

ONE_NEGATIVE = {"distribution": "uniform", "sample_num": 1}


def under_protocol(config: Any) -> bool:
    """Whether a run takes our data path, rather than RecBole's own splits."""
    return config["protocol"] not in (None, "recbole")


def install() -> None:
    Config._convert_config_dict = lambda config, given: {key: parse_value(key, x) for key, x in given.items()}
    Config._load_config_files = lambda config, paths: {
        key: value for path in paths or [] for key, value in read_settings(path).items()
    }
    around(Config, "_get_model_and_dataset")(_find_model)
    around(Config, "_load_internal_config_dict")(_add_defaults)
    around(Config, "_set_default_parameters")(_check_and_complete)
    around(Config, "_init_device")(_choose_device)
    Config.__setstate__ = _unpickle


def _find_model(original: Callable, config: Config, model: Any, dataset: Any) -> Any:
    given = config.external_config_dict
    for key, value in [("model", model), ("dataset", dataset)]:
        if not (value or given.get(key)):
            raise InputError(f"No {key} was given. Add --{key}=NAME.")
    if isinstance(name := model or given["model"], str):
        zoo.find_model(name, given.get("model_dir"))
    return original(config, model, dataset)


def _add_defaults(original: Callable, config: Config, model: str, model_class: Any, dataset: str) -> None:
    """Each layer beats the one before: RecBole's, ours, the dataset's, the protocol's, the model's, the user's."""
    original(config, model, model_class, dataset)
    given, defaults = config.external_config_dict, config.internal_config_dict
    config.folder = folder = datasets.find_dataset(dataset, given.get("data_path"))
    own, of_model = datasets.own_settings(folder), zoo.model_defaults(model_class)
    protocols = datasets.protocols_of(own, given)
    # Plain atomic files keep RecBole's splits, so that its known figures stay as they are.
    needs_ours = datasets.is_converted(folder) or of_model.pop("needs_protocol", False) or given.get("export_dir")
    needs_ours = needs_ours or any(key in given for key in ("track", "fold", "test_period", "test_start"))
    protocol = str(given.get("protocol") or own.get("protocol") or ("news" if needs_ours else "recbole")).lower()

    defaults |= DEFAULTS["everywhere"]
    if protocol in ("news", "paper", "impression"):
        defaults |= asdict(Protocol()) | DEFAULTS["under_a_protocol"] | own
        defaults["metrics"] = datasets.default_metrics(datasets.available_to_metrics(folder, protocol))
        if protocol == "impression":
            defaults |= {
                "topk": [5, 10],
                "history": "reader",
                "negatives": "skipped",
                "MAX_ITEM_LIST_LENGTH": 50,
            }
        if protocol not in protocols:
            choices = ", ".join(protocols)
            raise InputError(f"Dataset '{dataset}' has no protocol '{protocol}'. Choose one of: {choices}.")
        defaults |= protocols[protocol]
        if model_class.type == ModelType.CONTEXT:
            defaults["train_neg_sample_args"] = dict(ONE_NEGATIVE)
        defaults |= needs.needs_of(model_class).settings
    else:
        defaults |= own
    of_model |= of_model.pop("protocols", {}).get(protocol, {})
    of_model |= of_model.pop("tracks", {}).get(str(given.get("track", defaults["track"])).lower(), {})
    defaults |= of_model | {"protocol": protocol, "data_path": str(folder.parent)}

    # RecBole gives every model negatives by default, and then refuses them if its loss is a softmax.
    pairwise = getattr(model_class, "input_type", None) == InputType.PAIRWISE
    if given.get("loss_type", defaults.get("loss_type")) == "CE" and not pairwise:
        defaults["train_neg_sample_args"] = None
    if given.get("loss_type", defaults.get("loss_type")) in ("NCE", "BCE"):  # a click against its own negatives
        defaults |= {"negative_count": defaults.get("negative_count") or 4, "softmax": "full"}
    if not isinstance(negatives := given.get("train_neg_sample_args") or {}, dict):
        raise InputError(f"train_neg_sample_args cannot be {negatives!r}. Write it as {{sample_num: 4}}, or ~.")
    if negatives.get("distribution") == "popularity":
        defaults["negatives"] = "popularity"


def _check_and_complete(original: Callable, config: Config) -> None:
    settings, given, defaults = (
        config.final_config_dict,
        config.external_config_dict,
        config.internal_config_dict,
    )
    # A script's own flags land in sys.argv too, so only files and dictionaries are held to our keys.
    values.check_keys(config.file_config_dict | config.variable_config_dict, defaults, config.model_class)
    own = datasets.own_settings(config.folder)
    values.check_keys(own, {}, config.model_class, f", in {config.folder / config.folder.name}.yaml")
    for place, block in datasets.protocols_of(own, given).items():
        values.check_keys(block, {}, config.model_class, f" under protocols.{place}")
    if isinstance(settings["metrics"], str):
        settings["metrics"] = settings["metrics"].split(",")
    if isinstance(settings["topk"], tuple):
        settings["topk"] = list(settings["topk"])
    values.check_values(settings, defaults)
    checks.check_metrics(settings)
    checks.check_used(settings, given)
    needs.check_needs(config.model_class, config.folder, under_protocol(config))
    checks.check_model(settings, config.model_class)
    settings["topk"] = topk = settings["topk"] if isinstance(settings["topk"], list) else [settings["topk"]]
    if "valid_metric" not in given and (under_protocol(config) or "topk" in given or "metrics" in given):
        first = settings["metrics"][0]
        whole = first.lower() in ("auc", "gauc", "logloss", "mae", "rmse") or first.lower().startswith(
            ("impression", "pooled")
        )
        settings["valid_metric"] = first if whole else f"{first}@{max(topk)}"
    if under_protocol(config):
        checks.check_protocol(settings, given, datasets.available_to_metrics(config.folder, settings["protocol"]))
        # RecBole would reuse a saved dataset after the files change. Ours loads too quickly to need one.
        settings |= dict.fromkeys(["save_dataset", "save_dataloaders"], False)
        settings |= dict.fromkeys(["dataset_save_path", "dataloaders_save_path"], f"{os.devnull}/none")
    original(config)


def _unpickle(config: Config, state: dict[str, Any]) -> None:
    """A checkpoint of several processes, loaded by one, must not rank only the first one's share of the cases."""
    vars(config).update(state)
    config.final_config_dict.update(ranks.place())


def _choose_device(original: Callable, config: Config) -> None:
    """RecBole hard-codes NCCL, ignores use_gpu, and overrides the GPUs that a scheduler has made visible."""
    settings = config.final_config_dict
    gpus = settings["gpu_id"] if "gpu_id" in config.external_config_dict else range(torch.cuda.device_count())
    gpus = [int(gpu) for gpu in (str(gpus).split(",") if isinstance(gpus, int | str) else gpus) if gpu != ""]
    gpus = gpus if settings["use_gpu"] and torch.cuda.is_available() else []
    spread = "local_rank" in settings
    local = settings.get("local_rank", 0)
    settings["process"] = local + settings["offset"] if spread else 0
    settings["processes"] = settings["world_size"] if spread else 1
    config.started = perf_counter()
    if spread and not under_protocol(config):
        if not gpus:
            raise InputError("RecBole's own splits run on several GPUs only. On CPUs, add --protocol=news.")
        return original(config)
    if gpus and local >= len(gpus):
        raise InputError(f"There are more processes than the {len(gpus)} GPUs. Lower nproc, or set use_gpu=False.")
    # Our trainer keeps the processes in step itself, so RecBole is told that it runs alone.
    settings |= {"single_spec": True, "local_rank": settings["process"], "device": torch.device("cpu")}
    if gpus:
        settings["device"] = torch.device("cuda", gpus[local])
        torch.cuda.set_device(settings["device"])
    if spread:
        torch.set_num_threads(max(1, torch.get_num_threads() // settings["nproc"]))
        ranks.join(settings, "nccl" if gpus else "gloo")
        if settings["process"]:
            settings |= {"state": "error", "show_progress": False}
    return None
