"""RecBole's keys for reading data: each is honoured, or refused here. docs/atomic.md has the table."""

from logging import getLogger
from typing import TYPE_CHECKING, Any

from recbole.evaluator.register import metric_information
from recbole.utils import ModelType

from recbole_newsfb.convert.layout import CONTENT
from recbole_newsfb.data.layout import KEYS, Layout
from recbole_newsfb.errors import InputError
from recbole_newsfb.host.datasets import is_converted, own_settings

if TYPE_CHECKING:
    from recbole_newsfb.host.config import NewsConfig

FILTERS = ("val_interval", "rm_dup_inter", "user_inter_num_interval", "item_inter_num_interval", "eval_args")
WRITTEN_BY_CONVERT = ("USER_ID_FIELD", "ITEM_ID_FIELD", "TIME_FIELD", "load_col")
# No protocol has a use for these.
RECBOLES_ALONE = (
    *("numerical_features", "normalize_field", "normalize_all", "discretization", "POSITION_FIELD"),
    *("alias_of_user_id", "alias_of_entity_id", "alias_of_relation_id", "dataset_save_path", "dataloaders_save_path"),
    *("HEAD_ENTITY_ID_FIELD", "TAIL_ENTITY_ID_FIELD", "RELATION_ID_FIELD", "ENTITY_ID_FIELD", "kg_reverse_r"),
    *("entity_kg_num_interval", "relation_kg_num_interval"),
)


def check_data_keys(config: "NewsConfig") -> None:
    layout = Layout.of(config.folder, config)
    if not config.under_protocol:
        _check_columns(config, layout)
        _check_for_recbole(config, layout)
        _check_labels_and_metrics(config, layout)
        return
    _check_for_any_protocol(config)
    if is_converted(config.folder):
        for key in _changed(config, KEYS):
            if key not in ("LABEL_FIELD", "LIST_SUFFIX", "encoding"):  # names in batches, and always UTF-8
                raise InputError(
                    f"{key} is for hand-written files, and protocol '{config.protocol}' reads all that "
                    "`newsfb convert` wrote. Remove it, and choose columns, rows and vectors when you convert."
                )
    else:
        _check_columns(config, layout)
        _check_clicks(config, layout)
        _check_features(config, layout)


def _changed(config: "NewsConfig", keys: Any) -> list[str]:
    """Those that the user set to something other than their default, or added to a converted dataset's YAML."""
    given, defaults = config.external_config_dict, config.internal_config_dict
    added = {key for key, value in own_settings(config.folder).items() if value and key not in WRITTEN_BY_CONVERT}
    return [key for key in keys if key in added or (given.get(key) and given[key] != defaults.get(key))]


def _check_for_any_protocol(config: "NewsConfig") -> None:
    name = f"Protocol '{config.protocol}'"
    for key in _changed(config, FILTERS):
        raise InputError(f"{name} makes its own split. Remove {key}, or use --protocol=recbole.")
    for key in _changed(config, RECBOLES_ALONE):
        raise InputError(f"{name} has no use for {key}. Remove it, or use --protocol=recbole.")
    if not config.repeatable:
        raise InputError(f"{name} has no use for repeatable. Remove it: repeats=False leaves out what was read.")
    for key in _changed(config, ["save_dataset", "save_dataloaders"]):
        getLogger().warning(f"{key} writes nothing: protocol '{config.protocol}' loads too quickly to need a copy.")
        config[key] = False


def _check_columns(config: "NewsConfig", layout: Layout) -> None:
    """The files and columns that the settings name must be there. RecBole passes over most that are not."""
    given = config.external_config_dict
    for file in layout.parts:
        for key in ("USER_ID_FIELD", "ITEM_ID_FIELD", *_changed(config, ["TIME_FIELD", "RATING_FIELD"])):
            file.require(config[key], key)
    for key in ("USER_ID_FIELD", "ITEM_ID_FIELD"):
        if config[key] not in layout.loaded("inter"):
            raise InputError(f"{key} is {config[key]}, which is not loaded. Add it to load_col's inter.")
    extra = layout.settings["additional_feat_suffix"] or []
    for key in ("load_col", "unload_col", "unused_col"):
        for suffix, names in (given.get(key) or {}).items():
            if suffix not in ("inter", "item", "user", "kg", "link", *extra):
                raise InputError(f"{key} names '{suffix}'. Add that to additional_feat_suffix, or remove it.")
            # Configs that are handed on often list these two, and they matter only where they are used.
            for name in set(names) - {"*", config["RATING_FIELD"], config.TIME_FIELD, *_made_by_recbole(config)}:
                layout.file(suffix).require(name, key)
    for suffix in extra:
        if not layout.loaded(suffix):
            raise InputError(f"additional_feat_suffix names '{suffix}'. Add its columns to load_col.")
    loaded = {name for suffix in ("inter", "item", "user", "kg", "link", *extra) for name in _loaded(layout, suffix)}
    for key in ("seq_len", "alias_of_item_id", "alias_of_user_id", "numerical_features", "preload_weight"):
        for name in set(given.get(key) or ()) - loaded:
            raise InputError(f"{key} names '{name}', which is no loaded column. Check it, and load_col.")
    for name in given.get("threshold") or ():
        layout.parts[0].require(name, "threshold")


def _made_by_recbole(config: "NewsConfig") -> list[str]:
    return [config["LABEL_FIELD"]] if config["threshold"] else []


def _loaded(layout: Layout, suffix: str) -> list[str]:
    return layout.loaded(suffix) if layout.file(suffix).path.exists() else []


def _check_for_recbole(config: "NewsConfig", layout: Layout) -> None:
    file, loaded = layout.parts[0], layout.loaded("inter") + (config["unused_col"] or {}).get("inter", [])
    lists, sequential = config.ITEM_ID_FIELD + config.LIST_SUFFIX, config.MODEL_TYPE == ModelType.SEQUENTIAL
    parts, evaluation = config["benchmark_filename"], config.eval_args
    if parts:
        for key in _changed(config, FILTERS[:-1]):
            raise InputError(f"RecBole filters no file of benchmark_filename. Remove {key}.")
    if lists in file.types and not (parts and sequential and lists in loaded):
        raise InputError(
            f"{file.path} has {lists}, which {config.model} would pass over. "
            "Load it, name the parts in benchmark_filename, and use --protocol=given."
        )
    if lists in loaded:  # or its articles would get numbers of their own
        config["alias_of_item_id"] = [*(config["alias_of_item_id"] or []), lists]
    elif sequential or evaluation["order"] == "TO":
        if not parts:
            file.require(config.TIME_FIELD, "TIME_FIELD")
        if config.TIME_FIELD in file.types and config.TIME_FIELD not in loaded:
            raise InputError(f"{config.model} needs the clicks in time order. Add {config.TIME_FIELD} to load_col.")
        if file.types.get(config.TIME_FIELD, "float") != "float":
            raise InputError(
                f"{file.path}: RecBole cannot sort by a token. Write {config.TIME_FIELD}:float, or use --protocol=news."
            )


def _check_labels_and_metrics(config: "NewsConfig", layout: Layout) -> None:
    features = layout.loaded("item") + ["content"] * (config.folder / CONTENT).exists()
    for metric in config.metrics:
        for name in ("category", "content"):
            if f"data.{name}" in metric_information[metric.lower()] and name not in features:
                raise InputError(
                    f"Metric {metric} needs the column {name} of the .item file. Load it, or leave it out."
                )
    learns_labels = config.MODEL_TYPE == ModelType.CONTEXT and not config.train_neg_sample_args
    has_labels = config["LABEL_FIELD"] in layout.loaded("inter") or config["threshold"]
    if (learns_labels or "labeled" in config.eval_args["mode"].values()) and not has_labels:
        raise InputError(
            f"Under protocol 'recbole', {config.model} needs labels. Load a column {config['LABEL_FIELD']}, "
            "set threshold, or use --protocol=news."
        )


def _check_clicks(config: "NewsConfig", layout: Layout) -> None:
    file, read = layout.parts[0], layout.clicks
    if len(config["field_separator"]) > 1:
        raise InputError("A protocol's field_separator is one character. Change it, or use --protocol=recbole.")
    if (len(layout.parts) > 1) != (config.protocol == "given"):
        raise InputError(
            "Hand-written files take protocol 'given' if benchmark_filename names their parts, and 'news' if not. "
            "`newsfb convert log` makes a dataset for the others."
        )
    if len(layout.parts) == 1:
        if "earlier" in read:
            raise InputError(f"{file.path} has {read['earlier']}. Name the parts of its split in benchmark_filename.")
        file.require(config.TIME_FIELD, "TIME_FIELD")
        if "timestamp" not in read:
            raise InputError(f"Protocol '{config.protocol}' splits by time. Add {config.TIME_FIELD} to load_col.")
    harmless = (config["RATING_FIELD"], config.TIME_FIELD, config.ITEM_LIST_LENGTH_FIELD)
    unused = [name for name in layout.loaded("inter") if name not in (*read.values(), *harmless)]
    if unused:
        message = f"Protocol '{config.protocol}' has no use for {', '.join(unused)} in {file.path}."
        if isinstance((config["load_col"] or {}).get("inter"), list):
            raise InputError(f"{message} Take it out of load_col, or use --protocol=recbole.")
        getLogger().warning(message)


def _check_features(config: "NewsConfig", layout: Layout) -> None:
    ids = {config.ITEM_ID_FIELD, layout.clicks.get("earlier"), *layout.article_files.values()}
    for name in set(config["alias_of_item_id"] or ()) - ids:
        raise InputError(f"Protocol '{config.protocol}' cannot take {name} as articles. Use --protocol=recbole.")
    for key, name in (config["preload_weight"] or {}).items():
        known = name in layout.articles.values() and name != layout.articles.get("content")
        if key not in ids or known or layout.article_types.get(name) not in ("float", "float_seq"):
            raise InputError(
                f"preload_weight: under protocol '{config.protocol}', {key} must be in alias_of_item_id, "
                f"and {name} a loaded column of vectors beside it."
            )
