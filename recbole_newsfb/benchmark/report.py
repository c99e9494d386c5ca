"""Writing a benchmark's files: its tables, its chart and one page that needs no network."""

import base64
import shlex
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd

from recbole_newsfb.benchmark import charts, formats, latex
from recbole_newsfb.benchmark.results import Group, Row
from recbole_newsfb.benchmark.sizes import sizes_table
from recbole_newsfb.benchmark.slices import LONGEST, Slices
from recbole_newsfb.benchmark.spec import Spec
from recbole_newsfb.benchmark.tables import (
    Table,
    curves_frame,
    format_settings,
    metrics_table,
    results_frame,
    runs_frame,
    tests_tables,
)
from recbole_newsfb.files import whole_file
from recbole_newsfb.host.checks import foreign_keys

DIVERSITY = {"ild": "variety in a list", "contentild": "variety in a list", "coverage": "share of articles listed"}
SHORTEST = 0.001  # seconds; a logarithmic axis has no zero


def write_outputs(spec: Spec, groups: list[Group], folder: Path) -> str:
    """Returns the tables for the terminal."""
    sections = [_tables(group) for group in groups]

    def write(name: str, content: str) -> None:
        with whole_file(folder / name) as draft:
            draft.write_bytes(content.encode())

    write("results.csv", formats.csv(results_frame(groups)))
    write("runs.csv", formats.csv(runs_frame(groups)))
    write("curves.csv", formats.csv(curves_frame(groups)))
    write("results.md", formats.markdown(spec.title, sections))
    write("results.tex", latex.document(spec.title, [_tables(group, paper=True) for group in groups]))
    write("chart.svg", charts.leaderboard(groups))
    write("report.html", _page(spec, groups, sections))
    return formats.text([section[0] for section in sections])


def _tables(group: Group, paper: bool = False) -> list[Table]:
    sizes = sizes_table(group)
    return [metrics_table(group, paper), *tests_tables(group, paper), *[sizes] * bool(sizes.rows)]


def _page(spec: Spec, groups: list[Group], sections: list[list[Table]]) -> str:
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.filters["image"] = lambda svg: f"data:image/svg+xml;base64,{base64.b64encode(svg.encode()).decode()}"
    template = environment.from_string(Path(__file__).with_name("report.html").read_text(encoding="utf-8"))
    results = [result for group in groups for row in group.rows for result in row.results.values()]
    flags = [f"--{key}={value}" for key, value in spec.overrides.items()]
    versions = {", ".join(f"{name} {number}" for name, number in result["versions"].items()) for result in results}
    return template.render(
        spec=spec,
        sections=[_section(group, tables) for group, tables in zip(groups, sections, strict=True)],
        command=shlex.join(["newsfb", "benchmark", str(spec.path), *flags]),
        facts={
            "Software": sorted(versions),
            "Hardware": sorted({result["hardware"] for result in results}),
            "Data (SHA-256)": sorted({f"{group.task['dataset']}: {group.task['data']}" for group in groups}),
        },
    )


def _section(group: Group, tables: list[Table]) -> dict[str, Any]:
    section: dict[str, Any] = {"group": group, "tables": tables, "models": [_details(row) for row in group.rows]}
    if not group.ranked:
        return section | {"boards": None}
    pictures: dict[str, str] = {}
    for name in group.ranked[0].metrics:
        meaning = DIVERSITY.get(name.partition("@")[0])
        if meaning and not any(meaning in title for title in pictures):
            chart = charts.scatter(group, lambda row, name=name: row.mean(name), name)  # type: ignore[misc]
            pictures[f"Against diversity: {meaning}"] = chart
    costs = {
        "training": (lambda row: max(row.seconds("fit"), SHORTEST), "seconds to train a fold"),
        "testing": (_test_cost, "seconds for 1,000 cases, with any live updates"),
    }
    for part, (cost, unit) in costs.items():
        pictures[f"Against cost: {part}"] = charts.scatter(group, cost, unit, log=True)
    slices, curves = Slices(group), {}
    if slices.metric:
        lines = {
            "By length of the session so far": (slices.by_length(), f"clicks so far ({LONGEST} includes more)"),
            "By hour of the test period": (slices.by_hour(), "hours since training ended"),
        }
        curves = {
            title: charts.curves(group, values, unit, slices.metric)
            for title, (values, unit) in lines.items()
            if len(values) > 1
        }
    return section | {
        "boards": [charts.leaderboard([group], width) for width in (8.5, charts.SMALL[0])],
        "colours": charts.colours(group),
        "pictures": pictures,
        "slices": slices.table() if slices.metric else None,
        "curves": curves,
        "learning": _learning(group),
    }


def _learning(group: Group) -> dict[str, str]:
    """Of each model's first fold and seed, since runs stop at different epochs."""
    metric = group.ranked[0].plan.base.config.valid_metric.lower()
    scores, losses, chosen = {}, {}, {}
    for row in group.ranked:
        first = row.plan.folds[0], row.plan.seeds[0]
        if points := row.curve(*first):
            curve, chosen[row.label] = pd.DataFrame(points).set_index("epoch"), row.results[first]["epoch"]
            if "valid" in curve and row.plan.base.config.valid_metric.lower() == metric:
                scores[row.label] = curve["valid"]
            if start := abs(points[0]["loss"]):  # models' losses have different scales
                losses[row.label] = curve["loss"] / start
    pictures = {"Validation": (scores, f"validation {metric}"), "Training loss": (losses, "loss, relative to epoch 1")}
    return {
        title: charts.curves(group, pd.DataFrame(lines), "epoch", unit, chosen)
        for title, (lines, unit) in pictures.items()
        if lines
    }


def _test_cost(row: Row) -> float:
    cases = sum(result["cases"] for result in row.results.values()) / len(row.results)
    return max(1000 * row.seconds("test") / cases, SHORTEST / 10)


def _details(row: Row) -> dict[str, Any]:
    """Enough to repeat one of the row's runs by hand, and to see how it was tuned."""
    plan = row.plan
    run = plan.run(plan.folds[0], plan.seeds[0], row.tuned)
    flags = {"model": run.model, "dataset": run.dataset, **run.settings}
    for key in foreign_keys(run.config, run.settings):
        del flags[key]
    result = row.results.get((plan.folds[0], plan.seeds[0]), {})
    settings = run.identity["settings"] | result.get("fitted_settings", {})
    settings.pop("for_shops", None)
    trials = [
        [format_settings(trial.values) or "defaults", "broke down" if trial.score is None else f"{trial.score:.4f}"]
        for trial in row.trials
    ]
    return {
        "row": row,
        "command": shlex.join(["run_recbole", *(f"--{key}={value}" for key, value in flags.items())]),
        "settings": format_settings(dict(sorted(settings.items()))),
        "tuned": format_settings(row.tuned),
        "trials": Table("", ["Trial", f"validation {run.config.valid_metric.lower()}"], trials) if trials else None,
    }
