"""On MIND and EB-NeRD, a list comes with the history that its publisher gives."""

import zipfile
from datetime import datetime
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import recbole_newsfb
from recbole_newsfb.convert.pipeline import convert
from recbole_newsfb.errors import InputError
from recbole_newsfb.host.run import run
from tests.convert.fixtures import unpack
from tests.support import names, prepared

MIND = {
    "train/behaviors.tsv": (
        "1\tU1\t11/9/2019 1:00:00 PM\th i h\ta-1 b-1 c-0\n"
        "2\tU2\t11/9/2019 2:00:00 PM\t\ta-0 b-1\n"
        "3\tU1\t11/9/2019 3:00:00 PM\th i h\tc-1 d-0\n"
    ),
    "dev/behaviors.tsv": "1\tU1\t11/10/2019 1:00:00 PM\th i h\td-1 e-0\n2\tU2\t11/10/2019 2:00:00 PM\t\td-1 e-0\n",
    "test/behaviors.tsv": "1\tU1\t11/11/2019 1:00:00 PM\th i h c j\te f\n2\tU3\t11/11/2019 2:00:00 PM\ti\te f\n",
}


def at(day, minute=0):
    return datetime(2023, 5, day, 7, minute)


def behaviors(*rows, **more):
    columns = ["impression_time", "article_ids_inview", "article_ids_clicked"][: len(rows[0])]
    table = pd.DataFrame(rows, columns=columns).assign(user_id=1, session_id=1, **more)
    return table.assign(impression_id=range(len(rows))).to_parquet()


def history(articles, days):
    row = {"article_id_fixed": articles, "impression_time_fixed": list(map(at, days)), "read_time_fixed": days}
    return pd.DataFrame([{"user_id": 1} | row]).to_parquet()


PUBLISHED = [at(1)] * 7 + [at(26), at(30)]  # the last after the log's end
EBNERD = {
    "articles.parquet": pd.DataFrame({"article_id": range(1, 10), "published_time": PUBLISHED}).to_parquet(),
    "train/behaviors.parquet": behaviors((at(10), [1, 2], [1]), (at(10, 5), [2, 3], [2])),
    "train/history.parquet": history([6, 7], [2, 9]),
    "validation/behaviors.parquet": behaviors((at(17), [3, 4], [3]), (at(17, 5), [4, 5], [4])),
    "validation/history.parquet": history([7, 2, 7], [9, 10, 12]),
    "test/behaviors.parquet": behaviors((at(24), [5, 8, 9]), (at(27), [5, 8]), is_beyond_accuracy=[True, False]),
    "test/history.parquet": history([7, 3, 4], [12, 17, 18]),
}


def converted(source, files):
    return convert(source, [unpack(files, Path("download"))], Path("atomic_files", source))


def parts(source, **settings):
    return [loader.dataset for loader in prepared("DUMN", source, protocol="impression", **settings)[1:]]


def seen(datasets, field="item_id_list"):
    return [["".join(names(dataset, row[row > 0])) for row in dataset[:][field]] for dataset in datasets]


def test_mind():
    converted("mind", MIND)
    datasets = parts("mind")
    assert seen(datasets) == [["hih", "hih", "", "hih"], ["hih", ""], ["hihcj", "i"]]
    assert not any(map(any, seen(datasets, "unclick_list")))
    assert seen(parts("mind", track="live"))[:2] == [["hih", "hih", "", "hihab"], ["hihabc", "b"]]


def test_ebnerd():
    converted("ebnerd", EBNERD)
    datasets = parts("ebnerd", like_seconds=10.0)
    assert seen(datasets) == [["67", "67"], ["727", "727"], ["734", "734"]]
    assert seen(datasets, "like_list")[:2] == [["", ""], ["27", "27"]]
    assert seen(parts("ebnerd", fixed_history=False))[:2] == [["67", "671"], ["6712", "67123"]]


@pytest.mark.parametrize(
    ("source", "files", "validation"), [("mind", MIND, ["hih", ""]), ("ebnerd", EBNERD, ["6712", "6712"])]
)
def test_an_earlier_conversion_stops_histories_at_the_split(source, files, validation):
    converted(source, files)
    Path("atomic_files", source, "fixed_history.parquet").unlink()
    assert seen(parts(source))[1] == validation


def test_a_cases_prefix_is_its_history():
    lists = ["h a\ta-1 b-1 c-0", "h a\tb-1 c-0", "h a\ta-1 c-0", "i\tb-1 c-0", "\ta-1 b-0"]
    rows = [f"{n}\tU{max(n, 2)}\t11/{9 + (n > 1)}/2019 {n + 1}:00:00 PM\t{row}\n" for n, row in enumerate(lists)]
    news = "".join(f"{raw}\t{kind}\t\tA title\t\t\t[]\t[]\n" for raw, kind in zip("abchi", "xyyyx", strict=True))
    files = {"train/behaviors.tsv": "".join(rows[:2]), "dev/behaviors.tsv": "".join(rows[2:]), "train/news.tsv": news}
    converted("mind", files)
    result = recbole_newsfb.run("Pop", "mind", protocol="impression", valid_share=0, metrics=["Hit", "unEXP"], topk=2)
    assert result.cases["read"].tolist() == [["h", "a"], ["i"], []]
    cases = result.trainer.outcome.cases
    assert (cases["length"].tolist(), cases["cold_prefix"].tolist()) == ([2, 1, 0], [False, True, True])
    assert result.test["unexp@2"] == (2 / 4 + 2 / 2) / 2


def test_rows_beyond_accuracy_are_cases_and_no_sightings():
    assert converted("ebnerd", EBNERD)["repaired"] == {}
    test = run("Pop", "ebnerd", {"protocol": "impression"}).outcome.dataset
    lines = zipfile.Path("predictions.zip", "predictions.txt").read_text().splitlines()
    assert [line.count(",") + 1 for line in lines] == [3, 2]
    available = test.catalogue.table.set_index("id").loc[["8", "9"], ["published", "out"]]
    assert np.array_equal(available.to_numpy().astype("datetime64[ms]"), np.array([[at(26)] * 2, [at(30)] * 2], "M8"))


def test_other_logs_have_no_fixed_history(small):
    with pytest.raises(InputError, match="fixed_history is for"):
        prepared("Pop", **small, protocol="impression", fixed_history=True)
