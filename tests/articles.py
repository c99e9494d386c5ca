"""A tiny made-up site whose articles have every field, and optionally content vectors."""

import numpy as np
import pyarrow as pa

from recbole_newsfb.convert.log import Vectors
from recbole_newsfb.convert.options import Options
from recbole_newsfb.convert.pipeline import write_dataset
from recbole_newsfb.convert.simulate import TOPICS, simulate

WORDS = " ".join(TOPICS.values()).split()
ARTICLES = 40
NARROW = {"embedding_size": 8, "attention_size": 6, "epochs": 1, "metrics": ["Hit"], "topk": [5]}


def write_site(folder, vectors=None, **options):
    """`vectors` is a function from the articles' topic numbers to their content vectors."""
    log, random = simulate(0, 200, ARTICLES, 8, 3.5, 6, 20), np.random.default_rng(0)

    def texts(words, most):
        return [" ".join(random.choice(words, random.integers(most + 1))) or None for _ in range(ARTICLES)]

    columns = log.articles.to_pydict()
    columns["title"] = [" ".join(title.split()[: 1 + row % 4]) for row, title in enumerate(columns["title"])]
    columns |= {"abstract": texts(WORDS, 7), "entities": texts(["Q1", "Q2", "Q3"], 2), "subcategory": texts([*"ab"], 1)}
    log.articles = pa.table(columns)
    if vectors:
        topics = np.array([list(TOPICS).index(name) for name in columns["category"]])
        log.vectors = Vectors(pa.array(columns["article_id"]), vectors(topics), {"method": "matrix", "file": "m.npz"})
    folder.mkdir(parents=True)
    write_dataset(log, "demo", folder, folder.name, Options(**options))


def by_topic(topics):
    """As a language model's: alike within a topic, and with a direction that all share."""
    return np.eye(8)[topics] + 0.5 + 0.2 * np.random.default_rng(1).normal(size=(len(topics), 8))
