"""Gathering requests into the fields of a RecBole Interaction. Training, evaluation and serving share it."""

from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from recbole.data.interaction import Interaction

from recbole_newsfb.data.columns import NEVER
from recbole_newsfb.data.timeline import stable_hash
from recbole_newsfb.data.times import calendar
from recbole_newsfb.model.base import contract_of
from recbole_newsfb.settings import Settings


class Lists(NamedTuple):
    """[B, T] clicks, oldest first, padded on the right with item 0."""

    item: np.ndarray
    time: np.ndarray
    dwell: np.ndarray  # seconds; NaN is unknown

    def take(self, places: np.ndarray) -> "Lists":
        return Lists(*(np.take_along_axis(column, places, axis=1) for column in self))


class Batch:
    """The fields for some requests. Every model gets the ids, and a model's `inputs` names the others."""

    def __init__(self, config: Settings, lists: Lists, time: np.ndarray, context: np.ndarray) -> None:
        self.config, self.request_time, self.context = config, time, context
        # An empty list counts as one padding click, as models need one.
        self.length = np.maximum((lists.item != 0).sum(axis=1), 1)
        self.last_item = lists.item[np.arange(len(self.length)), self.length - 1]
        self.lists = self._ordered(lists, config.history_order)

    def interaction(self, fields: dict[str, np.ndarray]) -> Interaction:
        config = self.config
        fields = {
            config.ITEM_ID_FIELD + config.LIST_SUFFIX: self.lists.item,
            config.ITEM_LIST_LENGTH_FIELD: self.length,
            **fields,
        }
        fields |= {name: getattr(self, name) for name in model_inputs(config) if name not in fields}
        return Interaction({name: as_tensor(values) for name, values in fields.items()})

    @cached_property
    def reading_time_list(self) -> np.ndarray:
        """[B, T] seconds; -1 is unknown."""
        return np.where(np.isnan(self.lists.dwell) | (self.lists.item == 0), -1, self.lists.dwell)

    @cached_property
    def click_calendar_list(self) -> np.ndarray:
        """[B, T, 2] local weekday and hour, from 1; 0 is unknown."""
        real = self.lists.item > 0
        fields = np.zeros((*real.shape, 2), np.int64)
        fields[real] = calendar(self.lists.time[real], self.config.time_zone)[:, 2:4]
        return fields

    def _ordered(self, lists: Lists, order: str) -> Lists:
        if order == "original":
            return lists
        steps = np.arange(lists.item.shape[1])
        keys = -steps
        if order == "shuffled":  # hashed, so that a request is shuffled the same way in any batch
            keys = stable_hash(self.config.seed, self.last_item[:, None], lists.item, steps)
        return lists.take(np.argsort(np.where(lists.item > 0, keys, NEVER), axis=1, kind="stable"))


def model_inputs(config: Settings) -> tuple[str, ...]:
    """The fields that a model reads besides RecBole's usual ones."""
    return (*_declared_inputs(config.model_class), *(["request_time"] if config.freshness else []))


@lru_cache
def _declared_inputs(model_class: type) -> tuple[str, ...]:
    return contract_of(model_class).inputs or ()


def as_tensor(values: np.ndarray) -> torch.Tensor:
    return torch.from_numpy(np.ascontiguousarray(values, np.float32 if values.dtype.kind == "f" else np.int64))


def take(batch: Interaction, rows: torch.Tensor | slice) -> Interaction:
    """Some rows. Interaction's own indexing would first turn the index into a list."""
    return Interaction({name: values[rows] for name, values in batch.interaction.items()})


def distinct_rows(batch: Interaction) -> tuple[torch.Tensor, torch.Tensor]:
    """As np.unique over rows: the index of each distinct row, and for each row its place among those."""
    if len(batch) == 1:
        return torch.zeros(1, dtype=torch.long), torch.zeros(1, dtype=torch.long)
    columns = [values.reshape(len(batch), -1) for values in batch.interaction.values()]
    bits = torch.cat([c.view(torch.int32) if c.is_floating_point() else c for c in columns], dim=1).cpu()
    # Rows are compared by a 64-bit hash, which is many times quicker than sorting them.
    weights = np.random.default_rng(0).integers(2**63, size=bits.shape[1]) | 1
    places, _ = pd.factorize(bits.numpy() @ weights)
    return torch.from_numpy(np.unique(places, return_index=True)[1]), torch.from_numpy(places)
