from collections import defaultdict

import pytest
import torch
from recbole.evaluator.collector import DataStruct

import recbole_newsfb
from recbole_newsfb.evaluator import news_metrics
from recbole_newsfb.host.run import run
from recbole_newsfb.model.news_recommender import tail_items

RIGHT, UP, SLANT = [1.0, 0.0], [0.0, 1.0], [0.6, 0.8]
DATA = {
    "rec.items": [[1, 2, 3], [3, 4, 5]],
    "rec.topk": [[0, 1, 0, 1], [0, 0, 0, 1]],
    "rec.read": [[0, 4], [1, 1], [1, 6]],
    "data.category": [0, 1, 1, 2, 2, 3, 2],
    "data.content": [[0.0, 0.0], RIGHT, RIGHT, UP, UP, SLANT, UP],
    "data.tail": [False, False, False, True, True, True, True],
}


def figures(metric, **changes):
    recbole_newsfb.register()
    data = DataStruct()
    for key, value in (DATA | changes).items():
        data.set(key, torch.tensor(value))
    config = defaultdict(lambda: None, topk=[2, 3], metric_decimal_place=6)
    return getattr(news_metrics, metric)(config).calculate_metric(data)


@pytest.mark.parametrize(
    ("metric", "key", "expected"),
    [
        ("ILD", "ild@3", (4 / 6 + 4 / 6) / 2),
        ("ILD", "ild@2", 0),
        ("unEXP", "unexp@3", (2 / 3 + 4 / 6) / 2),
        ("unEXP", "unexp@2", (1 + 2 / 4) / 2),
        ("ContentILD", "contentild@3", (2 / 3 + 0.4 / 3) / 2),
        ("ContentUnEXP", "contentunexp@3", (2 / 3 + (1 + 1 + 0.4 + 0 + 0 + 0.2) / 6) / 2),
        ("F1", "f1_hit_ild@3", 2 * 0.5 * (2 / 3) / (0.5 + 2 / 3)),
        ("F1", "f1_ndcg_unexp@2", 2 * 0.315465 * 0.75 / (0.315465 + 0.75)),
        ("Coverage", "coverage@3", 5 / 6),
        ("Coverage", "coverage@2", 4 / 6),
        ("TailCoverage", "tailcoverage@3", 3 / 4),
        ("Tail", "tail@3", (1 / 3 + 1) / 2),
    ],
)
def test_values_worked_out_by_hand(metric, key, expected):
    assert figures(metric)[key] == pytest.approx(expected, abs=1e-5)


def test_empty_places_and_unknown_categories_are_in_no_pair():
    short = {"rec.items": [[1, 3, 0], [1, 2, 5]], "data.category": [0, 1, 1, 2, 2, 0, 2]}
    assert figures("ILD", **short)["ild@3"] == 0.5
    assert figures("Coverage", **short)["coverage@3"] == pytest.approx(4 / 6)


def test_the_head_is_the_top_fifth_of_clicked_items_with_its_ties():
    counts = torch.tensor([0, 9, 5, 5, 1, 1, 1, 1, 1, 1, 1, 0, 0, 0])
    assert tail_items(counts).nonzero().flatten().tolist() == list(range(4, 14))


def test_an_article_without_a_training_click_is_neither_head_nor_tail(small):
    trainer = run("SPop", "small", small | {"train_fraction": 0.1, "metrics": ["Hit", "Tail", "TailCoverage"]})
    counts, lists = trainer.outcome.dataset.item_counts, trainer.outcome.ranking.items
    clicked = sorted(counts[counts > 0], reverse=True)
    tail = (counts > 0) & (counts < clicked[round(len(clicked) / 5) - 1])
    assert len(clicked) < len(counts) - 10
    test, slices = trainer.result["test"], trainer.result["slices"]
    assert test["tail@20"] == pytest.approx(tail[lists].mean(), abs=1e-4)
    assert test["tailcoverage@20"] == pytest.approx(tail[list(set(lists.flat))].sum() / tail.sum(), abs=1e-4)
    assert slices["head"]["cases"] + slices["tail"]["cases"] == slices["warm"]["cases"]


def test_recboles_own_metrics_work_beside_ours(small):
    theirs = ["Hit", "Precision", "MAP", "ItemCoverage", "GiniIndex", "AveragePopularity", "TailPercentage"]
    test = run("Pop", "small", small | {"metrics": [*theirs, "ShannonEntropy", "GAUC", "Coverage"]}).result["test"]
    assert test["precision@20"] == pytest.approx(test["hit@20"] / 20, abs=1e-4)
    assert test["itemcoverage@20"] == pytest.approx(test["coverage@20"], abs=0.02)
    assert test["averagepopularity@20"] > 10
    assert 0 < test["gauc"] < 1
