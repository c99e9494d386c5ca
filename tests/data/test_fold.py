from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from recbole_newsfb.data.columns import Ragged
from recbole_newsfb.data.log import load_log
from recbole_newsfb.data.period import period_of
from recbole_newsfb.data.protocol import Protocol
from recbole_newsfb.data.times import calendar, moment
from recbole_newsfb.errors import InputError
from recbole_newsfb.host.run import run
from tests.support import DAY, names, prepared, write_log

CLICKS = [
    *[("early", item, time) for item, time in [("a", 10), ("b", 20), ("c", 30)]],
    *[("late", item, time) for item, time in [("a", DAY - 500), ("c", DAY - 400)]],
    *[("across", item, time) for item, time in [("b", DAY - 20), ("a", DAY - 10), ("d", DAY)]],
    *[("test", item, time) for item, time in [("b", DAY + 10), ("e", DAY + 20), ("a", DAY + 30)]],
]
SPLIT = {"test_start": "1970-01-02", "test_period": "1d", "topk": [1], "valid_share": 0.5}


def pairs(loader):
    dataset = loader.dataset
    batch = dataset[:]
    prefixes = ["".join(names(dataset, row[row > 0])) for row in batch["item_id_list"]]
    return sorted(zip(prefixes, names(dataset, batch["item_id"]), strict=True))


def test_whole_sessions_are_split_at_global_times():
    _, train, valid, test = prepared("Pop", write_log("log", CLICKS), **SPLIT | {"valid_share": 0.3})
    assert pairs(train) == [("a", "b"), ("ab", "c")]
    assert pairs(valid) == [("a", "c"), ("b", "a")]
    assert pairs(test) == [("b", "e"), ("be", "a")]


def test_a_click_at_the_cut_is_not_training_data():
    test = prepared("Pop", write_log("log", CLICKS), **SPLIT | {"valid_share": 0})[3].dataset
    counts = dict(zip(names(test, range(test.item_num)), test.item_counts, strict=True))
    assert counts == {"[PAD]": 0, "a": 3, "b": 2, "c": 2, "d": 0, "e": 0}


def test_the_paper_protocol_tests_last_clicks_alone():
    test = prepared("Pop", write_log("log", CLICKS), **SPLIT | {"valid_share": 0, "protocol": "paper"})[3]
    assert pairs(test) == [("be", "a")]


def test_a_target_that_is_not_out_is_a_miss_and_read_articles_are_left_out():
    trainer = run("Pop", write_log("log", CLICKS), SPLIT | {"valid_share": 0, "topk": [4]})
    dataset = trainer.outcome.dataset
    assert [names(dataset, row) for row in trainer.outcome.ranking.items] == [["a", "c", "d", "[PAD]"]] * 2
    assert trainer.result["test"]["hit@4"] == 0.5
    assert trainer.result["cold_share"] == 0.5
    assert trainer.result["slices"]["warm"] == {"cases": 1, "hit@4": 1, "ndcg@4": 1, "mrr@4": 1}


def test_a_published_article_is_a_candidate_before_its_first_click():
    articles = pd.DataFrame({"item_id": ["e", "f"], "published": [DAY, DAY + 15]})
    trainer = run("Pop", write_log("log", CLICKS, articles), SPLIT | {"valid_share": 0, "topk": [5]})
    first, second = (set(names(trainer.outcome.dataset, row)) for row in trainer.outcome.ranking.items)
    assert first == {"a", "c", "d", "e", "[PAD]"}
    assert second == {"a", "c", "d", "f", "[PAD]"}


def test_clicks_seconds_apart_keep_their_order_at_epoch_times():
    start = 1_700_000_000
    clicks = [(session, item, start + time) for session, item, time in reversed(CLICKS)]
    test = prepared(
        "Pop", write_log("log", clicks), **SPLIT | {"valid_share": 0, "test_start": "2023-11-15T22:13:20Z"}
    )[3]
    assert pairs(test) == [("b", "e"), ("be", "a")]


@pytest.mark.parametrize(("signal", "expected"), [("derived", [10, -1]), ("logged", [10, 10])])
def test_a_derived_reading_time_is_unknown_for_the_last_click(signal, expected):
    clicks = pd.DataFrame(CLICKS, columns=["session_id", "item_id", "timestamp"]).assign(dwell=10)
    test = prepared("CARFeedback", write_log("log", clicks, dwell=signal), **SPLIT | {"valid_share": 0})[3]
    assert test.dataset[[1]]["reading_time_list"][0, :2].tolist() == expected


def test_the_customary_recipe_filters_and_takes_the_latest_examples():
    clicks = [(f"s{n}", item, 100 * n + place) for n in range(8) for place, item in enumerate("ab")]
    clicks += [("rare", "a", 900), ("rare", "x", 901)]
    clicks += [(f"t{n}", item, DAY + 10 * n + place) for n in range(3) for place, item in enumerate("anb")]
    recipe = {"min_item_clicks": 2, "drop_unseen": True, "train_fraction": 0.25, "valid_share": 0, "split_by": "end"}
    _, train, _, test = prepared("Pop", write_log("log", clicks), **SPLIT | recipe)
    assert len(train.dataset) == 2
    assert pairs(test) == [("a", "b")] * 3


def test_strays_do_not_make_the_last_day():
    times = np.append(np.arange(0, 10 * DAY, 60), 40 * DAY) * 1000
    assert round(period_of(Protocol(test_period="1d"), times).cut / 1000 / DAY) == 9


def test_times_are_read_in_the_datasets_zone():
    assert moment("at", "2017-10-04", "America/Sao_Paulo") == moment("at", "2017-10-04T03:00Z", "UTC")
    local = calendar(np.array([moment("at", "2017-10-04T02:30Z", "UTC")]), "America/Sao_Paulo")
    assert local.tolist() == [[10, 3, 2, 24, 31]]
    with pytest.raises(InputError, match="not a time"):
        moment("at", "04/10/2017", "UTC")


def test_ragged_lists_agree_with_python_lists():
    random = np.random.default_rng(0)
    lists = [random.integers(1, 9, random.integers(4)).tolist() for _ in range(50)]
    ragged = Ragged.of(np.array([x for row in lists for x in row]), np.array([len(row) for row in lists]))
    chosen = random.integers(-1, 50, 80)
    taken = ragged.take(chosen)
    even = taken.where(taken.values % 2 == 0).padded()
    assert [row[row > 0].tolist() for row in even] == [
        [x for x in lists[n] if x % 2 == 0] * (n >= 0) for n in chosen.tolist()
    ]


def test_models_that_count_get_the_same_fraction_as_those_that_learn():
    train = prepared("Pop", write_log("log", CLICKS), **SPLIT | {"valid_share": 0, "train_fraction": 0.4})[1]
    assert pairs(train) == [("a", "c"), ("b", "a")]
    assert names(train.dataset, train.dataset.known_clicks().item) == ["a", "c", "b", "a"]
    assert train.dataset.item_counts.sum() == 4


def test_splitting_by_the_end_keeps_targets_out_of_training():
    settings = SPLIT | {"split_by": "end", "valid_share": 0.3}
    _, train, valid, test = prepared("Pop", write_log("log", [("late", "b", DAY - 600), *CLICKS]), **settings)
    assert ("b", "a") in pairs(test)  # clicked before the cut, in a session that ends after it
    assert test.dataset.item_counts.sum() == 6
    assert pairs(train) == [("a", "b"), ("ab", "c"), ("b", "a")]
    assert pairs(valid) == [("ba", "c")]


def test_a_back_dated_click_is_dropped_until_its_article_is_known_to_be_out():
    clicks = [(1, "a", 0), (1, "b", 50), (1, "new", 80), (2, "a", 100), (2, "b", 130)]
    clicks += [(3, "new", DAY), (3, "a", DAY + 5), (4, "b", DAY + 10), (4, "new", DAY + 40)]
    settings = {"test_start": "1970-01-02", "valid_share": 0, "topk": 1, "false_gap": "30s"}
    _, train, _, test = prepared("Pop", write_log("stamped", clicks), **settings)
    assert names(train.dataset, train.dataset.known_clicks().item) == ["a", "b", "a", "b"]
    assert names(test.dataset, test.dataset.requests.target) == ["a", "new"]


def test_a_papers_frozen_cases_stay_while_training_loses_the_clicks_that_foretell():
    clicks = [(1, "a", 0), (1, "b", 50), (1, "new", 80), (2, "a", 100), (2, "b", 130), (3, "a", 200), (3, "gone", 230)]
    clicks += [(4, "b", DAY), (4, "new", DAY + 30)]
    name = write_log("stamped", clicks)
    settings = {"test_start": "1970-01-02", "valid_share": 0, "topk": 1, "protocol": "paper"}
    settings["protocols"] = {"news": {"false_gap": "30s"}}
    for track, trained in [("frozen", "a b a b a"), ("live", "a b new a b a gone")]:
        _, train, _, test = prepared("Pop", name, **settings, track=track)
        assert names(train.dataset, train.dataset.known_clicks().item) == trained.split()
        assert names(test.dataset, test.dataset.requests.target) == ["new"]
        assert test.dataset.item_num - 1 == 4


@pytest.mark.parametrize("others", [["device"], ["device", "region", "referrer", "os", "environment"]])
def test_country_is_context_unless_five_other_fields_are(others):
    clicks = pd.DataFrame({"session_id": "s", "item_id": ["a", "b"], "timestamp": [0, 9], "country": "no"})
    log = load_log(Path("atomic_files", write_log("d", clicks.assign(**dict.fromkeys(others, "x")))))
    assert list(log.contexts) == [*others, "country"][:5]
