"""The defaults that follow from the headers of hand-written atomic files."""

from pathlib import Path
from typing import Any

from recbole.utils import ModelType

from recbole_newsfb.convert.layout import ITEM_COLUMNS
from recbole_newsfb.data.layout import Layout
from recbole_newsfb.errors import InputError
from recbole_newsfb.host.columns import reads_our_columns
from recbole_newsfb.host.datasets import given_parts
from recbole_newsfb.host.needs import needs_of
from recbole_newsfb.host.own_models import is_own
from recbole_newsfb.settings.names import RECBOLE_PROPERTIES

# The keys whose values, or whose own keys, are names of columns.
NAMING_KEYS = (
    *("threshold", "val_interval", "seq_len", "preload_weight", "alias_of_user_id", "alias_of_item_id"),
    *("numerical_features", "normalize_field", "discretization"),
)
METRICS_OF_ARTICLES = {"ild", "unexp", "f1", "contentild", "contentunexp"}


class Headers:
    def __init__(self, folder: Path, model: Any, defaults: dict[str, Any], given: dict[str, Any]) -> None:
        self.folder, self.model, self.given = folder, model, given
        self.parts = given.get("benchmark_filename") or given_parts(folder)
        self.values: dict[str, Any] = defaults | given | {"benchmark_filename": self.parts}
        self.layout = Layout.of(folder, self.values)
        self.columns = self.layout.parts[0].types
        self.item = self._field("ITEM_ID_FIELD", "item_id", "article_id", "news_id")
        self.values["LABEL_FIELD"] = self._field("LABEL_FIELD", "label", "clicked", "is_click")
        self.lists = self.item + self.values["LIST_SUFFIX"]

    @property
    def need_a_protocol(self) -> bool:
        """Whether RecBole's own splits would fail on these files, or give this model another task."""
        if self.lists in self.columns:
            return self.model.type != ModelType.SEQUENTIAL
        unlabelled = self.values["LABEL_FIELD"] not in self.columns and not self.values["threshold"]
        return self.model.type == ModelType.CONTEXT and unlabelled and "eval_args" not in self.given

    def defaults(self, under_protocol: bool) -> dict[str, Any]:
        # RecBole's splits are by user, and ours by session.
        users = ["session_id", "user_id"] if under_protocol else ["user_id", "session_id"]
        values = {
            "benchmark_filename": self.parts,
            "USER_ID_FIELD": self._field("USER_ID_FIELD", *users, "reader_id"),
            "ITEM_ID_FIELD": self.item,
            "TIME_FIELD": self._field("TIME_FIELD", "timestamp", "time"),
            "LABEL_FIELD": self.values["LABEL_FIELD"],
            "encoding": self.layout.parts[0].encoding,
        }
        if under_protocol:  # every family gets the same data
            values |= dict.fromkeys(["load_col", "threshold", "additional_feat_suffix"])
            values["filter_inter_by_user_or_item"] = False
            return values | ({"repeats": True} if self.parts else {})
        if self.folder.is_relative_to(RECBOLE_PROPERTIES.parent):  # ml-100k comes with its settings
            return values
        if "load_col" not in self.given:
            load_col = None if self.given.get("unload_col") else self._load_col(values)
            values |= {"load_col": load_col, "filter_inter_by_user_or_item": self.model.type == ModelType.KNOWLEDGE}
        return values | self._features(Layout.of(self.folder, self.values | values | self.given))

    def _field(self, key: str, *usual: str) -> Any:
        return self.given.get(key, next((name for name in usual if name in self.columns), self.values[key]))

    def _load_col(self, fields: dict[str, Any]) -> dict[str, Any]:
        """What the model, its metrics and the other keys read. More would change RecBole's catalogue."""
        values, model = self.values, self.model
        ours, takes_all = reads_our_columns(model), model.type == ModelType.CONTEXT
        named = {name for key in NAMING_KEYS for name in values.get(key) or ()}
        named |= {*(values["preload_weight"] or {}).values(), *sum((values["unused_col"] or {}).values(), [])}
        of_clicks = {fields["USER_ID_FIELD"], self.item, fields["TIME_FIELD"], self.lists, values["LABEL_FIELD"]}
        of_clicks |= set() if model.type == ModelType.SEQUENTIAL else {values["RATING_FIELD"]}
        of_clicks |= {"dwell", "dwell" + values["LIST_SUFFIX"], "negative_items"} if ours else set()
        if takes_all and "eval_args" not in self.given:  # to rank a catalogue, it has no row to take them from
            of_clicks |= set(self.columns)
        wanted: dict[str, Any] = {"inter": [name for name in self.columns if name in of_clicks | named]}

        metrics = values["metrics"].split(",") if isinstance(values["metrics"], str) else values["metrics"]
        measured = isinstance(metrics, list) and METRICS_OF_ARTICLES & {str(name).lower() for name in metrics}
        reads_all = takes_all or needs_of(model).all_features or is_own(model)
        reads = {"item": reads_all or needs_of(model).features, "user": reads_all}
        for suffix, key in [("item", self.item), ("user", fields["USER_ID_FIELD"])]:
            if (file := self.layout.file(suffix)).path.exists():
                known = {*ITEM_COLUMNS, "content"} - {key} if suffix == "item" and (ours or measured) else set()
                offered = {name for name, kind in file.types.items() if is_own(model) or kind.startswith("token")}
                chosen = known | named | (offered if reads[suffix] else set())
                if names := [name for name in file.types if name in chosen]:
                    wanted[suffix] = list(dict.fromkeys([key, *names]))
        wanted |= dict.fromkeys(self.layout.settings["additional_feat_suffix"] or (), "*")
        return (values["load_col"] or {}) | wanted

    def _features(self, layout: Layout) -> dict[str, Any]:
        """For the models that are told which columns of the .item file to read."""
        if not (key := needs_of(self.model).features):
            return {}
        several = key == "selected_features"
        kinds = ("token", "token_seq") if several else ("token_seq",)
        loaded = [name for name in layout.loaded("item") if name != self.item]
        chosen = self.given.get(key) or [name for name in loaded if layout.file("item").types[name] in kinds]
        chosen = [chosen] if isinstance(chosen, str) else chosen
        if not chosen or not set(chosen) <= set(loaded):
            raise InputError(
                f"{self.model.__name__} needs {key}: columns of type {' or '.join(kinds)} that are loaded from "
                f"{layout.file('item').path}. It has {', '.join(loaded) or 'none'}. Check the file and load_col."
            )
        return {key: chosen if several else chosen[0]}
