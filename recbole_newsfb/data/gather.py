"""From requests to a batch. Training, evaluation and serving all come this way."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
from recbole.data.interaction import Interaction

from recbole_newsfb.data.batch import Batch, Lists, model_inputs
from recbole_newsfb.data.columns import Clicks, Ragged, Requests
from recbole_newsfb.data.feedback import feedback_fields
from recbole_newsfb.data.timeline import keep_latest

if TYPE_CHECKING:
    from recbole_newsfb.data.dataset import CatalogueDataset


def session_lists(
    clicks: Clicks | Lists, requests: Requests, width: int, signals: dict[str, str], earlier: Lists | None = None
) -> Lists:
    """[B, width] each request's latest clicks, after the `earlier` ones of its reader."""
    lengths, columns = np.minimum(requests.length, width), (clicks.item, clicks.time, clicks.dwell)
    places = Ragged.spans(requests.end - lengths, lengths).values
    real = np.arange(width) < lengths[:, None]
    lists = Lists(*(np.zeros(real.shape, column.dtype) for column in columns))
    for into, column in zip(lists, columns, strict=True):
        into[real] = column[places]
    if signals.get("dwell") != "logged":
        # The gap to the next click is the future, and tells whether the session goes on.
        lists.dwell[np.arange(len(lengths)), lengths - 1] = np.nan
    if earlier is None:
        return lists
    both = Lists(*(np.hstack(pair) for pair in zip(earlier, lists, strict=True)))
    return Lists(*keep_latest(both.item > 0, width, *both))


def gather(
    dataset: "CatalogueDataset",
    requests: Requests,
    lists: Lists,
    keys: dict[str, Callable[[], np.ndarray]],
    logged: dict[str, np.ndarray],
) -> Interaction:
    """What a model may see of some requests. `keys` finds session_key and reader_key, if the model reads them."""
    config, inputs = dataset.config, model_inputs(dataset.config)
    batch = Batch(config, lists, requests.time, requests.context)
    fields = {dataset.uid_field: requests.reader if config.user == "reader" else batch.last_item}
    fields |= dict(zip(dataset.context_fields, requests.context.T, strict=False))
    fields |= {name: find() for name, find in keys.items() if name in inputs}
    return batch.interaction(fields | feedback_fields(batch, dataset.signals, logged))
