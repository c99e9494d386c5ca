"""The report's charts, as SVG. A model has the same colour and number, its rank, in all of a group's charts."""

import io
import textwrap
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter

from recbole_newsfb.benchmark.results import Group, Row
from recbole_newsfb.benchmark.statistics import SESSIONS_ONLY

COLOURS = ["#0b62a4", "#c8500a", "#08805e", "#a8458b", "#8a6d00", "#5b4bc4"]
GREY, INK = "#737b85", "#1c2128"
STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "newsfb",
    "text.parse_math": False,
    "text.usetex": False,
    "font.family": ["sans-serif"],
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.axisbelow": True,
    "grid.color": "#e6e8eb",
    "figure.constrained_layout.use": True,
}
SMALL = (4.6, 3.3)  # inches: still legible when a phone shrinks it


def colours(group: Group) -> dict[str, str]:
    """The leaders and the best baseline get a colour, and the rest grey."""
    ranked = group.ranked
    wanted = [*group.best_first(group.baselines, group.metric)[:1], *ranked]
    chosen = list(dict.fromkeys(wanted))[: len(COLOURS)]
    palette = iter(COLOURS)
    return {row.label: next(palette) if row in chosen else GREY for row in ranked}


def leaderboard(groups: list[Group], width: float = 7.0) -> str:
    """The main metric of each model with its 95% interval, in a panel for each group."""
    groups = [group for group in groups if group.ranked]
    heights = [0.32 * len(group.ranked) + 1.3 for group in groups] or [1]
    with _canvas((width, sum(heights))) as (figure, svg):
        if not groups:
            figure.text(0.5, 0.5, "No model has finished yet", ha="center")
            return svg()
        for panel, group in zip(figure.subfigures(len(groups), squeeze=False, height_ratios=heights).flat, groups):  # noqa: B905
            panel.suptitle(textwrap.fill(group.title, int(width * 11)), x=0.01, ha="left", size=10, weight="bold")
            _bars(panel.subplots(), group, int(width * 4.5))
        return svg()


def scatter(group: Group, place: Callable[[Row], float | None], name: str, log: bool = False) -> str:
    """The main metric against another figure."""
    with _canvas(SMALL) as (figure, svg):
        axes, palette = figure.subplots(), colours(group)
        for rank, row in reversed(list(enumerate(group.ranked, 1))):
            if (x := place(row)) is not None:
                y = row.mean(group.metric) or 0
                axes.scatter(x, y, 190, palette[row.label], edgecolors="white", zorder=1000 - 2 * rank)
                axes.text(x, y, str(rank), c="white", size=8, ha="center", va="center_baseline", zorder=1001 - 2 * rank)
        if log:
            axes.set_xscale("log")
            low, high = axes.dataLim.intervalx
            axes.set_xlim(low / 2, high * 2)
            axes.xaxis.set_major_locator(LogLocator(subs=(1,) if high > 30 * low else (1, 2, 5)))
            axes.xaxis.set(major_formatter=FuncFormatter(lambda x, _: f"{x:g}"), minor_formatter=NullFormatter())
        axes.set(xlabel=name, ylabel=group.metric)
        axes.margins(0.1)
        axes.grid()
        return svg()


def curves(group: Group, values: pd.DataFrame, name: str, metric: str, ringed: dict[str, Any] | None = None) -> str:
    """A line for each column of `values`. `ringed` gives a place on a line to draw a ring around."""
    with _canvas(SMALL) as (figure, svg):
        axes = figure.subplots()
        for label, colour in reversed(colours(group).items()):
            look = {"lw": 0.7, "alpha": 0.5, "zorder": 1} if colour == GREY else {"lw": 1.7, "marker": "o", "ms": 3}
            if label in values:
                line = values[label].dropna()
                axes.plot(line.index, line, color=colour, **look)  # type: ignore[arg-type]
                if ringed and ringed[label] in line.index:
                    axes.plot(ringed[label], line[ringed[label]], "o", ms=9, mfc="none", mec=colour)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        axes.set(xlabel=name, ylabel=metric)
        axes.grid(axis="y")
        return svg()


def _bars(axes: Axes, group: Group, letters: int) -> None:
    rows, metric, palette = group.ranked, group.metric, colours(group)
    intervals = one_seed = published = False
    for place, row in enumerate(rows):
        value, estimate = row.mean(metric) or 0, row.estimate(metric)
        margin = estimate.margin() if estimate else None
        axes.barh(place, value, 0.66, xerr=margin, color=palette[row.label], error_kw={"lw": 1, "capsize": 2})
        lone = estimate is not None and estimate.covers == SESSIONS_ONLY
        axes.annotate(
            f"{value:.4f}{'°' * lone}", (1.02, place), xycoords=("axes fraction", "data"), va="center", color=INK
        )
        intervals, one_seed = intervals or margin is not None, one_seed or lone
        if (theirs := group.published.get(row.label, {}).get(metric)) is not None:
            axes.plot(theirs, place, "D", ms=5.5, mfc="white", mec=INK)
            published = True
    labels = [textwrap.fill(row.label, letters, max_lines=2, placeholder="…") for row in rows]
    axes.set_yticks(range(len(rows)), labels, size=9, linespacing=0.95)
    axes.set(ylim=(len(rows) - 0.5, -0.5), xlim=(0, None))
    keys = ["° one seed, so over sessions only"] * one_seed + ["◇ published"] * published
    axes.set_xlabel("\n".join([metric + ", with 95% interval" * intervals, *keys]), size=9)
    axes.xaxis.set_major_locator(MaxNLocator(5))
    axes.tick_params(axis="y", length=0)
    axes.grid(axis="x")


@contextmanager
def _canvas(size: tuple[float, float]) -> Iterator[tuple[Figure, Callable[[], str]]]:
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph")  # the viewer's fonts draw the text, not matplotlib's
        figure = Figure(size, facecolor="white")

        def svg() -> str:
            figure.savefig(text := io.StringIO(), format="svg", metadata=dict.fromkeys(["Date", "Creator"]))
            return text.getvalue()

        yield figure, svg
