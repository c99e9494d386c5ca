"""Logs with a row for each article shown."""

from io import StringIO

import pandas as pd
import pytest

from recbole_newsfb.errors import InputError
from tests.convert.results import converted

T = 1_709_546_400
ROWS = pd.read_csv(
    StringIO("""reader_id,impression_id,article_id,time,clicked,liked,disliked,dwell
u,1,a,0,0,0,1,0
u,1,b,0,0,0,0,0
u,1,c,0,0,0,0,0
u,1,b,5,1,1,0,20
u,2,d,60,1,0,0,30
u,2,d,60,1,0,0,30
u,2,a,60,0,0,0,0
u,3,e,90,0,0,0,0
v,1,e,10,1,0,0,40
v,1,a,10,0,0,0,0
""")
).assign(time=lambda rows: rows.time + T)
FLAGS = ["clicked", "liked", "disliked"]


def result_of(rows, folder, **options):
    return converted("log", {"a.csv": rows.to_csv(index=False)}, folder, **options)


def test_rows_become_lists_clicks_and_feedback(tmp_path):
    result = result_of(ROWS, tmp_path)
    assert result.sessions() == {"u": "b d"}
    assert [result.inter[name] for name in ("timestamp", "dwell", "impression")] == [
        ["5", "60"],
        ["20", "30"],
        ["0", "2"],
    ]
    lists = result.parquet("impressions")
    assert ["".join(result.ids(shown)) for shown in lists["shown"]] == ["abc", "ea", "da", "e"]
    assert lists["clicked"] == [[False, True, False], [True, False], [True, False], [False]]
    assert (lists["impression_id"], lists["session_id"]) == (["1", "1", "2", "3"], ["u", "v", "u", "u"])
    assert (lists["timestamp"], lists["dwell"]) == ([0, 10, 60, 90], [20, 40, 30, None])
    feedback = result.parquet("feedback")
    assert (result.ids(feedback["item"]), feedback["liked"], feedback["timestamp"]) == (
        ["a", "b"],
        [False, True],
        [0, 5],
    )
    assert result.manifest["dropped"] == {"not_clicked": 5, "one_click_session": 1, "repeated_row": 2}
    assert "impression" in result.config["protocols"]


def test_without_impression_ids_each_row_is_a_list(tmp_path):
    result = result_of(ROWS.drop(columns="impression_id"), tmp_path)
    assert [len(shown) for shown in result.parquet("impressions")["shown"]] == [1] * 9
    assert result_of(ROWS.drop(columns="impression_id")[::-1], tmp_path / "reversed").data() == result.data()


@pytest.mark.parametrize(("no", "yes"), [(False, True), ("NO", "Yes"), (0.0, 1.0), ("f", "t"), ("", 1)])
def test_other_spellings_of_yes_and_no(tmp_path, no, yes):
    spelt = ROWS.assign(**{name: ROWS[name].map({0: no, 1: yes}) for name in FLAGS})
    assert result_of(spelt, tmp_path).data() == result_of(ROWS, tmp_path / "clean").data()


def test_a_session_does_not_depend_on_which_lists_were_clicked(tmp_path):
    def sessions(last):
        rows = {"reader_id": "u", "article_id": list("abcd"), "time": [T, T + 5, T + 9000, T + 9005]}
        return result_of(pd.DataFrame(rows | {"clicked": [1, 1, *last]}), tmp_path).parquet("impressions")["session_id"]

    assert sessions([0, 0]) == sessions([0, 1]) == sessions([1, 1]) == ["u", "u", "u#2", "u#2"]


def test_recboles_own_layout_needs_no_options(tmp_path):
    text = "user_id:token\titem_id:token\tlabel:float\ttimestamp:float\n"
    text += "".join(f"u\t{item}\t{label}\t{T}\n" for item, label in zip("abc", [1, 0, 1], strict=True))
    result = converted("log", {"a.tsv": text}, tmp_path)
    assert sorted(result.inter["item_id"]) == ["a", "c"] and result.manifest["impressions"] == 3


def test_a_log_of_clicks_may_have_likes_and_a_label_of_another_kind(tmp_path):
    result = result_of(ROWS[ROWS.clicked == 1].drop(columns="clicked").assign(label="teaser"), tmp_path)
    assert (result.manifest["feedback"], result.manifest["impressions"]) == (1, 0)
    assert result.manifest["ignored_columns"] == ["impression_id", "label"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"clicked": [1, 0, 2, *[0] * 7]}, "line 4: clicked '2' is neither 1 nor 0"),
        ({"clicked": [1, 0, None, *[0] * 7]}, "line 4: clicked is missing"),
        ({"clicked": 0}, "No row of the log is clicked"),
        ({"liked": -1}, "line 2: liked '-1' is neither"),
        ({"shown": "a b"}, "both shown and clicked"),
        ({"dwell": ROWS.dwell * 1000}, "--dwell-in-ms"),
    ],
)
def test_what_is_unclear_is_refused(tmp_path, change, message):
    with pytest.raises(InputError, match=message):
        result_of(ROWS.assign(**change), tmp_path)


def test_files_with_and_without_clicked_do_not_mix(tmp_path):
    with pytest.raises(InputError, match="a.csv has a column clicked, and .*b.csv has none"):
        converted("log", {"a.csv": ROWS.to_csv(), "b.csv": ROWS.drop(columns="clicked").to_csv()}, tmp_path)
