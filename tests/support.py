"""Helpers that several test files share."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

from recbole_newsfb.host.run import configure, prepare
from recbole_newsfb.host.zoo import find_model, model_defaults

OUR_MODELS = sorted(
    {path.stem for path in (Path(__file__).parents[1] / "recbole_newsfb/model/properties").glob("*.yaml")}
    - {f"{base}Recommender" for base in ("Counting", "Indexed", "NextClick", "Text", "Pair")}
    | {"Pop"}
)
DAY = 86_400
NUMERIC = ("timestamp", "dwell", "published", "words")
WIDTHS = ("embedding_size", "time_embedding_size", "hidden_size", "memory_size", "memory_slots", "controller_size")


def write_log(name, clicks, articles=None, **signals):
    """A made-up dataset in ./atomic_files, from rows of (session, item, seconds) or a DataFrame."""
    folder = Path("atomic_files") / name
    folder.mkdir(parents=True)
    if not isinstance(clicks, pd.DataFrame):
        clicks = pd.DataFrame(clicks, columns=["session_id", "item_id", "timestamp"])
    for suffix, table in [("inter", clicks), ("item", articles)]:
        if table is not None:
            typed = table.rename(columns=lambda c: f"{c}:{'float' if c in NUMERIC else 'token'}")
            typed.to_csv(folder / f"{name}.{suffix}", sep="\t", index=False)
    (folder / "manifest.json").write_text(
        json.dumps({"format_version": 1, "source": "log", "time_origin": 0, "signals": signals})
    )
    (folder / f"{name}.yaml").write_text(
        "USER_ID_FIELD: session_id\nprotocols: {paper: {candidates: clicked, cases: last}}"
    )
    return name


def prepared(model, dataset="small", **settings):
    """The trainer, and the training, validation and test loaders."""
    return prepare(configure(model, dataset, settings))


def narrow(model):
    """Settings that make one of our models quick to train, for tests in which its width plays no part."""
    defaults = model_defaults(find_model(model))
    return {key: min(defaults[key], 16) for key in WIDTHS if defaults.get(key)}


def names(dataset, items):
    return dataset.id2token("item_id", np.asarray(items)).tolist()
