"""One quiet run, for programs that make many."""

import sys
from tempfile import TemporaryDirectory, gettempdir
from typing import TYPE_CHECKING, Any

from recbole_newsfb.host import install

if TYPE_CHECKING:
    from recbole_newsfb.host.config import NewsConfig


def configure(model: Any, dataset: str, settings: dict[str, Any]) -> "NewsConfig":
    """A checked Config. Unlike RecBole's own, it takes nothing from this process's command line."""
    install()
    from recbole_newsfb.host.config import NewsConfig

    # RecBole makes checkpoint_dir even if it saves nothing.
    quiet = {"log_tensorboard": False, "show_progress": False, "checkpoint_dir": gettempdir()}
    return NewsConfig(model, dataset, config_dict=quiet | settings, command_line=False)


def prepare(config: "NewsConfig") -> tuple[Any, Any, Any, Any]:
    """The trainer, with its model untrained, and the training, validation and test loaders."""
    from recbole_newsfb.host.build import build_parts, build_trainer

    _, loaders, model = build_parts(config)
    return build_trainer(config, model), *loaders


def run(model: Any, dataset: str, settings: dict[str, Any]) -> Any:
    """Train and test as run_recbole does, without logs or checkpoints.

    Returns the trainer: `result` is what result_file holds, and `outcome.cases` has a row for each case.
    """
    return train_and_test(configure(model, dataset, settings), saved=False)


def train_and_test(config: "NewsConfig", saved: bool) -> Any:
    trainer, train, valid, test = prepare(config)
    with TemporaryDirectory() as folder:
        if not (saved or config.under_protocol):  # RecBole's loop returns to its best epoch only through a file
            saved, trainer.saved_model_file = True, f"{folder}/best.pth"
        trainer.fit(train, valid, verbose=False, saved=saved, show_progress=config.show_progress)
        trainer.evaluate(test, load_best_model=saved, show_progress=config.show_progress)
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
