"""The model contract: all that a model may declare or implement beyond RecBole's own methods.

A model takes part by having an attribute or method of one of these names. It need not inherit from anything of ours,
so RecBole's models, and those that go upstream, fit too. Generic code asks `contract_of`, never a model's name.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from recbole.utils import ModelType
from torch import Tensor

# What `inputs` may name. docs/extending.md gives their shapes, and those of the article features.
BATCH_FIELDS = (
    "reading_time_list",
    "click_calendar_list",
    "request_time",
    "last_item",
    "context",
    "reader_key",
    "session_key",
    "unclick_list",
    "like_list",
    "dislike_list",
)


class Contract(NamedTuple):
    # What the model reads.
    inputs: tuple[str, ...] | None = None
    """The batch fields that it reads besides the ids. Only these are computed. Any tuple says that it reads lists."""
    learns_reading_time: bool = False
    """Training batches also get `target_reading_time`. Other models never see a target's own fields."""
    counters: Any = None
    """Its `Counters`: all that it remembers of everyone's clicks. The live track and `observe` feed them."""
    ignores_session: bool = False
    """It can score an empty session. For other models, serving answers one with what is being read most."""

    # How it scores.
    score_items: Callable[[Any, Tensor], Tensor] | None = None
    """(batch, [B, C] items) -> [B, C] scores. Impressions and allow lists then need no scores of other articles."""
    mask_scores: Callable[[Tensor, Tensor, Any], Tensor] | None = None
    """(scores, items, batch) lowers, in place, scores that an inner product cannot rule out."""
    freshness: Any = None
    """Its `Freshness`, whose term the fast path adds to its inner products."""
    gives_probabilities: bool = False
    """Its scores are click probabilities, as by default a context-aware model's are. Only then it gets a log loss."""
    groups_rows: bool = False
    """Its `encode` skips the padding itself, so the fast path gives it whole batches."""
    masks_unavailable: bool = False
    """Its softmax leaves out the articles that were not yet available at the request."""

    # How it trains.
    training_loader: Callable[[Any], Any] | None = None
    """(loader) -> the loader to train on. Called before each epoch, for a model that prepares its own examples."""
    takes_unclicked_lists: bool = False
    """Under `impression`, lists without a click are among its examples, as for a model that gives probabilities."""
    stages: tuple[str, ...] = ()
    """Its stages of training, in order. Each begins with its `enter(stage)`. All but the last are pretraining."""
    ranks_untrained: bool = False
    """It ranks well before any training, so validation may also choose no epoch at all."""
    rate_setting: str | None = None
    """Of any of its layers: the key of that layer's own learning rate."""
    built_from_clicks: bool = False
    """Its constructor indexes the training clicks, as all general models' do, so each live update builds it anew."""

    # Its settings and results.
    settings_problem: Callable[[Any], str | None] | None = None
    """A static method: (config) -> why it cannot run with these settings, if so. Asked before any data is read."""
    own_switches: tuple[str, ...] = ()
    """The keys of wrappers, such as `tail_preference`, that it implements itself."""
    serving_settings: dict[str, Any] = {}
    """Settings that an export's model is built with, whatever the export says."""
    learned_values: Callable[[], dict[str, float]] = dict
    """() -> numbers to report in the result, under `learned`."""


def contract_of(model: Any) -> Contract:
    """Of a model or its class, with the defaults for all that it does not declare."""
    defaults = Contract._field_defaults | {"gives_probabilities": getattr(model, "type", None) == ModelType.CONTEXT}
    return Contract._make(getattr(model, name, default) for name, default in defaults.items())
