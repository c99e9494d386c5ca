"""Working through a benchmark's runs, perhaps beside other commands that do the same."""

import gc
import time
from collections.abc import Iterator
from concurrent import futures
from contextlib import closing
from dataclasses import dataclass
from typing import Any

from filelock import BaseFileLock

from recbole_newsfb.benchmark.engines import Engine
from recbole_newsfb.benchmark.jobs import Failure, Job
from recbole_newsfb.benchmark.plan import Plan
from recbole_newsfb.benchmark.progress import Progress
from recbole_newsfb.benchmark.runs import Run
from recbole_newsfb.benchmark.store import Store
from recbole_newsfb.errors import InputError

POLL = 0.5  # seconds between looks for a freed lock or a new worker


@dataclass(eq=False)
class Task:
    plan: Plan
    run: Run
    name: str
    order: tuple[int, ...]
    retried: bool = False

    def __str__(self) -> str:
        return f"{self.plan.label}, {self.name}"


class Runner:
    """Each model goes through rounds of runs: its trials, and then its tests. A round's runs need no other's result.

    Only this process touches the store. It holds the lock of every run that its engine works on.
    """

    def __init__(self, plans: list[Plan], store: Store, engine: Engine) -> None:
        self.plans, self.store, self.engine = plans, store, engine
        self.rounds = {plan: self._rounds(plan) for plan in plans}  # of the models that have not failed
        self.waiting: list[Task] = []
        self.running: dict[futures.Future, tuple[Task, BaseFileLock, float]] = {}
        self.progress = Progress(plans)

    def run_all(self) -> None:
        for plan in self.plans:
            self._advance(plan)
        self.progress.begin(self.store.folder)
        gc.freeze()  # or the collection after each run would walk through all of torch
        try:
            with closing(self.progress):
                while self.waiting or self.running:
                    self._step()
        finally:
            gc.unfreeze()
            for _, lock, _ in self.running.values():
                lock.release()

    def _step(self) -> None:
        slots = self.engine.slots()
        while len(self.running) < slots and self._start_next():
            pass
        self.progress.slots = slots
        if under_way := [str(task) for future, (task, _, _) in self.running.items() if not future.done()]:
            self.progress.show(under_way)
        elif self.waiting and not self.running:
            self.progress.idle()
            time.sleep(POLL)
        for future in futures.wait(self.running, POLL, futures.FIRST_COMPLETED).done:
            self._finish(future)
            self._advance(self.running.pop(future)[0].plan)

    def _start_next(self) -> bool:
        """Takes up the first run that no other command holds, if there is one."""
        claims = ((task, self.store.claim(task.run.key)) for task in self.waiting)
        task, lock = next(((task, lock) for task, lock in claims if lock), (None, None))
        if not (task and lock):
            return False
        self.waiting.remove(task)
        if self.store.result(task.run) is not None:  # another command has made it meanwhile
            lock.release()
            self.progress.skip(task.plan)
            self._advance(task.plan)
            return True
        start = time.perf_counter()
        try:
            future = self.engine.submit(Job.of(task.run, task.plan.label, task.name))
        except BaseException:
            lock.release()
            raise
        self.running[future] = task, lock, start
        return True

    def _finish(self, future: futures.Future) -> None:
        task, lock, start = self.running[future]
        try:
            answer = self.engine.answer(future)
        except ChildProcessError as error:
            if task.retried or task.plan not in self.rounds:
                self._fail(task.plan, task.run, task.name, Failure.of(error))
            else:  # it may have died of its neighbours, or with its machine
                task.retried = True
                self._queue([task])
                self.progress.say(f"{task}: {error} Trying once more.")
        else:
            if isinstance(answer, Failure):
                self._fail(task.plan, task.run, task.name, answer)
            else:
                self.store.keep(task.run, answer)
                self.progress.done(task.plan, task.run, task.name, answer.result, time.perf_counter() - start)
        lock.release()

    def _advance(self, plan: Plan) -> None:
        """Once a model's round is over, queue the next one that the store lacks runs of."""
        busy = [*self.waiting, *(task for task, _, _ in self.running.values())]
        if plan not in self.rounds or any(task.plan is plan for task in busy):
            return
        for tasks in self.rounds[plan]:
            missing = [task for task in tasks if self.store.result(task.run) is None]
            self.progress.skip(plan, len(tasks) - len(missing))
            if missing:
                self._queue(missing)
                return

    def _rounds(self, plan: Plan) -> Iterator[list[Task]]:
        place, number = self._place(plan), self.plans.index(plan)
        tuned: dict[str, Any] = {}
        if search := plan.search:
            trials: list = []
            for batch in search.rounds():
                tasks = [
                    Task(plan, search.run(trial.values), f"trial {n} of {len(search)}", (*place, 0, number, n))
                    for n, trial in enumerate(batch, len(trials) + 1)
                ]
                yield tasks
                for trial, task in zip(batch, tasks, strict=True):
                    trial.score = (self.store.result(task.run) or {})["score"]
                trials += batch
            try:
                tuned = search.best(trials).values
            except InputError as error:
                self._fail(plan, search.base, "tuning", Failure.of(error))
                return
        yield [
            Task(plan, plan.run(fold, seed, tuned), f"fold {fold}, seed {seed}", (*place, fold, n, number))
            for fold in plan.folds
            for n, seed in enumerate(plan.seeds)
        ]

    def _place(self, plan: Plan) -> tuple[int, int]:
        """Runs go by dataset, split and fold, because a process keeps only the latest of each in memory."""
        splits = [each.task | {"track": None, "tested_folds": None} for each in self.plans]
        split = splits[self.plans.index(plan)]
        return [each["data"] for each in splits].index(split["data"]), splits.index(split)

    def _queue(self, tasks: list[Task]) -> None:
        self.waiting = sorted([*self.waiting, *tasks], key=lambda task: task.order)

    def _fail(self, plan: Plan, run: Run, name: str, failure: Failure) -> None:
        """Also drops the model's waiting runs, since its row could not be complete."""
        self.store.keep_failure(run.key, failure.reason, failure.details)
        self.rounds.pop(plan, None)
        self.waiting = [task for task in self.waiting if task.plan is not plan]
        self.progress.failed(plan, name, f"{failure.reason} (details in {self.store.failure_log(run.key)})")
