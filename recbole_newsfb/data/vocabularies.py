"""What a model's weights assume of a fold besides its articles, and making another fold agree with it."""

import copy
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from recbole_newsfb.data.fold import Fold


@dataclass(eq=False)
class Vocabularies:
    source: str  # stands for the data that they were fitted on
    fitted: dict[str, Any]  # the catalogue's: the numbers of categories and title words, and the text projection
    contexts: dict[str, list[str]]  # the values of each context field, by number


@lru_cache(maxsize=1)
def renumbered(fold: Fold, vocabularies: Vocabularies) -> Fold:
    """The same clicks and items. As in serving, a category, word or device that the vocabularies lack is unknown."""
    other = copy.copy(fold)
    vars(other).pop("_stream", None)
    other.catalogue = replace(fold.catalogue, fitted=vocabularies.fitted)
    other.context_values = {name: vocabularies.contexts.get(name, own) for name, own in fold.context_values.items()}
    other.context_numbers = [
        _numbers(name, fold, other)[old] for name, old in zip(fold.context_values, fold.context_numbers, strict=True)
    ]
    for name in ("clicks", "examples", "valid_cases", "test_cases"):
        setattr(other, name, with_contexts(getattr(fold, name), fold, other))
    return other


def with_contexts(visits: Any, fold: Fold, other: Fold) -> Any:
    """Clicks or requests of one fold, with their contexts as the other numbers them."""
    context = np.empty_like(visits.context)
    for place, name in enumerate(fold.context_values):
        context[:, place] = _numbers(name, fold, other)[visits.context[:, place]]
    return replace(visits, context=context)


def _numbers(name: str, fold: Fold, other: Fold) -> np.ndarray:
    return pd.Index(other.context_values[name]).get_indexer(fold.context_values[name]).clip(min=0)
