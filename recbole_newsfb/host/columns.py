"""Under protocol `recbole`, the columns of a converted dataset that are loaded only for the models that read them."""

from pathlib import Path
from typing import Any

from recbole_newsfb.data.atomic import AtomicFile
from recbole_newsfb.data.catalogue import MOST_ENTITIES
from recbole_newsfb.data.text import MOST_WORDS
from recbole_newsfb.host.adapters import ADAPTERS
from recbole_newsfb.model.base import contract_of


def reads_our_columns(model: type) -> bool:
    """Our models and those built on them do. An adapter reads what its base in RecBole does."""
    return contract_of(model).inputs is not None and model not in ADAPTERS.values()


def with_model_columns(model: type, folder: Path, of_dataset: dict[str, Any]) -> dict[str, Any]:
    """The dataset's settings, with the articles' features and any reading times in its `load_col`."""
    loaded, listing = of_dataset.get("load_col"), AtomicFile(folder / f"{folder.name}.item")
    if not (loaded and reads_our_columns(model)):
        return of_dataset
    wanted = {"inter": ["dwell"]} if "reading_time_list" in (contract_of(model).inputs or ()) else {}
    if listing.path.exists() and len(listing.types) > 1:  # the ids alone would only add candidates
        wanted["item"] = list(listing.types)
    wider = {
        suffix: list(dict.fromkeys([*loaded.get(suffix, ()), *names]))
        for suffix, names in wanted.items()
        if loaded.get(suffix) != "*"
    }
    return {"seq_len": MOST_WORDS | {"entities": MOST_ENTITIES}} | of_dataset | {"load_col": loaded | wider}
