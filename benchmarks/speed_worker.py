"""One side of speed.py, in a process of its own. Both sides go through RecBole's own entry points."""

import json
import logging
import resource
import sys
import warnings
from contextlib import suppress
from time import perf_counter

import numpy as np
import torch

WARM_UP = 2  # batches that are not timed


class Enough(Exception):
    pass


def set_up(stock: bool) -> None:
    if stock:  # all that it needs here to run on numpy 2
        for old, new in [("float_", "float64"), ("complex_", "complex128"), ("unicode_", "str_")]:
            setattr(np, old, getattr(np, new))
    else:
        import recbole_newsfb

        recbole_newsfb.register()
    import recbole.data
    import recbole.model.sequential_recommender  # noqa: F401  (so that no import is timed)


def epoch_seconds(trainer, loader, batches: int) -> float:
    """The trainer's own loop on its own loader, stopped after some batches and scaled to them all."""
    ends = []

    def note(*_) -> None:
        ends.append(perf_counter())
        if batches and len(ends) == WARM_UP + batches:
            raise Enough

    start = perf_counter()
    with trainer.optimizer.register_step_post_hook(note), suppress(Enough):
        trainer._train_epoch(loader, 0)
        return perf_counter() - start
    return (ends[-1] - ends[WARM_UP - 1]) / batches * len(loader)


def measure(job: dict) -> dict[str, float]:
    from recbole.config import Config
    from recbole.data import utils
    from recbole.utils import get_trainer, init_seed

    seconds, parts = {}, None
    for task in job["tasks"]:
        print(f"  {'stock' if job['stock'] else 'ours'}: {task['name']}", file=sys.stderr)
        config = Config(task["model"], job["dataset"], config_dict=job["settings"] | task.get("settings", {}))
        init_seed(config["seed"], config["reproducibility"])
        start = perf_counter()
        if task["part"] == "load":
            utils.data_preparation(config, utils.create_dataset(config))
            seconds[task["name"]] = perf_counter() - start
            continue
        if parts is None or not job["stock"]:  # stock RecBole is spared reading the same files for each model
            dataset = utils.create_dataset(config)
            parts = dataset.build()
        samplers = utils.create_samplers(config, dataset, parts) if job["stock"] else [None] * 3
        train = utils.get_dataloader(config, "train")(config, parts[0], samplers[0], shuffle=True)
        model = config.model_class(config, parts[0]).to(config["device"])
        trainer = get_trainer(config["MODEL_TYPE"], config["model"])(config, model)
        if task["part"] == "epoch":
            with torch.autograd.set_detect_anomaly(torch.is_anomaly_enabled() and task.get("anomaly", True)):
                seconds[task["name"]] = epoch_seconds(trainer, train, job["batches"])
        else:
            test = utils.get_dataloader(config, "test")(config, parts[2], samplers[2], shuffle=False)
            trainer.eval_collector.data_collect(train)  # as `fit` does, once for all evaluations
            start = perf_counter()
            trainer.evaluate(test, load_best_model=False)
            seconds[task["name"]] = perf_counter() - start
    return seconds


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    job = json.load(sys.stdin)
    set_up(job["stock"])
    figures = measure(job)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    with suppress(OSError), open("/proc/self/status") as status:  # noqa: PTH123  (Linux's counts the parent's too)
        peak = next(int(line.split()[1]) * 1024 for line in status if line.startswith("VmHWM"))
    print(json.dumps(figures | {"memory": peak / 1e9}))
