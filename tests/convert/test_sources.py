"""Each publisher's traps, on a few rows whose result is worked out by hand."""

import json
import pickle
from datetime import datetime

import numpy as np
import pandas as pd
import pytest

from recbole_newsfb.convert.layout import caveat
from recbole_newsfb.errors import InputError
from tests.convert.results import converted

T = 1_506_826_800  # epoch seconds
HOUR = 3600


def globo_clicks(*rows):
    """Rows of (session, article, seconds), in version 1's columns."""
    header = "user_id,session_id,session_start,session_size,click_article_id,click_timestamp\n"
    return header + "".join(f"5,{session},0,9,{article},{(T + at) * 1000}\n" for session, article, at in rows)


GLOBO = {
    "clicks/clicks/clicks_hour_000.csv": globo_clicks((1, 0, 0), (1, 1, 100), (1, 2, 1800), (1, 3, 1830)),
    "clicks/clicks/clicks_hour_001.csv": globo_clicks((2, 0, 4000), (2, 1, 5790), (2, 2, 5820)),
    "clicks/clicks/clicks_hour_100.csv": globo_clicks(),
    "clicks_sample.csv": globo_clicks((1, 0, 0), (1, 1, 100)),
}


def test_globo_cuts_thirty_minutes_after_the_first_click(tmp_path):
    result = converted("globo", GLOBO, tmp_path)
    assert result.sessions() == {"1": "0 1", "1#2": "2 3", "2": "0 1"}
    assert result.inter["dwell"] == ["100", "", "", "", "1790", ""]
    assert result.manifest["dropped"] == {"one_click_session": 1}
    assert result.manifest["history"] == 0  # the click left alone has a made-up time
    assert result.manifest["signals"]["dwell"] == "derived"


@pytest.mark.parametrize(
    ("rule", "minutes", "sessions"),
    [("provider", 30, {"1": "0 1 2 3", "2": "0 1 2"}), ("idle", 29, {"1": "0 1 2 3", "2#2": "1 2"})],
)
def test_other_session_rules(tmp_path, rule, minutes, sessions):
    assert converted("globo", GLOBO, tmp_path, sessions=rule, minutes=minutes).sessions() == sessions


def test_globo_metadata_that_lacks_many_articles_is_used_only_with_drop_unlisted(tmp_path):
    files = {"clicks_hour_000.csv": globo_clicks(*((1, article, article) for article in range(150)))}
    files["articles_metadata.csv"] = f"article_id,category_id,created_at_ts\n0,7,{T}000\n"
    manifest = converted("globo", files, tmp_path).manifest
    assert manifest["signals"]["category"] == "absent"
    assert (manifest["dropped"], manifest["dropped_other"]) == ({}, {"partial_metadata": 1})
    runs = [{"track": track, "false_gap": gap} for track in ("frozen", "live") for gap in (None, "30s")]
    remarks = [caveat(manifest, run) for run in runs]
    assert remarks == [" (back-dated clicks inflate these figures: convert with the metadata)", "", "", ""]


def test_globo_publish_times_gain_three_hours_and_earlier_clicks_go(tmp_path):
    rows = [(0, -3 * HOUR), (1, -3 * HOUR + 101), (2, -4 * HOUR), (9, 0)]
    metadata = "article_id,category_id,created_at_ts,publisher_id,words_count\n"
    metadata += "".join(f"{article},7,{(T + at) * 1000},0,50\n" for article, at in rows)
    matrix = np.arange(20, dtype=np.float32).reshape(10, 2)
    files = GLOBO | {"articles_metadata.csv": metadata, "articles_embeddings.pickle": pickle.dumps(matrix, 2)}
    result = converted("globo", files, tmp_path, drop_unlisted=True)
    assert result.sessions() == {"2": "0 1"}
    assert result.manifest["dropped"] == {"before_publication": 1, "one_click_session": 3, "unlisted_article": 1}
    assert result.manifest["time_origin"] == T + 4000
    assert result.item["published"] == ["-4000", "-3899", "-7600", "6800"]
    assert np.array_equal(np.load(result.folder / "content.npy"), matrix[[0, 1, 2, 9]])


def test_globo_embeddings_cannot_run_code(tmp_path):
    class Writes:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    with pytest.raises(InputError, match="asks to run"):
        converted("globo", GLOBO | {"articles_embeddings.pickle": pickle.dumps(Writes())}, tmp_path)
    assert not (tmp_path / "ran").exists()


def adressa(*events):
    return "".join(json.dumps({"userId": "cx:1", **event, "time": T + event["time"]}) + "\n" for event in events)


ADRESSA = {
    "one_week/20170101": adressa(
        {"time": -5, "sessionStart": True, "url": "http://adressa.no"},
        {"time": 0, "id": "a", "activeTime": 10, "title": "First", "category1": "nyheter|by", "author": ["x"]},
        {"time": 5, "id": "a", "keywords": "Ola Nordmann, Røros"},
        {"time": 10, "id": "a", "activeTime": 5, "title": "Changed", "publishtime": "2017-10-01T02:00:00.000Z"},
        {"time": 60, "id": "b", "publishtime": "2018-01-01T00:00:00.000Z", "author": "x", "sessionStart": True},
    ),
    "one_week/20170102": adressa(
        {"time": 90, "id": "a"},
        {"time": 99, "documentId": "c", "title": None, "canonicalUrl": "http://www.adressa.no/sport/2017/x.ece"},
    ),
}


def test_adressa(tmp_path):
    result = converted("adressa", ADRESSA, tmp_path)
    assert result.sessions() == {"cx:1": "a b a c"}  # the protocol drops it, for its repeat
    assert result.inter["dwell"] == ["15", "", "", ""]
    assert result.item == {
        "item_id": ["a", "b", "c"],
        "category": ["nyheter", "", "sport"],
        "subcategory": ["by", "", ""],
        "published": ["-3600", "60", ""],
        "title": ["First", "", ""],
        "entities": ["Ola_Nordmann Røros", "", ""],
    }
    assert result.manifest["dropped"] == {"not_an_article": 1, "reload": 2}
    assert "folds" not in result.config["protocols"]["paper"]
    assert list(converted("adressa", ADRESSA, tmp_path, sessions="provider").sessions().values()) == ["b a c"]


MIND = {
    "MINDsmall_train/behaviors.tsv": (
        "1\tU1\t11/9/2019 12:00:10 PM\tN8 N9 N8\tN3-1 N2-0 N1-1\n2\tU2\t11/9/2019 12:00:10 AM\t\tN2-1 N4-0\n"
    ),
    "MINDsmall_train/news.tsv": (
        'N1\tnews\tus\t"Unclosed quote\t\tu\t[]\t[]\nN2\tsports\tgolf\tNA\tSome text\tu\t'
        '[{"Label": "Q9", "WikidataId": "Q7"}]\t[{"WikidataId": "Q3"}, {"WikidataId": "Q7"}]\n'
    ),
    "MINDsmall_dev/behaviors.tsv": "U1\t11/10/2019 1:00:10 PM\tN8 N9 N8\tN4-1 N5-1\n",  # the early layout
    "MINDlarge_test/behaviors.tsv": "1\tU1\t11/11/2019 12:00:10 AM\tN8 N9 N8 N3 N6\tN5 N1\n",
}


def test_mind(tmp_path):
    result = converted("mind", MIND, tmp_path)
    assert result.sessions() == {"train-1": "N3 N1", "valid-1": "N4 N5"}
    assert result.inter["timestamp"] == ["43200", "43200", "133200", "133200"]
    assert result.inter["impression"] == ["1", "1", "2", "2"]
    assert result.item["title"][:2] == ["%22Unclosed quote", "%4EA"]
    assert (result.item["abstract"][:2], result.item["entities"][:2]) == (["", "Some text"], ["", "Q7 Q3"])
    assert result.item["published"][:4] == ["43200", "0", "43200", "0"]
    lists = result.parquet("impressions")
    assert [result.ids(shown) for shown in lists["shown"]] == [
        ["N2", "N4"],
        ["N3", "N2", "N1"],
        ["N4", "N5"],
        ["N5", "N1"],
    ]
    assert lists["clicked"] == [[True, False], [True, False, True], [True, True], None]
    assert (lists["split"], lists["position"]) == (["train", "train", "valid", "test"], [1, 0, 0, 0])
    assert result.manifest["signals"]["dwell"] == "absent"


def test_mind_history_of_the_test_split_stays_out_of_the_training_week(tmp_path):
    result = converted("mind", MIND, tmp_path)
    history = result.parquet("history")
    assert result.ids(history["item"]) == ["N8", "N9", "N8", "N6", "N2"]
    assert history["timestamp"] == [-3, -2, -1, 172_799.999, 0]


def test_dropping_unlisted_articles_keeps_lists_and_labels_in_step(tmp_path):
    news = "".join(f"N{number}\tc\ts\tTitle\n" for number in (1, 3, 4))
    result = converted("mind", MIND | {"MINDsmall_train/news.tsv": news}, tmp_path, drop_unlisted=True)
    lists = result.parquet("impressions")
    assert [result.ids(shown) for shown in lists["shown"]] == [["N4"], ["N3", "N1"], ["N4"], ["N1"]]
    assert lists["clicked"] == [[False], [True, True], [True], None]


def test_yoochoose(tmp_path):
    clicks = [(1, 2, 7, "S"), (1, 0, 7, "0"), (2, 3, 7, "4"), (1, 1, 8, "2053060736"), (2, 9, 7, "5")]
    files = {
        "yoochoose-clicks.dat": "".join(f"{s},2014-04-07T10:51:0{t}.277Z,{i},{c}\r\n" for s, t, i, c in clicks),
        "yoochoose-buys.dat": "2,2014-04-07T10:52:00.000Z,7,1046,1\n",
        "yoochoose-test.dat": "3,2014-04-07T10:51:09.277Z,7,0\n" * 2,
    }
    result = converted("yoochoose", files, tmp_path)
    assert result.sessions() == {"1": "7 8 7", "2": "7 7"}
    assert result.inter["timestamp"] == ["0.277", "1.277", "2.277", "3.277", "9.277"]
    assert result.inter["referrer"] == ["", "2053060736", "S", "4", "5"]
    assert result.item["category"] == ["4", ""]
    buys = {"session_id": ["2"], "reader_id": [None], "item": [0], "timestamp": [60], "liked": [True]}
    assert result.parquet("feedback") == buys


def test_30music(tmp_path):
    plays = '{"id":4,"playstart":0,"playtime":0,"playratio":null},{"id":3,"playstart":0,"playtime":200}'
    plays += ',{"id":4,"playstart":200,"playtime":-1}'
    user = '"subjects":[{"type":"user","id":1}]'
    track = 'track\t3\t-1\t{"name":"A+B/_/S%C3%B8ng"}\t{"artists":[{"type":"person","id":6}],"albums":[{"id":2}]}\n'
    files = {
        "relations/sessions.idomaar": f'event.session\t7\t{T}\t{{"numtracks":3}} {{{user},"objects":[{plays}]}}\n',
        "relations/love.idomaar": f'preference\t1\t-1\t{{"value": "love"}}   {{{user}, "objects":[{{"id":3}}]}}\n',
        "entities/tracks.idomaar": track * 2,
    }
    result = converted("30music", files, tmp_path)
    assert result.sessions() == {"7": "4 3 4"}
    assert result.inter["dwell"] == ["0", "200", ""]
    assert result.item == {"item_id": ["3", "4"], "category": ["6", ""], "title": ["A B - Søng", ""]}
    assert result.parquet("feedback")["timestamp"] == [201]  # untimed, so after everything


def test_ebnerd(tmp_path):
    def at(day, minute):
        return datetime(2023, 5, day, 7, minute)

    def behaviors(*rows):
        names = ["impression_id", "impression_time", "article_ids_inview", "article_ids_clicked", "next_read_time"]
        return pd.DataFrame(rows, columns=names).assign(user_id=1, session_id=1, read_time=999.0).to_parquet()

    def history(articles, times):
        row = {"article_id_fixed": articles, "impression_time_fixed": times, "read_time_fixed": [3.0] * len(times)}
        return pd.DataFrame([{"user_id": 1} | row]).to_parquet()

    files = {
        "train/behaviors.parquet": behaviors((8, at(18, 2), [3, 2], [2, 2], 20.0), (9, at(18, 0), [1, 2], [1], 10.0)),
        "validation/behaviors.parquet": behaviors((4, at(25, 0), [3, 4, 5], [5, 3], 30.0)),
        "train/history.parquet": history([9], [at(17, 0)]),
        "validation/history.parquet": history([9, 1, 2, 7], [at(17, 0), at(18, 1), at(18, 3), at(19, 0)]),
    }
    articles = {"article_id": [1, 2], "subtitle": ["Kort fortalt", ""], "ner_clusters": [[], ["Ribe Å", "Ribe"]]}
    result = converted("ebnerd", files | {"articles.parquet": pd.DataFrame(articles).to_parquet()}, tmp_path)
    assert (result.item["abstract"][:2], result.item["entities"][:2]) == (["Kort fortalt", ""], ["", "Ribe_Å Ribe"])
    assert result.sessions() == {"train-1": "1 2", "valid-1": "5 3"}
    assert result.inter["dwell"] == ["10", "20", "", ""]
    assert result.parquet("impressions")["clicked"] == [[True, False], [False, True], [True, False, True]]
    earlier = result.parquet("history")
    assert (result.ids(earlier["item"]), earlier["timestamp"]) == (["9", "7"], [-86_400, 86_400])


@pytest.mark.parametrize(
    ("source", "files", "message"),
    [
        ("globo", {"clicks_hour_000.csv": "user_id,session_id\n"}, r"000.csv, line 1: no column click_article_id"),
        ("globo", {"clicks_hour_000.csv": globo_clicks((1, 0, 0)) + "\n5,1,0,9,x,1\n"}, r"000.csv, line 4: .*'x'"),
        ("globo", {"clicks_hour_000.csv": globo_clicks((1, 0, -T))}, "line 2: 0 is not a time"),
        ("adressa", {"20170101": adressa({"time": 0}) * 40 + '{"time": 15'}, "20170101, line 41: "),
        ("adressa", {"20170101": adressa({"time": 0})}, "holds no click"),
        ("mind", {"train/behaviors.tsv": "1\tU1\t13/9/2019 1:00:00 PM\t\tN1-1\n"}, "line 1: .* is not a time"),
        ("mind", {"train/behaviors.tsv": "1\tU1\t1/9/2019 1:00:00 PM\t\tN1-1 N2"}, "line 1: only some"),
        ("yoochoose", {"yoochoose-clicks.dat": "1,2014-04-07T10:51:09.277Z,7,0\n1,2014-04"}, "dat, line 2: "),
        ("30music", {"sessions.idomaar": "event.session\t7\n"}, "line 1: a field is missing"),
        ("ebnerd", {"train/behaviors.parquet": pd.DataFrame({"a": [1]}).to_parquet()}, "no column impression_id"),
        ("ebnerd", {"train/behaviors.parquet": b"PAR1 cut"}, "behaviors.parquet is cut off"),
    ],
)
def test_a_bad_file_is_named_with_its_line(tmp_path, source, files, message):
    with pytest.raises(InputError, match=message):
        converted(source, files, tmp_path)
