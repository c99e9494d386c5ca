"""The settings that decide a fold, apart from their Config."""

from typing import Any

from recbole_newsfb.settings.split import SplitSettings

KEYS = tuple(SplitSettings.fields())


class Protocol(SplitSettings):
    """Compares by value, so that runs with the same split share one Fold."""

    def __init__(self, **values: Any) -> None:
        self.final_config_dict = {key: field.default for key, field in SplitSettings.fields().items()} | values

    @classmethod
    def of(cls, config: Any) -> "Protocol":
        """From a Config or a mapping. Keys that it lacks keep their defaults."""
        return cls(**{key: config[key] for key in KEYS if key in config})

    def replace(self, **values: Any) -> "Protocol":
        return Protocol(**self.final_config_dict | values)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Protocol) and self.final_config_dict == other.final_config_dict

    def __hash__(self) -> int:
        return hash(tuple(self.final_config_dict.values()))
