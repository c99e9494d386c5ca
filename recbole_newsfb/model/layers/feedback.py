"""Reading, click and publish times, from ordinary columns of the atomic files."""

from __future__ import annotations

from logging import getLogger
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from recbole.utils import FeatureType
from torch import Tensor

from ...convert.layout import MANIFEST, read_manifest
from ...data.times import calendar
from .features import article_feature, has_signal

FARTHEST = 5e10  # seconds, some 1,600 years; milliseconds since 1970 are far more


def feedback_of(config: Any, dataset: Any) -> Any:
    if hasattr(dataset, "catalogue"):  # plugin only
        return BatchFeedback()
    origin, knows_last = config["time_origin"] or 0, config["last_dwell_known"]
    if (Path(config["data_path"]) / MANIFEST).exists():  # plugin only
        manifest = read_manifest(config["data_path"])
        origin, knows_last = manifest["time_origin"], manifest["signals"].get("dwell") == "logged"
    origin = getattr(dataset, "time_origin", origin)  # plugin only
    return ColumnFeedback(config, origin, knows_last)


class ColumnFeedback:
    """Reads `dwell` and the time field of the .inter file, and `published` of the .item file.

    Of a batch it reads only the lists of earlier clicks, and never the target's own fields.
    """

    def __init__(self, config: Any, origin: float, knows_last: bool) -> None:
        self.origin, self.zone, self.knows_last = origin, config["time_zone"] or "UTC", knows_last
        self.dwell_list = "dwell" + config["LIST_SUFFIX"]
        self.time_list = config["TIME_FIELD"] + config["LIST_SUFFIX"]
        self.length_field = config["ITEM_LIST_LENGTH_FIELD"]

    def has_reading_times(self, dataset: Any) -> bool:
        return _holds_seconds(dataset, dataset.inter_feat, "dwell", self.dwell_list)

    def has_click_times(self, dataset: Any) -> bool:
        if _is_untimed(Path(dataset.config["data_path"])):  # plugin only
            return False
        return _holds_seconds(dataset, dataset.inter_feat, dataset.time_field, self.time_list)

    def reading_times(self, interaction: Any) -> Tensor:
        """[B, T] seconds; below 0 is unknown. If they are gaps between clicks, the last one foretells the target."""
        seconds, lengths = interaction[self.dwell_list], interaction[self.length_field]
        known = _first(lengths if self.knows_last else lengths - 1, seconds)
        return seconds.masked_fill(~known | seconds.isnan(), -1)

    def click_calendar(self, interaction: Any) -> Tensor:
        """[B, T, 2] each click's local weekday and hour, from 1."""
        seconds = interaction[self.time_list]
        return self._calendar(seconds, _first(interaction[self.length_field], seconds), self.zone)[..., 2:4]

    def publish_calendar(self, dataset: Any, zone: str | None = None) -> Tensor | None:
        """[N, 5] each item's local month, day, weekday, hour and minute, from 1. Zeros are unknown."""
        if dataset.item_feat is None or not _holds_seconds(dataset, dataset.item_feat, "published", "published"):
            return None
        seconds = dataset.item_feat["published"]
        known = seconds != seconds[0]  # RecBole gives empty cells the same value as the padding
        return self._calendar(seconds, known, zone or self.zone)

    def _calendar(self, seconds: Tensor, known: Tensor, zone: str) -> Tensor:
        known = known & seconds.isfinite()
        since_1970 = (seconds[known].cpu().double() + self.origin).floor().long().numpy()
        local = pd.to_datetime(since_1970, unit="s", utc=True).tz_convert(zone)
        fields = np.stack([local.month, local.day, local.weekday + 1, local.hour + 1, local.minute + 1], axis=1)
        result = seconds.new_zeros((*seconds.shape, 5), dtype=torch.long)
        result[known] = torch.from_numpy(fields).to(result)
        return result


class BatchFeedback:  # plugin only
    """The same under our protocols, whose batches and catalogue have it ready."""

    def has_reading_times(self, dataset: Any) -> bool:
        return has_signal(dataset, "dwell")

    def has_click_times(self, dataset: Any) -> bool:
        return dataset.signals.get("time") != "absent"

    def reading_times(self, interaction: Any) -> Tensor:
        return interaction["reading_time_list"]

    def click_calendar(self, interaction: Any) -> Tensor:
        return interaction["click_calendar_list"]

    def publish_calendar(self, dataset: Any, zone: str | None = None) -> Tensor | None:
        fields = article_feature(dataset, "publish_calendar")
        if fields is None or not zone:
            return fields
        return torch.tensor(calendar(dataset.catalogue.feature("published").numpy(), zone)).long()


def _is_untimed(folder: Path) -> bool:  # plugin only
    """Whether the converter made up the times, from the order of the rows."""
    return (folder / MANIFEST).exists() and read_manifest(folder).get("times") == "row_order"


def _first(counts: Tensor, lists: Tensor) -> Tensor:
    """[B, T] whether each place is among the first so many of its list."""
    return torch.arange(lists.shape[1], device=lists.device) < counts[:, None]


def _holds_seconds(dataset: Any, table: Any, column: str, field: str) -> bool:
    """Whether the table has the field that is made from a column. If it is there but of no use, this says why."""
    if field not in table:
        return False
    config = dataset.config
    scaled = {*(config["normalize_field"] or ()), *(config["numerical_features"] or ())}
    if dataset.field2type[field] not in (FeatureType.FLOAT, FeatureType.FLOAT_SEQ):
        remedy = "Give it the type float."
    elif config["normalize_all"] or scaled & {column, field}:
        remedy = "Keep it out of normalize_all, normalize_field and numerical_features."
    elif (table[field].abs() > FARTHEST).any():
        remedy = "If it holds milliseconds, divide it by 1,000."
    else:
        return True
    getLogger().warning(f"The column {column} is not in seconds, so {config['model']} cannot read it. {remedy}")
    return False
