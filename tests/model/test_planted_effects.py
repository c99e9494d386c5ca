"""On made-up logs with one effect planted, a mechanism beats its own ablation. This proves wiring only."""

import numpy as np
import pytest

from recbole_newsfb.host.run import run
from tests.logs import write_converted
from tests.support import DAY

TOPICS, SIZE = 4, 5  # article a is of topic a // SIZE
QUICK = {"epochs": 20, "learning_rate": 0.01, "train_batch_size": 128, "embedding_size": 16, "softmax": "full"}
QUICK |= {"valid_share": 0, "catch_up": False, "cases": "last", "topk": [SIZE], "metrics": ["Hit"]}


@pytest.fixture
def random():
    return np.random.default_rng(0)


def hits(model, **settings):
    return run(model, "planted", QUICK | settings).result["test"][f"hit@{SIZE}"]


def of_topic(random, topic, count=1):
    return (topic * SIZE + random.permutation(SIZE)[:count]).tolist()


def plant(visits, articles=None):
    """Each visit is a new reader's earlier clicks and one session, as lists of articles or (article, seconds)."""
    rows = {"clicks": [], "history": []}
    for reader, visit in enumerate(visits):
        for part, clicks, start in zip(("history", "clicks"), visit, (-4 * DAY, 100), strict=True):
            for step, click in enumerate(clicks):
                article, seconds = click if isinstance(click, tuple) else (click, 60)
                time = 4 * DAY * reader / len(visits) + start + step
                row = {"reader_id": reader, "article_id": article, "time": time, "dwell": float(seconds)}
                rows[part].append(row | ({"session_id": reader} if part == "clicks" else {}))
    articles = articles or [{"article_id": a, "category": str(a // SIZE)} for a in range(TOPICS * SIZE + 1)]
    articles = [{"published": -DAY} | article for article in articles]
    write_converted("planted", articles=articles, **{part: found for part, found in rows.items() if found})


def test_temprec_learns_that_readers_tire_of_their_latest_topic(random):
    visits = []
    for _ in range(800):
        older, latest = (of_topic(random, topic, 4) for topic in random.permutation(TOPICS)[:2])
        visits.append((older[:3] + latest[:2], [latest[2], older[3]]))
    plant(visits)
    trainer = run("TempRec", "planted", QUICK)
    assert trainer.result["learned"]["penalty"] > 0.2
    assert trainer.result["test"]["hit@5"] > hits("NRMS") + 0.2


def one_topic_read_and_one_left(random):
    read, left = (of_topic(random, topic, 2) for topic in random.permutation(TOPICS)[:2])
    return [(read[0], 300), (left[0], 5)][:: random.choice([1, -1])], read[1]


def test_carfeedback_follows_the_article_that_was_read_for_long(random):
    plant([([], [*clicks, target]) for clicks, target in (one_topic_read_and_one_left(random) for _ in range(800))])
    assert hits("CARFeedback") > hits("CARFeedback", use_reading_time=False) + 0.15


def test_carfeedback_finds_unseen_articles_by_their_publish_time(random):
    """Readers stay with one daily edition, and each day has new articles."""
    articles = [{"article_id": a, "published": (a // 20 - 1) * DAY + a % 20 // SIZE * 3600} for a in range(80)]
    visits = [([], [reader // 200 * 20 + a for a in of_topic(random, reader % 4, 2)]) for reader in range(800)]
    plant(visits, articles)
    assert hits("CARFeedback") > hits("CARFeedback", use_publish_time=False) + 0.1


def test_dumn_tells_likes_from_dislikes(random):
    visits = [one_topic_read_and_one_left(random) for _ in range(800)]
    plant([(clicks, [TOPICS * SIZE, target]) for clicks, target in visits])
    assert hits("DUMN") > max(hits("DUMN", feedback_histories=kind) for kind in ("implicit", "merged")) + 0.15


def test_the_preference_mechanism_follows_a_session_into_the_tail(random):
    """A rare article, each of them new to the model, is followed by a niche one; a popular one by another."""
    visits = []
    for reader in range(800):
        niche = random.random() < 0.3
        first, second = of_topic(random, 0, 2)
        visits.append(([], [100 + reader, *of_topic(random, 1)] if niche else [first, second]))
    plant(visits, [{"article_id": a} for a in range(10)])
    settings = {"head_share": 0.027, "epochs": 3, "shared_output": False, "dropout_prob": 0.0}
    assert hits("TailNet", **settings) > hits("TailNet", **settings, tail_preference=False) + 0.1
