"""Globo (G1), Moreira et al. 2018 and 2019: hourly click files, and optionally metadata and embeddings."""

import pickle
import re
from pathlib import PurePosixPath
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recbole_newsfb.convert.inputs import Inputs, Member
from recbole_newsfb.convert.lines import parse_blocks, read_delimited, read_header
from recbole_newsfb.convert.log import Log, Vectors
from recbole_newsfb.convert.options import Options
from recbole_newsfb.convert.times import check_epoch
from recbole_newsfb.errors import InputError
from recbole_newsfb.units import HOUR

METADATA, EMBEDDINGS, SAMPLE = "articles_metadata.csv", "articles_embeddings.pickle", "clicks_sample.csv"
# session_size is left out: it gives away the future.
CLICK_COLUMNS = {
    "user_id": "reader_id",
    "session_id": "session_id",
    "click_article_id": "article_id",
    "click_timestamp": "time",
    "click_environment": "environment",
    "click_deviceGroup": "device",
    "click_os": "os",
    "click_country": "country",
    "click_region": "region",
    "click_referrer_type": "referrer",
}
ARTICLE_COLUMNS = {
    "article_id": "article_id",
    "created_at_ts": "published",
    "category_id": "category",
    "words_count": "words",
}
MOST_UNLISTED = 100  # the publisher's table lists every article
PUBLISH_CLOCK_LAG = 3 * HOUR  # created_at_ts is wall time at UTC-3; clicks are in UTC
LAST_GAP = 30_000  # every session's last click is stamped this long after the one before, whenever it was


def read(inputs: Inputs, options: Options) -> Log:
    files = inputs.read(lambda path: path.name if inputs.named(path) else _choose(path), _parse)
    articles, vectors = files.pop(METADATA, None), files.pop(EMBEDDINGS, None)
    if len(files) > 1:
        files.pop(SAMPLE, None)  # it repeats the first hour
    if not files:
        raise inputs.missing("clicks_hour_*.csv", "Give Globo's clicks.zip, or the folder that holds it.")
    log = Log(
        pa.concat_tables(files.values(), promote_options="default"),
        vectors=vectors,
        sessions="span",
        false_gap=LAST_GAP,
        false_early_clicks=True,
    )
    if articles is not None and not options.drop_unlisted and _is_partial(articles, log.clicks):
        log.dropped_other["partial_metadata"] = len(articles)
    elif articles is not None:
        published = pc.add(articles["published"], PUBLISH_CLOCK_LAG)
        log.articles = articles.drop_columns("published").append_column("published", published)
    return log


def _is_partial(articles: pa.Table, clicks: pa.Table) -> bool:
    """Shortened copies list the popular articles, so that merely having metadata would foretell clicks."""
    return len(np.setdiff1d(clicks["article_id"].unique(), articles["article_id"])) > MOST_UNLISTED


def _choose(path: PurePosixPath) -> str | None:
    wanted = path.name in (METADATA, EMBEDDINGS, SAMPLE) or re.fullmatch(r"clicks_hour_\d+\.csv", path.name)
    return path.name if wanted else None


def _parse(member: Member) -> pa.Table | Vectors:
    if member.name == EMBEDDINGS:
        return _embeddings(member)
    columns, essential = (ARTICLE_COLUMNS, 2) if member.name == METADATA else (CLICK_COLUMNS, 4)
    required = list(columns)[:essential]
    names = read_header(member, required)
    types = {name: pa.int64() if name in required else pa.int32() for name in columns if name in names}

    def parse(block: bytes) -> pa.Table:
        rows = read_delimited(block, names, types, required)
        check_epoch(rows[required[-1]])
        return rows

    blocks = parse_blocks(member, parse, "whole numbers between commas", line=2, clicks=member.name != METADATA)
    table = pa.concat_tables([pa.schema(types).empty_table(), *blocks])
    return table.rename_columns([columns[name] for name in types])


class _ArraysOnly(pickle.Unpickler):
    """A pickle can run any code. This one can build NumPy arrays and nothing else."""

    def find_class(self, module: str, name: str) -> Any:
        builders = {
            "ndarray": np.ndarray,
            "dtype": np.dtype,
            "_reconstruct": np.empty(1).__reduce__()[0],
            "_frombuffer": np.empty(1).__reduce_ex__(5)[0],
        }
        if module.split(".")[0] == "numpy" and name in builders:
            return builders[name]
        if (module, name) == ("_codecs", "encode"):  # how protocol 2 spells bytes
            return lambda text, _: text.encode("latin1")
        raise pickle.UnpicklingError(f"it asks to run {module}.{name}")


def _embeddings(member: Member) -> Vectors:
    try:
        matrix = _ArraysOnly(member.stream, encoding="latin1").load()
        if not (isinstance(matrix, np.ndarray) and matrix.ndim == 2 and matrix.dtype.kind == "f"):
            raise ValueError("it holds something else")
    except Exception as error:  # a damaged pickle can raise anything
        raise InputError(f"{member.path} is not a matrix of numbers ({error}). Download it again.") from None
    return Vectors(pa.array(np.arange(len(matrix))), matrix, {"method": "publisher", "file": EMBEDDINGS})
