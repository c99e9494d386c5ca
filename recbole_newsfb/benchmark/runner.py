"""Working through a benchmark's runs, perhaps beside other processes that do the same."""

import gc
import sys
import traceback
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from statistics import fmean
from time import perf_counter
from typing import Any

from tqdm import tqdm

from recbole_newsfb.benchmark.plan import Plan
from recbole_newsfb.benchmark.runs import Run
from recbole_newsfb.benchmark.store import Store
from recbole_newsfb.errors import InputError


class Runner:
    def __init__(self, plans: list[Plan], store: Store) -> None:
        self.plans, self.store = plans, store
        self.tuned: dict[int, dict[str, Any]] = {i: {} for i, plan in enumerate(plans) if not plan.search}
        self.failed: set[int] = set()
        self.seconds: dict[int, list[float]] = defaultdict(list)
        # The trials and runs that each plan still needs, by their place in it.
        self.left: list[set] = [
            {(fold, seed) for fold in plan.folds for seed in plan.seeds} | set(range(len(plan.search or ())))
            for plan in plans
        ]
        self.total = sum(map(len, self.left))

    def run_all(self) -> None:
        """Skips the runs that another process has locked, and waits for them at the end."""
        jobs = self._jobs()
        self._drop_finished()
        _say(f"{self.total} runs, of which {self.total - sum(map(len, self.left))} are already in {self.store.folder}")
        while jobs:
            pending = [job for job in jobs if not job(wait=False)]
            if len(pending) == len(jobs):
                _say("Waiting for a run that another process holds")
                pending.pop(0)(wait=True)
            jobs = pending

    def _jobs(self) -> list[Callable[..., bool]]:
        """By dataset and fold, because a process keeps only the latest of each in memory."""
        tasks = [plan.task | {"track": None, "tested_folds": None} for plan in self.plans]
        datasets = [task["data"] for task in tasks]
        jobs = []
        for i, plan in enumerate(self.plans):
            place = datasets.index(datasets[i]), tasks.index(tasks[i])
            if plan.search:
                jobs.append(((*place, 0, 0, i), partial(self._tune, i)))
            for fold in plan.folds:
                jobs += [((*place, fold, n, i), partial(self._test, i, fold, s)) for n, s in enumerate(plan.seeds)]
        return [job for _, job in sorted(jobs, key=lambda pair: pair[0])]

    def _tune(self, i: int, wait: bool) -> bool:
        search = self.plans[i].search
        assert search
        numbers = iter(range(len(search)))

        def result_of(run: Run) -> dict[str, Any] | None:
            number = next(numbers)
            return self._obtain(i, number, run, f"trial {number + 1} of {len(search)}", wait)

        try:
            if trials := search.trials(result_of):
                self.tuned[i] = search.best(trials).values
        except InputError as error:
            self._fail(i, search.base.key, "tuning", error)
        return i in self.tuned or i in self.failed

    def _test(self, i: int, fold: int, seed: int, wait: bool) -> bool:
        if i not in self.failed and i in self.tuned:
            run = self.plans[i].run(fold, seed, self.tuned[i])
            self._obtain(i, (fold, seed), run, f"fold {fold}, seed {seed}", wait)
        return (fold, seed) not in self.left[i]

    def _obtain(self, i: int, place: Any, run: Run, name: str, wait: bool) -> dict[str, Any] | None:
        """The run's result, unless it fails or another process holds it."""
        with self.store.claim(run.key, wait) as mine:
            if mine and self.store.result(run) is None:
                start = perf_counter()
                try:
                    record = run.execute()
                except Exception as error:
                    self._fail(i, run.key, name, error)
                    return None
                finally:
                    gc.collect()  # trainers hold cycles, and with them whole models
                self.store.keep(run, record)
                self.seconds[i].append(perf_counter() - start)
                self.left[i].discard(place)
                self._report(i, run, name, record.result)
        if (result := self.store.result(run)) is not None:
            self.left[i].discard(place)
        return result

    def _fail(self, i: int, key: str, name: str, error: Exception) -> None:
        """Also skips the model's other runs, since its row could not be complete."""
        reason = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
        reason = " ".join(reason.split())[:300]
        self.store.keep_failure(key, reason, traceback.format_exc())
        self.failed.add(i)
        self.left[i].clear()
        _say(f"{self.plans[i].label}, {name}: FAILED. {reason} (details in {self.store.failure_log(key)})")

    def _drop_finished(self) -> None:
        for i, tuned in self.tuned.items():
            plan = self.plans[i]
            self.left[i] = {(f, s) for f, s in self.left[i] if not self.store.result(plan.run(f, s, tuned))}

    def _report(self, i: int, run: Run, name: str, result: dict[str, Any]) -> None:
        metric = run.config.valid_metric.lower()
        value = result["score"] if run.trial else result["test"].get(metric)
        figure = f"{'validation ' * run.trial}{metric} {value:.4f}" if value is not None else result.get("error")
        # A model that has not run yet is taken to be as slow as the others.
        typical = fmean(fmean(times) for times in self.seconds.values())
        rest = sum(len(left) * fmean(self.seconds.get(j, [typical])) for j, left in enumerate(self.left))
        _say(
            f"[{self.total - sum(map(len, self.left))}/{self.total}] {self.plans[i].label} on {run.dataset} "
            f"({run.config.protocol}, {run.config.track}), {name}: {figure} "
            f"in {tqdm.format_interval(self.seconds[i][-1])}, about {tqdm.format_interval(rest)} left"
        )


def _say(line: str) -> None:
    print(line, file=sys.stderr, flush=True)
