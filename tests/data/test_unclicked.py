"""A feed that shows one article at a time has its skips in lists of their own."""

from io import StringIO

import pandas as pd
import pytest

from recbole_newsfb import from_frames
from tests.support import names, prepared

# Each row is a list of one, but for those that share an impression_id. The cut is at minute 100.
ROWS = """reader_id,impression_id,article_id,minute,clicked
sue,0,e,0,1
ann,1,a,0,0
ann,2,b,1,0
bob,3,c,2,0
ann,4,d,3,1
ann,5,e,3,0
bob,6,a,4,1
bob,7,b,5,1
ann,8,c,101,1
ann,9,a,101,0
bob,10,e,102,0
"""
PAIR = "eve,11,d,6,1\neve,11,c,6,0\n"
SPLIT = {"protocol": "impression", "test_start": "2024-03-04T01:40Z", "test_period": "1h", "valid_share": 0}


def loaders(model, rows=ROWS, **settings):
    rows = pd.read_csv(StringIO(rows))
    rows["time"] = pd.Timestamp("2024-03-04", tz="UTC") + pd.to_timedelta(rows.pop("minute"), unit="min")
    from_frames(rows, name="feed")
    return prepared(model, "feed", **SPLIT, **settings)[1:]


def learned(train):
    (batch,) = train
    return sorted(map("{}{:.0f}".format, names(train.dataset, batch["item_id"]), batch["label"]))


@pytest.mark.parametrize("model", ["DUMN", "DIN", "FM"])
def test_click_models_learn_the_logged_rows_and_no_stand_ins(model):
    train, _, _ = loaders(model)
    assert learned(train) == ["a0", "a1", "b0", "b1", "c0", "d1", "e0", "e1"]
    assert "negative_items" not in next(iter(train))


def test_only_a_click_with_a_skip_beside_it_gets_a_negative():
    assert learned(loaders("FM", ROWS + PAIR)[0]) == ["a0", "a1", "b0", "b1", "c0", "c0", "d1", "d1", "e0", "e1"]


def test_other_models_set_a_click_against_its_readers_earlier_skips():
    train, _, _ = loaders("CARFeedback", ROWS + "eve,12,f,1,0\n" + PAIR, shuffle=False)
    (batch,) = train
    drawn = ["".join(sorted(set(names(train.dataset, row)))) for row in batch["negative_items"]]
    assert sorted(zip(names(train.dataset, batch["item_id"]), drawn, strict=True))[:4] == [
        ("a", "c"),
        ("b", "c"),
        ("d", "ab"),  # e was shown at the same moment
        ("d", "c"),
    ]


def test_a_row_never_sees_another_of_the_same_moment():
    dataset = loaders("DUMN", track="live")[2].dataset
    batch = dataset[:]
    for field, expected in [("item_id_list", ["d", "d", "ab"]), ("unclick_list", ["abe", "abe", "c"])]:
        assert ["".join(names(dataset, row[row > 0])) for row in batch[field]] == expected
