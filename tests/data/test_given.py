"""A split that came with the data is the split."""

from io import StringIO

import numpy as np
import pandas as pd
import pytest

from recbole_newsfb import Recommender, from_frames
from recbole_newsfb.cli import newsfb
from recbole_newsfb.errors import InputError
from recbole_newsfb.host.run import run
from tests.convert.fixtures import unpack
from tests.support import names, prepared

T = 1_709_546_400
ONE = {"topk": [1]}


def walks(first, count):
    """Sessions of four clicks. Each lasts until the next has begun, and article k is followed by k + 1, of 10."""
    rows = [(s - first, (s + k) % 10, T + 864 * s + 300 * k) for s in range(first, first + count) for k in range(4)]
    return pd.DataFrame(rows, columns=["session_id", "article_id", "time"])


TIMED = {"train": walks(0, 60), "valid": walks(60, 7), "test": walks(67, 5)}
KINDS = {
    "timed": TIMED,
    "untimed": {part: rows.drop(columns="time") for part, rows in TIMED.items()},
    "overlapping": {"train": walks(0, 60), "valid": walks(20, 7), "test": walks(10, 5)},
}


def sessions_of(loader):
    dataset = loader.dataset
    return sorted(dataset.fold.log.sessions.raw(dataset.requests.session))


@pytest.mark.parametrize("kind", KINDS)
def test_each_part_is_used_whole(kind):
    from_frames(name="mine", **KINDS[kind])
    trainer, train, valid, test = prepared("Pop", "mine", **ONE)
    assert trainer.config.protocol == "given"
    assert sessions_of(train) == sorted([f"train/{n}" if n < 7 else str(n) for n in range(60)] * 3)
    assert sessions_of(valid) == sorted([f"valid/{n}" for n in range(7)] * 3)
    assert sessions_of(test) == sorted([f"test/{n}" for n in range(5)] * 3)
    assert len(prepared("Pop", "mine", valid_share=0, **ONE)[1].dataset) == 67 * 3


def test_without_a_validation_part_the_end_of_training_validates():
    from_frames(name="mine", train=KINDS["untimed"]["train"], test=KINDS["untimed"]["test"])
    _, train, valid, test = prepared("Pop", "mine", **ONE)
    assert len(valid.dataset) == len(test.dataset) == 5 * 3
    assert max(train.dataset.requests.time) < min(valid.dataset.requests.time)
    assert set(sessions_of(valid)) == set(map(str, range(55, 60)))


def test_a_model_learns_the_order_of_rows_and_sees_no_reading_time(capsys):
    from_frames(name="mine", **KINDS["untimed"])
    assert run("Markov", "mine", ONE).result["test"]["hit@1"] == 1
    batch = prepared("CARFeedback", "mine", **ONE)[1].dataset[:]
    assert (batch["reading_time_list"] == -1).all() and len(batch["click_calendar_list"][:, 0].unique(dim=0)) == 1
    newsfb.main(["describe", "mine"])
    assert "given, fold 1: 0.0% of 15 test cases" in capsys.readouterr().out


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("protocol", ["given", "recbole"])
def test_a_model_says_when_it_has_no_click_times(kind, protocol, caplog):
    from_frames(name="mine", **KINDS[kind])
    model = prepared("CARFeedback", "mine", protocol=protocol, **ONE)[0].model
    assert model.use_click_time == (kind != "untimed")
    assert ("click times" in caplog.text) == (kind == "untimed")


def test_an_export_from_untimed_clicks_is_built_without_click_times_too():
    from_frames(name="mine", **KINDS["untimed"])
    run("CARFeedback", "mine", ONE | {"epochs": 1, "export_dir": "export"})
    assert len(Recommender.load("export").recommend(["1"], k=3)) == 3


@pytest.mark.parametrize(
    ("kind", "settings", "message"),
    [
        ("timed", {"test_period": "1h"}, "test_period cannot move"),
        ("timed", {"valid_share": 0.2}, "its own validation set"),
        ("timed", {"folds": 2}, "has one fold"),
        ("timed", {"split_by": "end"}, "does not apply"),
        ("untimed", {"track": "live"}, "live track needs true times"),
        ("overlapping", {"protocol": "news"}, "'news' needs true times"),
    ],
)
def test_what_would_not_be_the_given_split_is_refused(kind, settings, message):
    from_frames(name="mine", **KINDS[kind])
    with pytest.raises(InputError, match=message):
        prepared("Pop", "mine", **ONE | settings)


def test_a_publishers_validation_set_validates_where_there_is_a_test_set(tmp_path):
    def behaviors(day, count):
        return "".join(f"{n}\tU{n}\t11/{day}/2019 1:00:{n:02} PM\t\tN1-1 N2-1 N3-0\n" for n in range(count))

    days = {"train": (9, 30), "dev": (15, 7), "test": (16, 4)}
    unpack({f"{part}/behaviors.tsv": behaviors(*size) for part, size in days.items()}, tmp_path)
    newsfb.main(["convert", "mind", *days])
    loaders = prepared("Pop", "mind", protocol="impression")[1:]
    assert [len(loader.dataset) for loader in loaders] == [2 * 30, 7, 4]
    newsfb.main(["convert", "mind", "train", "dev"])
    assert len(prepared("Pop", "mind", protocol="impression")[3].dataset) == 7


def test_a_lone_clicks_reading_time_does_not_tell_that_it_stayed_alone():
    text = "session_id,article_id,clicked,dwell,impression_id\ns,a,1,7,1\ns,b,1,9,2\nt,a,1,8,1\nt,b,0,0,2\n"
    rows = pd.read_csv(StringIO(text))
    from_frames(name="mine", train=rows, valid=rows, test=rows)
    dataset = prepared("Pop", "mine", protocol="impression")[3].dataset
    assert names(dataset, dataset.fold.clicks.item) == list("ab" * 3 + "a" * 3)
    assert np.array_equal(dataset.fold.clicks.dwell, [7, 9] * 3 + [8] * 3)
