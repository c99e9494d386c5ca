"""The models and the public calls of scale.py. Each row is printed as a line of JSON."""

import json
import logging
import os
import resource
import signal
import sys
import warnings
from time import perf_counter

import numpy as np
import pandas as pd
from serving_speed import later_clicks
from speed_worker import epoch_seconds
from tqdm import tqdm

from recbole_newsfb import Recommender
from recbole_newsfb.errors import InputError
from recbole_newsfb.evaluator.ranking import rank_cases
from recbole_newsfb.host.run import configure, prepare

BATCHES, CASES, ENOUGH = 2, (16, 128, 1024, 4096), 0.25  # more cases are ranked until that takes ENOUGH seconds


def report(row: str, **figures: object) -> None:
    print(json.dumps([row, figures]), flush=True)


def model_figures(model: str, dataset: str, settings: dict) -> dict[str, float]:
    """Seconds to build it and answer a first request, and microseconds for an example and for a case."""
    start = perf_counter()
    trainer, train, _, test = prepare(configure(model, dataset, settings))

    def rank(count: int) -> float:
        start = perf_counter()
        list(rank_cases(trainer.model, test.dataset, np.arange(count), tqdm(disable=True)))
        return perf_counter() - start

    rank(1)
    figures = {"s": perf_counter() - start}
    if trainer.learns and not hasattr(trainer.model, "training_loader"):  # CARTrend's training is timed as a command
        figures["µs train"] = 1e6 * epoch_seconds(trainer, train, BATCHES) / len(train.dataset)
    once = rank(1)  # such as the articles' vectors
    for count in np.minimum(CASES, len(test.dataset)):
        if (seconds := rank(count) - once) > max(ENOUGH, once / 2):
            break
    figures["µs rank"] = 1e6 * seconds / (count - 1)
    return figures | {"GB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9}


def models(job: dict) -> None:
    """The data is loaded once. Each model then has a process of its own, for its memory and its time limit."""
    prepare(configure("Pop", job["dataset"], job["settings"]))
    for model in job["models"]:
        if not (child := os.fork()):
            signal.alarm(job["limit"])
            try:
                report(model, **model_figures(model, job["dataset"], job["settings"]))
            except InputError:
                report(model, note="refused")
            os._exit(0)
        if status := os.waitpid(child, 0)[1]:
            report(model, note=f"over {job['limit']} s" if status == signal.SIGALRM else "failed")


def calls(job: dict) -> None:
    def timed(row: str, call, times: int = 1):
        start = perf_counter()
        results = [call() for _ in range(times)]
        report(row, ms=1000 * (perf_counter() - start) / times)
        return results[0]

    Recommender.load(f"saved/{job['dataset']}").recommend([])  # imports and compiled code are the commands' to time
    model = timed("load", lambda: Recommender.load(f"saved/{job['dataset']}"))
    clicks = later_clicks(f"atomic_files/{job['dataset']}", model.latest, 100_000)
    model.observe(clicks[:10])
    timed("observe up to 100,000 clicks", lambda: model.observe(clicks[10:]))
    session = clicks["article_id"][clicks["session_id"] == clicks["session_id"].mode()[0]].tolist()
    model.recommend(session)
    timed("recommend, the longest session", lambda: model.recommend(session), 50)
    some = clicks[clicks["session_id"].isin(clicks["session_id"].unique()[-500:])]
    timed("recommend_many, up to 500 sessions", lambda: model.recommend_many(some))
    for row, name in [("add_articles, the first time", "new"), ("add_articles, again", "newer")]:
        article = pd.DataFrame({"article_id": [name], "published": [model.latest], "title": ["Storm delays ferry"]})
        timed(row, lambda article=article: model.add_articles(article))
    timed("save", lambda: model.save("saved/copy"))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    job = json.loads(sys.argv[1])
    {"models": models, "calls": calls}[job["part"]](job)
