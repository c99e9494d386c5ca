"""What a user can choose when converting. Light enough for --help to import."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from recbole_newsfb.convert.layout import SPLITS
from recbole_newsfb.errors import InputError

# Each has a module in sources/ and a YAML in dataset_configs/.
SOURCES = {
    "globo": "globo",
    "adressa": "adressa",
    "mind": "mind",
    "yoochoose": "yoochoose",
    "30music": "thirty_music",
    "ebnerd": "ebnerd",
    "log": "own_log",
}
SESSION_RULES = ("span", "idle", "provider")
OUT = Path("atomic_files")


@dataclass(frozen=True)
class Options:
    sessions: str | None = None  # one of SESSION_RULES; by default the source's own
    minutes: float = 30  # of the span or the idle gap
    drop_unlisted: bool = False  # drop clicks on articles that the articles table lacks
    keep_repeats: bool = False  # let a session repeat an article, whatever the source's YAML says

    encoder: str | None = None  # content from titles: a sentence-transformers model, by name or folder
    word_vectors: Path | None = None  # content from titles: word2vec, fastText or GloVe text
    vectors: Path | None = None  # content as given: article ids and their vectors

    # For the user's own log.
    articles: Path | None = None
    columns: dict[str, str] = field(default_factory=dict)  # the file's name -> ours
    time_zone: str | None = None  # of times that name none
    time_format: str | None = None  # as strptime
    dwell_in_ms: bool = False
    trust_times: bool = False  # keep the rows that seem to come from a wrong clock
    trust_clicks: bool = False  # the table of articles only describes, and whatever is clicked is an article
    train: list[Path] | None = None  # a split as given, in place of one log
    valid: list[Path] | None = None
    test: list[Path] | None = None

    def __post_init__(self) -> None:
        if self.sessions not in (None, *SESSION_RULES):
            raise InputError(f"--sessions cannot be {self.sessions!r}. Choose from: {', '.join(SESSION_RULES)}.")
        if not (isinstance(self.minutes, int | float) and 0 < self.minutes < 1e6):
            raise InputError(f"--minutes cannot be {self.minutes!r}. Give a number above 0 and below a million.")
        if self.trust_clicks and self.drop_unlisted:
            raise InputError("Give only one of --trust-clicks and --drop-unlisted.")
        if sum(map(bool, (self.encoder, self.word_vectors, self.vectors))) > 1:
            raise InputError("Give only one of --encoder, --word-vectors and --vectors.")

    @property
    def pause(self) -> int:
        """`minutes`, in milliseconds."""
        return max(1, round(self.minutes * 60_000))

    @property
    def parts(self) -> dict[str, list[Path]]:
        return {part: paths for part in SPLITS if (paths := getattr(self, part))}


@dataclass(frozen=True)
class Rules:
    """What a dataset's conversion settled, and serving goes on with. Exports store these."""

    columns: dict[str, str]
    time_format: str | None
    dwell_in_ms: bool
    sessions: str
    pause: int
    placeholders: dict[str, list[str]]  # by column
    article_table: bool  # whether a table decides what is an article

    @classmethod
    def of(cls, manifest: dict[str, Any]) -> "Rules":
        """Version 0.1.0 did not record whether there was a table, but only a table has metadata."""
        given, signals = manifest.get("options", {}), manifest.get("signals", {})
        described = "logged" in map(signals.get, ("published", "category", "title"))
        return cls(
            columns=given.get("columns", {}),
            time_format=given.get("time_format"),
            dwell_in_ms=given.get("dwell_in_ms", False),
            sessions=given.get("sessions") or "provider",
            pause=Options(minutes=given.get("minutes", Options.minutes)).pause,
            placeholders=manifest.get("placeholders", {}),
            article_table=manifest.get("article_table", described or bool(given.get("articles"))),
        )


def check_name(name: str) -> None:
    if not re.fullmatch(r"\w[\w.-]{0,99}", str(name)):
        raise InputError(f"--name cannot be {name!r}. Use letters, digits, '-', '_' and '.'; --out sets the place.")


def check_parts(whole: bool, parts: list[str]) -> None:
    """A log comes whole, or in parts."""
    if whole == bool(parts) or (parts and not {"train", "test"} <= set(parts)):
        raise InputError("Give either the whole log, or --train and --test with an optional --valid.")
