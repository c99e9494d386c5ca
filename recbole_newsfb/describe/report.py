"""A dataset's statistics as text."""

from collections.abc import Iterator

import numpy as np

from recbole_newsfb.convert.layout import COUNTS, TIME_REMARKS
from recbole_newsfb.data.times import format_time
from recbole_newsfb.describe.statistics import NEGATIVES, WINDOW, DatasetStatistics
from recbole_newsfb.units import DAY


def report(stats: DatasetStatistics) -> str:
    manifest = stats.manifest
    origin = "made-up data" if manifest.get("made_up") else f"source: {manifest['source']}"
    lines, previous = [f"{stats.name} ({origin})"], ""
    for heading, text in _rows(stats):
        lines.append(f"  {heading if heading != previous else '':16}{text}")
        previous = heading
    return "\n".join(lines)


def _rows(stats: DatasetStatistics) -> Iterator[tuple[str, str]]:
    manifest, lengths, starts = stats.manifest, stats.session_lengths, stats.session_starts
    yield "Sessions", f"{len(lengths):,}, of {lengths.mean():.2f} clicks on average and {lengths.max():,} at most"
    yield "Clicks", f"{len(stats.clicks):,}" + (f", from {manifest['rows']:,} rows" if "rows" in manifest else "")
    for part, size in manifest.get("splits", {}).items():
        yield "Split", f"{part}: {size['sessions']:,} sessions, {size['clicks']:,} clicks"
    yield "Articles", f"{len(stats.popularity):,} clicked, {manifest['listed']:,} listed"
    for detail, (clicked, listed) in stats.coverage.items():
        yield (
            "Articles",
            f"with {detail}: {clicked:,} clicked ({clicked / len(stats.popularity):.1%}), {listed:,} listed",
        )
    if readers := np.count_nonzero(np.bincount(stats.clicks.reader)[1:]):
        yield "Readers", f"{readers:,}"
    for name in ("impressions", "history", "feedback"):
        if manifest.get(name):
            yield name.capitalize(), f"{manifest[name]:,} rows"
    if "times" in manifest:
        yield "Times", TIME_REMARKS[manifest["times"]]
    else:
        days = np.ptp(starts) / DAY
        yield (
            "Period",
            f"sessions start from {format_time(starts.min())} to {format_time(starts.max())} ({days:.1f} days)",
        )
    for kind in ("logged", "derived", "absent"):
        if names := [name for name, state in manifest["signals"].items() if state == kind]:
            yield "Signals", f"{kind}: {', '.join(names)}"
    for key, heading in COUNTS.items():
        for reason, count in manifest.get(key, {}).items():
            yield heading.capitalize(), f"{count:,}: {reason.replace('_', ' ')}"

    for split in stats.splits:
        found = f"{split.cold_share:.1%} of {split.cases:,} test cases ({split.candidates:,} candidates)"
        yield "Cold share", f"{split.protocol}, fold {split.fold}: {split.problem or found}"
    if len(stats.ages):
        low, median, high = np.quantile(stats.ages, [0.1, 0.5, 0.9])
        fresh = (stats.ages < 24).mean()
        yield "Age at click", f"median {median:.1f} h, 10% to 90%: {low:.1f} to {high:.1f} h; {fresh:.1%} under a day"
    else:
        yield "Age at click", "needs publish times"
    top = f"the top 1% of articles take {stats.top_share(0.01):.1%} of clicks"
    yield "Long tail", f"{top}, the top 20% take {stats.top_share(0.2):.1%}; Gini {stats.gini:.3f}"
    if stats.same_category:
        yield "Same category", "{:.1%} of adjacent clicks, against {:.1%} by chance".format(*stats.same_category)
    else:
        yield "Same category", "needs categories"
    if overlap := stats.negative_overlap:
        yield "Negatives", f"Jaccard index of {NEGATIVES} draws with the articles really skipped:"
        yield "Negatives", f"{overlap['window']:.4f} from a window of {WINDOW}, {overlap['uniform']:.4f} at random"
    else:
        yield "Negatives", "their overlap with real skips needs shown lists"
