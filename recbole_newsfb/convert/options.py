"""What a user can choose when converting. Light enough for --help to import."""

from dataclasses import dataclass, field
from pathlib import Path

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
