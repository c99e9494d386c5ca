"""The settings that CARTrend leaves to the data."""

import numpy as np

from recbole_newsfb.data.dataset import NewsDataset
from recbole_newsfb.data.recency import latest_turnover
from recbole_newsfb.data.unclicked import unclicked_lists
from recbole_newsfb.errors import InputError
from recbole_newsfb.model.cartrend import features
from recbole_newsfb.settings import Settings

NEWS_TURNOVER = 0.1
FEW_CLICKS = 50_000  # in lists
MANY_UNCLICKED = 0.01  # of the examples


def follow_the_data(config: Settings, dataset: NewsDataset) -> None:
    """Fill in the settings that are ~."""
    like_news = latest_turnover(dataset.requests, dataset.fold.period.test_length) > NEWS_TURNOVER
    in_lists = dataset.fold.by_impression
    # Such a model must foresee new articles. A few days hold few of them, and more training memorises them.
    frozen_news = like_news and config.track == "frozen"
    small = frozen_news or (in_lists and len(dataset) < FEW_CLICKS)
    unclicked = unclicked_lists(dataset.fold).marks[dataset.requests.impression].mean() if in_lists else 0
    foresees = config.track == "frozen" and not in_lists and _has_publish_times(dataset)
    chosen = {
        "max_examples": 30_000 if frozen_news and not in_lists else 250_000,
        "hidden_size": 48 if small else 96,
        "luck_penalty": 25.0 if small else 50.0,
        "learn_content": not small,
        "use_click_time": not small,
        "rehearsals": 0 if like_news else 4,
        "click_clock": dataset.signals.get("time") == "absent",
        "linear_start": in_lists,
        "linear_unseen": like_news and foresees,
        "learn_unclicked": bool(unclicked > MANY_UNCLICKED),
    }
    for key, value in chosen.items():
        if config[key] is None:
            config[key] = value
        elif isinstance(value, bool) and config[key] not in (True, False):
            raise InputError(f"{key} cannot be {config[key]!r}. Choose True or False.")
    if config["learn_unclicked"] and not in_lists:
        raise InputError("learn_unclicked is for logged lists. Add --protocol=impression, or leave it out.")
    if in_lists and not (unclicked and config["learn_unclicked"]) and not len(dataset.known_clicks().skipped):
        raise InputError(
            "No training click has a skipped article beside it, so CARTrend cannot learn. "
            "Set learn_unclicked=True if the log has lists without a click, or else use --protocol=news."
        )
    if config["linear_unseen"] and not foresees:
        raise InputError("linear_unseen needs publish times, the frozen track and no logged lists. Leave it out.")
    if config["features"] is None:
        config["features"] = features.select(config, _lacking(dataset)).names


def _has_publish_times(dataset: NewsDataset) -> bool:
    return dataset.catalogue.feature("published") is not None and dataset.signals.get("time") != "absent"


def _lacking(dataset: NewsDataset) -> set[str]:
    """The signals and context fields that the training data lacks."""
    clicks, catalogue = dataset.known_clicks(), dataset.catalogue
    present = {name: catalogue.feature(name) is not None for name in ("category", "published", "content")} | {
        "context": bool(dataset.contexts),
        "reader": clicks.reader.any(),
        "dwell": not np.isnan(clicks.dwell).all(),
        "skips": len(clicks.skipped) > 0,
        "unclicked": dataset.config["learn_unclicked"],
        "linear_unseen": dataset.config["linear_unseen"],
        "repeats": dataset.config.repeats,
    }
    if dataset.config["click_clock"]:  # true times cannot be compared with its own
        present |= {"published": False, "dwell": False}
    return {name for name, there in present.items() if not there} | set(features.FIELD[len(dataset.contexts) :])
