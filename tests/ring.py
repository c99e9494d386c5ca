"""A made-up log in which article k is always followed by k + 1, and ways to store it."""

import random
from pathlib import Path

import pandas as pd

from recbole_newsfb import from_frames

START, ARTICLES = 1_700_006_400, 20
HEADER = "user_id:token item_id:token timestamp:float"
QUICK = {
    **{"epochs": 5, "learning_rate": 0.03, "train_batch_size": 64, "embedding_size": 16, "hidden_size": 16},
    **{"topk": [1], "metrics": ["Hit"], "MAX_ITEM_LIST_LENGTH": 5},
}


def ring(seed=0, first=0, sessions=150, articles=ARTICLES):
    """Rows of (session, article, seconds). A session has four clicks, and ends before the next begins."""
    draw = random.Random(seed)
    starts = {session: draw.randrange(articles) for session in range(first, first + sessions)}
    return [
        (f"s{session}", f"a{(start + step) % articles}", START + 1000 * session + 200 * step)
        for session, start in starts.items()
        for step in range(4)
    ]


def write(suffix, header, rows, separator="\t", **options):
    """One atomic file of the dataset d, as a user would type it."""
    Path("atomic_files/d").mkdir(parents=True, exist_ok=True)
    lines = [separator.join(map(str, row)) + "\n" for row in [header.split(), *rows]]
    Path(f"atomic_files/d/d.{suffix}").write_text("".join(lines), **{"encoding": "utf-8"} | options)


def convert(rows, articles=None):
    from_frames(pd.DataFrame(rows, columns=["session_id", "article_id", "time"]), articles, name="d")
