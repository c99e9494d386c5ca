"""The table that `newsfb models` prints."""

from typing import Any

from recbole_newsfb.errors import InputError
from recbole_newsfb.fastpath.factorised import recipe_of
from recbole_newsfb.host.needs import needs_of
from recbole_newsfb.host.own_models import recbole_base
from recbole_newsfb.host.zoo import find_model
from recbole_newsfb.settings.names import model_names


def model_table() -> list[tuple[str, str, str, str, str]]:
    """Name, origin, family, whether it takes the fast path, and needs. Ours come first."""
    return sorted(map(_row, model_names()), key=lambda row: (row[1] == "RecBole", row[2]))


def _row(name: str) -> tuple[str, str, str, str, str]:
    try:
        model: Any = find_model(name)
    except InputError as error:  # it cannot even be imported
        return name, "RecBole", "other", "no", str(error).removeprefix(f"{name} needs ").partition(".")[0]
    origin = "newsfb" if model.__module__.startswith("recbole_newsfb.model.") else "RecBole"
    module = (model if origin == "newsfb" else recbole_base(model)).__module__
    family = module.split(".")[2].removesuffix("_recommender").replace("_", "-")
    return name, origin, family, "yes" if recipe_of(model) else "no", str(needs_of(model))
