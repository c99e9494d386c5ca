import gzip
import json
import random
from datetime import datetime, timezone
from io import StringIO

import pandas as pd
import pyarrow as pa
import pytest

from recbole_newsfb.convert.tables import read_articles, read_clicks
from recbole_newsfb.convert.times import parse_time, parse_times
from recbole_newsfb.convert.tokens import escape, unescape
from recbole_newsfb.errors import InputError
from tests.convert.results import converted

CLICKS = """session_id,article_id,time,dwell,shown
s1,007,2024-03-04 10:00:00,12.5,007 7 9
s1,7,2024-03-04 10:05:00,1234.5,9
s2,9,2024-03-14 13:00:00,3,
s2,007,2024-03-14 13:01:30,,007 7
"""
FRAME = pd.read_csv(StringIO(CLICKS), dtype={"article_id": str, "shown": str}, parse_dates=["time"])
LISTED = FRAME.assign(shown=FRAME.shown.str.split())
T = 1_709_546_400_000  # 2024-03-04 10:00 UTC
AWKWARD = ["NA", "null", "007", "7", "7.0", "a b", " lead", '"q', "a\tb", "a\nb", "100%", "%41", "[PAD]", "新闻", "a,b"]


def test_a_clean_log(tmp_path):
    result = converted("log", {"clicks.csv": CLICKS}, tmp_path)
    assert result.inter == {
        "session_id": ["s1", "s1", "s2", "s2"],
        "item_id": ["007", "7", "9", "007"],
        "timestamp": ["0", "300", "874800", "874890"],
        "dwell": ["12.5", "1234.5", "3", ""],
        "impression": ["0", "1", "", "2"],
    }
    lists = result.parquet("impressions")
    assert [result.ids(shown) for shown in lists["shown"]] == [["007", "7", "9"], ["9", "7"], ["007", "7"]]
    assert lists["clicked"] == [[True, False, False], [False, True], [True, False]]
    assert result.manifest["repaired"] == {"clicked_article_added_to_its_list": 1}


@pytest.mark.parametrize(
    "files",
    [
        {"a.csv": "\ufeffClicks in March\r\n\r\n" + CLICKS.replace("\n", "\r\n\r\n") + ",,,,\r\n  \r\n"},
        {"a.csv": CLICKS.replace(",", ";").replace(".", ",").replace("1234", "1.234")},
        {"a.csv": CLICKS.replace(",", ", ").replace("article_id", "Article ID").replace("s1, 7", "s1 , 7")},
        {"a.tsv": FRAME.iloc[::-1, ::-1].to_csv(sep="\t", date_format="%d/%m/%Y %H:%M:%S")},
        {"a.csv": FRAME.to_csv(quoting=1, date_format="%m/%d/%Y %I:%M:%S %p")},
        {"a.csv": FRAME.to_csv(date_format="%Y-%m-%d %H:%M:%S UTC").replace("007 7 9", "007  7 9")},
        {"a.csv": LISTED.to_csv()},
        {"a.csv": FRAME.assign(shown=FRAME.shown.str.replace(" ", "|")).to_csv()},
        {"a.csv": FRAME.assign(shown=LISTED.shown.map(json.dumps, "ignore")).to_csv()},
        {"a.jsonl": LISTED.to_json(orient="records", lines=True).replace('"9"', "9")},
        {"a.jsonl": "\n".join(json.dumps(row, default=str) for row in LISTED.to_dict("records"))},
        {"a.parquet": LISTED.astype({"session_id": "category"}).to_parquet()},
        {"1/part.csv.gz": gzip.compress(FRAME[:3].to_csv().encode()), "2/part.parquet": LISTED[3:].to_parquet()},
        {"a.csv": CLICKS, "b.csv": CLICKS.splitlines()[0]},
    ],
)
def test_other_spellings_give_the_same_result(tmp_path, files):
    assert converted("log", files, tmp_path).data() == converted("log", {"a.csv": CLICKS}, tmp_path / "clean").data()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("article_id", "articel_id", r"line 1: no column article_id .*Did you mean 'articel_id'.*--column"),
        ("session_id", "visit", "no column session_id or reader_id"),
        ("dwell", "Time", "two columns are time"),
        ("s2,9", "\n\ns2,", "line 6: article_id is missing"),
        ("s2,9", 's2,"9', "line 4: unexpected end of data"),
        ("s2,9", "s2,1.23457E+15", "line 4: .* a spreadsheet has rounded"),
        ("s2,9,", "s2,9,x,", "line 4: 6 fields"),
        ("03-14 13:01", "13-14 13:01", "line 5: time '2024-13-14 13:01:30' is not a time"),
        ("1234.5", '"1,234"', "line 3: dwell '1,234' may have a thousands separator"),
        ("1234.5", "-1", "line 3: dwell '-1' is negative"),
        ("s2", "\udce6", "line 4: not UTF-8"),
    ],
)
def test_a_fault_is_named(tmp_path, old, new, message):
    with pytest.raises(InputError, match=f"a.csv.*{message}"):
        converted("log", {"a.csv": CLICKS.replace(old, new).encode(errors="surrogateescape")}, tmp_path)


def test_readers_sessions_end_at_a_pause_and_lone_clicks_become_history(tmp_path):
    rows = [("a", 0), ("a", 5), ("b", 20), ("a", 25), ("c", 50), ("d", 80), ("e", 200), ("f", 201)]
    text = "User,Page,When\n" + "".join(f"u,{page},{T // 1000 + minute * 60}\n" for page, minute in rows)
    columns = {"user": "reader_id", "page": "article_id", "when": "time"}
    result = converted("log", {"a.csv": text}, tmp_path, columns=columns)
    assert result.sessions() == {"u": "a b c", "u#3": "e f"}
    assert result.inter["dwell"] == ["1200", "300", "", "60", ""]
    assert result.manifest["dropped"] == {"one_click_session": 1, "reload": 1, "reread": 1}
    assert result.ids(result.parquet("history")["item"]) == ["d"]
    kept = converted("log", {"a.csv": text}, tmp_path, columns=columns, keep_repeats=True)
    assert kept.sessions()["u"] == "a a b a c" and kept.config["repeats"]
    with pytest.raises(InputError, match="dwell=secs: no table has that column"):
        converted("log", {"a.csv": text}, tmp_path, columns=columns | {"secs": "dwell"})


def test_a_row_sent_twice_does_not_double_its_reading_time(tmp_path):
    assert converted("log", {"a.csv": CLICKS, "b.csv": CLICKS}, tmp_path).inter["dwell"][0] == "12.5"


def test_readers_who_share_a_session_id_stay_apart(tmp_path):
    rows = [("x", 1, "a"), ("y", 1, "b"), ("x", 1, "c"), ("y", 1, "d"), ("", 2, "e"), ("x", 2, "f")]
    text = "reader_id,session_id,article_id,time\n" + "".join(
        f"{r},{s},{a},{T + n}\n" for n, (r, s, a) in enumerate(rows)
    )
    assert converted("log", {"a.csv": text}, tmp_path).sessions() == {"x/1": "a c", "y/1": "b d", "2": "e f"}


def test_what_would_mislead_is_refused(tmp_path):
    with pytest.raises(InputError, match="order is unknown"):
        converted("log", {"a.csv": FRAME.to_csv(date_format="%Y-%m-%d")}, tmp_path)
    in_ms = {"a.csv": FRAME.assign(dwell=FRAME.dwell * 1000).to_csv()}
    with pytest.raises(InputError, match="--dwell-in-ms"):
        converted("log", in_ms, tmp_path)
    assert converted("log", in_ms, tmp_path, dwell_in_ms=True).inter["dwell"][0] == "12.5"
    for table, message in [
        ("article_id\nx\n", "lists no clicked article"),
        ('article_id,category,title\n7,a,"Open\n9,b,Closed"\n', "line 2: a quote .* swallowed"),
    ]:
        with pytest.raises(InputError, match=message):
            converted("log", {"a.csv": CLICKS, "articles.csv": table}, tmp_path)


def test_the_table_of_articles(tmp_path):
    table = 'article_id\tpublished\tcategory\ttitle\twords\n7\t2024-03-04T11:00\tSport\t"Open\t1,200\n'
    table += '9\t2024-03-05\tsport \t"So" it is\t\n'
    table += "007\t2024-03-04T11:30\tSport\tCafe\u0301\t5\n9\t2024-03-04\tSport\tOld\t\n"
    files = {"a.csv": CLICKS, "articles.csv": table}
    decided = converted("log", files, tmp_path, time_zone="Europe/Oslo")
    assert decided.sessions() == {"s2": "9 007"} and decided.manifest["dropped"] == {"before_publication": 2}
    assert [decided.ids(shown) for shown in decided.parquet("impressions")["shown"]] == [["9"], ["9"], ["007", "7"]]
    result = converted("log", files, tmp_path, time_zone="Europe/Oslo", trust_clicks=True)
    assert result.manifest["time_origin"] == T // 1000 - 3600
    assert result.item == {
        "item_id": ["007", "7", "9"],
        "category": ["Sport"] * 3,
        "published": ["0", "0", "-36000"],  # the first two were shown before their publish times
        "words": ["5", "1200", ""],
        "title": ["Café", "%22Open", "Old"],
    }


def test_ids_and_titles_survive_stock_recboles_reader(tmp_path):
    clicks = pd.DataFrame({"session_id": "NA", "article_id": AWKWARD, "time": range(T, T + len(AWKWARD))})
    articles = pd.DataFrame({"article_id": AWKWARD, "title": [text.strip() for text in AWKWARD]})
    result = converted("log", {"a.csv": clicks.to_csv(), "articles.csv": articles.to_csv()}, tmp_path)
    inter, item = (
        pd.read_csv(result.folder / f"data.{s}", sep="\t", dtype=str, engine="python") for s in ("inter", "item")
    )
    assert unescape(pa.array(inter["item_id:token"])).to_pylist() == AWKWARD
    assert unescape(pa.array(item["title:token_seq"])).to_pylist() == [text.strip() for text in sorted(AWKWARD)]


def test_escaping_is_undone_exactly():
    rng = random.Random(0)
    pieces = [*AWKWARD, "%", "\r", "\0", "\xa0", "\u2028", "N/A", "#N/A N/A", "😀"]
    texts = ["".join(rng.choices(pieces, k=rng.randint(1, 3))) for _ in range(500)] + [None]
    for keep_spaces in (False, True):
        assert unescape(escape(pa.array(texts), keep_spaces)).to_pylist() == texts
    assert all(token.split() == [token] for token in escape(pa.array(texts[:-1])).to_pylist())


def test_dataframes_become_clean_tables():
    times = [datetime(2024, 3, 4, 10), "2024-03-04T10:00:01Z"]
    clicks = read_clicks(pd.DataFrame({"session_id": [1, "b"], "article_id": [11.0, 42.0], "time": times}))
    assert clicks.to_pydict() == {"article_id": ["11", "42"], "session_id": ["1", "b"], "time": [T, T + 1000]}
    assert clicks["article_id"].type == pa.string()
    articles = read_articles(
        pd.DataFrame({"article_id": [1, 2], "published": [pd.Timestamp(T, unit="ms"), None], "title": None})
    )
    assert articles.to_pydict() == {"article_id": ["1", "2"], "published": [T, None]}
    assert len(read_clicks(FRAME[:0])) == 0
    with pytest.raises(InputError, match="clicks, row 2: time is missing"):
        read_clicks(FRAME.assign(time=[T, None, T, T]))


@pytest.mark.parametrize(
    "value",
    [
        *(T // 1000, T, T * 1000, T * 10**6, T / 1000, str(T)),
        *("2024-03-04T10:00Z", "2024-03-04 11:00:00+01", "2024-03-04T05:00:00.000-0500", "2024-03-04 11:00"),
        *("4.3.2024 11:00", "Mar 4, 2024 11:00 AM", "2024/03/04 11:00:00", "Mon, 04 Mar 2024 10:00:00 GMT"),
        *(
            datetime(2024, 3, 4, 11),
            datetime(2024, 3, 4, 10, tzinfo=timezone.utc),
            pd.Timestamp(T, unit="ms", tz="UTC"),
        ),
    ],
)
def test_one_time_in_many_spellings(value):
    assert parse_time(value, "Europe/Oslo") == T


def test_times_that_are_ambiguous_or_none():
    with pytest.raises(InputError, match="day first or month first"):
        parse_times(pa.array(["04/03/2024 10:00"]))
    assert parse_times(pa.array(["04/03/2024 10:00", None]), pattern="%d/%m/%Y %H:%M").to_pylist() == [T, None]
    assert parse_times(pa.array([20240304100000]), pattern="%Y%m%d%H%M%S").to_pylist() == [T]
    assert parse_times(pa.array(["2024-03-04T10:00:00Z"], pa.string_view())).to_pylist() == [T]
    for value in ("now", 45355.4, 20240304, "", "1.70955E+12"):
        with pytest.raises(InputError, match="is not a time"):
            parse_time(value)
    with pytest.raises(InputError, match="Did you mean 'Europe/Oslo'"):
        parse_time(T, "Europe/Olso")
