"""What runs leave besides their figures: cases, curves and runs in Weights & Biases."""

import json
import sys
from pathlib import Path

import pandas as pd
import pytest

import recbole_newsfb
from recbole_newsfb.errors import InputError
from tests.ring import convert, ring

COLUMNS = ["session_id", "time", "read", "target", "rank", "listed"]


def test_a_benchmark_writes_the_cases_of_runs_that_it_has_stored(bench, small):
    content = {"models": ["Pop", {"model": "SPop", "label": "a, b"}], "folds": 2}
    table = bench(**content)
    bench("--cases_file=all.parquet", **content)
    cases = pd.read_parquet("all.parquet")
    assert not bench.executed and list(cases) == ["table", "label", "fold", "seed", *COLUMNS]
    hits = (cases["rank"] <= 20).groupby([cases["label"], cases["fold"]]).mean().groupby("label").mean()
    assert dict(hits) == pytest.approx(dict(table["hit@20"]), abs=1e-4)
    single = recbole_newsfb.run("Pop", "small", folds=2, fold=1, show_progress=False, **small).cases
    assert list(map(list, cases.query("label == 'Pop' and fold == 1")["listed"])) == list(single["listed"])

    bench("--report-only", cases_file="all.csv", **content)
    text = pd.read_csv("all.csv", parse_dates=["time"])
    assert list(text["time"]) == list(cases["time"]) and list(text["label"]) == list(cases["label"])
    next(Path("results/runs").glob("*/lists.parquet")).unlink()
    with pytest.raises(SystemExit, match="kept no lists"):
        bench("--report-only", cases_file="never.csv", **content)
    assert not Path("never.csv").exists()


@pytest.mark.parametrize("mode", ["full", "uni5"])
@pytest.mark.parametrize("model", ["STAMP", "BPR"])
def test_cases_under_recboles_own_splits(model, mode):
    clicks = [(f"{session} %", f"{article} é", time) for session, article, time in ring(sessions=40)]
    convert(clicks)
    split = {"LS": "valid_and_test"} if model == "STAMP" else {"RS": [0.25, 0.25, 0.5]}
    settings = {"protocol": "recbole", "eval_args": {"split": split, "order": "TO", "mode": mode}, "epochs": 1}
    settings |= {"topk": 8, "metric_decimal_place": 9, "show_progress": False}
    result = recbole_newsfb.run(model, "d", cases_file="cases.csv", **settings)
    cases = pd.read_csv("cases.csv", converters=dict.fromkeys(["read", "listed"], json.loads))
    assert list(cases) == COLUMNS and len(cases) == 40
    assert 0 < result.test["hit@8"] == pytest.approx((cases["rank"] <= 8).mean())
    assert result.test["mrr@8"] == pytest.approx((1 / cases["rank"]).fillna(0).mean())
    for case in cases.itertuples():
        session = [article for owner, article, _ in clicks if owner == case.session_id]
        assert case.read == (session[:3] if model == "STAMP" else [])
        assert case.target in (session[3:] if model == "STAMP" else session[2:])
        assert pd.isna(case.rank) or case.listed[int(case.rank) - 1] == case.target


def test_metrics_that_rank_nothing_have_no_cases(small):
    settings = {"protocol": "recbole", "metrics": ["AUC"], "valid_metric": "AUC", "eval_args": {"mode": "uni5"}}
    with pytest.raises(InputError, match="needs ranking metrics"):
        recbole_newsfb.run("BPR", "small", cases_file="cases.csv", **settings, **small)


def test_a_result_has_its_curve_and_sizes():
    convert(ring())
    split = {"test_start": "2023-11-16T03:45:00", "test_period": "1d"}  # just before session 100
    details = recbole_newsfb.run("STAMP", "d", epochs=3, topk=5, show_progress=False, **split).details
    curve, sizes = details["curve"], details["sizes"]
    assert [point["epoch"] for point in curve] == [1, 2, 3] and curve[0]["loss"] > curve[2]["loss"]
    assert curve[details["epoch"] - 1]["valid"] == details["valid"]["hit@5"]
    training = [sizes[f"training_{name}"] for name in ("sessions", "clicks", "articles", "examples")]
    assert (training, sizes["test_sessions"], details["cases"]) == ([100, 400, 20, 300], 50, 150)


class Wandb:
    """Stands in for the module, of which one run is open at a time."""

    def __init__(self):
        self.run, self.runs = None, []

    def init(self, **options):
        if self.run is None:
            self.run = WandbRun(self, options)
            self.runs.append(self.run)
        return self.run

    def log(self, *args, **options):
        assert self.run

    define_metric = log


class WandbRun:
    def __init__(self, module, options):
        self.module, self.options, self.summary = module, options, {}

    def finish(self, *error):
        self.module.run = None

    def __enter__(self):
        return self

    __exit__ = finish


def test_each_run_is_its_own_in_wandb(bench, small, monkeypatch):
    monkeypatch.setitem(sys.modules, "wandb", wandb := Wandb())
    for model in ("Pop", "SPop"):
        recbole_newsfb.run(model, "small", log_wandb=True, show_progress=False, **small)
    bench(models=[{"model": "Pop", "label": "count"}], folds=2, log_wandb=True)
    names = ["Pop on small", "SPop on small", "count, fold 1, seed 2020", "count, fold 2, seed 2020"]
    assert [run.options["name"] for run in wandb.runs] == names and wandb.run is None
    figures = pd.read_csv("results/bench/runs.csv")["hit@20"]
    assert [run.summary["eval/hit@20"] for run in wandb.runs[2:]] == list(figures)

    own = wandb.init(name="a sweep's")
    recbole_newsfb.run("Pop", "small", log_wandb=True, show_progress=False, **small)
    assert wandb.run is own and own.summary
