"""A dataset's figures as pictures."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from recbole_newsfb.convert.layout import caveat
from recbole_newsfb.describe.figures import Figures
from recbole_newsfb.files import whole_file
from recbole_newsfb.units import HOUR


def write_plots(figures: Figures, folder: Path) -> list[Path]:
    """One PNG for each plot that the dataset's signals allow."""
    paths = []
    for name, axes in _plots(figures):
        axes.set_title(figures.name + caveat(figures.manifest), parse_math=False)
        paths.append(folder / f"{name}.png")
        with whole_file(paths[-1]) as draft:
            axes.figure.savefig(draft, dpi=120)  # type: ignore[union-attr]
    return paths


def _plots(figures: Figures) -> Iterator[tuple[str, Axes]]:
    if "times" not in figures.manifest:
        hours, counts = np.unique(figures.session_starts // HOUR, return_counts=True)
        axes = _axes("time (UTC)", "sessions started in the hour")
        axes.vlines(hours.astype("datetime64[h]"), 0, counts)
        axes.tick_params("x", labelrotation=30)
        yield "activity", axes

    axes = _axes("clicks in the session", "sessions", yscale="log")
    axes.bar(*np.unique(figures.session_lengths, return_counts=True))
    yield "session_length", axes

    axes = _axes("rank of the article", "clicks", xscale="log", yscale="log")
    axes.plot(np.arange(len(figures.popularity)) + 1, figures.popularity)
    yield "long_tail", axes

    if len(figures.ages):
        shares = np.linspace(0.005, 0.995, 199)
        axes = _axes("age of the article (hours)", "share of clicks up to that age", xscale="log")
        axes.plot(np.quantile(figures.ages, shares).clip(1 / 60), shares)
        yield "age_at_click", axes

    if figures.same_category:
        axes = _axes("", "share of pairs in one category")
        axes.bar(["adjacent clicks", "by chance"], figures.same_category)
        yield "same_category", axes

    if overlap := figures.negative_overlap:
        axes = _axes("negatives", "Jaccard index with the articles skipped")
        axes.bar(list(overlap), list(overlap.values()))
        yield "negative_overlap", axes


def _axes(xlabel: str, ylabel: str, **scales: str) -> Axes:
    return Figure((7, 4), layout="constrained").add_subplot(xlabel=xlabel, ylabel=ylabel, **scales)
