"""Pointing RecBole's own entry points at the functions in build.py."""

import sys
from typing import Any

import psutil
import recbole.config
import recbole.data
import recbole.quick_start
import recbole.trainer.trainer
import recbole.utils
import recbole.utils.case_study
from recbole.model.abstract_recommender import AbstractRecommender
from texttable import Texttable

from recbole_newsfb.data.dataset import CatalogueDataset
from recbole_newsfb.fastpath.wrapping import build_model
from recbole_newsfb.host import build, case_study, recbole_data
from recbole_newsfb.host.adapters import Reranking
from recbole_newsfb.host.config import NewsConfig
from recbole_newsfb.host.patching import redirect
from recbole_newsfb.host.run import run_process
from recbole_newsfb.host.trainers import TRAINERS
from recbole_newsfb.trainer.board import Board

count_flops, other_parameter = recbole.utils.get_flops, AbstractRecommender.other_parameter


def install() -> None:
    redirect(recbole.config.Config, NewsConfig)
    redirect(recbole.data.create_dataset, build.create_dataset)
    redirect(recbole.data.data_preparation, build.data_preparation)
    redirect(recbole.data.get_dataloader, build.get_dataloader)
    redirect(recbole.quick_start.load_data_and_model, build.load_data_and_model)
    redirect(recbole.quick_start.run_recboles, run_process)
    redirect(recbole.utils.case_study.full_sort_scores, case_study.full_sort_scores)
    recbole_data.install()
    for theirs, ours in TRAINERS.items():
        redirect(theirs, ours, also_at_home=False)

    # In run_recbole and objective_function alone. They ask by name, and we answer from the whole Config.
    vars(sys.modules["recbole.quick_start.quick_start"]).update(
        get_model=lambda name: build_model,
        get_trainer=lambda family, name: build.build_trainer,
        get_flops=_flops,
        get_environment=_environment,
    )
    recbole.trainer.trainer.get_tensorboard = Board
    AbstractRecommender.other_parameter = _other_parameter_without_datasets


def _flops(model: Any, dataset: Any, *rest: Any) -> Any:
    """Counting copies the model and calls `predict`, which the CPR models refuse."""
    skip = isinstance(dataset, CatalogueDataset) or isinstance(model, Reranking)
    return "not counted" if skip else count_flops(model, dataset, *rest)


def _environment(config: NewsConfig) -> Texttable:
    """RecBole's table sleeps for a second, to see how busy the processor is."""
    rows = [["Memory", f"{psutil.Process().memory_info().rss / 2**30:.2f} G"]]
    if config.device.type == "cuda":
        rows.append(["GPU", recbole.utils.get_gpu_usage(config.device)])
    return Texttable().add_rows([["Environment", "Usage"], *rows])


def _other_parameter_without_datasets(model: Any) -> dict:
    """Some layers keep their dataset, so every checkpoint would hold all clicks. Their weights are saved anyway."""
    parts = other_parameter(model).items()
    return {name: part for name, part in parts if not isinstance(getattr(part, "dataset", None), CatalogueDataset)}
