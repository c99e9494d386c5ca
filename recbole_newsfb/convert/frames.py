"""`newsfb convert log` for DataFrames."""

import re
from dataclasses import fields
from pathlib import Path
from typing import Any

import pandas as pd

from recbole_newsfb.convert.inputs import Inputs
from recbole_newsfb.convert.layout import SPLITS
from recbole_newsfb.convert.log import Log
from recbole_newsfb.convert.options import OUT, Options, check_name, check_parts
from recbole_newsfb.convert.pipeline import convert_with
from recbole_newsfb.convert.sheets import from_frame
from recbole_newsfb.convert.sources.own_log import OwnLog
from recbole_newsfb.errors import InputError, suggest


def from_frames(
    clicks: pd.DataFrame | None = None,
    articles: pd.DataFrame | None = None,
    name: str = "log",
    *,
    train: pd.DataFrame | None = None,
    valid: pd.DataFrame | None = None,
    test: pd.DataFrame | None = None,
    out: str | Path = OUT,
    columns: dict[str, str] | None = None,
    **options: Any,
) -> dict[str, Any]:
    """Write the dataset `out/name` as `newsfb convert log` would, and return its manifest.

    Give `clicks`, or a split as `train`, `test` and optionally `valid`. `columns` maps our names to yours, as in
    {"article_id": "page"}. The command's other options are keywords, such as time_zone="Europe/Oslo".
    """
    frames = {"clicks": clicks, "train": train, "valid": valid, "test": test}
    parts = {part: frame for part, frame in frames.items() if frame is not None}
    split = [part for part in parts if part in SPLITS]

    def read(_: Inputs, chosen: Options) -> Log:
        own = OwnLog(chosen, split)
        if articles is not None:
            own.add_articles(from_frame(articles, own.article_columns, "articles"))
        for part, frame in parts.items():
            own.add_clicks(from_frame(frame, own.click_columns, part), part)
        return own.log()

    try:
        check_name(name)
        check_parts(clicks is not None, split)
        return convert_with(read, "log", [], Path(out) / name, _options(columns or {}, options))
    except InputError as error:
        raise InputError(_as_keywords(str(error))) from None


def _options(columns: dict[str, str], given: dict[str, Any]) -> Options:
    known = [field.name for field in fields(Options)]
    for key in set(given) - set(known):
        raise InputError(f"from_frames has no option '{key}'. {suggest(key, known, 'Use ' + ', '.join(known))}")
    given = given | {key: Path(given[key]) for key in ("vectors", "word_vectors") if given.get(key)}
    return Options(**given, columns={str(theirs): ours for ours, theirs in columns.items()})


def _as_keywords(message: str) -> str:
    """The remedies name the command's flags."""
    message = re.sub(r"--column (\w+)=(\w+)", r"columns={'\1': '\2'}", message)
    return re.sub(r"(?<!\S)--[a-z-]+", lambda flag: f"`{flag[0][2:].replace('-', '_')}`", message)
