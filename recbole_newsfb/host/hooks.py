"""Routing RecBole's own entry points to our dataset, loaders and trainer.

Datasets and trainers are swapped as they are constructed, so it does not matter how or when a script
imported `create_dataset`, `get_trainer` or `Trainer`.
"""

import os
import sys
from collections.abc import Callable
from functools import cache, partial
from time import perf_counter
from typing import Any
from unittest.mock import MagicMock, patch

import psutil
import recbole.data.utils
import recbole.quick_start
import recbole.trainer.trainer
import recbole.utils.logger
from recbole.config import Config
from recbole.data.dataset import Dataset
from recbole.model.abstract_recommender import AbstractRecommender
from recbole.trainer import Trainer

from recbole_newsfb.data.dataset import CatalogueDataset, NewsDataset
from recbole_newsfb.data.loader import NewsLoader, training_loader
from recbole_newsfb.host.checks import warn_of_unset
from recbole_newsfb.host.config import under_protocol
from recbole_newsfb.host.needs import fit_to_dataset
from recbole_newsfb.host.patching import around
from recbole_newsfb.host.run import run_process
from recbole_newsfb.trainer.epochs import EpochTrainer
from recbole_newsfb.trainer.protocol import ProtocolTrainer
from recbole_newsfb.trainer.results import RecordingTrainer


def install() -> None:
    quick_start: Any = sys.modules["recbole.quick_start.quick_start"]
    psutil.cpu_percent()  # the next call gives the load since this one
    Dataset.__new__ = _new_dataset
    Trainer.__new__ = _new_trainer
    quick_start.run_recboles = recbole.quick_start.run_recboles = run_process
    # RecBole looks for a folder and then makes it, so that of two runs started together one can crash.
    for module in (recbole.utils.logger, recbole.trainer.trainer):
        module.ensure_dir = partial(os.makedirs, exist_ok=True)

    @around(recbole.data.utils, "create_samplers")
    def create_samplers(original: Callable, config: Config, *datasets: Any) -> Any:
        if not under_protocol(config):
            return original(config, *datasets)
        fit_to_dataset(config, datasets[0])  # the last step before a model is built
        warn_of_unset(config)
        return None, None, None

    @around(recbole.data.utils, "get_dataloader")
    def get_dataloader(original: Callable, config: Config, phase: str) -> Any:
        if not under_protocol(config):
            return original(config, phase)
        loader = training_loader if phase == "train" else NewsLoader
        return lambda config, dataset, sampler, shuffle: loader(config, dataset)

    @around(quick_start, "get_flops")
    def get_flops(original: Callable, model: Any, dataset: Dataset, *rest: Any) -> Any:
        """Counting copies the model and calls `predict`, which some of RecBole's own models refuse."""
        skip = isinstance(dataset, NewsDataset) or type(model).__name__.endswith("CPR")
        return "not counted" if skip else original(model, dataset, *rest)

    @around(quick_start, "get_environment")
    def get_environment(original: Callable, config: Config) -> Any:
        """It would sleep for a second, to see how busy the processor is."""
        with patch.object(psutil, "cpu_percent", return_value=psutil.cpu_percent()):
            return original(config)

    @around(AbstractRecommender, "other_parameter")
    def other_parameter(original: Callable, model: Any) -> dict:
        """Some layers keep their dataset, so that every checkpoint would hold all clicks. Their weights are saved."""
        parts = original(model).items()
        return {name: part for name, part in parts if not isinstance(getattr(part, "dataset", 0), CatalogueDataset)}

    @around(recbole.trainer.trainer, "get_tensorboard")
    def get_tensorboard(original: Callable, logger: Any) -> Any:
        """RecBole has no switch for the folder that this makes."""
        config = sys._getframe(2).f_locals["config"]
        return MagicMock() if config["log_tensorboard"] is False else original(logger)


def _new_dataset(kind: type, config: Any = None, *rest: Any) -> Any:
    if config is None or issubclass(kind, CatalogueDataset) or not under_protocol(config):
        return object.__new__(kind)
    config.started = perf_counter()
    # Python calls __init__ itself on an instance of the class that was asked for.
    return object.__new__(NewsDataset) if issubclass(NewsDataset, kind) else NewsDataset(config)


def _new_trainer(kind: Any, config: Any = None, *rest: Any, **options: Any) -> Any:
    if config is None or issubclass(kind, RecordingTrainer):
        return object.__new__(kind)
    return object.__new__(_layered(kind, under_protocol(config)))


@cache
def _layered(kind: type, protocol: bool) -> type:
    own = () if kind is Trainer else (kind,)
    bases = (RecordingTrainer, ProtocolTrainer, *own, EpochTrainer) if protocol else (RecordingTrainer, *own)
    return type(kind.__name__, bases, {})
