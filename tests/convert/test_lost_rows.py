"""No row vanishes, and none lands where it would do harm: each is kept, counted or refused."""

import json
from io import BytesIO

import numpy as np
import pandas as pd
import pytest

from recbole_newsfb.convert import lines
from recbole_newsfb.convert.clocks import strays
from recbole_newsfb.convert.tables import read_articles, read_clicks
from recbole_newsfb.errors import InputError
from recbole_newsfb.units import DAY, HOUR
from tests.convert.fixtures import FILES, unpack
from tests.convert.results import converted

T = 1_709_546_400
# 200 sessions of two clicks, one every 20 minutes.
CLICKS = pd.DataFrame(
    [(f"s{n}", f"a{(n + step) % 7}", T + 1200 * n + 10 * step) for n in range(200) for step in (0, 1)],
    columns=["session_id", "article_id", "time"],
)


def manifest_of(clicks, folder, **options):
    manifest = converted("log", {"a.csv": clicks.to_csv(index=False)}, folder, **options).manifest
    assert manifest["clicks"] + sum(manifest["dropped"].values()) == manifest["rows"] == len(clicks)
    return manifest


def with_stray_quotes(mark, place, closed):
    rows = [list(CLICKS), *CLICKS.astype(str).to_numpy().tolist()]
    notes = {0: "note", 10: '"Never again', closed: 'A screen of 55"'}
    return "".join(mark.join([*row[:place], notes.get(n, "x"), *row[place:]]) + "\n" for n, row in enumerate(rows))


@pytest.mark.parametrize("closed", [11, 300, None])
@pytest.mark.parametrize("place", [0, 1, 3])
def test_a_stray_quote_in_an_ignored_column(tmp_path, place, closed):
    assert converted("log", {"a.csv": with_stray_quotes("\t", place, closed)}, tmp_path).manifest["clicks"] == 400
    for mark in ",;":
        with pytest.raises(InputError, match="a.csv, line 11: .*quote"):
            converted("log", {"a.csv": with_stray_quotes(mark, place, closed)}, tmp_path)


@pytest.mark.parametrize("mark", [",", "\t"])
def test_prose_may_span_lines(tmp_path, mark):
    table = pd.DataFrame({"article_id": ["a", "b"], "title": ["One\ntwo", "x"], "body": 'So.\n\nWell, "no", he said'})
    path = unpack({"a.csv": table.to_csv(index=False, sep=mark)}, tmp_path) / "a.csv"
    assert read_articles(path)["title"].to_pylist() == ["One\ntwo", "x"]


def test_a_row_with_values_only_in_ignored_columns_is_no_empty_row(tmp_path):
    with pytest.raises(InputError, match="line 402: article_id is missing"):
        converted("log", {"a.csv": CLICKS.assign(note="x").to_csv(index=False) + ",,,x\n"}, tmp_path)


def test_files_joined_end_to_end_may_repeat_their_header(tmp_path):
    text = CLICKS[:100].to_csv(index=False) + CLICKS[100:].to_csv(index=False)
    assert converted("log", {"a.csv": text}, tmp_path).manifest["rows"] == 400


def strangers(name, count=12):
    return pd.DataFrame({"session_id": name, "article_id": range(count), "time": T + 5 + 18_000 * np.arange(count)})


@pytest.mark.parametrize(
    "name",
    [
        *("NULL", "\\N", "(not set)", "", None, "undefined", "<NA>", "nan", "-", "-1", "[object Object]"),
        *("00000000-0000-0000-0000-000000000000", "NA", "0", "logged-out"),
    ],
)
def test_a_placeholder_joins_no_strangers(tmp_path, name):
    manifest = manifest_of(pd.concat([CLICKS, strangers(name)]), tmp_path)
    assert (manifest["sessions"], manifest["dropped"]) == (200, {"no_session_or_reader": 12})


def test_ids_that_only_look_like_placeholders_stay(tmp_path):
    names = {"s0": "NA", "s1": "0", "s2": "新闻", "s3": "n", "s4": "nullable"}
    assert manifest_of(CLICKS.replace(names), tmp_path)["dropped"] == {}
    numbered = CLICKS.assign(reader_id=CLICKS.session_id, session_id=np.where(CLICKS.index < 340, 1, CLICKS.index // 2))
    assert manifest_of(numbered, tmp_path)["sessions"] == 200


def test_a_known_readers_clicks_without_a_session_are_cut_at_pauses(tmp_path):
    rows = [("NULL", "x", 0), ("\\N", "x", 60), ("", "y", 70), ("", "x", 9000), ("NULL", "NULL", 80)]
    rows += [("s", "(not set)", 90), ("s", "z", 95), ("NULL", "x", 9001)]
    text = "session_id,reader_id,time,article_id\n"
    text += "".join(f"{session},{reader},{T + at},{n}\n" for n, (session, reader, at) in enumerate(rows))
    result = converted("log", {"a.csv": text}, tmp_path)
    assert result.sessions() == {"s": "5 6", f"x@{T}000": "0 1", f"x@{T + 9000}000": "3 7"}
    assert result.inter["reader_id"] == ["", "z", "x", "x", "x", "x"]
    assert result.manifest["dropped"] == {"no_session_or_reader": 1, "one_click_session": 1}


def test_placeholders_for_readers_and_whole_columns_of_them(tmp_path):
    readers = pd.concat([CLICKS, strangers("null")]).rename(columns={"session_id": "reader_id"})
    assert manifest_of(readers.assign(session_id="NULL"), tmp_path)["dropped"] == {"no_session_or_reader": 12}
    with pytest.raises(InputError, match="No row has a session_id or reader_id"):
        manifest_of(CLICKS.assign(session_id="NULL"), tmp_path)
    with pytest.raises(InputError, match="row 401: session_id is missing"):
        read_clicks(pd.concat([CLICKS, strangers("NULL")]))


@pytest.mark.parametrize("seconds", [23 * 3600, 30 * 86_400, 9 * 365 * 86_400, -20 * 365 * 86_400])
def test_a_few_rows_from_a_wrong_clock_go(tmp_path, seconds):
    wrong = CLICKS[-6:].assign(session_id=lambda rows: "w" + rows.session_id, time=lambda rows: rows.time + seconds)
    clicks = pd.concat([CLICKS, wrong]).assign(shown="a1 a2", liked=1)
    manifest = manifest_of(clicks, tmp_path)
    assert (manifest["dropped"], manifest["time_origin"]) == ({"wrong_clock": 6}, T)
    assert manifest["impressions"] == manifest["feedback"] == 400
    assert manifest_of(clicks, tmp_path, trust_times=True)["dropped"] == {}


def test_wrong_clocks_are_told_from_nights_weekends_and_a_slow_start():
    rng = np.random.default_rng(0)
    for size in (30, 300, 30_000):
        days = rng.choice([0, 1, 2, 3, 4, 7, 8, 9, 10, 11, 14], size)
        office = days * DAY + rng.integers(8 * HOUR, 17 * HOUR, size)
        growing = (30 * DAY * rng.random(size) ** (1 / 3)).astype(np.int64)
        assert not strays(office).any() and not strays(growing).any()
    scatter = rng.integers(33 * DAY, 400 * DAY, 600)
    assert strays(np.append(growing, scatter)).tolist() == [False] * size + [True] * 600


CLICK_FILES = {"globo": "clicks/", "adressa": "three_month/", "mind": "behaviors", "yoochoose": "clicks.dat"}
CLICK_FILES["30music"] = "sessions.idomaar"


def with_lines(source, part, extra):
    """The download, with more lines in the middle of one file."""
    files = FILES[source]()
    name = next(name for name in files if part in name)
    rows = files[name].splitlines(keepends=True)
    return files | {name: b"".join(rows[:5] + extra[:1] + rows[5:9] + extra[1:] + rows[9:])}


@pytest.mark.parametrize("source", CLICK_FILES)
def test_a_few_bad_lines_of_a_download_are_counted_and_many_refused(tmp_path, monkeypatch, source):
    monkeypatch.setattr(lines, "BLOCK", 20_000)
    clean = converted(source, FILES[source](), tmp_path / "clean")
    bad = [b'1,"2\n', json.dumps({"time": T, "id": "a"}).encode() + b"\n", b'\xff"\n']
    result = converted(source, with_lines(source, CLICK_FILES[source], bad), tmp_path)
    assert result.data() == clean.data()
    assert result.manifest["dropped"] == clean.manifest["dropped"] | {"bad_line": 3}
    assert result.manifest["rows"] == clean.manifest["rows"] + 3
    assert ", line 6: " in result.manifest["bad_lines"][0]
    with pytest.raises(InputError, match="line 6: .*Over 1% of the lines are bad"):
        converted(source, with_lines(source, CLICK_FILES[source], bad * 100), tmp_path)


def test_two_stray_quotes_in_a_download_cost_two_lines(tmp_path):
    line = b"1,2014-04-07T10:51:09.277Z,7,%s\n"
    files = with_lines("yoochoose", "clicks.dat", [line % b'"S', line % b'S"'])
    manifest = converted("yoochoose", files, tmp_path).manifest
    assert (manifest["dropped"]["bad_line"], manifest["rows"]) == (2, files["yoochoose-clicks.dat"].count(b"\n"))


def test_bad_lines_of_other_tables_are_counted_apart(tmp_path):
    manifest = converted("yoochoose", with_lines("yoochoose", "buys", [b"?\n"]), tmp_path).manifest
    assert manifest["dropped_other"] == {"bad_line": 1} and "bad_line" not in manifest["dropped"]


def test_a_file_that_is_cut_off_is_more_than_one_bad_line(tmp_path):
    data = FILES["yoochoose"]()["yoochoose-clicks.dat"]
    with pytest.raises(InputError, match="seems to be cut off"):
        converted("yoochoose", {"yoochoose-clicks.dat": data[: data.index(b"T", len(data) // 2)]}, tmp_path)


def test_a_few_bad_rows_of_ebnerd_are_counted(tmp_path):
    files, name = FILES["ebnerd"](), "train/behaviors.parquet"
    rows = pd.read_parquet(BytesIO(files[name]))
    rows["user_id"] = rows["user_id"].mask(rows.index == 4)
    manifest = converted("ebnerd", files | {name: rows.to_parquet()}, tmp_path).manifest
    assert manifest["dropped"]["bad_line"] == 1
    assert manifest["bad_lines"] == ["train/behaviors.parquet, row 5: user_id has an empty value"]
