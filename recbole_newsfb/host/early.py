"""What a command can check before it imports torch, so that a slip is answered at once. NewsConfig checks the rest."""

from typing import Any

from recbole_newsfb.host.datasets import find_dataset
from recbole_newsfb.settings import check_values, our_defaults
from recbole_newsfb.settings.names import RECBOLE_PROPERTIES, model_names, unknown_keys, unknown_model, unknown_setting
from recbole_newsfb.settings.reading import parse_value, read_settings


def check_early(model: str | None, dataset: str | None, given: dict[str, Any]) -> None:
    given = {key: parse_value(key, value) for key, value in given.items()}
    defaults = read_settings(RECBOLE_PROPERTIES / "overall.yaml") | our_defaults("news")
    if given.get("resume"):  # its checkpoint has further settings
        return
    if not given.get("model_dir"):  # a model of the user's own has any name, and any keys
        if model and model not in model_names():
            raise unknown_model(model)
        for key in unknown_keys(given, defaults):
            raise unknown_setting(key, defaults)
    check_values(given, defaults)
    if dataset and dataset != "demo":
        find_dataset(dataset, given.get("data_path"))
