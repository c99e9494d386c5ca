"""What RecBole needs in order to run at all on current numpy, scipy and torch."""

import sys
from collections.abc import Callable
from importlib import import_module
from importlib.metadata import version
from types import ModuleType, SimpleNamespace
from typing import Any

import numpy as np
import scipy.sparse
import torch

from recbole_newsfb.host.patching import around

NUMPY_ALIASES = {"float": np.float64, "float_": np.float64, "int": np.int_, "bool": np.bool_, "long": np.int_}
NUMPY_ALIASES |= {"complex_": np.complex128, "unicode_": np.str_}


def install() -> None:
    # Config sets its aliases from names that numpy 2 dropped, and an unpickled Config sets none.
    for name, kind in NUMPY_ALIASES.items():
        vars(np).setdefault(name, kind)
    # The graph models fill their matrices with a private method that scipy dropped.
    if not hasattr(scipy.sparse.dok_matrix, "_update"):
        scipy.sparse.dok_matrix._update = lambda matrix, entries: matrix._dict.update(entries)

    @around(torch, "load")
    def load(original: Callable, *args: Any, **options: Any) -> Any:
        """RecBole's checkpoints pickle their Config. Everyone else keeps torch's safe default."""
        if sys._getframe(2).f_globals["__name__"].startswith("recbole."):
            options.setdefault("weights_only", False)
        return original(*args, **options)

    _import_quick_start()
    _import_general_models()
    # Importing SINE, as any lookup of a sequential model does, turns on a debugging aid that slows all training.
    with torch.autograd.set_detect_anomaly(torch.is_anomaly_enabled()):
        sequential = import_module("recbole.model.sequential_recommender")
    if version("recbole") == "1.2.0":
        around(sequential.FEARec, "calculate_loss")(_with_a_last_draw)


def _with_a_last_draw(original: Callable, model: Any, interaction: Any) -> Any:
    """It draws examples of the same target until one differs: for ever, where several are all alike."""
    lists = model.dataset.inter_feat[model.ITEM_SEQ]
    for target in interaction[model.ITEM_ID].unique().tolist():
        rows = model.same_item_index[target]
        if (lists[rows] == lists[rows[0]]).all():
            model.same_item_index[target] = rows[:1]
    return original(model, interaction)


def _import_quick_start() -> None:
    """It imports Ray only to report to Ray Tune, and the Ray that RecBole pins fails on numpy 2."""

    def report(**metrics: float) -> None:
        if "ray.tune" in sys.modules:
            sys.modules["ray.tune"].report(**metrics)

    _import_without("recbole.quick_start", "ray", tune=SimpleNamespace(report=report))


def _import_general_models() -> None:
    """In RecBole 1.2.0, looking up any model imports a package that is not declared and only LDiffRec may use."""

    def kmeans(**options: Any) -> Any:
        return import_module("kmeans_pytorch").kmeans(**options)

    _import_without("recbole.model.general_recommender", "kmeans_pytorch", kmeans=kmeans)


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
