"""What each table says, apart from how it is typeset."""

from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from recbole_newsfb.benchmark.results import Group, Row
from recbole_newsfb.benchmark.statistics import SESSIONS_ONLY, Estimate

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


def metrics_table(group: Group) -> Table:
    published = {name for figures in group.published.values() for name in figures}
    columns = [(name, ours) for name in group.columns for ours in [True, False][: 1 + (name in published)]]
    table = Table(group.title, ["Model", *(name if ours else f"{name} published" for name, ours in columns)], [])
    rows: list[tuple[str, Row | None]] = [(row.label, row) for row in group.rows]
    rows += [(label, None) for label in group.published if label not in dict(rows)]
    for label, row in rows:
        status = " (published only)" if row is None else "" if row.complete else f" ({row.status})"
        theirs = group.published.get(label, {})
        cells = [
            _cell(row, name, name in group.compared) if ours else _number(theirs.get(name)) for name, ours in columns
        ]
        table.rows.append([label + status, *cells])
    for column, (name, ours) in enumerate(columns, 1):
        best = group.best_first(group.rows, name)
        if ours and len(best) > 1:
            tied = [row for row in best if row.mean(name) == best[0].mean(name)]
            table.bold |= {(group.rows.index(row), column) for row in tied}
    table.notes = _notes(group)
    return table


def tests_tables(group: Group) -> list[Table]:
    """For each compared metric: its spread and interval, and the difference from the best baseline."""
    tables = []
    for metric in group.compared:
        rows = [(row, estimate) for row in group.ranked if (estimate := row.estimate(metric))]
        baseline = next((row.comparisons[metric].baseline for row, _ in rows if metric in row.comparisons), None)
        header = ["Model", metric, "SD seeds", "SD folds", "95% interval", "Difference", "Its 95% interval", "p"]
        table = Table(f"{metric} against {baseline}" if baseline else f"Spread of {metric}", header, [])
        for row, estimate in rows:
            spreads = [_number(row.deviation(metric, over)) for over in ("seeds", "folds")]
            versus = [NOTHING] * 3
            if comparison := row.comparisons.get(metric):
                gap, p = comparison.difference, comparison.p
                chance = "untested" if p is None else "<0.001" if p < 0.001 else f"{p:.3f}"
                versus = [f"{gap.value:+.4f}", _interval(gap, "+"), chance + MARKS[comparison.verdict]]
            table.rows.append([row.label, _number(row.mean(metric)), *spreads, _interval(estimate), *versus])
        covers = {row.comparisons[metric].difference.covers for row, _ in rows if metric in row.comparisons}
        drawn = "readers" if any(metric in row.by_reader for row, _ in rows) else "test sessions"
        table.notes = [f"Intervals allow for the draw of {drawn} and of seeds. Only p is corrected for multiplicity."]
        if any(estimate.covers == SESSIONS_ONLY for _, estimate in rows):
            table.notes.append(
                "° One seed: the interval holds for this trained model, and another seed may fall outside."
            )
        if "sessions and folds" in covers:
            table.notes.append(
                "Where a model has one seed, the spread of the difference over folds stands in for seeds."
            )
        tables += [_without_empty_columns(table)] * bool(rows)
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
                line |= _bounds(f"{metric}_difference", gap) | {f"{metric}_p": comparison.p}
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


def case_count(row: Row) -> int:
    return sum({fold: result["cases"] for (fold, _), result in row.results.items()}.values())


def format_settings(settings: dict[str, Any]) -> str:
    return ", ".join(f"{key}={value}" for key, value in settings.items())


def _identity(group: Group, row: Row) -> dict[str, Any]:
    task = {key: group.task[key] for key in ("dataset", "protocol", "track")}
    return {"label": row.label, "model": row.plan.base.model, **task, "made_up": group.made_up, "table": group.title}


def _notes(group: Group) -> list[str]:
    ranked, notes = group.ranked, []
    if group.made_up:
        notes.append("The data is made up: these figures show that the models run, not how good they are.")
    versions = {result["versions"]["recbole_newsfb"] for row in group.rows for result in row.results.values()}
    if len(versions) > 1:
        notes.append(f"These runs come from several versions of the code: {', '.join(sorted(versions))}.")
    if ranked:
        counts = sorted({len(row.plan.seeds) for row in ranked if row.plan.random})
        seeds = f", {' or '.join(map(str, counts))} seed{'s' * (counts != [1])} for models that learn" if counts else ""
        spread = " ± is the standard deviation over seeds." * (max(counts, default=1) > 1)
        notes.append(f"{case_count(ranked[0]):,} test cases{seeds}. Ranked by {group.metric}.{spread}")
    comparisons = [comparison for row in group.rows for comparison in row.comparisons.values()]
    if tested := [comparison for comparison in comparisons if comparison.p is not None]:
        names = " or ".join(dict.fromkeys(comparison.baseline for comparison in tested))
        units = {"reader" if metric in row.by_reader else "session" for row in ranked for metric in row.comparisons}
        notes.append(
            f"* above and † below {'the best baseline, ' * (len(group.baselines) > 1)}{names}: p < 0.05, paired by "
            f"{' or '.join(sorted(units))}, with Holm's correction for {len(tested)} "
            f"comparison{'s' * (len(tested) > 1)}."
        )
    if len(tested) < len(comparisons):
        notes.append(
            "One seed on one fold cannot tell a better model from a luckier seed, so it is not tested. Set seeds: 3."
        )
    if group.task["protocol"] == "recbole":
        notes.append("RecBole's own splits keep no figures for each case, so there are no intervals or tests.")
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


def _without_empty_columns(table: Table) -> Table:
    kept = [i for i in range(len(table.header)) if any(row[i] != NOTHING for row in table.rows)]
    table.header, *table.rows = [[row[i] for i in kept] for row in [table.header, *table.rows]]
    return table
