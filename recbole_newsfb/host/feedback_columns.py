"""The columns of a converted dataset that RecBole's own data path loads only for a model that reads times."""

from typing import Any

from recbole_newsfb.model.base import contract_of

COLUMNS = {"inter": ["dwell"], "item": ["item_id", "published"]}  # RecBole passes over those that a file lacks


def with_feedback_columns(model: type, of_dataset: dict[str, Any]) -> dict[str, Any]:
    """The dataset's settings, with these in its `load_col`."""
    loaded = of_dataset.get("load_col")
    if not loaded or "reading_time_list" not in (contract_of(model).inputs or ()):
        return of_dataset
    wider = {
        suffix: list(dict.fromkeys([*loaded.get(suffix, ()), *names]))
        for suffix, names in COLUMNS.items()
        if loaded.get(suffix) != "*"
    }
    return of_dataset | {"load_col": loaded | wider}
