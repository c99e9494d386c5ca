"""A group's main metric on parts of its cases, pooled over the folds."""

import numpy as np
import pandas as pd

from recbole_newsfb.benchmark.results import Group
from recbole_newsfb.benchmark.tables import NOTHING, Table

LONGEST = 6  # longer prefixes count as this long
MOST_POINTS = 30
FEWEST_CASES = 20  # a point of a curve with fewer is noise


class Slices:
    def __init__(self, group: Group) -> None:
        self.rows = [row for row in group.ranked if row.cases]
        names = [*group.compared, *group.columns]
        self.metric = next((name for name in names if self.rows and all(r.scores(name) for r in self.rows)), None)
        if self.metric:
            self.cases = pd.concat(self.rows[0].cases, ignore_index=True)
            scores = {row.label: row.scores(self.metric) for row in self.rows}
            self.values = pd.DataFrame({label: np.concatenate(x.cases) for label, x in scores.items() if x})

    def table(self) -> Table:
        cold, tail = self.cases["cold"], self.cases["tail"]
        masks = {"Cold": cold, "Warm": ~cold, "Head": ~tail, "Tail": tail & ~cold}
        masks["Cold prefix"] = self.cases["cold_prefix"]
        means = pd.DataFrame({name: self.values[mask].mean() for name, mask in masks.items()})
        rows = [[label, *(NOTHING if np.isnan(x) else f"{x:.4f}" for x in line)] for label, line in means.iterrows()]
        best = (means == means.max()).to_numpy() & (means.nunique() > 1).to_numpy()
        note = (
            "A cold target had no click in training, and neither had any article of a cold prefix. "
            "The head is the most clicked articles of training, and the tail the other warm ones."
        )
        return Table(
            f"{self.metric} by kind of case",
            ["Model", *masks],
            [*rows, ["Cases", *(f"{mask.sum():,}" for mask in masks.values())]],
            [note],
            {(i, j + 1) for i, j in np.argwhere(best).tolist()},
        )

    def by_length(self) -> pd.DataFrame:
        return self._curve(self.cases["length"].clip(upper=LONGEST))

    def by_hour(self) -> pd.DataFrame:
        hours = self.cases["hour"].clip(lower=0)
        step = int(hours.quantile(0.99)) // MOST_POINTS + 1
        return self._curve(hours // step * step)

    def _curve(self, places: pd.Series) -> pd.DataFrame:
        parts = self.values.groupby(places)
        return parts.mean()[parts.size() >= FEWEST_CASES]
