"""Reading settings from files and command lines, as data and never as code."""

import ast
import re
from copy import deepcopy
from functools import lru_cache
from pathlib import Path
from typing import Any

import yaml

from recbole_newsfb.errors import InputError, check_exists

WORDS = {"true": True, "false": False, "~": None, "null": None, "none": None}
TEXT_KEYS = {
    "model",
    "dataset",
    "data_path",
    "checkpoint_dir",
    "result_file",
    "cases_file",
    "resume",
    "export_dir",
    "prediction_file",
}


class _Loader(yaml.SafeLoader):
    """Reads 1e-3 as a number, as RecBole does and YAML 1.1 does not."""


_Loader.add_implicit_resolver("tag:yaml.org,2002:float", re.compile(r"[-+]?\d+\.?\d*[eE][-+]?\d+$"), "-+0123456789")


def read_settings(path: str | Path) -> dict[str, Any]:
    check_exists(Path(path))
    try:
        settings = deepcopy(_parsed(Path(path).read_bytes()))
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        place = f"{path}, line {mark.line + 1}" if mark else path
        raise InputError(f"{place}: {getattr(error, 'problem', 'unreadable text')}. Write it as YAML.") from None
    if not isinstance(settings, dict):
        raise InputError(f"{path} must hold lines of the form `key: value`.")
    return settings


@lru_cache(maxsize=512)
def _parsed(text: bytes) -> Any:
    """Every Config reads the same few files, and parsing them would be most of its time."""
    return yaml.load(text, _Loader) or {}


def parse_value(key: str, value: Any) -> Any:
    """The value that a text stands for. RecBole would call eval, making 2017-10-11 the number 1996."""
    if not isinstance(value, str):
        return value
    if value.lower() in WORDS:
        return WORDS[value.lower()]
    if key in TEXT_KEYS:
        return value
    try:
        return ast.literal_eval(value)
    except (ValueError, SyntaxError):
        pass
    if re.fullmatch(r"\d+/[1-9]\d*", value):
        return int(value.split("/")[0]) / int(value.split("/")[1])
    try:  # a shell takes the quotes out of ['Hit','NDCG']
        return yaml.load(value, _Loader) if value.startswith(("[", "{")) else value
    except yaml.YAMLError:
        return value
