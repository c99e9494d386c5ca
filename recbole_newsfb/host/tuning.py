"""Mending RecBole's HyperTuning."""

from collections.abc import Callable
from typing import Any
from unittest.mock import patch

import numpy as np
from recbole.trainer import hyper_tuning

from recbole_newsfb.errors import InputError
from recbole_newsfb.host.patching import around
from recbole_newsfb.host.settings import parse_value


def install() -> None:
    vars(hyper_tuning)["eval"] = _choices  # it would run the lines of a params_file as code

    @around(hyper_tuning, "exhaustive_search")
    def exhaustive_search(original: Callable, *args: Any, **options: Any) -> Any:
        """It hands hyperopt a RandomState, and hyperopt has needed a Generator since 0.2.7."""
        with patch.object(np.random, "RandomState", lambda seed: np.random.Generator(np.random.PCG64(seed))):
            return original(*args, **options)


def _choices(text: str) -> list | tuple:
    choices = parse_value("choice", text)
    if not isinstance(choices, list | tuple):
        raise InputError(f"Cannot read the choices {text} in params_file. Write a list, as in [0.01,0.001].")
    return choices
