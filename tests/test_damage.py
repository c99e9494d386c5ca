"""Damage to any file that we read gives a result or one line. tests/convert does the same for the publishers' files."""

import random
import shutil
from pathlib import Path

import pytest

from recbole_newsfb import Recommender
from recbole_newsfb.errors import InputError
from recbole_newsfb.host.run import run
from tests.damage import ROUNDS, damaged


def refusals(path, attempt):
    """How many damaged versions of the file are refused. Half of the damage goes to its start."""
    rng, whole, refused = random.Random(0), path.read_bytes(), 0
    for turn in range(ROUNDS):
        cut = 400 if turn % 2 else len(whole)
        path.write_bytes(damaged(rng, whole[:cut]) + whole[cut:])
        try:
            attempt()
        except InputError as error:
            assert "\n" not in str(error)
            refused += 1
    return refused


@pytest.mark.parametrize(
    "name", ["small.inter", "small.item", "small.yaml", "manifest.json", "impressions.parquet", "history.parquet"]
)
def test_a_converted_dataset(name, data_path):
    folder = shutil.copytree(Path(data_path, "small"), Path("atomic_files/small"))
    settings = {"protocol": "impression" if name.endswith("parquet") else "news", "epochs": 0, "sample_cases": 20}
    assert refusals(folder / name, lambda: run("CAR", "small", settings | {"catch_up": False}))


def test_a_benchmark_file(small):
    from recbole_newsfb.benchmark.spec import read_spec
    from recbole_newsfb.host import install

    install()
    from recbole_newsfb.benchmark.plan import make_plans

    path = Path("bench.yaml")
    path.write_text(
        "dataset: small\nseeds: [1, 2]\nfolds: 2\ntune: {trials: 2}\ncompare: [hit@20]\nmodels:\n  - Pop\n"
        "  - STAN: {neighbours: 50, search: {time_scale: [1h, 2h]}}\n  - {model: CAR, label: ours, track: live}\n"
        "published: {source: a paper, figures: {ours: {hit@20: 0.5}}}\n"
    )
    assert refusals(path, lambda: make_plans(read_spec(path, {"data_path": small["data_path"]})))


@pytest.mark.parametrize("call", ["observe", "recommend_many", "add_articles"])
def test_a_file_for_serving(call, small):
    run("CAR", "small", small | {"export_dir": "export"})
    time, path = Recommender.load("export").latest.isoformat(), Path("table.csv")
    if call == "add_articles":
        path.write_text(f"article_id,published,category,title,words\nx,{time},sport,Late goal,300\ny,,,,\n")
    else:
        path.write_text(f"session_id,article_id,time,dwell,shown,device\na,1,{time},9,1 2,phone\na,2,{time},,,\n")
    assert refusals(path, lambda: getattr(Recommender.load("export"), call)(path))
