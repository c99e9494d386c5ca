"""Carrying weights over to a dataset that numbers its articles, users or other tokens differently."""

import copy
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from recbole_newsfb.data.dataset import NewsDataset
from recbole_newsfb.errors import InputError
from recbole_newsfb.fastpath.wrapping import rebuild_model
from recbole_newsfb.settings import Settings

MOST_SPARE_ROWS = 2  # after the tokens' own, such as that of BERT4Rec's mask
ITEM_NUMBERS = ("stand_in",)  # the buffers whose value is an item


def renumbered_weights(
    weights: dict[str, Tensor], tokens: dict[str, np.ndarray], model: Any, config: Settings, dataset: Any
) -> dict[str, Tensor]:
    """`weights` were trained with `tokens`. A token that is new keeps the model's own, untrained weights."""
    own, moves = model.state_dict(), {name: [] for name in weights}  # type: ignore[var-annotated]
    weights, numbered = dict(weights), dataset.field2id_token
    # Fields that share their numbers share one array.
    for field in {id(numbered[field]): field for field in tokens if field in numbered}.values():
        old, new = tokens[field], numbered[field]
        if np.array_equal(old, new):
            continue
        places = pd.Index(new).get_indexer(old)
        if new is numbered[dataset.iid_field]:
            if (places[1:] < 0).all():
                raise InputError(f"it knows no article of '{config.dataset}'. Check the dataset")
            for name in own.keys() & weights.keys() & {name for name in own if name.endswith(ITEM_NUMBERS)}:
                if places[item := int(weights[name])] <= 0:  # its article has gone, so another takes over its weights
                    places[places == int(own[name])] = -1
                    places[item] = int(own[name])
                weights[name] = torch.tensor(places[item])
        for name, axis in _axes_of(new, model, config, dataset):
            spare = own[name].shape[axis] - len(new)
            if not (
                0 <= spare <= MOST_SPARE_ROWS and name in weights and weights[name].shape[axis] == len(old) + spare
            ):
                raise InputError(f"the dataset's {field} has changed, and {name} cannot follow it. Train again")
            moves[name].append((axis, np.append(places, len(new) + np.arange(spare))))
    return {name: _moved(old, own[name], moves[name]) if moves[name] else old for name, old in weights.items()}


def _axes_of(tokens: np.ndarray, model: Any, config: Settings, dataset: Any) -> list[tuple[str, int]]:
    """The weights and axes that have a place for each token: those that grow when the model gets one more."""
    try:
        with torch.random.fork_rng(devices=[]):
            wider = rebuild_model(model, config, _with_one_more(tokens, dataset)).state_dict()
    except (ValueError, IndexError, RuntimeError) as error:  # a constructor may do anything with its dataset
        raise InputError(f"the dataset's ids have changed, and {config.model} cannot follow. Train again") from error
    return [
        (name, axis)
        for name, weight in model.state_dict().items()
        for axis, size in enumerate(weight.shape)
        if wider[name].shape[axis] != size
    ]


def _with_one_more(tokens: np.ndarray, dataset: Any) -> Any:
    wider, rows = copy.copy(dataset), [*range(len(tokens)), len(tokens) - 1]
    numbered = dataset.field2id_token
    wider.field2id_token = numbered | {field: tokens[rows] for field in numbered if numbered[field] is tokens}
    for name, field in [("item_feat", dataset.iid_field), ("user_feat", dataset.uid_field)]:
        if numbered[field] is tokens and getattr(dataset, name) is not None:
            setattr(wider, name, getattr(dataset, name)[rows])
    if isinstance(dataset, NewsDataset) and numbered[dataset.iid_field] is tokens:
        articles, vectors = dataset.catalogue.table.iloc[rows].reset_index(drop=True), dataset.catalogue.vectors
        wider.catalogue = replace(dataset.catalogue, table=articles, vectors=None if vectors is None else vectors[rows])
        wider.item_counts = dataset.item_counts[rows]
    return wider


def _moved(old: Tensor, new: Tensor, moves: list[tuple[int, np.ndarray]]) -> Tensor:
    """Each move is an axis, and the new place on it of each old one, or -1."""
    (axis, places), *others = moves
    kept = torch.from_numpy(np.flatnonzero(places >= 0)).to(new.device)
    old, targets = old.to(new.device).index_select(axis, kept), torch.from_numpy(places[places >= 0]).to(new.device)
    if others:
        old = _moved(old, new.index_select(axis, targets), others)
    if old.shape != new.index_select(axis, targets).shape:
        return old  # it is refused for its shape
    return new.index_copy(axis, targets, old)
