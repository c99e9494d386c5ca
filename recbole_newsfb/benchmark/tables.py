"""What each table says, apart from how it is typeset."""

import re
from dataclasses import dataclass, field
from typing import Any

import pandas as pd
from recbole.evaluator.register import metrics_dict, smaller_metrics

from recbole_newsfb.benchmark.advice import advice
from recbole_newsfb.benchmark.results import Comparison, Group, Row
from recbole_newsfb.benchmark.statistics import LEVEL, SESSIONS_ONLY, WITH_FOLDS, Estimate

NOTHING = "–"
MARKS = {1: "*", 0: "", -1: "†"}
CSV_FORMAT = 1


@dataclass
class Table:
    """The first column holds labels, and the others figures."""

    title: str
    header: list[str]
    rows: list[list[str]]
    notes: list[str] = field(default_factory=list)
    bold: set[tuple[int, int]] = field(default_factory=set)  # by row and column
    second: set[tuple[int, int]] = field(default_factory=set)
    advice: list[str] = field(default_factory=list)  # for the author, and not for a paper's readers
    key: str = ""  # tells it from the other tables of its group


def proper_name(metric: str) -> str:
    """As a paper prints it: NDCG@20 for ndcg@20, and Pooled AUC for pooledauc."""
    name, at, k = metric.partition("@")
    if pair := re.fullmatch("f1_([a-z]+)_([a-z]+)", name):
        return f"F1({proper_name(pair[1])}, {proper_name(pair[2])}){at}{k}"
    name = metrics_dict[name].__name__ if name in metrics_dict else name
    return re.sub(r"(?<=[a-z])(?<![Uu]n)(?=[A-Z])", " ", name).replace("UnEXP", "unEXP") + at + k


def metrics_table(group: Group, paper: bool = False) -> Table:
    """For a `paper`, metrics have their proper names, and all of them their spreads."""
    published = {name for figures in group.published.values() for name in figures}
    columns = [(name, ours) for name in group.columns for ours in [True, False][: 1 + (name in published)]]
    header = [(_heading(name) if paper else name) + " published" * (not ours) for name, ours in columns]
    table = Table(group.title, ["Model", *header], [], _notes(group, paper), advice=_remarks(group) + advice(group))
    rows: list[tuple[str, Row | None]] = [(row.label, row) for row in group.rows]
    rows += [(label, None) for label in group.published if label not in dict(rows)]
    for label, row in rows:
        status = " (published only)" if row is None else "" if row.complete else f" ({row.status})"
        theirs = group.published.get(label, {})
        cells = [
            _cell(row, name, paper or name in group.compared) if ours else _number(theirs.get(name))
            for name, ours in columns
        ]
        table.rows.append([label + status, *cells])
    for column, (name, ours) in enumerate(columns, 1):
        ranked = {group.rows.index(row): _number(row.mean(name)) for row in group.best_first(group.rows, name)}
        places = list(dict.fromkeys(ranked.values()))  # figures that look the same share a place
        for place, marked in enumerate([table.bold, table.second]):
            if ours and len(ranked) > place + 1 and len(places) > place:
                marked |= {(i, column) for i, cell in ranked.items() if cell == places[place]}
    return table


def tests_tables(group: Group, paper: bool = False) -> list[Table]:
    """For each compared metric: its spread and interval, and the difference from the best baseline."""
    tables = []
    for metric in group.compared:
        rows = [(row, estimate) for row in group.ranked if (estimate := row.estimate(metric))]
        comparisons = {row.label: row.comparisons[metric] for row, _ in rows if metric in row.comparisons}
        name, baseline = (
            proper_name(metric) if paper else metric,
            next((x.baseline for x in comparisons.values()), None),
        )
        header = ["Model", name, "SD seeds", "SD folds", "95% interval"]
        header += ["Difference", "Its 95% interval", "p alone", "p corrected"]
        table = Table(f"{name} against {baseline}" if baseline else f"Spread of {name}", header, [], key=metric)
        for row, estimate in rows:
            spreads = [_number(row.deviation(metric, over)) for over in ("seeds", "folds")]
            versus = _versus(comparisons.get(row.label))
            table.rows.append([row.label, _number(row.mean(metric)), *spreads, _interval(estimate), *versus])
        drawn = "readers" if any(metric in row.by_reader for row, _ in rows) else "test sessions"
        table.notes = [f"Intervals allow for the draw of {drawn} and of seeds.", *_on_correction(comparisons)]
        if any(estimate.covers == SESSIONS_ONLY for _, estimate in rows):
            table.notes.append(
                "° One seed: the interval holds for this trained model, and another seed may fall outside."
            )
        if any(each.difference.covers == WITH_FOLDS for each in comparisons.values()):
            table.notes.append(
                "Where a model has one seed, the spread of the difference over folds stands in for seeds."
            )
        tables += [without_empty_columns(table)] * bool(rows)
    return tables


def results_frame(groups: list[Group]) -> pd.DataFrame:
    """A row for each model, with every metric. It holds no timings, so that equal benchmarks give equal files."""
    lines = []
    for group in groups:
        for row in group.rows:
            line = _identity(group, row) | {"status": row.status, "cases": case_count(row)}
            line |= {key: " ".join(map(str, getattr(row.plan, key))) for key in ("folds", "seeds")}
            line |= {metric: row.mean(metric) for metric in row.metrics}
            line |= {f"{name}_published": x for name, x in group.published.get(row.label, {}).items()}
            for metric in row.metrics:
                line |= {f"{metric}_sd_{over}": row.deviation(metric, over) for over in ("seeds", "folds")}
                line |= _bounds(metric, row.estimate(metric))
            for metric, comparison in row.comparisons.items():
                gap = comparison.difference
                line |= {f"{metric}_baseline": comparison.baseline, f"{metric}_difference": gap.value}
                line |= _bounds(f"{metric}_difference", gap) | {f"{metric}_p_alone": gap.p, f"{metric}_p": comparison.p}
            lines.append(line | {"tuned": format_settings(row.tuned) or None, "format_version": CSV_FORMAT})
    return pd.DataFrame(lines).dropna(axis=1, how="all")


def runs_frame(groups: list[Group]) -> pd.DataFrame:
    return pd.DataFrame(
        _identity(group, row)
        | {key: result[key] for key in ("fold", "seed", "cases")}
        | result["test"]
        | {f"learned_{name}": value for name, value in result["learned"].items()}
        | {f"{part}_seconds": result["seconds"][part] for part in ("fit", "test")}
        | {"epochs": len(result["seconds"]["epochs"]), "format_version": CSV_FORMAT}
        for group in groups
        for row in group.rows
        for result in row.results.values()
    )


def curves_frame(groups: list[Group]) -> pd.DataFrame:
    """A row for each epoch of each run of a model that learns."""
    lines = [
        {"label": row.label, "table": group.title, "fold": fold, "seed": seed, **point}
        | {"valid_metric": row.plan.base.config.valid_metric.lower(), "format_version": CSV_FORMAT}
        for group in groups
        for row in group.rows
        for fold, seed in row.results
        for point in row.curve(fold, seed)
    ]
    columns = ["label", "table", "fold", "seed", "epoch", "loss", "valid", "valid_metric", "format_version"]
    return pd.DataFrame(lines, columns=columns)


def case_count(row: Row) -> int:
    return sum({fold: result["cases"] for (fold, _), result in row.results.items()}.values())


def format_settings(settings: dict[str, Any]) -> str:
    return ", ".join(f"{key}={value}" for key, value in settings.items())


def _identity(group: Group, row: Row) -> dict[str, Any]:
    task = {key: group.task[key] for key in ("dataset", "protocol", "track")}
    return {"label": row.label, "model": row.plan.base.model, **task, "made_up": group.made_up, "table": group.title}


def _notes(group: Group, paper: bool) -> list[str]:
    ranked, notes = group.ranked, []
    if group.made_up:
        notes.append("The data is made up: these figures show that the models run, not how good they are.")
    if ranked:
        counts = sorted({len(row.plan.seeds) for row in ranked if row.plan.random})
        seeds = f", {' or '.join(map(str, counts))} seed{'s' * (counts != [1])} for models that learn" if counts else ""
        spread = " ± is the standard deviation over seeds." * (max(counts, default=1) > 1)
        metric = proper_name(group.metric) if paper else group.metric
        notes.append(f"{case_count(ranked[0]):,} test cases{seeds}. Ranked by {metric}.{spread}")
    comparisons = [comparison for row in group.rows for comparison in row.comparisons.values()]
    if tested := [comparison for comparison in comparisons if comparison.p is not None]:
        names = " or ".join(dict.fromkeys(comparison.baseline for comparison in tested))
        units = {"reader" if metric in row.by_reader else "session" for row in ranked for metric in row.comparisons}
        notes.append(
            f"* above and † below {'the best baseline, ' * (len(group.baselines) > 1)}{names}: p < 0.05, paired by "
            f"{' or '.join(sorted(units))}, with Holm's correction for {len(tested)} "
            f"comparison{'s' * (len(tested) > 1)}."
        )
    if searches := [row.plan.search for row in group.rows if row.plan.search]:
        untuned = [row.label for row in group.rows if not row.plan.search]
        notes.append(
            f"Tuned on the validation data of fold {searches[0].base.config.fold}, in up to {searches[0].budget} "
            f"trials each.{' Nothing to tune: ' * bool(untuned)}{', '.join(untuned)}{'.' * bool(untuned)}"
        )
    if any(not row.complete for row in group.rows):
        notes.append("Rows that lack runs show the mean of those that finished, and are neither ranked nor tested.")
    notes += [f"{row.label} failed: {row.failure}" for row in group.rows if row.failure and not row.complete]
    return notes + [f"Published figures, not measured here: {source}" for source in group.sources]


def _remarks(group: Group) -> list[str]:
    remarks = []
    versions = {result["versions"]["recbole_newsfb"] for row in group.rows for result in row.results.values()}
    if len(versions) > 1:
        remarks.append(f"These runs come from several versions of the code: {', '.join(sorted(versions))}.")
    if group.task["protocol"] == "recbole":
        remarks.append("RecBole's own splits keep no figures for each case, so there are no intervals or tests.")
    return remarks


def _on_correction(comparisons: dict[str, Comparison]) -> list[str]:
    tested = {label: each for label, each in comparisons.items() if each.p is not None}
    if not tested:
        return []
    picked = ", and for the baseline being picked on these cases" * any(each.baselines > 1 for each in tested.values())
    notes = [
        "An interval and “p alone” hold for one comparison by itself. "
        f"The corrected p, which decides the marks, allows for all the comparisons made{picked}."
    ]
    if lost := [label for label, each in tested.items() if (each.difference.p or 0) < LEVEL and not each.verdict]:
        notes.append(f"That is why these have no mark, although their intervals exclude zero: {'; '.join(lost)}.")
    return notes


def _heading(metric: str) -> str:
    return proper_name(metric) + " ↓" * (metric.partition("@")[0] in smaller_metrics)


def _versus(comparison: Comparison | None) -> list[str]:
    if comparison is None:
        return [NOTHING] * 4
    gap = comparison.difference
    p_values = ["untested", NOTHING]
    if gap.p is not None and comparison.p is not None:
        p_values = [_p(gap.p), _p(comparison.p) + MARKS[comparison.verdict]]
    return [f"{gap.value:+.4f}", _interval(gap, "+"), *p_values]


def _p(value: float) -> str:
    """Never rounded up across the level."""
    return "<0.001" if value < 0.001 else f"{min(value, LEVEL - 0.001) if value < LEVEL else value:.3f}"


def _cell(row: Row | None, metric: str, with_spread: bool) -> str:
    if row is None:
        return NOTHING
    spread = row.deviation(metric, "seeds") if with_spread else None
    mark = MARKS[row.comparisons[metric].verdict] if metric in row.comparisons else ""
    return _number(row.mean(metric)) + mark + (f" ±{spread:.4f}" if spread is not None else "")


def _number(value: float | None) -> str:
    return NOTHING if value is None else f"{value:.4f}"


def _interval(estimate: Estimate, sign: str = "") -> str:
    value, margin = estimate.value, estimate.margin()
    return f"{value - margin:{sign}.4f} to {value + margin:{sign}.4f}{'°' * (estimate.covers == SESSIONS_ONLY)}"


def _bounds(name: str, estimate: Estimate | None) -> dict[str, Any]:
    if estimate is None:
        return {}
    value, margin = estimate.value, estimate.margin()
    return {f"{name}_low": value - margin, f"{name}_high": value + margin, f"{name}_covers": estimate.covers}


def without_empty_columns(table: Table) -> Table:
    kept = [i for i in range(len(table.header)) if not i or any(row[i] != NOTHING for row in table.rows)]
    table.header, *table.rows = [[row[i] for i in kept] for row in [table.header, *table.rows]]
    return table
