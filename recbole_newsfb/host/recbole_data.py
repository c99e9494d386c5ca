"""Mending how RecBole's own Dataset reads atomic files, for protocol `recbole`. docs/atomic.md lists the changes."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from traceback import walk_tb
from typing import Any

import numpy as np
import pandas as pd
import torch
from recbole.data.dataset import Dataset, SequentialDataset
from recbole.data.interaction import Interaction
from recbole.data.utils import save_split_dataloaders
from recbole.utils import FeatureSource, FeatureType, ModelType, dataset_arguments
from torch.nn import functional as F

from recbole_newsfb.data.atomic import ENCODING, AtomicFile, labelled_as_clicks
from recbole_newsfb.errors import InputError
from recbole_newsfb.host.datasets import is_converted
from recbole_newsfb.host.patching import overlay, redirect

PART = "part_of_split"  # a column of ClickRowsDataset while it is built
load_feat, to_interaction, build = Dataset._load_feat, Dataset._dataframe_to_interaction, Dataset.build


def install() -> None:
    """The methods are wrapped in place, so that every subclass gains, a user's too."""
    vars(import_module("recbole.data.dataset.dataset"))["pd"] = overlay(pd, read_csv=_read_csv)
    Dataset._load_feat, Dataset._dataframe_to_interaction, Dataset.build = _load_feat, _to_interaction, _build
    redirect(save_split_dataloaders, _save_dataloaders)
    dataset_arguments.append("data_stamp")  # RecBole reuses a saved dataset or loader only if these keys are equal


class ClickRowsDataset(SequentialDataset):
    """Pre-split files with a row for each click. A row's list is its user's clicks in earlier parts and in its own."""

    file_size_list: list[int]
    inter_feat: Any

    def _benchmark_presets(self) -> None:
        """These are for files that hold lists."""

    def _change_feat_format(self) -> None:
        super()._change_feat_format()
        sizes = torch.tensor(self.file_size_list)
        self.inter_feat[PART] = torch.arange(len(sizes), dtype=torch.int8).repeat_interleave(sizes)
        self.set_field_property(PART, FeatureType.TOKEN, FeatureSource.INTERACTION, 1)
        self.data_augmentation()
        self.inter_feat.sort(by=PART)
        self.file_size_list = self.inter_feat[PART].long().bincount(minlength=len(sizes)).tolist()
        for name in (PART, PART + self.config["LIST_SUFFIX"]):
            self._del_col(self.inter_feat, name)

    def sort(self, by: Any, ascending: Any = True) -> None:
        if PART in self.inter_feat:  # without times, the order of rows stands
            by = [name for name in (self.uid_field, PART, self.time_field) if name in self.inter_feat]
        super().sort(by, ascending)


@contextmanager
def refusals_as_lines() -> Iterator[None]:
    """What RecBole raises about a setting or a file is for the user to mend, and needs no traceback."""
    try:
        yield
    except (ValueError, RuntimeError) as error:
        *_, (frame, _) = walk_tb(error.__traceback__)
        if not frame.f_globals["__name__"].startswith("recbole."):
            raise
        raise InputError(f"RecBole: {error}") from error


def round_times(dataset: Dataset) -> None:
    """Once the rows are sorted and split, models get floats of 32 bits, as in RecBole."""
    rows = dataset.inter_feat
    for name in {dataset.time_field, f"{dataset.time_field}{dataset.config['LIST_SUFFIX']}"} & set(rows.columns):
        if rows[name].dtype == torch.float64:
            rows[name] = rows[name].float()


def _read_csv(path: str, delimiter: str, usecols: list[str], encoding: str | None, **options: Any) -> pd.DataFrame:
    """With pandas, a stray quote swallows rows, and ids such as NA vanish."""
    if len(delimiter) > 1:
        return pd.read_csv(path, delimiter=delimiter, usecols=usecols, encoding=encoding, **options)
    names = [column.partition(":")[0] for column in usecols]
    columns = AtomicFile(Path(path), delimiter, encoding or ENCODING).read(names).columns
    rows = pd.DataFrame({name: np.where(columns[name].is_null(), np.nan, columns[name]) for name in names})
    if not len(rows):
        raise InputError(f"{path} has a header and no rows. Fill it in.")
    return rows


def _load_feat(dataset: Dataset, path: str, source: Any) -> pd.DataFrame | None:
    rows = load_feat(dataset, path, source)
    if rows is None or source != FeatureSource.INTERACTION:
        return rows
    config = dataset.config
    file = AtomicFile(Path(path), config["field_separator"], config["encoding"] or ENCODING)
    for name in _lists_in(dataset, rows):  # RecBole keeps a list however long, and models then fail
        dataset.field2seqlen[name] = most = config["MAX_ITEM_LIST_LENGTH"]
        rows[name] = [entries[-most:] for entries in rows[name]]
        if (empty := rows[name].map(len) == 0).any():
            raise InputError(f"{path}, row {empty.argmax() + 1}: {name} is empty. Fill it in or delete the row.")
    return _without_unclicked(dataset, rows, file)


def _lists_in(dataset: Dataset, rows: pd.DataFrame) -> list[str]:
    """The columns of pre-split files that hold a session so far."""
    suffix = dataset.config["LIST_SUFFIX"]
    if not (isinstance(dataset, SequentialDataset) and dataset.iid_field + suffix in rows):
        return []
    return [name for name in rows if name.endswith(suffix) and name in dataset.seq_fields]


def _without_unclicked(dataset: Dataset, rows: pd.DataFrame, file: AtomicFile) -> pd.DataFrame:
    """When RecBole ranks, it takes every row for a click, whatever its label."""
    config, label = dataset.config, dataset.label_field
    left_out = [name for key in ("unload_col", "unused_col") for name in (config[key] or {}).get("inter", ())]
    if label not in file.types or label in left_out or "labeled" in config["eval_args"]["mode"].values():
        return rows
    clicked = labelled_as_clicks(file.read([label]), label, (config["threshold"] or {}).get(label))
    if clicked.all():
        return rows
    if config["MODEL_TYPE"] == ModelType.CONTEXT and config["train_neg_sample_args"]["distribution"] == "none":
        raise InputError(
            f"RecBole would rank the rows of {file.path} that are labelled 0 as clicks. "
            "Set train_neg_sample_args, or keep eval_args' mode labeled."
        )
    dataset.logger.info(f"Left out {(~clicked).sum():,} rows of {file.path}: by {label}, they are no clicks.")
    return rows[clicked].reset_index(drop=True)


def _to_interaction(dataset: Dataset, rows: pd.DataFrame) -> Interaction:
    interaction, time = to_interaction(dataset, rows), dataset.time_field
    # 32 bits round epoch seconds to two minutes. A converted dataset is sorted, and counts from its own origin.
    if time in rows and dataset.field2type[time] == FeatureType.FLOAT and not is_converted(Path(dataset.dataset_path)):
        interaction[time] = torch.tensor(np.array(rows[time].tolist(), float))
    for name in _lists_in(dataset, rows):  # some models need the full width
        lists = interaction[name].transpose(1, -1)
        interaction[name] = F.pad(lists, (0, dataset.field2seqlen[name] - lists.shape[-1])).transpose(1, -1)
    return interaction


def _build(dataset: Dataset) -> list[Dataset]:
    parts = build(dataset)
    for part in (dataset, *parts):
        round_times(part)
    return parts


def _save_dataloaders(config: Any, dataloaders: Any) -> None:
    """RecBole's takes the loaders' generators away, so that the run which saves them shuffles differently."""
    generators = [loader.generator for loader in dataloaders]
    save_split_dataloaders(config, dataloaders)
    for loader, generator in zip(dataloaders, generators, strict=True):
        loader.generator = loader.sampler.generator = generator
