"""The conversion from end to end, with its manifest and its YAML."""

import json
from collections.abc import Callable
from dataclasses import asdict
from importlib import import_module
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import yaml

from recbole_newsfb import __version__
from recbole_newsfb.convert import layout
from recbole_newsfb.convert.badlines import BadLines
from recbole_newsfb.convert.clean import clean, repeats_an_article
from recbole_newsfb.convert.configs import dataset_config
from recbole_newsfb.convert.content import content_of, read_vectors, text_method
from recbole_newsfb.convert.events import Events, encode
from recbole_newsfb.convert.inputs import Inputs
from recbole_newsfb.convert.log import Log
from recbole_newsfb.convert.options import SOURCES, Options, check_parts
from recbole_newsfb.convert.sessions import changes
from recbole_newsfb.convert.write import Writer
from recbole_newsfb.errors import InputError, check_exists
from recbole_newsfb.files import whole_folder
from recbole_newsfb.limits import MAX_CLICKS, check_size


def convert(source: str, paths: list[Path], folder: Path, options: Options | None = None) -> dict[str, Any]:
    """Convert a source's download into `folder`, whose name is the dataset's. Returns the manifest."""
    options = options or Options()
    check_parts(bool(paths), list(options.parts))
    reader = import_module(f"recbole_newsfb.convert.sources.{SOURCES[source]}")
    return convert_with(reader.read, source, [*paths, *chain(*options.parts.values())], folder, options)


def convert_with(
    read: Callable[[Inputs, Options], Log], source: str, paths: list[Path], folder: Path, options: Options
) -> dict[str, Any]:
    _check_target(folder, [*paths, options.articles, options.vectors, options.word_vectors])
    text_method(options)
    with whole_folder(folder) as draft:  # first, so that a read-only place fails before the long work
        inputs = Inputs(paths)
        log = read(inputs, options)
        if not len(log.clicks):
            raise inputs.missing("click on an article", "Check that it is the right file, and complete.")
        if options.vectors:
            ids = log.articles["article_id"].combine_chunks() if source == "log" and log.articles else None
            log.vectors = read_vectors(inputs, options.vectors, ids)
        _count_bad_lines(inputs.bad_lines, log)
        log.notes["inputs"] = inputs.hashes()
        return write_dataset(log, source, draft, folder.name, options)


def write_dataset(log: Log, source: str, folder: Path, name: str, options: Options) -> dict[str, Any]:
    """Sessionise `log`, which is used up, into an empty folder. Returns the manifest."""
    config = dataset_config(source) | log.config
    config["repeats"] |= options.keep_repeats
    check_size(len(log.clicks), MAX_CLICKS, "clicks")
    rows, given = len(log.clicks) + log.dropped.total(), log.has("split")
    events = encode(log)
    sessions = clean(events, log, options, config["repeats"] or given)
    _check_left(events, log)
    if given:  # its cases are kept as they are, and its repeats with them
        config["repeats"] |= repeats_an_article(events)
        log.notes["splits"] = _split_sizes(events, log.notes["splits"])
    writer = Writer(events, sessions, folder, name)
    writer.write()
    content = content_of(writer.articles, log.vectors, options)
    if content:
        np.save(folder / layout.CONTENT, content.matrix)
        if content.words:
            pq.write_table(content.words, folder / layout.WORD_TABLE, write_page_checksum=True)

    signals = _signals(writer)
    if options.encoder or options.word_vectors:
        log.derived.add("content")
    signals |= {signal: "derived" for signal in log.derived if signals[signal] != "absent"}
    manifest = {
        "format_version": layout.FORMAT_VERSION,
        "source": source,
        "written_by": f"recbole_newsfb {__version__}",
        "time_origin": writer.origin,
        "rows": rows,
        "sessions": int(changes(events.clicks["session"]).sum()),
        "clicks": len(events.clicks),
        "articles": int(np.count_nonzero(np.bincount(events.clicks["article_id"]))),
        "listed": len(writer.articles),
        "impressions": len(events.impressions),
        "history": len(events.history),
        "feedback": len(events.feedback),
        "singles": len(events.singles),
        "article_table": bool(events.listed.any()) and log.lists_articles and not options.trust_clicks,
        "dropped": dict(sorted((+log.dropped).items())),
        "dropped_other": dict(sorted((+log.dropped_other).items())),
        "repaired": dict(sorted((+log.repaired).items())),
        "signals": signals,
        "content": content and content.about | {"dimensions": content.matrix.shape[1]},
        "options": asdict(options) | {"sessions": options.sessions or log.sessions},
        **log.notes,
    }
    text = json.dumps(manifest, indent=2, default=lambda path: path.name)
    (folder / layout.MANIFEST).write_text(text + "\n", encoding="utf-8")
    settings = yaml.safe_dump(_stock_settings(writer) | config, sort_keys=False)
    (folder / f"{name}.yaml").write_text(settings, encoding="utf-8")
    pa.default_memory_pool().release_unused()
    return json.loads(text)


def _count_bad_lines(tally: BadLines, log: Log) -> None:
    log.dropped["bad_line"] += tally.among_clicks
    log.dropped_other["bad_line"] += tally.bad.total() - tally.among_clicks
    if tally.first:
        log.notes["bad_lines"] = sorted(
            f"{'/'.join(Path(file).parts[-2:])}, {fault}" for file, fault in tally.first.items()
        )


def _check_left(events: Events, log: Log) -> None:
    if not len(events.clicks):
        gone = ", ".join(f"{reason} {count:,}" for reason, count in (+log.dropped).items())
        raise InputError(
            f"No session has two clicks (dropped: {gone}). Check the session ids and times, or --sessions."
            + " If the table of articles is incomplete, add --trust-clicks." * log.table_decides
        )


def _split_sizes(events: Events, parts: list[str]) -> dict[str, dict[str, int]]:
    sizes = {}
    for part in parts:
        sessions = events.clicks["session"][events.clicks["split"] == layout.SPLITS.index(part)]
        if not len(sessions):
            raise InputError(
                f"No session in --{part} has two clicks. Each part must hold whole sessions, with a row for each click."
            )
        sizes[part] = {"sessions": int(changes(sessions).sum()), "clicks": len(sessions)}
    return sizes


def _check_target(folder: Path, inputs: list[Path | None]) -> None:
    """The folder is replaced whole, so it must hold nothing but an earlier conversion."""
    for path in filter(None, inputs):
        check_exists(path)
        if path.resolve().is_relative_to(folder.resolve()):
            raise InputError(f"{folder} would be replaced, and holds {path}. Choose another --out or --name.")
    if folder.is_dir():
        ours = {*layout.FILES, *(f"{folder.name}.{suffix}" for suffix in ("inter", "item", "yaml"))}
        held = {file.name for file in folder.iterdir() if not file.name.startswith(".")}
        if foreign := (held - ours if layout.MANIFEST in held else held):
            raise InputError(
                f"{folder} would be replaced, and holds {min(foreign)}, which convert did not write. "
                "Move it, or choose another --out or --name."
            )


def _signals(writer: Writer) -> dict[str, str]:
    columns = {*writer.columns["inter"], *writer.columns["item"]}
    present = columns | {file.stem for file in writer.folder.iterdir() if file.suffix in (".npy", ".parquet")}
    if "reader_id" in columns:
        present.add("reader")
    if columns & set(layout.CONTEXT):
        present.add("context")
    return {signal: "logged" if signal in present else "absent" for signal in layout.SIGNALS}


def _stock_settings(writer: Writer) -> dict[str, Any]:
    """What RecBole needs to load the files without the plugin."""
    load_col = {"inter": ["session_id", "item_id", "timestamp"]}
    if "category" in writer.columns["item"]:
        load_col["item"] = ["item_id", "category"]
    return {
        "USER_ID_FIELD": "session_id",
        "ITEM_ID_FIELD": "item_id",
        "TIME_FIELD": "timestamp",
        "load_col": load_col,
    }
