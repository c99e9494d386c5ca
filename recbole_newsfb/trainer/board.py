"""Where a run's curves go: TensorBoard, and Weights & Biases."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from logging import Logger
from typing import Any

from recbole.utils import get_tensorboard

from recbole_newsfb.errors import InputError
from recbole_newsfb.settings import Settings

_opened: Any = None  # the W&B run of the latest trainer, unless the user or a benchmark opened it


class Board:
    """TensorBoard's writer, opened on first use. RecBole has no switch for the folder that it makes."""

    enabled = True

    def __init__(self, logger: Logger) -> None:
        self.logger = logger

    @cached_property
    def writer(self) -> Any:
        return get_tensorboard(self.logger)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self.writer, name) if self.enabled else lambda *args, **options: None


def open_wandb(config: Settings) -> None:
    """RecBole logs to whichever run is open, and so would merge all of a process's trainers. A user's run stays."""
    global _opened
    if config["log_wandb"] and _wandb().run in (None, _opened):
        _opened = _start(config, f"{config.model} on {config.dataset}")


@contextmanager
def wandb_run(config: Settings, name: str, group: str, job_type: str) -> Iterator[None]:
    """A run that ends with the block, as failed if that raises."""
    if not config["log_wandb"]:
        yield
        return
    with _start(config, name, group=group, job_type=job_type):
        yield


def _start(config: Settings, name: str, **options: str) -> Any:
    wandb = _wandb()
    if _opened is not None and wandb.run is _opened:
        _opened.finish()
    return wandb.init(project=config["wandb_project"], name=name, config=config.final_config_dict, **options)


def _wandb() -> Any:
    try:
        import wandb
    except ModuleNotFoundError:
        raise InputError("log_wandb needs Weights & Biases. Install it with: pip install wandb") from None
    return wandb
