"""Building a run's dataset, loaders and trainer from its Config. fastpath/wrapping.py builds the model."""

from collections.abc import Callable
from pathlib import Path
from time import perf_counter
from typing import Any

import recbole.data.dataset
import recbole.trainer
import torch
from recbole.data.utils import create_dataset as recbole_dataset
from recbole.data.utils import data_preparation as recbole_loaders
from recbole.data.utils import get_dataloader as recbole_loader_class
from recbole.utils import ModelType, get_trainer, init_logger, init_seed

from recbole_newsfb.data.dataset import NewsDataset
from recbole_newsfb.data.loader import NewsLoader, training_loader
from recbole_newsfb.errors import InputError
from recbole_newsfb.fastpath.wrapping import build_model
from recbole_newsfb.host.config import OUTPUTS, NewsConfig, check_config
from recbole_newsfb.host.needs import fit_to_dataset
from recbole_newsfb.host.own_models import is_own, warn_of_unset
from recbole_newsfb.host.recbole_data import ClickRowsDataset, refusals_as_lines, round_times
from recbole_newsfb.trainer.checkpoint import data_key, load_weights, read_checkpoint

# RecBole would reuse a saved dataset or loader although one of these, or the files, had changed.
STAMPED_KEYS = (
    *("numerical_features", "discretization", "kg_reverse_r", "entity_kg_num_interval", "relation_kg_num_interval"),
    *("train_batch_size", "eval_batch_size", "shuffle", "worker", "train_neg_sample_args", "MODEL_INPUT_TYPE"),
    *("transform", "mask_ratio", "ft_ratio", "eta", "beta"),
)


def create_dataset(config: NewsConfig) -> Any:
    """As in RecBole, a class named after the model in `recbole.data.dataset` takes the place of the usual one."""
    check_config(config)
    config.started = perf_counter()
    if not Path(config.data_path).is_dir():  # as for a checkpoint that is loaded from another folder
        raise InputError(f"There is no dataset in {config.data_path}. Work in the folder where the run was made.")
    if not config.under_protocol:
        return _recboles_dataset(config)
    named = getattr(recbole.data.dataset, f"{config.model}Dataset", NewsDataset)
    kind = named if is_own(named) else NewsDataset
    _check_dataset(kind, config)
    return kind(config)


def data_preparation(config: NewsConfig, dataset: Any) -> tuple[Any, Any, Any]:
    """The training, validation and test loaders."""
    check_config(config)
    if not config.under_protocol:
        return _recboles_loaders(config, dataset)
    _check_dataset(type(dataset), config)
    train, valid, test = dataset.build()
    return _training_loader(config, train), _test_loader(config, valid), _test_loader(config, test)


def get_dataloader(config: NewsConfig, phase: str) -> Callable:
    """For scripts that make each loader themselves."""
    check_config(config)
    if not config.under_protocol:
        return recbole_loader_class(config, phase)
    return _training_loader if phase == "train" else _test_loader


def build_trainer(config: NewsConfig, model: Any) -> Any:
    """The trainer in `recbole.trainer` that is named after the model or its nearest base, or else its family's."""
    names = [kind.__name__ for kind in config.model_class.__mro__]
    name = next((name for name in names if hasattr(recbole.trainer, f"{name}Trainer")), config.model)
    return get_trainer(config.MODEL_TYPE, name)(config, model)


def load_data_and_model(model_file: str | Path) -> tuple:
    """A checkpoint's Config, model, dataset and three loaders. It is a pickle, so load only your own."""
    checkpoint = read_checkpoint(model_file)
    config = checkpoint["config"]
    config.final_config_dict.update(dict.fromkeys(OUTPUTS))  # or testing it would write over a later run's export
    if config.device.type == "cuda" and (config.device.index or 0) >= torch.cuda.device_count():
        config.device = torch.device("cpu")  # it was trained on a GPU that this machine lacks
    init_logger(config)
    dataset, loaders, model = build_parts(config)
    load_weights(model, config, checkpoint, data_key(config))
    if vocabularies := getattr(config.training_data, "adopted", None):
        for part in (dataset, *(loader.dataset for loader in loaders)):
            part.adopt(vocabularies)
    return config, model, dataset, *loaders


def build_parts(config: NewsConfig) -> tuple[Any, tuple[Any, Any, Any], Any]:
    """The dataset, the three loaders and the untrained model, seeded as run_recbole seeds them."""
    init_seed(config.seed, config.reproducibility)
    dataset = create_dataset(config)
    loaders = data_preparation(config, dataset)
    init_seed(config.seed, config.reproducibility)
    return dataset, loaders, build_model(config, loaders[0].dataset).to(config.device)


def _recboles_dataset(config: NewsConfig) -> Any:
    _stamp(config)
    parts, named = config["benchmark_filename"], getattr(recbole.data.dataset, f"{config.model}Dataset", None)
    with refusals_as_lines():
        if not (parts and config.MODEL_TYPE == ModelType.SEQUENTIAL) or (named and is_own(named)):
            return recbole_dataset(config)
        if named:
            raise InputError(f"RecBole's {config.model} cannot read pre-split files. Use --protocol=given.")
        has_lists = config.ITEM_ID_FIELD + config.LIST_SUFFIX in (config["alias_of_item_id"] or ())
        return recbole_dataset(config) if has_lists else ClickRowsDataset(config)


def _recboles_loaders(config: NewsConfig, dataset: Any) -> tuple[Any, Any, Any]:
    _stamp(config)
    if len(getattr(dataset, "file_size_list", ())) == 2:  # train and test alone
        dataset.file_size_list.insert(1, 0)
    with refusals_as_lines():
        train, valid, test = recbole_loaders(config, dataset)
    round_times(dataset)
    if not (len(test.dataset) or config.external_config_dict.get("eval_args")):
        raise InputError("No user has enough clicks for RecBole's split to leave a test case. Use --protocol=news.")
    if "full" in config.eval_args["mode"].values() and max(config.topk) > dataset.item_num:
        raise InputError(f"topk {max(config.topk)} is above the catalogue's {dataset.item_num - 1} articles. Lower it.")
    config.training_data = train.dataset
    return train, valid, test


def _stamp(config: NewsConfig) -> None:
    config.data_stamp = repr([data_key(config)[:16], *(config[key] for key in STAMPED_KEYS)])


def _training_loader(config: NewsConfig, dataset: NewsDataset, sampler: Any = None, shuffle: bool = True) -> NewsLoader:
    """The last two arguments are RecBole's. The Config decides both."""
    _check_dataset(type(dataset), config)
    fit_to_dataset(config, dataset)  # this is the last step before a model is built
    warn_of_unset(config)
    config.training_data = dataset
    return training_loader(config, dataset)


def _test_loader(config: NewsConfig, dataset: NewsDataset, sampler: Any = None, shuffle: bool = False) -> NewsLoader:
    _check_dataset(type(dataset), config)
    return NewsLoader(config, dataset)


def _check_dataset(kind: type, config: NewsConfig) -> None:
    if not issubclass(kind, NewsDataset):
        raise InputError(
            f"Protocol '{config.protocol}' cannot split a {kind.__name__}. "
            "Subclass recbole_newsfb.data.dataset.NewsDataset, or use --protocol=recbole."
        )
