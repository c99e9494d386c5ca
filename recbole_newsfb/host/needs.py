"""What each of RecBole's models needs, from zoo.yaml, and refusing in one line those that cannot have it."""

from importlib.util import find_spec
from logging import getLogger
from pathlib import Path
from typing import Any, NamedTuple

from recbole.utils import FeatureSource, FeatureType, ModelType

from recbole_newsfb.data.dataset import ITEM_TOKENS, NewsDataset
from recbole_newsfb.errors import InputError
from recbole_newsfb.fastpath.factorised import recipe_of
from recbole_newsfb.host.own_models import recbole_base
from recbole_newsfb.limits import check_memory
from recbole_newsfb.model.base import contract_of
from recbole_newsfb.settings import Settings
from recbole_newsfb.settings.reading import read_settings

TABLE = read_settings(Path(__file__).with_name("zoo.yaml"))
FAMILIES_LACK = {ModelType.KNOWLEDGE: "a knowledge graph", ModelType.DECISIONTREE: "a table of labelled rows"}


class Needs(NamedTuple):
    settings: dict[str, Any] = {}
    package: str | None = None
    features: str | None = None
    all_features: bool = False
    cell_bytes: int = 0
    lacks: str | None = None

    def __str__(self) -> str:
        needs = [
            self.lacks and f"{self.lacks} (protocol recbole only)",
            self.package and f"the package {self.package}",
            self.features and "categories",
            self.cell_bytes and "memory for articles x articles",
        ]
        return ", ".join(need for need in needs if need)


def needs_of(model: Any) -> Needs:
    """A user's subclass needs what its base does."""
    return Needs(**{"lacks": FAMILIES_LACK.get(model.type), **TABLE.get(recbole_base(model).__name__, {})})


def check_needs(model: Any, folder: Path, under_protocol: bool) -> None:
    needs, name = needs_of(model), model.__name__
    if needs.package and not find_spec(needs.package):
        raise InputError(f"{name} needs the package '{needs.package}'. Install it.")
    if needs.lacks and under_protocol:
        raise InputError(f"{name} needs {needs.lacks}, which no protocol gives. Use --protocol=recbole on such data.")
    if needs.lacks and model.type == ModelType.SEQUENTIAL and not any(folder.glob("*.ent*")):
        raise InputError(f"{name} needs vectors of a knowledge graph's entities. Add {folder.name}.ent to the data.")


def fit_to_dataset(config: Settings, dataset: NewsDataset) -> None:
    """Fit a model's defaults to the dataset, and stop one that would run out of memory."""
    needs, name = needs_of(config.model_class), config.model
    if (for_shops := config.for_shops) and dataset.catalogue_lasts():
        config.final_config_dict.update(for_shops)
        getLogger().info(f"The catalogue turns over slowly, so {name} takes its defaults for shops: {for_shops}")
    if _should_sample(config, dataset):
        config.softmax = "sampled"
    if key := needs.features:
        kinds = [FeatureType.TOKEN, FeatureType.TOKEN_SEQ] if isinstance(config[key], list) else [FeatureType.TOKEN]
        present = dataset.fields(kinds, [FeatureSource.ITEM])
        if not set(present) - set(ITEM_TOKENS[1:]):
            raise InputError(f"{name} needs categories, and '{config.dataset}' has none. Choose another model.")
        if key not in config.external_config_dict:
            config[key] = present if isinstance(config[key], list) else present[0]
        elif not set(config[key] if isinstance(config[key], list) else [config[key]]) <= set(present):
            raise InputError(f"{key} cannot be {config[key]!r}. Choose from: {', '.join(present)}.")
    remedy = "Use --candidates=clicked with a shorter train_period, or another model."
    check_memory(needs.cell_bytes * dataset.item_num**2, f"With {dataset.item_num - 1:,} articles, {name}", remedy)


def _should_sample(config: Settings, dataset: NewsDataset) -> bool:
    """RecBole's full softmax counts articles that have not come out yet, which on news ranks the newest too low."""
    model, chosen = config.model_class, "softmax" in config.external_config_dict
    can = config.fast_path and config.loss_type == "CE" and not config["enable_amp"] and recipe_of(model) is not None
    gains = not (contract_of(model).masks_unavailable or dataset.fold.by_impression)
    return can and gains and not chosen and not dataset.catalogue_lasts()
