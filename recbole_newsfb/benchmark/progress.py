"""A line for each finished run and, on a terminal, one that names the runs under way."""

import sys
from collections import defaultdict
from pathlib import Path
from statistics import fmean
from typing import Any

from tqdm import tqdm

from recbole_newsfb.benchmark.plan import Plan
from recbole_newsfb.benchmark.runs import Run


class Progress:
    def __init__(self, plans: list[Plan]) -> None:
        self.left = {plan: len(plan.folds) * len(plan.seeds) + len(plan.search or ()) for plan in plans}
        self.total, self.slots = sum(self.left.values()), 1
        self.seconds: dict[Plan, list[float]] = defaultdict(list)
        self.said = ""
        self.line: tqdm | None = None  # opened only while workers are busy: a run in this process draws its own bars

    @property
    def over(self) -> int:
        return self.total - sum(self.left.values())

    def begin(self, store: Path) -> None:
        self.say(f"{self.total} runs, of which {self.over} are already in {store}")

    def show(self, under_way: list[str]) -> None:
        if self.line is None:
            self.line = tqdm(bar_format="{elapsed} {desc}", disable=None, leave=False, dynamic_ncols=True)
        self.line.set_description_str(f"{len(under_way)} under way: {'; '.join(under_way)}")

    def idle(self) -> None:
        reason = "Waiting for a run that another process holds" if self.slots else "Waiting for the cluster's workers"
        if reason != self.said:
            self.close()
            self.say(reason)

    def skip(self, plan: Plan, count: int = 1) -> None:
        self.left[plan] = max(0, self.left[plan] - count)

    def done(self, plan: Plan, run: Run, name: str, result: dict[str, Any], seconds: float) -> None:
        self.skip(plan)
        self.seconds[plan].append(seconds)
        metric = run.config.valid_metric.lower()
        value = result["score"] if run.trial else result["test"].get(metric)
        figure = f"{'validation ' * run.trial}{metric} {value:.4f}" if value is not None else result.get("error")
        self.say(
            f"[{self.over}/{self.total}] {plan.label} on {run.dataset} ({run.config.protocol}, {run.config.track}), "
            f"{name}: {figure} in {tqdm.format_interval(seconds)}, about {tqdm.format_interval(self._rest())} left"
        )

    def failed(self, plan: Plan, name: str, reason: str) -> None:
        self.left[plan] = 0
        self.say(f"{plan.label}, {name}: FAILED. {reason}")

    def say(self, line: str) -> None:
        tqdm.write(line, file=sys.stderr)
        self.said = line

    def close(self) -> None:
        if self.line is not None:
            self.line.close()
        self.line = None

    def _rest(self) -> float:
        """A model that has not run yet is taken to be as slow as the others."""
        typical = fmean(fmean(times) for times in self.seconds.values())
        work = sum(count * fmean(self.seconds.get(plan, [typical])) for plan, count in self.left.items())
        return work / max(1, min(self.slots, self.total - self.over))
