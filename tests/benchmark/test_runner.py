import json
import multiprocessing
import os
import shutil
import signal
from pathlib import Path

import pandas as pd
import pytest

from recbole_newsfb.benchmark import latex
from recbole_newsfb.benchmark.runs import Run
from recbole_newsfb.benchmark.store import Store
from recbole_newsfb.host.run import run

FILE = {"models": ["Pop", "STAMP"], "folds": 2, "seeds": 2}
OWN_MODEL = """
from recbole_newsfb.model.counting import CountingRecommender
import torch

class Mine(CountingRecommender):
    def full_sort_predict(self, interaction):
        return {} * torch.arange(float(self.n_items)).repeat(len(interaction), 1)
"""
forks = pytest.mark.skipif(not hasattr(os, "fork"), reason="a fresh process would import torch again")


def in_a_process(work):
    process = multiprocessing.get_context("fork").Process(target=work)
    process.start()
    return process


def test_figures_are_those_of_single_runs_and_are_computed_once(bench, small):
    table = bench(**FILE)
    assert [each.settings["fold"] for each in bench.executed] == [1, 1, 1, 2, 2, 2]
    options = [{"folds": 2, "fold": fold, "seed": seed} for fold in (1, 2) for seed in (2020, 2021)]
    a, b, c, d = (run("STAMP", "small", small | each).result["test"]["hit@20"] for each in options)
    row = table.loc["STAMP"]
    assert row["hit@20"] == pytest.approx((a + b + c + d) / 4)
    assert row["hit@20_sd_seeds"] == pytest.approx(abs(a + c - b - d) / 8**0.5, rel=1e-4)
    assert row["hit@20_sd_folds"] == pytest.approx(abs(a + b - c - d) / 8**0.5, rel=1e-4)
    assert (row["hit@20_low"] + row["hit@20_high"]) / 2 == pytest.approx(row["hit@20"], abs=1e-4)

    bench(name="other.yaml", **FILE | {"models": [{"model": "STAMP", "label": "x", "learning_rate": 0.02}, "SPop"]})
    assert {each.model for each in bench.executed} == {"SPop"}


def test_changed_settings_data_or_code_are_run_again(bench, data_path, monkeypatch):
    bench(models=["Pop"])
    copy = shutil.copytree(data_path, "moved")
    bench(models=["Pop"], data_path=copy)
    assert not bench.executed
    before = bench(models=["Pop"], data_path=copy, topk=[5, 20])
    assert bench.executed

    clicks, own = Path("moved/small/small.inter"), Path("moved/small/small.yaml")
    clicks.write_text("".join(clicks.read_text().splitlines(keepends=True)[:-50]))
    fewer = bench(models=["Pop"], data_path=copy)
    own.write_text(own.read_text().replace("test_period: 1d", "test_period: 2d"))
    more = bench(models=["Pop"], data_path=copy)
    assert len({table.loc["Pop", "cases"] for table in (before, fewer, more)}) == 3
    monkeypatch.setattr("recbole_newsfb.benchmark.runs.CODE", "edited")
    assert bench("--report-only", models=["Pop"], data_path=copy).equals(more)
    bench(models=["Pop"], data_path=copy)
    assert bench.executed


def test_an_edit_to_a_users_model_is_run_again(bench):
    figures = []
    for sign in ("1", "-1"):
        Path("mine.py").write_text(OWN_MODEL.format(sign))
        figures.append(bench(models=["Pop", "Mine"], model_dir=".").loc["Mine"])
    assert [each.model for each in bench.executed] == ["Mine"]
    assert figures[0]["hit@20"] > figures[1]["hit@20"] and figures[0]["hit@20_baseline"] == "Pop"


def test_one_failure_leaves_the_others_and_is_retried(bench, capsys):
    Path("mine.py").write_text(OWN_MODEL.format("1 / 0"))
    for expected in (["Mine", "Pop", "Pop"], ["Mine"]):
        with pytest.raises(SystemExit, match="Mine did not finish"):
            bench(models=["Mine", "Pop"], model_dir=".", folds=2)
        assert [each.model for each in bench.executed] == expected
    assert "Mine failed: ZeroDivisionError" in capsys.readouterr().out
    assert list(pd.read_csv("results/bench/results.csv")["status"]) == ["complete", "failed: 0 of 2 runs"]


def test_only_and_report_only_mark_what_is_missing(bench):
    assert list(bench("--report-only", **FILE)["status"]) == ["missing: 0 of 2 runs", "missing: 0 of 4 runs"]
    bench("--only", "Pop", **FILE)
    bench("--fold=1", **FILE)
    table = bench("--report-only", **FILE)
    assert not bench.executed and list(table["status"]) == ["complete", "missing: 2 of 4 runs"]
    assert "hit@20_p" not in table
    with pytest.raises(SystemExit, match="Did you mean 'Pop'"):
        bench("--only", "pop", **FILE)


def test_a_newer_or_damaged_store_is_refused(bench):
    bench(models=["Pop"])
    (stored,) = Path("results/runs").glob("*/run.json")
    stored.write_text(json.dumps(json.loads(stored.read_text()) | {"format_version": 2}))
    with pytest.raises(SystemExit, match="format 2, newer"):
        bench(models=["Pop"])
    stored.write_text("{")
    with pytest.raises(SystemExit, match="damaged. Delete it"):
        bench(models=["Pop"])


@forks
def test_a_kill_at_any_step_resumes_to_the_same_figures(bench):
    content = {"models": ["Pop", {"STAMP": {"search": {"learning_rate": {"low": 0.001, "high": 0.1}}}}]}
    content |= {"tune": 2, "seeds": 2}
    unbroken = bench("--store=elsewhere", **content)
    shutil.rmtree("results")

    def killed_in(owner, name, call):
        def work():
            original, calls = getattr(owner, name), iter(range(1, 99))

            def dying(*args, **options):
                result = original(*args, **options)
                return os.kill(os.getpid(), signal.SIGKILL) if next(calls) == call else result

            setattr(owner, name, dying)
            bench(**content)

        process = in_a_process(work)
        process.join()
        return process.exitcode

    # With a trial's lock held; halfway through storing a run; just after storing one; while writing the tables.
    for step in [(Run, "execute", 2), (pd.DataFrame, "to_parquet", 2), (Store, "keep", 1), (latex, "document", 1)]:
        assert killed_in(*step) == -signal.SIGKILL
    pd.testing.assert_frame_equal(bench(**content), unbroken)
    assert not bench.executed


@forks
def test_two_at_once_split_the_runs(bench, write, monkeypatch):
    alone = bench("--store=elsewhere", **FILE)
    both_busy, keep = multiprocessing.get_context("fork").Barrier(2), Store.keep

    def keep_and_note(store, each, record):
        log = Path(f"{os.getpid()}.kept")
        if not log.exists():
            both_busy.wait(60)
        with log.open("a") as file:
            print(each.key, file=file)
        keep(store, each, record)

    monkeypatch.setattr(Store, "keep", keep_and_note)
    shutil.rmtree("results")
    from recbole_newsfb.cli.newsfb import main

    processes = [in_a_process(lambda: main(["benchmark", "bench.yaml"])) for _ in range(2)]
    assert [(process.join(), process.exitcode)[1] for process in processes] == [0, 0]
    ours, theirs = (log.read_text().split() for log in Path().glob("*.kept"))
    assert len(ours + theirs) == len({*ours, *theirs}) == 6
    pd.testing.assert_frame_equal(pd.read_csv("results/bench/results.csv", index_col="label"), alone)


def test_tables_name_a_setting_switched_off_and_a_mix_of_versions(bench, monkeypatch):
    bench(models=["Pop"], test_period=None)
    monkeypatch.setattr("recbole_newsfb.benchmark.runs.CODE", "edited")
    bench(models=["SPop"], test_period=None)
    table = bench("--report-only", models=["Pop", "SPop"], test_period=None)
    assert table["table"].str.endswith("test_period=~").all()
    assert "several versions of the code" in Path("results/bench/results.md").read_text()
