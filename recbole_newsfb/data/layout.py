"""Which hand-written atomic files and columns a protocol reads, and as what, by RecBole's keys and the headers."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from recbole_newsfb.convert.layout import CONTEXT, ITEM_COLUMNS
from recbole_newsfb.data.atomic import ENCODING, AtomicFile, inter_paths
from recbole_newsfb.errors import InputError

KEYS = (
    *("USER_ID_FIELD", "ITEM_ID_FIELD", "TIME_FIELD", "LABEL_FIELD", "RATING_FIELD", "LIST_SUFFIX"),
    *("field_separator", "seq_separator", "encoding", "seq_len", "threshold", "benchmark_filename"),
    *("load_col", "unload_col", "unused_col", "additional_feat_suffix", "alias_of_item_id", "preload_weight"),
    "filter_inter_by_user_or_item",
)
ARTICLE_COLUMNS = tuple(name for name in ITEM_COLUMNS if name != "item_id")


@dataclass(frozen=True)
class Layout:
    """Compares by value, so that runs which read the same share one log."""

    folder: Path
    settings: dict[str, Any] = field(hash=False)

    @classmethod
    def of(cls, folder: Path, settings: Any) -> "Layout":
        """From a Config or a mapping."""
        values = {key: settings[key] if key in settings else None for key in KEYS}  # noqa: SIM401
        if isinstance(suffix := values["additional_feat_suffix"], str):
            values["additional_feat_suffix"] = [suffix]
        return cls(folder.absolute(), values)

    @cached_property
    def parts(self) -> list[AtomicFile]:
        """The files of clicks: one, or those of a split as given."""
        return [self._file(path) for path in inter_paths(self.folder, self.settings["benchmark_filename"])]

    @cached_property
    def clicks(self) -> dict[str, str]:
        """The files' name for each column of clicks that is read, by our name."""
        settings, loaded = self.settings, self.loaded("inter")
        session, item = settings["USER_ID_FIELD"], settings["ITEM_ID_FIELD"]
        readers = [name for name in ("reader_id", "user_id") if name in loaded]
        named = {
            "session_id": session,
            "item_id": item,
            "timestamp": settings["TIME_FIELD"],
            "earlier": item + settings["LIST_SUFFIX"],
            "reader_id": readers[0] if readers else session if self.loaded("user") else None,
        }
        columns = {ours: theirs for ours, theirs in named.items() if theirs in loaded}
        if "earlier" in columns:  # the rest of such a row tells of the target alone
            columns.pop("timestamp", None)
        else:
            columns |= _spelt(("dwell", *CONTEXT), loaded)
        # A row labelled 0 is no click, even where load_col passes over the label.
        label = next(iter(settings["threshold"] or ()), settings["LABEL_FIELD"])
        if label in self.parts[0].types and (settings["threshold"] or label not in self._left_out("inter")):
            columns["label"] = label
        return columns

    @cached_property
    def article_files(self) -> dict[str, str]:
        """By suffix, the column of article ids in each file that describes articles."""
        ids = [self.settings["ITEM_ID_FIELD"], *(self.settings["alias_of_item_id"] or ())]
        files = {}
        for suffix in filter(self.loaded, ["item", *(self.settings["additional_feat_suffix"] or ())]):
            if not (found := [name for name in ids if name in self.loaded(suffix)]):
                raise InputError(
                    f"No column of {self.file(suffix).path} is loaded as {ids[0]}. "
                    "Name its column of article ids in alias_of_item_id, and in any load_col."
                )
            files[suffix] = found[0]
        return files

    @cached_property
    def article_types(self) -> dict[str, str]:
        """RecBole's type of each column that describes articles."""
        return {
            name: self.file(suffix).types[name]
            for suffix, key in self.article_files.items()
            for name in self.loaded(suffix)
            if name != key
        }

    @cached_property
    def articles(self) -> dict[str, str]:
        """The files' name for each column of articles that our models know, by our name."""
        vectors = [name for name, kind in self.article_types.items() if kind == "float_seq"]
        preloaded = [name for name in (self.settings["preload_weight"] or {}).values() if name in vectors]
        content = [*_spelt(("content",), vectors).values(), *preloaded, *(vectors if len(vectors) == 1 else ())]
        others = [name for name in self.article_types if name not in vectors]
        return _spelt(ARTICLE_COLUMNS, others) | ({"content": content[0]} if content else {})

    @property
    def signals(self) -> dict[str, str]:
        """As in a converted dataset's manifest."""
        present = {*self.articles, *self.clicks}
        present |= {"reader"} if "reader_id" in present else set()
        present |= {"context"} if present & set(CONTEXT) else set()
        present -= set() if "timestamp" in present else {"published"}
        known = ("dwell", "published", "category", "title", "abstract", "entities", "content", "reader", "context")
        # A reading time may be the gap to the next click, and then the last click's would foretell the target.
        return {name: "derived" if name == "dwell" else "logged" for name in known if name in present}

    def file(self, suffix: str) -> AtomicFile:
        return self.parts[0] if suffix == "inter" else self._file(self.folder / f"{self.folder.name}.{suffix}")

    def loaded(self, suffix: str) -> list[str]:
        """The columns of a file that load_col, unload_col and unused_col let through."""
        wanted = "*" if self.settings["load_col"] is None else self.settings["load_col"].get(suffix)
        if not wanted or (suffix in ("item", "user") and not self.file(suffix).path.exists()):
            return []
        names = [name for name in self.file(suffix).types if wanted == "*" or name in wanted]
        return [name for name in names if name not in self._left_out(suffix)]

    def _left_out(self, suffix: str) -> list[str]:
        return [name for key in ("unload_col", "unused_col") for name in (self.settings[key] or {}).get(suffix, ())]

    def _file(self, path: Path) -> AtomicFile:
        return AtomicFile(path, self.settings["field_separator"], self.settings["encoding"] or ENCODING)


def _spelt(ours: tuple[str, ...], theirs: list[str]) -> dict[str, str]:
    """Letter case does not matter."""
    return {name.lower(): name for name in theirs if name.lower() in ours}
