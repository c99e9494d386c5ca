"""A setting as a typed field that holds its default, its check and its description."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Generic, TypeVar

from recbole_newsfb.errors import InputError

T = TypeVar("T")
INHERITED: Any = object()  # as a default: RecBole's or the model's YAML gives it


@dataclass(eq=False)
class Setting(Generic[T]):
    """Reads and writes one key of a Config, so that `config.fold` is `config["fold"]` with a type."""

    default: T
    about: str = ""
    _: KW_ONLY
    choices: tuple[str, ...] = ()
    least: float | None = None  # a float allows fractions, and an int does not
    most: float | None = None
    check: Callable[[str, Any], None] | None = None  # raises InputError
    under: dict[str, T] = field(default_factory=dict)  # other defaults, by protocol
    unused_by: tuple[str, ...] = ()  # the protocols that refuse any value but the default
    everywhere: bool = False  # whether the default also holds under protocol `recbole`
    shown: str = ""  # the default in words, for the docs, where the value does not tell

    def __set_name__(self, owner: type, key: str) -> None:
        self.key = key

    def __get__(self, section: "Section | None", owner: type | None = None) -> T:
        if section is None:
            return self  # type: ignore[return-value]
        default: Any = None if self.default is INHERITED else self.default
        return section.final_config_dict.get(self.key, default)

    def __set__(self, section: "Section", value: T) -> None:
        section.final_config_dict[self.key] = value

    def checked(self, value: Any, default: Any) -> Any:
        """The value in its usual spelling. `default` is the one for this run: if it is None, so may the value be."""
        if self.choices:
            value = value.lower() if isinstance(value, str) else value
            if value not in self.choices:
                raise InputError(f"{self.key} cannot be {value!r}. Choose one of: {', '.join(self.choices)}.")
        if self.least is not None and (value is not None or default is not None):
            self._check_range(value, self.least)
        if self.check:
            self.check(self.key, value)
        return value

    def _check_range(self, value: Any, least: float) -> None:
        fractional = isinstance(least, float)
        is_number = isinstance(value, int | float if fractional else int)
        if not (is_number and least <= value and (self.most is None or value <= self.most)):
            span = f"of {least} or more" if self.most is None else f"from {least} to {self.most}"
            raise InputError(f"{self.key} cannot be {value!r}. Give a {'' if fractional else 'whole '}number {span}.")


class Section:
    """The settings of one concern. A subclass's docstring is its heading and introduction in docs/settings.md."""

    final_config_dict: dict[str, Any]  # the values, under RecBole's name for them

    @classmethod
    def fields(cls) -> dict[str, Setting]:
        attributes = [item for kind in cls.__mro__ for item in vars(kind).items()]
        return {key: value for key, value in attributes if isinstance(value, Setting)}
