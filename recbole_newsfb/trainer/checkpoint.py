"""RecBole's checkpoint, with a record of what its weights were trained on, and loading it into a model."""

import hashlib
import pickle
from logging import getLogger
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from recbole.utils import ModelType

from recbole_newsfb.data.dataset import NewsDataset
from recbole_newsfb.data.layout import KEYS
from recbole_newsfb.data.log import folder_digest
from recbole_newsfb.data.vocabularies import Vocabularies
from recbole_newsfb.errors import InputError, check_exists
from recbole_newsfb.fastpath.wrapping import WRAPPERS, rebuild_model
from recbole_newsfb.files import whole_file
from recbole_newsfb.model.base import contract_of
from recbole_newsfb.settings import Settings, SplitSettings
from recbole_newsfb.settings.names import general_keys, model_keys
from recbole_newsfb.trainer.renumbering import renumbered_weights
from recbole_newsfb.trainer.snapshot import names_a_place

CHECKPOINT_FORMAT = 1
# With the files, these decide which rows train, validate and test.
DATA_KEYS = (
    *KEYS,
    *SplitSettings.fields(),
    *("eval_args", "val_interval", "rm_dup_inter", "user_inter_num_interval", "item_inter_num_interval"),
)
FRESHNESS_KEYS = ("freshness_metadata", "freshness_clicks", "freshness_half_life")
STAGE_KEYS = ("train_stage", "phase")  # a model's keys that change as it is trained


class Origin(NamedTuple):
    """What weights were trained on."""

    data: str  # the data_key
    tokens: dict[str, np.ndarray]  # by field, the raw id of each number
    # The rest is known under a protocol.
    vocabularies: Vocabularies | None = None
    content: dict[str, Any] | None = None  # how the dataset's content vectors were made
    validated_from: int | None = None  # the time at which validation began, where the times are true
    learned_until: int | None = None  # the same, or the cut if the model has caught up

    @classmethod
    def of(cls, config: Settings, data: str) -> "Origin":
        dataset = config.training_data
        if not isinstance(dataset, NewsDataset):
            return cls(data, dataset.field2id_token if dataset is not None else {})
        fold, manifest = dataset.fold, dataset.fold.log.manifest
        vocabularies = dataset.adopted or Vocabularies(data, fold.catalogue.fitted, fold.context_values)
        until = fold.period.cut if config.caught_up else dataset.known_until
        times = (None, None) if "times" in manifest else (dataset.known_until, until)
        return cls(data, dataset.field2id_token, vocabularies, manifest.get("content"), *times)


def data_key(config: Settings) -> str:
    """Equal for runs that have the same files and split them alike."""
    values = [folder_digest(Path(config.data_path)), *(config[key] for key in DATA_KEYS)]
    values.append(config.seed if splits_at_random(config) else None)
    return hashlib.sha256(repr(values).encode()).hexdigest()


def splits_at_random(config: Settings) -> bool:
    return not (config.under_protocol or config["benchmark_filename"]) and config.eval_args["order"] == "RO"


def write_checkpoint(checkpoint: dict[str, Any], origin: Origin, path: str | Path) -> None:
    ours = {"format_version": CHECKPOINT_FORMAT, "origin": origin._asdict()}
    with whole_file(path) as draft:
        try:
            torch.save(checkpoint | ours, draft, pickle_protocol=4)
        except RuntimeError as error:  # torch raises this for any failed write
            cause = str(error).partition("\n")[0]
            raise InputError(f"Cannot write the checkpoint ({cause}). Is {draft.parent} full?") from error


def read_checkpoint(path: str | Path) -> dict[str, Any]:
    """It is a pickle, so read only your own. Its `origin` is None if RecBole itself or release 0.1.0 wrote it."""
    check_exists(Path(path))
    try:
        checkpoint = torch.load(path, "cpu", weights_only=False)
    except (AttributeError, ImportError) as error:
        raise InputError(f"{path} needs code that is missing here ({error}). Define or import it first.") from None
    except (RuntimeError, EOFError, OSError, LookupError, pickle.UnpicklingError):
        checkpoint = None
    if not (isinstance(checkpoint, dict) and {"config", "state_dict"} <= checkpoint.keys()):
        raise InputError(f"{path} is damaged, or is no checkpoint. Give a .pth file from checkpoint_dir.")
    if checkpoint.get("format_version", 0) > CHECKPOINT_FORMAT:
        raise InputError(f"{path} is from a later release. Upgrade recbole_newsfb.")
    return checkpoint | {"path": path, "origin": Origin(**checkpoint["origin"]) if "origin" in checkpoint else None}


def load_weights(model: Any, config: Settings, checkpoint: dict[str, Any], data: str) -> bool:
    """Load a checkpoint into a model that was built for `data`. Returns whether that is what it was trained on."""
    origin = checkpoint["origin"]
    try:
        _check_model(config, checkpoint["config"])
        if origin is None:
            getLogger().warning(f"{checkpoint['path']} does not list its articles, so its data must be unchanged.")
        same = origin is None or origin.data == data
        weights = checkpoint["state_dict"]
        if config.MODEL_TYPE == ModelType.TRADITIONAL and not same:
            return False  # all that it knows, it has counted in the data at hand
        if origin and config.training_data is not None:
            _adopt_vocabularies(model, config, origin, data)
            weights = renumbered_weights(weights, origin.tokens, model, config, config.training_data)
        elif not same:
            raise InputError("it was trained on other data. Make the loaders with data_preparation first")
        _check_shapes(weights, model)
    except InputError as error:
        raise InputError(f"Cannot load {checkpoint['path']}: {error}.") from error
    model.load_state_dict(weights)
    if same:  # these hold whole matrices and layers, which follow from the data
        others = checkpoint.get("other_parameter") or {}
        model.load_other_parameter({name: _on(config.device, part) for name, part in others.items()})
    model.foreign_origin = None if same else origin
    forget_scores(model)
    return same


def forget_scores(model: Any) -> None:
    """Some of RecBole's models cache their scores in these, and clear them only when they train."""
    for name in ("restore_user_e", "restore_item_e", "restore_entity_e", "i_embedding"):
        if hasattr(model, name):
            setattr(model, name, None)


def _on(device: Any, part: Any) -> Any:
    return part.to(device) if isinstance(part, torch.Tensor | torch.nn.Module) else part


def _check_model(config: Settings, saved: Settings) -> None:
    if saved["model"] not in [config.model, *(kind.__name__ for kind in config.model_class.__mro__)]:
        raise InputError(f"it holds {saved['model']}, and this run is {config.model}. Use --model={saved['model']}")
    if config.MODEL_TYPE == ModelType.TRADITIONAL:
        return
    of_freshness = () if config.freshness is False else FRESHNESS_KEYS
    for key in sorted(model_keys() - general_keys() - set(STAGE_KEYS) | {"user", *WRAPPERS, *of_freshness}):
        # Fractions, such as a dropout or the weight of a loss, steer only the training.
        steers = isinstance(config[key], float) or isinstance(saved[key], float) or names_a_place(key)
        if key in saved and key in config and saved[key] != config[key] and not steers:
            raise InputError(f"it was trained with {key}={saved[key]}, and this run has {config[key]}. Give the same")


def _adopt_vocabularies(model: Any, config: Settings, origin: Origin, data: str) -> None:
    """Build the model again, with the articles' features as the weights know them."""
    dataset, own = config.training_data, Origin.of(config, data)
    if (origin.vocabularies is None) != (own.vocabularies is None):
        raise InputError("only one of it and this run has protocol 'recbole'. Give the same protocol")
    if origin.content != own.content and contract_of(model).inputs is not None:
        raise InputError("the dataset's content vectors were made in another way. Convert it as before, or train again")
    if not (origin.vocabularies and own.vocabularies) or origin.vocabularies.source == own.vocabularies.source:
        return
    if config.MODEL_TYPE != ModelType.GENERAL:  # those read no features
        dataset.adopt(origin.vocabularies)
        model.__dict__.update(vars(rebuild_model(model, config, dataset).to(config.device)))


def _check_shapes(weights: dict[str, torch.Tensor], model: Any) -> None:
    saved, own = ({name: tuple(w.shape) for name, w in state.items()} for state in (weights, model.state_dict()))
    for name, _ in sorted(saved.items() ^ own.items()):
        raise InputError(
            f"its {name} is {saved.get(name, 'absent')}, and this run's is {own.get(name, 'absent')}. "
            "Give the settings and the kind of data that it was trained with"
        )
