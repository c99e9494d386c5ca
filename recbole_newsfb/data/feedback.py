"""A request's unclicks, likes and dislikes. Evaluation and serving share these rules."""

import numpy as np

from recbole_newsfb.data.batch import Batch, model_inputs
from recbole_newsfb.data.timeline import keep_latest, stable_hash
from recbole_newsfb.settings import Settings

# Each batch field, and the signal by which a dataset says that it logs it.
FEEDBACK_SIGNALS = {"unclick_list": "impressions", "like_list": "likes", "dislike_list": "dislikes"}


def feedback_fields(batch: Batch, signals: dict[str, str], logged: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Those of the three [B, T] lists that the model reads.

    What the dataset logs comes from `logged`, and is empty if it is not there. Its `unclick_list` is all that was
    shown. Otherwise likes are long reads, dislikes very short ones, and unclicks are drawn.
    """
    config, (items, _, seconds) = batch.config, batch.lists
    fields = {}
    for name in (name for name in model_inputs(config) if name in FEEDBACK_SIGNALS):
        if signals.get(FEEDBACK_SIGNALS[name], "absent") != "absent":
            found = logged.get(name, np.zeros_like(items))
        elif name == "unclick_list":
            found = _neighbours(config, items, batch.last_item)
        elif name == "like_list":  # an unknown time, NaN, is neither long nor short
            found = items * (seconds >= config.like_seconds)
        else:
            found = items * (seconds < config.dislike_seconds)
        real = found > 0
        if name == "unclick_list":  # shown and not clicked so far; the log's labels would reveal later clicks
            rows, places = real.nonzero()
            real[rows, places] = (items[rows] != found[rows, places, None]).all(axis=1)
        (fields[name],) = keep_latest(real, items.shape[1], found)
    return fields


def _neighbours(config: Settings, items: np.ndarray, last_item: np.ndarray) -> np.ndarray:
    """For each click, an article from the earlier half of the sampler's window around it.

    Those became available before the clicked one, and the draw is a hash, so it depends on nothing but the request.
    """
    window = np.clip(items - 1, 1, max(1, config.negative_window // 2))
    return np.maximum(items - 1 - stable_hash(config.seed, items, last_item[:, None]) % window, 0)
