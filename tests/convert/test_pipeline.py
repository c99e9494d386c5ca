"""What holds for every source."""

import gzip
import json
import random
import subprocess
import sys
import time
from io import BytesIO

import numpy as np
import pandas as pd
import pytest

from recbole_newsfb.cli.newsfb import main
from recbole_newsfb.convert import layout, lines
from recbole_newsfb.convert.sessions import session_starts
from recbole_newsfb.convert.write import Writer
from recbole_newsfb.errors import InputError
from tests.convert.fixtures import FILES, SOURCES, seven_zipped, tarred, unpack, zipped
from tests.convert.results import Result, converted
from tests.damage import ROUNDS, damaged

each_source = pytest.mark.parametrize("source", SOURCES)


def shuffled(name, data):
    if name.endswith(".parquet"):
        return pd.read_parquet(BytesIO(data)).sample(frac=1, random_state=1).to_parquet(index=False)
    if name.endswith(".pickle"):
        return data
    rows, header = data.splitlines(keepends=True), int(name.endswith(".csv"))
    return b"".join(rows[:header] + random.Random(1).sample(rows[header:], len(rows) - header))


def comparable(result):
    """A list's position is its row in the publisher's file, so it alone may follow the order of rows."""
    data = result.data()
    if layout.IMPRESSIONS in data:
        data[layout.IMPRESSIONS] = result.parquet("impressions") | {"position": None}
    return data, result.manifest | {"inputs": None}


@each_source
def test_packaging_row_order_block_size_and_time_zone_do_not_matter(tmp_path, monkeypatch, source):
    packed = Result(source, SOURCES[source](tmp_path / "download"), tmp_path / "data")
    files = {name: shuffled(name, data) for name, data in FILES[source]().items()}
    with monkeypatch.context() as patch:
        patch.setattr(lines, "BLOCK", 20_000)
        patch.setattr("recbole_newsfb.convert.write._BATCH", 10**6 if source in ("mind", "ebnerd") else 700)
        patch.setenv("TZ", "Pacific/Auckland")
        time.tzset()
        unpacked = converted(source, files, tmp_path)
    time.tzset()
    assert comparable(unpacked) == comparable(packed)


@each_source
def test_the_result_keeps_the_format(tmp_path, source):
    result = converted(source, FILES[source](), tmp_path)
    inter, item = pd.DataFrame(result.inter), pd.DataFrame(result.item).set_index("item_id")
    times = inter.timestamp.astype(float)
    sessions = times.groupby(inter.session_id)
    assert (inter.session_id != inter.session_id.shift()).sum() == sessions.ngroups == result.manifest["sessions"]
    assert sessions.size().min() >= 2 and sessions.diff().min() >= 0 and times.min() >= 0
    assert item.index.is_unique and set(inter.item_id) <= set(item.index)
    assert (len(inter), inter.item_id.nunique()) == (result.manifest["clicks"], result.manifest["articles"])
    assert len(inter) + sum(result.manifest["dropped"].values()) == result.manifest["rows"]
    if "published" in item:
        assert not (times < inter.item_id.map(pd.to_numeric(item.published))).any()
    if "impression" in inter:
        lists = result.parquet("impressions")
        assert lists["timestamp"] == sorted(lists["timestamp"])
        for click in inter.itertuples():
            row = int(click.impression)
            assert lists["session_id"][row] == click.session_id
            assert click.item_id in item.index[np.array(lists["shown"][row])[lists["clicked"][row]]]


@pytest.mark.parametrize(("source", "counted"), [("globo", "clicks/"), ("adressa", "three"), ("log", "clicks")])
def test_every_row_is_kept_or_counted(tmp_path, source, counted):
    header = source != "adressa"
    rows = sum(data.count(b"\n") - header for name, data in FILES[source]().items() if name.startswith(counted))
    manifest = converted(source, FILES[source](), tmp_path).manifest
    assert manifest["clicks"] + sum(manifest["dropped"].values()) == manifest["rows"] == rows


def test_each_mind_reader_gets_their_own_history(tmp_path):
    result = converted("mind", FILES["mind"](), tmp_path)
    rows = pd.DataFrame(result.parquet("history")).query("timestamp < 0")
    found = {reader: " ".join(result.ids(items)) for reader, items in rows.groupby("reader_id").item}
    logs = (data.decode() for name, data in FILES["mind"]().items() if name.endswith("behaviors.tsv"))
    fields = (line.split("\t") for text in logs for line in text.splitlines())
    assert found == {user: history for _, user, _, history, _ in fields if history}


@pytest.mark.parametrize("rule", ["span", "idle"])
def test_sessions_match_a_plain_loop(rule):
    rng = np.random.default_rng(0)
    keys = np.sort(rng.integers(40, size=2000))
    times = pd.Series(rng.integers(0, 40, 2000)).groupby(keys).cumsum().to_numpy()
    expected, since = [], None
    for row, now in enumerate(times):
        expected.append(row == 0 or keys[row] != keys[row - 1] or now - since >= 30)
        since = now if expected[-1] or rule == "idle" else since
    assert session_starts(keys, times, rule, 30).tolist() == expected


def test_an_archive_beside_its_contents_is_read_once(tmp_path):
    files = FILES["yoochoose"]()
    copies = {"a.zip": zipped(files), "more/yoochoose-clicks.dat.gz": gzip.compress(files["yoochoose-clicks.dat"])}
    plain = converted("yoochoose", files, tmp_path / "plain")
    assert converted("yoochoose", files | copies, tmp_path).manifest == plain.manifest
    with pytest.raises(InputError, match="but differ"):
        converted("yoochoose", {"old/yoochoose-buys.dat": ""}, tmp_path)


def test_an_archive_alone_brings_nothing_from_beside_it(tmp_path):
    files = FILES["globo"]()
    clicks = zipped({name: data for name, data in files.items() if name.startswith("clicks/")})
    raw = unpack(files | {"clicks.zip": clicks}, tmp_path / "raw")
    assert list(Result("globo", raw / "clicks.zip", tmp_path / "data").item) == ["item_id"]


@pytest.mark.parametrize("source", ["globo", "adressa", "yoochoose", "log"])
def test_a_file_given_by_name_may_have_any(tmp_path, source):
    name, data = next(iter(FILES[source]().items()))
    renamed = unpack({"sample.gz": gzip.compress(data)}, tmp_path) / "sample.gz"
    assert Result(source, renamed, tmp_path / "data").data() == converted(source, {name: data}, tmp_path).data()


@each_source
def test_a_wrong_folder_is_explained(tmp_path, source):
    with pytest.raises(InputError, match=r"raw holds no .*\. Give "):
        converted(source, {"notes.md": "hello"}, tmp_path)


@pytest.mark.parametrize(("name", "pack"), [("a.zip", zipped), ("a.tar.gz", tarred), ("a.7z", seven_zipped)])
@pytest.mark.parametrize("share", [0, 0.5, 0.9999])
def test_a_cut_off_archive_is_named(tmp_path, name, pack, share):
    data = pack(FILES["yoochoose"]())
    with pytest.raises(InputError, match=f"{name} is cut off or damaged"):
        converted("yoochoose", {name: data[: int(len(data) * share)]}, tmp_path)


@pytest.mark.parametrize("failure", [KeyboardInterrupt, OSError])
def test_a_failure_leaves_the_earlier_result_whole(tmp_path, monkeypatch, failure):
    before = converted("log", FILES["log"](), tmp_path)
    data = before.data()

    def fail(writer):
        raise failure

    monkeypatch.setattr(Writer, "_history", fail)
    with pytest.raises(failure):
        converted("log", FILES["log"](), tmp_path, sessions="idle", minutes=1)
    assert before.data() == data and list(before.folder.parent.iterdir()) == [before.folder]


def test_a_folder_of_other_things_is_never_replaced(tmp_path):
    raw = unpack(FILES["log"](), tmp_path / "raw")
    for folder in (raw, unpack({"thesis.tex": "..."}, tmp_path / "mine")):
        with pytest.raises(InputError, match="would be replaced"):
            Result("log", raw / "clicks.csv", folder)


@each_source
def test_damage_gives_a_result_or_one_line(tmp_path, source):
    rng = random.Random(0)
    files = {
        name: data if name.endswith((".parquet", ".pickle")) else b"".join(data.splitlines(True)[:60])
        for name, data in list(FILES[source]().items())[-5:]
    }
    noticed = 0
    for _ in range(ROUNDS):
        name = rng.choice(list(files))
        try:
            noticed += "bad_lines" in converted(source, files | {name: damaged(rng, files[name])}, tmp_path).manifest
        except InputError as error:
            assert "\n" not in str(error)
            noticed += 1
    assert noticed


@pytest.mark.parametrize(
    ("text", "message"), [("{", "damaged"), ("[]", "damaged"), (json.dumps({"format_version": 2}), "Upgrade")]
)
def test_a_damaged_or_newer_manifest_is_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        layout.read_manifest(unpack({layout.MANIFEST: text}, tmp_path))


def test_the_command_reports_what_it_did_or_what_to_do(tmp_path, capsys):
    path = str(SOURCES["mind"](tmp_path))
    main(["convert", "MIND", path, "--name", "small", "--out", str(tmp_path / "out")])
    assert "derived:      published" in capsys.readouterr().out
    assert layout.read_manifest(tmp_path / "out" / "small")["source"] == "mind"
    for words, message in [(["nowhere"], "does not exist"), ([path, "--time-zone", "UTC"], "for your own log")]:
        with pytest.raises(SystemExit, match=message):
            main(["convert", "mind", *words])


def test_converting_needs_neither_torch_nor_recbole(tmp_path):
    script = "import sys; from recbole_newsfb.cli.newsfb import main; main(); print(*sys.modules)"
    command = [sys.executable, "-c", script, "convert", "log", SOURCES["log"](tmp_path), "--out", tmp_path]
    modules = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    assert "pyarrow" in modules and not {"torch", "recbole"} & set(modules)
