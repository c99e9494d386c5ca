"""A split as given, and DataFrames in place of files."""

from pathlib import Path

import pandas as pd
import pytest

import recbole_newsfb
from recbole_newsfb.cli.newsfb import main
from recbole_newsfb.errors import InputError
from tests.convert.fixtures import FILES, log_articles, unpack
from tests.convert.results import Result, converted

T, WEEK = 1_709_546_400, 7 * 86_400
UNTIMED = {
    "train.csv": "session_id,item_id\n9,a\n1,c\n9,b\n1,c\n1,a\n5,z\n",
    "valid.csv": "session_id,item_id\n2,b\n2,a\n",
    "test.csv": "session_id,item_id\n1,d\n1,b\n",
}


def timed(start, who="session_id", name="s"):
    return f"{who},article_id,time\n{name},a,{T + start}\n{name},b,{T + start + 40}\n"


def test_without_times_the_rows_give_the_order_and_nothing_else(tmp_path):
    result = converted("log", UNTIMED | {"articles.csv": f"article_id,published,title\na,{T},One\n"}, tmp_path)
    assert result.sessions() == {"9": "a b", "train/1": "c c a", "2": "b a", "test/1": "d b"}
    rows = pd.DataFrame(result.inter).sort_values("timestamp")
    assert "".join(rows.item_id) == "abccabadb" and list(rows.split) == ["train"] * 5 + ["valid"] * 2 + ["test"] * 2
    assert set(rows.timestamp.astype(float).groupby(rows.session_id).diff().dropna().round(6)) == {0.001}
    manifest = result.manifest
    assert [manifest["signals"][name] for name in ("dwell", "published", "title")] == ["absent", "absent", "logged"]
    assert (manifest["times"], manifest["dropped"]) == ("row_order", {"one_click_session": 1})
    assert manifest["splits"]["train"] == {"sessions": 2, "clicks": 5}
    assert (result.config["protocol"], result.config["repeats"]) == ("given", True)


def test_true_times_stay_and_a_readers_session_ends_with_its_part(tmp_path):
    result = converted("log", {"train.csv": timed(0, "reader_id"), "test.csv": timed(60, "reader_id")}, tmp_path)
    assert result.sessions() == {"train/s": "a b", "test/s": "a b"}
    assert (result.inter["timestamp"], result.inter["dwell"]) == (["60", "100", "0", "40"], ["40", ""] * 2)
    assert "times" not in result.manifest and not result.config["repeats"]


def test_parts_that_overlap_in_time_are_moved_apart(tmp_path):
    result = converted("log", {"train.csv": timed(100), "test.csv": timed(0, name="t")}, tmp_path)
    assert result.inter["timestamp"] == ["0", "40", str(WEEK - 100), str(WEEK - 60)]
    assert result.manifest["times"] == "shifted"


def test_lists_keep_their_part_and_one_time(tmp_path):
    text = "session_id,impression_id,article_id,clicked\ns,1,a,0\ns,1,b,1\ns,2,c,1\ns,2,d,0\n"
    result = converted("log", {"train.csv": text, "test.csv": text}, tmp_path)
    lists = result.parquet("impressions")
    assert (lists["split"], lists["timestamp"]) == (["train"] * 2 + ["test"] * 2, [0.001, 0.002, 0.003, 0.004])
    assert sorted(map(float, result.inter["timestamp"])) == lists["timestamp"]


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"test.csv": timed(0)}, {}, "test.csv has a column time, and .* has none"),
        ({"test.csv": "session_id,item_id\n1,d\n9,b\n"}, {}, "No session in --test has two clicks"),
        ({"valid.csv": "session_id,item_id\n"}, {}, "No session in --valid"),
        ({}, {"sessions": "idle"}, "--sessions idle needs times"),
    ],
)
def test_parts_that_do_not_fit_are_refused(tmp_path, change, options, message):
    with pytest.raises(InputError, match=message):
        converted("log", UNTIMED | change, tmp_path, **options)


def test_the_command(tmp_path, capsys):
    unpack(UNTIMED | {"whole.csv": timed(0)}, tmp_path)
    main(["convert", "log", "--train", "train.csv", "--test", "test.csv", "--name", "mine"])
    assert "train 2 sessions, test 1 sessions" in capsys.readouterr().out
    main(["convert", "log", "--name", "whole", "whole.csv"])
    for words, message in [
        ("log", "Give either"),
        ("log --train train.csv", "Give either"),
        ("log whole.csv --train train.csv --test test.csv", "Give either"),
        ("log train.csv", "no column time"),
        ("log --train train.csv --test nowhere", "does not exist"),
        ("mind --train train.csv --test test.csv", "for your own log"),
        ("mind", "Give the path"),
    ]:
        with pytest.raises(SystemExit, match=message):
            main(["convert", *words.split()])


def files_of(name):
    return {file.name: file.read_bytes() for file in Path("atomic_files", name).iterdir() if file.suffix != ".json"}


def test_frames_give_what_files_give(tmp_path):
    raw, articles = unpack(FILES["log"](), tmp_path / "raw") / "clicks.csv", log_articles(tmp_path)
    expected = Result("log", raw, tmp_path / "files" / "mine", articles=articles, time_zone="Europe/Oslo")
    clicks = pd.read_csv(raw, parse_dates=["time"]).rename(columns={"session_id": "visit"})
    before, table = clicks.copy(), pd.read_csv(articles, index_col="article_id")
    manifest = recbole_newsfb.from_frames(
        clicks, table, "mine", columns={"session_id": "visit"}, time_zone="Europe/Oslo"
    )
    assert files_of("mine") == expected.data() and manifest["rows"] == len(clicks) and clicks.equals(before)

    expected = converted("log", UNTIMED, tmp_path)
    recbole_newsfb.from_frames(name="data", **{name[:-4]: pd.read_csv(tmp_path / "raw" / name) for name in UNTIMED})
    assert files_of("data") == expected.data()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"name": "../up"}, "`name` cannot be"),
        ({"timezone": "UTC"}, "Did you mean 'time_zone'"),
        ({"sessions": "gap"}, "`sessions` cannot be"),
        ({"articles": "a.csv"}, "articles is a str"),
        ({"columns": {"time": "when"}}, "columns={'time': 'when'}: no table has that column"),
        ({"train": pd.DataFrame()}, "Give either"),
    ],
)
def test_a_wrong_argument_is_named(arguments, message):
    with pytest.raises(InputError, match=message):
        recbole_newsfb.from_frames(
            pd.DataFrame({"session_id": 1, "article_id": [1, 2], "time": [T, T + 1]}), **arguments
        )
    assert not Path("atomic_files/log").exists()
