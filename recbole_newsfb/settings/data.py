"""RecBole's keys for reading atomic files, and the shape of each. docs/atomic.md says what each protocol does."""

from collections.abc import Callable
from typing import Any

from recbole_newsfb.errors import InputError
from recbole_newsfb.settings.fields import INHERITED, Section, Setting


def _like(example: str, fits: Callable[[Any], Any]) -> Setting[Any]:
    def check(key: str, value: Any) -> None:
        if value is not None and not fits(value):
            raise InputError(f"{key} cannot be {value!r}. Write it as {example}.")

    return Setting(INHERITED, check=check)


def _names(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(name, str) for name in value)


def _mapping(fits: Callable[[Any], Any]) -> Callable[[Any], bool]:
    return lambda value: isinstance(value, dict) and all(map(fits, value.values()))


def _is_encoding(value: Any) -> bool:
    try:
        "a".encode(value)
    except (LookupError, TypeError):
        return False
    return True


_numbers = _mapping(lambda value: isinstance(value, int | float))


class DataKeys(Section):
    field_separator = _like('"\\t"', lambda value: isinstance(value, str) and value)
    seq_separator = _like('" "', lambda value: isinstance(value, str) and value)
    encoding = _like("utf-8 or latin-1", _is_encoding)
    benchmark_filename = _like("[train, valid, test] or [train, test]", lambda v: _names(v) and len(v) in (2, 3))
    load_col = _like("{inter: [user_id, item_id, timestamp]}", _mapping(lambda value: value == "*" or _names(value)))
    unload_col = _like("{item: [title]}", _mapping(_names))
    unused_col = _like("{inter: [rating]}", _mapping(_names))
    additional_feat_suffix = _like("[itememb]", lambda value: isinstance(value, str) or _names(value))
    alias_of_item_id = _like("[item_id_list]", _names)
    alias_of_user_id = _like("[friend_id]", _names)
    preload_weight = _like("{item_id: vector}", _mapping(lambda value: isinstance(value, str)))
    threshold = _like("{rating: 4}", lambda value: _numbers(value) and len(value) == 1)
    seq_len = _like("{title: 20}", _mapping(lambda value: isinstance(value, int) and value > 0))
    val_interval = _like('{rating: "[3,inf)"}', lambda value: isinstance(value, dict))
    numerical_features = _like("[price]", _names)
    normalize_field = _like("[price]", _names)
    rm_dup_inter = _like("first or last", lambda value: value in ("first", "last", False))
    # Older releases of RecBole had these, and its own examples still switch the first off.
    neg_sampling = _like("~, and set train_neg_sample_args instead", lambda value: False)
    training_neg_sample_num = _like("0, and set train_neg_sample_args instead", lambda value: value == 0)
