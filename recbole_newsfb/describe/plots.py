"""A dataset's statistics as pictures."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from recbole_newsfb.convert.layout import caveat
from recbole_newsfb.describe.statistics import DatasetStatistics
from recbole_newsfb.files import whole_file
from recbole_newsfb.units import HOUR


def write_plots(stats: DatasetStatistics, folder: Path) -> list[Path]:
    """One PNG for each plot that the dataset's signals allow."""
    paths = []
    for name, axes in _plots(stats):
        axes.set_title(stats.name + caveat(stats.manifest), parse_math=False)
        paths.append(folder / f"{name}.png")
        with whole_file(paths[-1]) as draft:
            axes.figure.savefig(draft, dpi=120)  # type: ignore[union-attr]
    return paths


def _plots(stats: DatasetStatistics) -> Iterator[tuple[str, Axes]]:
    if "times" not in stats.manifest:
        hours, counts = np.unique(stats.session_starts // HOUR, return_counts=True)
        axes = _axes("time (UTC)", "sessions started in the hour")
        axes.vlines(hours.astype("datetime64[h]"), 0, counts)
        axes.tick_params("x", labelrotation=30)
        yield "activity", axes

    axes = _axes("clicks in the session", "sessions", yscale="log")
    axes.bar(*np.unique(stats.session_lengths, return_counts=True))
    yield "session_length", axes

    axes = _axes("rank of the article", "clicks", xscale="log", yscale="log")
    axes.plot(np.arange(len(stats.popularity)) + 1, stats.popularity)
    yield "long_tail", axes

    if len(stats.ages):
        shares = np.linspace(0.005, 0.995, 199)
        axes = _axes("age of the article (hours)", "share of clicks up to that age", xscale="log")
        axes.plot(np.quantile(stats.ages, shares).clip(1 / 60), shares)
        yield "age_at_click", axes

    if stats.same_category:
        axes = _axes("", "share of pairs in one category")
        axes.bar(["adjacent clicks", "by chance"], stats.same_category)
        yield "same_category", axes

    if overlap := stats.negative_overlap:
        axes = _axes("negatives", "Jaccard index with the articles skipped")
        axes.bar(list(overlap), list(overlap.values()))
        yield "negative_overlap", axes


def _axes(xlabel: str, ylabel: str, **scales: str) -> Axes:
    return Figure((7, 4), layout="constrained").add_subplot(xlabel=xlabel, ylabel=ylabel, **scales)
