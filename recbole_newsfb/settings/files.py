"""The settings that name files and folders."""

import os
from pathlib import Path
from typing import Any

from recbole_newsfb.errors import InputError
from recbole_newsfb.settings.fields import INHERITED, Section, Setting
from recbole_newsfb.settings.split import RECBOLE

DATA_FOLDERS = ("atomic_files", "dataset")  # searched in this order, unless data_path is given


def named(key: str, value: Any) -> None:
    if not isinstance(value, str | Path):
        raise InputError(f"{key} cannot be {value!r}. Give a name, or leave the setting out.")


def _writable(key: str, value: Any) -> None:
    """Better to refuse now than after an hour of training."""
    if value or key == "checkpoint_dir":
        named(key, value)
        path = Path(value).absolute()
        nearest = next(place for place in (path, *path.parents) if place.exists())
        wants_folder = nearest != path or key.endswith("_dir")
        if nearest.is_dir() != wants_folder or not os.access(nearest, os.W_OK):
            raise InputError(f"{key}: cannot write to {value}. Choose another place.")


def _table(key: str, value: Any) -> None:
    _writable(key, value)
    if value and Path(value).suffix.lower() not in (".parquet", ".csv"):
        raise InputError(f"{key} cannot be {value!r}. Give a name that ends in .parquet or .csv.")


def _checkpoint(key: str, value: Any) -> None:
    if value is not None:
        named(key, value)
        if not Path(value).is_file():
            raise InputError(f"{key}: {value} is no file. Give a .pth file from checkpoint_dir.")


class FileSettings(Section):
    """Files"""

    data_path = Setting(
        DATA_FOLDERS[0],
        "Where the datasets are. Nothing is ever downloaded",
        check=named,
        everywhere=True,
        shown="`atomic_files`, then `dataset`",
    )
    result_file = Setting[str | None](
        None, "The [result](evaluation.md#the-result-file) as JSON", check=_writable, everywhere=True
    )
    cases_file = Setting[str | None](
        None,
        "A row for each [test case](notebooks.md#the-cases), as `.parquet` or `.csv`",
        check=_table,
        everywhere=True,
    )
    export_dir = Setting[str | None](
        None, "The model, for [serving](serving.md)", check=_writable, unused_by=RECBOLE, everywhere=True
    )
    export_at = Setting(
        "end",
        "Whether the export knows the whole log, or its clicks up to the test period",
        choices=("end", "cut"),
        unused_by=RECBOLE,
    )
    prediction_file = Setting[str | None](
        None,
        "Ranks within each impression, as text or as a `.zip` to [submit](evaluation.md#the-publishers-tasks)",
        check=_writable,
        unused_by=("news", "paper", "given", "recbole"),
        everywhere=True,
        shown="The leaderboard's zip, if the test has no labels",
    )
    checkpoint_dir = Setting[str](
        INHERITED,
        "RecBole's checkpoints. They are pickles, so load only your own. Exports are not",
        check=_writable,
        shown="`saved`",
    )
    resume = Setting[str | None](
        None,
        "A [checkpoint](checkpoints.md) to go on from. Its settings are the defaults",
        check=_checkpoint,
        everywhere=True,
    )
    model_dir = Setting[str | None](None, "A folder of [your own models](extending.md)", everywhere=True)
    log_tensorboard = Setting(True, "Whether RecBole writes its folder of that name", everywhere=True)
