"""The statistics of a table's dataset and folds, as its runs recorded them."""

from typing import Any

from recbole_newsfb.benchmark.results import Group
from recbole_newsfb.benchmark.tables import NOTHING, Table, without_empty_columns

HEADER = ["Part", "Sessions", "Clicks", "Clicks per session", "Articles", "Requests", "Candidates", "Cold targets"]


def sizes_table(group: Group) -> Table:
    table = Table("Statistics of the data", HEADER, [], key="data")
    if group.manifest:
        table.rows.append(
            _line("Whole dataset", **{key: group.manifest[key] for key in ("sessions", "clicks", "articles")})
        )
    results = [result for row in group.rows for result in row.results.values()]
    by_fold = {result["fold"]: result for result in sorted(results, key=lambda result: "sizes" in result)}
    for fold, result in sorted(by_fold.items()):
        sizes = result.get("sizes", {})  # earlier versions kept none
        training, test = (f"Fold {fold}, {part}" if len(by_fold) > 1 else part.title() for part in ("training", "test"))
        if "sessions" in sizes:
            table.rows.append(_line("As RecBole loads it", **sizes))
        if "training_sessions" in sizes:
            counts = (sizes[f"training_{name}"] for name in ("sessions", "clicks", "articles", "examples"))
            table.rows.append(_line(training, *counts))
        of_test = {"requests": result["cases"], "candidates": result.get("candidates"), "cold": result["cold_share"]}
        table.rows.append(_line(test, sizes.get("test_sessions"), **of_test))
    table.notes = [
        "Articles are those clicked. A request is a training example or a test case. "
        "Training includes validation, and a cold target has no click in it."
    ]
    return without_empty_columns(table)


def _line(
    part: str,
    sessions: int | None = None,
    clicks: int | None = None,
    articles: int | None = None,
    requests: int | None = None,
    candidates: int | None = None,
    cold: float | None = None,
) -> list[str]:
    length = clicks / sessions if clicks and sessions else None
    cells: list[tuple[Any, str]] = [(sessions, ","), (clicks, ","), (length, ".2f"), (articles, ",")]
    cells += [(requests, ","), (candidates, ","), (cold, ".1%")]
    return [part, *(NOTHING if value is None else format(value, style) for value, style in cells)]
