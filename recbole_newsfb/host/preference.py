"""`tail_preference: True` for models that have no such switch.

A model is swapped as it is constructed, so training, checkpoints and exports all get the same one.
"""

from typing import Any

from recbole.model.abstract_recommender import AbstractRecommender

from recbole_newsfb.model.preferring import TailPreferring
from recbole_newsfb.model.sequential_recommender.tailnet import TailNet


def install() -> None:
    AbstractRecommender.__new__ = _new_model


def _new_model(kind: type, config: Any = None, dataset: Any = None, *rest: Any, **options: Any) -> Any:
    configured = kind is getattr(config, "model_class", None)  # and not a part of it, or a copy being made
    if configured and config["tail_preference"] and not issubclass(kind, TailNet):
        return TailPreferring(config, dataset)
    return object.__new__(kind)
