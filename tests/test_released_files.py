"""What users stored with each release still opens, and gives what it gave then. See released/write.py."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

from recbole_newsfb import Recommender
from recbole_newsfb.cli.newsfb import main
from recbole_newsfb.host.run import run
from tests.released.write import EXPORTS, answers

ARCHIVES = sorted(Path(__file__).with_name("released").glob("*.tar.xz"))
FIGURES = ["hit@20", "ndcg@20"]


@pytest.fixture(scope="module", params=ARCHIVES, ids=lambda path: path.name.removesuffix(".tar.xz"))
def release(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    shutil.unpack_archive(request.param, folder)
    return folder


@pytest.fixture(autouse=True)
def its_files(release, tmp_path):
    shutil.copytree(release, tmp_path, dirs_exist_ok=True)


@pytest.mark.parametrize("model", EXPORTS)
def test_an_export_gives_the_same_lists_also_when_saved_again(model):
    expected = json.loads(Path("lists.json").read_text())[model]
    Recommender.load(f"exports/{model}").save("again")
    for folder in (f"exports/{model}", "again"):
        for now, then in zip(answers(Recommender.load(folder)), expected, strict=True):
            assert list(now) == list(then)
            assert now == pytest.approx(then, rel=1e-4, abs=1e-5)


@pytest.mark.parametrize("model", ["Pop", "STAN"])
def test_a_dataset_gives_the_same_figures(model):
    then = pd.read_csv("results.csv", index_col="label").loc[model, FIGURES].to_dict()
    assert run(model, "tiny", {"metrics": ["Hit", "NDCG"]}).result["test"] == pytest.approx(then, abs=1e-4)


def test_a_benchmark_store_gives_the_same_table(monkeypatch):
    monkeypatch.setattr("recbole_newsfb.benchmark.report._page", lambda *args: "")  # drawing is slow
    main(["benchmark", "bench.yaml", "--report-only"])
    now, then = (pd.read_csv(path, index_col="label") for path in ("results/bench/results.csv", "results.csv"))
    assert list(now["status"]) == ["complete"] * len(then)
    pd.testing.assert_frame_equal(now[FIGURES], then[FIGURES])
