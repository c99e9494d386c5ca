"""One quiet run, for programs that make many."""

import sys
from tempfile import gettempdir
from typing import Any
from unittest.mock import patch

from recbole_newsfb.host import install


def configure(model: Any, dataset: str, settings: dict[str, Any]) -> Any:
    """A checked Config. Unlike RecBole's own, it takes nothing from this process's command line."""
    install()
    from recbole.config import Config

    # RecBole makes checkpoint_dir even if it saves nothing.
    quiet = {"log_tensorboard": False, "show_progress": False, "checkpoint_dir": gettempdir()}
    with patch.object(sys, "argv", sys.argv[:1]):
        return Config(model, dataset, config_dict=quiet | settings)


def prepare(config: Any) -> tuple[Any, Any, Any, Any]:
    """The trainer, with its model untrained, and the training, validation and test loaders."""
    from recbole.data import create_dataset, data_preparation
    from recbole.utils import get_trainer, init_seed

    init_seed(config["seed"], config["reproducibility"])
    train, valid, test = data_preparation(config, create_dataset(config))
    init_seed(config["seed"], config["reproducibility"])
    model = config.model_class(config, train.dataset).to(config["device"])
    return get_trainer(config["MODEL_TYPE"], config["model"])(config, model), train, valid, test


def run(model: Any, dataset: str, settings: dict[str, Any]) -> Any:
    """Train and test as run_recbole does, without logs or checkpoints.

    Returns the trainer: `result` is what result_file holds, and `outcome.cases` has a row for each case.
    """
    config = configure(model, dataset, settings)
    trainer, train, valid, test = prepare(config)
    trainer.fit(train, valid, verbose=False, saved=False, show_progress=config["show_progress"])
    trainer.evaluate(test, load_best_model=False, show_progress=config["show_progress"])
    return trainer


def run_process(rank: int, model: str, dataset: str, files: list[str] | None, options: dict[str, Any]) -> None:
    """One of the processes that RecBole's `run` spawns. It starts afresh, and so must register us again."""
    install()
    import torch.distributed as dist
    from recbole.quick_start import run_recbole

    sys.argv = sys.argv[:1]
    settings = {**options["config_dict"], "local_rank": rank}
    try:
        run_recbole(model, dataset, files, settings, queue=options["queue"])
    finally:
        if dist.is_initialized():
            dist.destroy_process_group()
