"""Gathering stored runs into rows, and rows of the same task into ranked groups."""

from dataclasses import dataclass, field
from functools import reduce
from itertools import product
from operator import add
from typing import Any

import numpy as np
import pandas as pd
from recbole.evaluator.register import smaller_metrics
from recbole.utils import ModelType

from recbole_newsfb.benchmark import statistics
from recbole_newsfb.benchmark.plan import Plan
from recbole_newsfb.benchmark.runs import Run
from recbole_newsfb.benchmark.spec import Spec
from recbole_newsfb.benchmark.statistics import Estimate, Scores
from recbole_newsfb.benchmark.store import Store
from recbole_newsfb.benchmark.tuning import Trial
from recbole_newsfb.convert.layout import caveat, read_manifest
from recbole_newsfb.errors import InputError
from recbole_newsfb.host.datasets import is_converted

# Every other shipped model is a baseline.
PROPOSED = {"CARFeedback", "TCAR", "CAR", "CARTrend", "TempRec", "DUMN", "TailNet"}
MINOR_METRICS = ("recall@", "f1_", "content", "tailcoverage@")  # left to the CSV files unless asked for
PER_CASE = "@|^impression"


@dataclass(eq=False)
class Comparison:
    baseline: str
    baselines: int  # how many it is the best of
    difference: Estimate
    p: float | None  # corrected for all the comparisons of its group

    @property
    def verdict(self) -> int:
        """1 above the baseline, -1 below it, 0 if the data cannot tell."""
        return int(np.sign(self.difference.value)) if self.p is not None and self.p < statistics.LEVEL else 0


@dataclass(eq=False)
class Row:
    plan: Plan
    trials: list[Trial] = field(default_factory=list)
    tuned: dict[str, Any] = field(default_factory=dict)
    results: dict[tuple[int, int], dict[str, Any]] = field(default_factory=dict)  # by fold and seed
    cases: list[pd.DataFrame] = field(default_factory=list)  # for each fold, the mean over seeds; only if complete
    case_means: dict[str, np.ndarray] = field(default_factory=dict)  # [folds, seeds] for each metric in `cases`
    by_reader: dict[str, Scores] = field(default_factory=dict)  # for the metrics that span lists
    failure: str | None = None
    comparisons: dict[str, Comparison] = field(default_factory=dict)

    @property
    def label(self) -> str:
        return self.plan.label

    @property
    def complete(self) -> bool:
        return len(self.results) == len(self.plan.folds) * len(self.plan.seeds)

    @property
    def status(self) -> str:
        if self.complete:
            return "complete"
        done = f"{len(self.results)} of {len(self.plan.folds) * len(self.plan.seeds)} runs"
        return f"{'failed' if self.failure else 'missing'}: {done}"

    @property
    def metrics(self) -> list[str]:
        return list(next(iter(self.results.values()))["test"]) if self.results else []

    def mean(self, metric: str) -> float | None:
        """The mean over folds of the mean over seeds."""
        return float(self._runs(metric).mean(axis=1).mean()) if metric in self.metrics else None

    def deviation(self, metric: str, over: str) -> float | None:
        """The standard deviation over "seeds" of the mean over folds, or over "folds" of the mean over seeds."""
        if not (self.complete and metric in self.metrics):
            return None
        means = self._runs(metric).mean(axis=0 if over == "seeds" else 1)
        return float(means.std()) if len(means) > 1 else None

    def scores(self, metric: str) -> Scores | None:
        if metric.startswith("recall@") and self.plan.task["protocol"] != "impression":
            metric = metric.replace("recall", "hit")  # a case has one target
        if metric not in self.case_means:
            return None
        sessions, values = ([fold[name].to_numpy() for fold in self.cases] for name in ("session", metric))
        return Scores(sessions, values, self.case_means[metric], self.plan.random)

    def sample(self, metric: str) -> Scores | None:
        """What its interval rests on: a value for each case, or else for each reader."""
        return self.scores(metric) or self.by_reader.get(metric)

    def estimate(self, metric: str) -> Estimate | None:
        scores = self.sample(metric)
        return statistics.mean(scores) if scores else None

    def curve(self, fold: int, seed: int) -> list[dict[str, float]]:
        """Empty for a model that only counts, and for a run of a version that kept none."""
        learns = self.plan.base.config.MODEL_TYPE != ModelType.TRADITIONAL
        return self.results[fold, seed].get("curve", []) if learns else []

    def seconds(self, part: str) -> float:
        return float(np.mean([result["seconds"][part] for result in self.results.values()]))

    def _runs(self, metric: str) -> pd.DataFrame:
        return pd.Series({place: result["test"][metric] for place, result in self.results.items()}).unstack()


@dataclass
class Group:
    """Rows that faced the same cases and candidates on the same track: the ranked ones first, best on top."""

    task: dict[str, Any]
    title: str
    manifest: dict[str, Any]  # empty for hand-written files
    rows: list[Row]
    compared: list[str]  # the first ranks the rows
    columns: list[str]
    published: dict[str, dict[str, float]]  # by label and metric
    sources: list[str]
    baselines: list[Row] = field(default_factory=list)

    @property
    def made_up(self) -> bool:
        return bool(self.manifest.get("made_up"))

    @property
    def metric(self) -> str:
        return self.compared[0]

    @property
    def ranked(self) -> list[Row]:
        return self.best_first(self.rows, self.metric)

    @staticmethod
    def best_first(rows: list[Row], metric: str) -> list[Row]:
        sign = 1 if metric.partition("@")[0] in smaller_metrics else -1
        whole = [row for row in rows if row.complete and metric in row.metrics]
        return sorted(whole, key=lambda row: sign * (row.mean(metric) or 0))


def gather(spec: Spec, plans: list[Plan], store: Store) -> list[Group]:
    tasks = [plan.task for plan in plans]
    tasks = [task for i, task in enumerate(tasks) if task not in tasks[:i]]
    return [_group(spec, task, tasks, [_row(p, store) for p in plans if p.task == task]) for task in tasks]


def _row(plan: Plan, store: Store) -> Row:
    row = Row(plan)

    def result_of(run: Run) -> dict[str, Any] | None:
        row.failure = row.failure or store.failure(run.key)
        return store.result(run)

    if plan.search:
        row.trials = plan.search.trials(result_of) or []
        try:
            row.tuned = plan.search.best(row.trials).values if row.trials else {}
        except InputError as error:
            row.trials, row.failure = [], str(error)
        if not row.trials:
            return row
    runs = {place: plan.run(*place, row.tuned) for place in product(plan.folds, plan.seeds)}
    row.results = {place: result for place, run in runs.items() if (result := result_of(run))}
    if row.complete and plan.task["protocol"] != "recbole":
        means = []
        for fold in plan.folds:
            tables = [store.cases(runs[fold, seed]) for seed in plan.seeds]
            figures = [table.filter(regex=PER_CASE) for table in tables]
            row.cases.append(tables[0].assign(**reduce(add, figures) / len(figures)))
            means.append([table.mean() for table in figures])
        row.case_means = {name: np.array([[run[name] for run in fold] for fold in means]) for name in figures[0]}
        row.by_reader = _by_reader([[store.readers(runs[f, s]) for s in plan.seeds] for f in plan.folds], plan.random)
    return row


def _by_reader(tables: list[list[Any]], random: bool) -> dict[str, Scores]:
    """From the runs' tables of readers, by fold and seed. Readers take the place of sessions."""
    if any(table is None for fold in tables for table in fold):
        return {}
    readers, found = [fold[0]["reader"].to_numpy() for fold in tables], {}
    for name in set.intersection(*(set(table) for fold in tables for table in fold)) - {"reader"}:
        values = [np.mean([table[name] for table in fold], axis=0) for fold in tables]
        runs = np.array([[table[name].mean() for table in fold] for fold in tables])
        found[name] = Scores(readers, values, runs, random)
    return found


def _group(spec: Spec, task: dict[str, Any], tasks: list[dict[str, Any]], rows: list[Row]) -> Group:
    folder, plans = rows[0].plan.base.config.folder, [row.plan for row in rows]
    manifest = read_manifest(folder) if is_converted(folder) else {}
    title = _title(task, tasks, plans, caveat(manifest, plans[0].base.config))
    compared = [name for name in spec.compare if any(plan.computes(name) for plan in plans)]
    compared = compared or [plans[0].base.config.valid_metric.lower()]
    blocks = [b for b in spec.published if all(b.get(k, task[k]) == task[k] for k in ("dataset", "protocol", "track"))]
    published: dict[str, dict[str, float]] = {}
    for block in blocks:
        for label, figures in block["figures"].items():
            published[label] = figures | published.get(label, {})
    columns = [name for name in spec.columns if any(plan.computes(name) for plan in plans)] or [
        name
        for row in rows
        for name in row.metrics
        if "metrics" in row.plan.base.settings or not name.startswith(MINOR_METRICS)
    ]
    columns = list(dict.fromkeys([*compared, *columns, *(name for row in published.values() for name in row)]))
    sources = [block["source"] for block in blocks]
    group = Group(task, title, manifest, rows, compared, columns, published, sources)
    _compare(group, spec.baselines)
    ranked = group.ranked
    group.rows = ranked + [row for row in rows if row not in ranked]
    return group


def _title(task: dict[str, Any], tasks: list[dict[str, Any]], plans: list[Plan], remark: str) -> str:
    """Names whatever sets the task apart from the dataset's own protocol, or from the file's other tasks."""
    named = ("dataset", "protocol", "track")
    alike = [other for other in tasks if all(other[key] == task[key] for key in named)]
    given = {key for plan in plans for key in plan.base.settings}
    apart = [key for key in task if key in given or any(other[key] != task[key] for other in alike)]
    parts = [f"{task['dataset']}{remark}, protocol {task['protocol']}, {task['track']} track"]
    folds, count = task["tested_folds"], task.get("folds", 1)
    if count > 1:
        parts.append(f"{count} folds" if len(folds) == count else f"fold {' and '.join(map(str, folds))} of {count}")
    apart = [key for key in apart if key in given or task[key] is not None]
    spellings = {key: "~" if value is None else value for key, value in task.items()} | {"data": task["data"][:8]}
    parts += [f"{key}={spellings[key]}" for key in apart if key not in (*named, "folds", "tested_folds")]
    return ", ".join(parts)


def _compare(group: Group, labels: list[str]) -> None:
    whole = [row for row in group.rows if row.complete]
    named = [row for row in group.rows if row.label in labels]
    usual = [row for row in group.rows if row.plan.base.model not in PROPOSED and not row.plan.base.own_code]
    group.baselines = named or usual or group.rows[:1]
    tested = []
    for metric in group.compared:
        scores = {row: found for row in whole if (found := row.sample(metric))}
        baselines = [row for row in group.best_first(group.baselines, metric) if row in scores]
        for row in scores if baselines else []:
            if row is not baselines[0]:
                gap, count = statistics.difference(scores[row], scores[baselines[0]]), len(baselines)
                comparison = Comparison(baselines[0].label, count, gap, statistics.p_among(gap, count))
                row.comparisons[metric] = comparison
                tested += [comparison] * (comparison.p is not None)
    for comparison, p in zip(tested, statistics.holm([each.p or 0 for each in tested]), strict=True):
        comparison.p = float(p)
