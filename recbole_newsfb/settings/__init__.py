"""Typed settings, one class for each concern. Nothing here imports torch, so a mistake is answered at once.

To add a key, add its field to a section, and run `python -m recbole_newsfb.settings.page docs/settings.md`.
"""

import copy
from typing import Any, TypeVar

from recbole_newsfb.errors import InputError
from recbole_newsfb.settings.data import DataKeys
from recbole_newsfb.settings.fields import INHERITED
from recbole_newsfb.settings.files import FileSettings
from recbole_newsfb.settings.inputs import InputSettings
from recbole_newsfb.settings.ranking import RankingSettings
from recbole_newsfb.settings.shared import Derived, ModelKeys, RecBoleKeys
from recbole_newsfb.settings.split import PROTOCOLS, SplitSettings
from recbole_newsfb.settings.training import TrainingSettings

S = TypeVar("S", bound="Settings")


class Settings(
    FileSettings,
    SplitSettings,
    InputSettings,
    TrainingSettings,
    RankingSettings,
    RecBoleKeys,
    DataKeys,
    ModelKeys,
    Derived,
):
    """All settings of a run. Our code reads the fields, and models read `config[key]`, as RecBole's do."""

    model: str
    dataset: str
    model_class: Any
    external_config_dict: dict[str, Any]  # the settings that the user gave
    started: float  # when loading began, by perf_counter
    training_data: Any = None  # the dataset that the model is built on, once there is one

    @property
    def under_protocol(self) -> bool:
        """Whether the run takes our data path, rather than RecBole's own splits."""
        return self.protocol in PROTOCOLS

    def changed(self: S, **values: Any) -> S:
        """A copy with other values, unchecked."""
        other = copy.copy(self)
        vars(other).update(vars(self), final_config_dict=self.final_config_dict | values)  # also what a pickle omits
        return other

    def __getitem__(self, key: str) -> Any:
        return self.final_config_dict.get(key)

    def __setitem__(self, key: str, value: Any) -> None:
        self.final_config_dict[key] = value

    def __contains__(self, key: str) -> bool:
        return key in self.final_config_dict


class StoredSettings(Settings):
    """The settings of an export, as its model gets them in place of a Config."""

    def __init__(self, values: dict[str, Any], model_class: type) -> None:
        self.final_config_dict, self.external_config_dict = values, {}
        self.model, self.dataset, self.model_class = values["model"], values["dataset"], model_class

    def __getattr__(self, key: str) -> Any:
        """RecBole's Config lets a model read any key as an attribute."""
        if key not in vars(self).get("final_config_dict", ()):
            raise AttributeError(f"There is no setting '{key}'")
        return self.final_config_dict[key]


FIELDS = Settings.fields()


def our_defaults(protocol: str) -> dict[str, Any]:
    """The defaults that we put over RecBole's."""
    ours = {key: field for key, field in FIELDS.items() if field.everywhere or protocol in PROTOCOLS}
    return {key: copy.deepcopy(field.default) for key, field in ours.items() if field.default is not INHERITED}


def protocol_defaults(protocol: str) -> dict[str, Any]:
    """The defaults in which one protocol differs from the others."""
    return {key: copy.deepcopy(field.under[protocol]) for key, field in FIELDS.items() if protocol in field.under}


def check_values(values: dict[str, Any], defaults: dict[str, Any]) -> None:
    """Refuse a value outside its field's limits, or of another type than its default. Choices become lower case."""
    for key, value in values.items():
        default = defaults.get(key)
        if isinstance(default, bool) and value not in (True, False, None):
            raise InputError(f"{key} cannot be {value!r}. Choose True or False.")
        if isinstance(default, int | float) and isinstance(value, str) and key != "gpu_id":
            raise InputError(f"{key} cannot be {value!r}. Give a number.")
        if key in FIELDS:
            values[key] = FIELDS[key].checked(value, default)


def check_used(values: dict[str, Any], given: dict[str, Any], defaults: dict[str, Any]) -> None:
    """A figure must not seem to come from a setting that its protocol ignored."""
    protocol = values["protocol"]
    for key, field in FIELDS.items():
        if (
            key in given
            and protocol in field.unused_by
            and values[key] not in (field.default, defaults.get(key, field.default))
        ):
            other = next(name for name in PROTOCOLS if name not in field.unused_by)
            raise InputError(f"{key} does not apply under protocol '{protocol}'. Remove it, or use --protocol={other}.")
