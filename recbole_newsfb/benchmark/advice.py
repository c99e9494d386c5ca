"""What to do about a table that cannot tell its models apart, or whose models stopped too soon."""

from collections import defaultdict

from recbole_newsfb.benchmark import statistics
from recbole_newsfb.benchmark.results import Comparison, Group

SEED_COUNTS = (3, 5, 10)  # those that it may propose


def advice(group: Group) -> list[str]:
    lines = _on_seeds(group)
    if early := [row.label for row in group.rows if any(run.get("still_improving") for run in row.results.values())]:
        lines.append(f"Validation was still improving at the last epoch, so raise epochs for: {'; '.join(early)}.")
    if untrained := [row.label for row in group.rows if any(map(_kept_its_start, row.results.values()))]:
        lines.append(f"No epoch beat the untrained model, which stands in at least one run of: {'; '.join(untrained)}.")
    return lines


def seeds_needed(tested: list[Comparison], folds: int) -> list[int | None]:
    """For each comparison, the fewest seeds that would settle it if all gaps and spreads stayed as they are."""
    needed: list[int | None] = [None] * len(tested)
    for seeds in reversed(SEED_COUNTS):
        projected = [each.difference.with_seeds(seeds, folds) for each in tested]
        p_values = [statistics.p_among(gap, each.baselines) or 0 for gap, each in zip(projected, tested, strict=True)]
        settled = statistics.holm(p_values) < statistics.LEVEL
        needed = [seeds if yes else before for yes, before in zip(settled, needed, strict=True)]
    return needed


def _kept_its_start(run: dict) -> bool:
    """Whether a run trained, and validation chose the model from before that."""
    return run.get("epoch") == 0 and any(point["epoch"] for point in run.get("curve", ()))


def _on_seeds(group: Group) -> list[str]:
    named = {
        each: f"{row.label} and {each.baseline}" + f" in {metric}" * (len(group.compared) > 1)
        for row in group.rows
        for metric, each in row.comparisons.items()
    }
    tested = [each for each in named if each.p is not None]
    undecided = [each for each in tested if not each.verdict]
    lines = []
    if any(each.difference.covers == statistics.SESSIONS_ONLY for each in named):
        lines.append(
            "One seed on one fold cannot tell a better model from a luckier seed, so it is not tested. Set seeds: 3."
        )
    if pairs := [named[each] for each in undecided if each.difference.covers == statistics.WITH_FOLDS]:
        lines.append(f"One seed is too few to tell these apart: {'; '.join(pairs)}. Set seeds: 3.")
    seeded = [each for each in undecided if each.difference.covers == statistics.WITH_SEEDS]
    needed = dict(zip(tested, seeds_needed(tested, len(group.task["tested_folds"])), strict=True)) if seeded else {}
    by_count = defaultdict(list)
    for each in seeded:
        by_count[needed[each]].append(named[each])
    lines += [
        f"Too few seeds to tell these apart: {'; '.join(by_count[count])}. "
        f"If the gaps and spreads hold, seeds: {count} will do."
        for count in SEED_COUNTS
        if count in by_count
    ]
    if None in by_count:
        lines.append(
            f"Too close to tell apart, probably even with {SEED_COUNTS[-1]} seeds: {'; '.join(by_count[None])}."
        )
    return lines
