"""Fixes for what is broken in RecBole, or on current numpy, scipy and torch. None changes a result."""

import os
import sys
import warnings
from functools import cache, partial
from importlib import import_module
from operator import attrgetter
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any

from recbole_newsfb.errors import InputError
from recbole_newsfb.host.patching import overlay, redirect
from recbole_newsfb.settings.reading import parse_value

# The modules of RecBole's that call torch.load on a checkpoint.
CHECKPOINT_READERS = (
    "trainer.trainer",
    *(f"model.general_recommender.{name}" for name in ("convncf", "nais", "neumf", "ract")),
    "model.context_aware_recommender.kd_dagfm",
    "model.sequential_recommender.s3rec",
)


@cache
def prepare_models() -> None:
    """What it takes to import and build models. Serving needs no more than this."""
    # Over a large catalogue, half of the time would go on page faults. torch reads this when it first allocates.
    if Path("/sys/kernel/mm/transparent_hugepage").exists():
        os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
    import numpy as np
    import torch

    # RecBole uses names that numpy has dropped.
    aliases = {"float": np.float64, "float_": np.float64, "int": np.int_, "bool": np.bool_, "long": np.int_}
    for name, kind in (aliases | {"complex_": np.complex128, "unicode_": np.str_}).items():
        vars(np).setdefault(name, kind)
    # RecBole 1.2.0 imports a package that it does not declare, and that only LDiffRec may use.
    _import_without("recbole.model.general_recommender", "kmeans_pytorch", kmeans=_kmeans)
    # Importing SINE turns on torch's anomaly detection, which slows all training.
    with torch.autograd.set_detect_anomaly(torch.is_anomaly_enabled()):
        import_module("recbole.model.sequential_recommender")


@cache
def install() -> None:
    """What it takes to train, too."""
    prepare_models()
    import scipy.sparse
    import torch

    # quick_start imports Ray only to report to Ray Tune, and the Ray that RecBole pins fails on numpy 2.
    _import_without("recbole.quick_start", "ray", tune=SimpleNamespace(report=_report_to_ray))
    # The graph models fill their matrices with a private method that scipy has dropped.
    if not hasattr(scipy.sparse.dok_matrix, "_update"):
        scipy.sparse.dok_matrix._update = lambda matrix, entries: matrix._dict.update(entries)
    # Checkpoints hold a pickled Config, which torch.load refuses by default. Other modules keep that safe default.
    trusting = overlay(torch, load=partial(torch.load, weights_only=False))
    for name in CHECKPOINT_READERS:
        import_module(f"recbole.{name}")
        attrgetter(name)(sys.modules["recbole"]).torch = trusting  # sys.modules may hold an overlay of it
    # ensure_dir looks for a folder and then makes it, so one of two runs started together can crash.
    redirect(import_module("recbole.utils").ensure_dir, partial(os.makedirs, exist_ok=True))
    # Every run on RecBole's splits would print a page of these, which a user can do nothing about.
    warnings.filterwarnings("ignore", category=FutureWarning, module=r"recbole\.")
    _mend_hyper_tuning()


def _mend_hyper_tuning() -> None:
    import numpy as np

    names = vars(import_module("recbole.trainer.hyper_tuning"))
    names["eval"] = _choices  # it would run the lines of a params_file as code
    # Its exhaustive search hands hyperopt a RandomState, and hyperopt has needed a Generator since 0.2.7.
    names["np"] = overlay(np, random=overlay(np.random, RandomState=np.random.default_rng))


def _choices(text: str) -> list | tuple:
    choices = parse_value("choice", text)
    if not isinstance(choices, list | tuple):
        raise InputError(f"Cannot read the choices {text} in params_file. Write a list, as in [0.01,0.001].")
    return choices


def _report_to_ray(**metrics: float) -> None:
    if "ray.tune" in sys.modules:
        sys.modules["ray.tune"].report(**metrics)


def _kmeans(**options: Any) -> Any:
    return import_module("kmeans_pytorch").kmeans(**options)


def _import_without(module: str, package: str, **names: Any) -> None:
    """Import a module, which finds the given names in place of a package. Later imports get the real one."""
    stand_in = ModuleType(package)
    vars(stand_in).update(names)
    sys.modules.setdefault(package, stand_in)
    try:
        import_module(module)
    finally:
        if sys.modules[package] is stand_in:
            del sys.modules[package]
