"""The names of a converted dataset's files and columns. docs/format.md describes them."""

import json
from pathlib import Path
from typing import Any

from recbole_newsfb.errors import InputError

FORMAT_VERSION = 1

MANIFEST = "manifest.json"
CONTENT = "content.npy"
WORD_TABLE = "word_vectors.parquet"
IMPRESSIONS = "impressions.parquet"
HISTORY = "history.parquet"
FIXED_HISTORY = "fixed_history.parquet"
FEEDBACK = "feedback.parquet"
SINGLES = "singles.parquet"
FILES = (MANIFEST, CONTENT, WORD_TABLE, IMPRESSIONS, HISTORY, FIXED_HISTORY, FEEDBACK, SINGLES)

CONTEXT = (
    "device",
    "region",
    "referrer",
    "os",
    "environment",
    "country",
)  # models get the first five that a dataset has
SPLITS = ("train", "valid", "test")
# The sources whose lists are a publisher's own task, and the file that its leaderboard wants in a zip.
LEADERBOARDS = {"mind": "prediction.txt", "ebnerd": "predictions.txt"}
SIGNALS = (
    *("dwell", "impressions", "published", "category", "title", "abstract", "entities"),
    *("content", "reader", "history", "context", "feedback"),
)
# The manifest's counts by reason, and their headings.
COUNTS = {"dropped": "dropped", "dropped_other": "also dropped", "repaired": "repaired"}
# By the manifest's `times`, which a dataset with true times lacks.
TIME_REMARKS = {
    "row_order": "no times were given, so the order of rows is the order of clicks",
    "shifted": "the parts of the split overlap, so later ones were moved on by whole weeks",
}

# Columns of the atomic files, in order, with RecBole's types. Those after the ids and the time are optional.
INTER_COLUMNS = {
    "session_id": "token",
    "item_id": "token",
    "timestamp": "float",
    "reader_id": "token",
    "dwell": "float",
    **dict.fromkeys(CONTEXT, "token"),
    "impression": "float",
    "split": "token",
}
ITEM_COLUMNS = {
    "item_id": "token",
    "category": "token",
    "subcategory": "token",
    "published": "float",
    "words": "float",
    "title": "token_seq",
    "abstract": "token_seq",
    "entities": "token_seq",
}

_REQUIRED = {"format_version": int, "source": str, "time_origin": int, "signals": dict}


def read_manifest(folder: Path) -> dict[str, Any]:
    """The manifest of a converted dataset, refused if it is damaged or from a newer release."""
    path = Path(folder) / MANIFEST
    again = "Run newsfb convert again."
    try:
        manifest = json.loads(path.read_bytes())
        version = manifest["format_version"]
        newer = version > FORMAT_VERSION
    except FileNotFoundError:
        raise InputError(f"{folder} has no {MANIFEST}. Make the dataset with newsfb convert.") from None
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{path} is damaged. {again}") from None
    if newer:
        raise InputError(
            f"{path} has format {version}, and this release reads up to {FORMAT_VERSION}. Upgrade recbole_newsfb."
        )
    for key, kind in _REQUIRED.items():
        if not isinstance(manifest.get(key), kind):
            raise InputError(f"{path} is damaged: it has no valid '{key}'. {again}")
    return manifest


def caveat(manifest: dict[str, Any], settings: Any = None) -> str:
    """What must stand after a dataset's name, and beside any figure made with these settings."""
    if manifest.get("made_up"):
        return " (made-up data)"
    undated = manifest.get("source") == "globo" and manifest["signals"].get("published") == "absent"
    if undated and settings and settings["track"] == "frozen" and not settings["false_gap"]:
        return " (back-dated clicks inflate these figures: convert with the metadata)"
    return ""
