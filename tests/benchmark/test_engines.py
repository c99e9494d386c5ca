import os
import pickle
import socket
import subprocess
import sys
import time
from concurrent.futures import Future
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import psutil
import pytest

from recbole_newsfb.benchmark import engines, workers
from recbole_newsfb.benchmark.jobs import Job, gpu_of
from recbole_newsfb.benchmark.runs import Run

# In the Dask worker that is marked for it, the model kills that worker in the middle of a run.
MODEL = """
import os, pathlib, psutil, time
from recbole.model.sequential_recommender import STAMP

class Mine(STAMP):
    def __init__(self, config, dataset):
        super().__init__(config, dataset)
        print("a model may print")
        pathlib.Path(f"{os.getpid()}.ran").touch()
        if "DOOMED_WORKER" in os.environ:
            psutil.Process(os.getppid()).kill()
            time.sleep(600)
"""
FILE = {
    "models": ["Pop", {"Mine": {"search": {"learning_rate": {"low": 0.001, "high": 0.1}}}}],
    **{"model_dir": ".", "tune": 4, "folds": 2, "seeds": 2, "embedding_size": 8, "cases_file": "cases.csv"},
}
_alone = {}


def outputs():
    return {name: Path(name).read_text("utf-8") for name in ("results/bench/results.csv", "cases.csv")}


def processes():
    return [int(path.stem) for path in Path().glob("*.ran") if int(path.stem) != os.getpid()]


def have_ended(pids):
    for pid in pids:
        with suppress(psutil.NoSuchProcess):
            process, deadline = psutil.Process(pid), time.monotonic() + 30
            while process.status() != psutil.STATUS_ZOMBIE:
                if time.monotonic() > deadline:
                    return False
                time.sleep(0.05)
    return True


@pytest.fixture
def alone(bench):
    """The files of a single process."""
    Path("mine.py").write_text(MODEL)
    if not _alone:
        bench("--store=elsewhere", **FILE)
        _alone.update(outputs())
    return _alone


@pytest.fixture
def cluster():
    """The address of a scheduler on loopback, and its two workers' processes."""
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0") as local:
        command = [sys.executable, "-m", "distributed.cli.dask_worker", local.scheduler_address, "--nthreads=1"]
        command += ["--no-nanny", "--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"]
        started = [subprocess.Popen(command, env=os.environ | mark) for mark in ({}, {"DOOMED_WORKER": "1"})]
        try:
            local.wait_for_workers(2, timeout=120)
            yield local.scheduler_address, started
        finally:
            for process in started:
                process.kill()
                process.wait()


def test_jobs_give_the_files_of_one_process(bench, alone, capsys):
    bench("--jobs=2", **FILE)
    assert outputs() == alone and not bench.executed
    assert len(processes()) == 2 and have_ended(processes())
    assert "[10/10] " in capsys.readouterr().err


def test_a_cluster_that_loses_a_worker_gives_the_files_of_one_process(bench, alone, cluster):
    address, started = cluster
    bench(f"--cluster={address}", **FILE)
    assert outputs() == alone and not bench.executed
    assert [process.poll() is None for process in started] == [True, False]
    assert len(processes()) == 2 and have_ended(processes())


class Call:
    """Becomes the result of a call in the process that unpickles it."""

    def __init__(self, function, *args):
        self.call = function, args

    def __reduce__(self):
        return self.call


@pytest.fixture
def light(monkeypatch):
    """Two workers that do not wait for torch."""
    monkeypatch.setattr(
        workers,
        "START",
        workers.START.replace("; from", "; import recbole_newsfb.host as host; host.install = int; from"),
    )
    with closing(engines.engine_for(2, None, 3)) as engine:
        yield engine


def test_a_worker_that_dies_is_replaced_and_has_its_threads(light):
    with pytest.raises(ChildProcessError, match="ended with status 3"):
        light.answer(light.submit(Call(os._exit, 3)))
    job = SimpleNamespace(attempt=partial(dict, threads=Call(os.getenv, "OMP_NUM_THREADS"), folder=Call(Path.cwd)))
    assert light.answer(light.submit(job)) == {"worker": 0, "threads": "3", "folder": Path.cwd()}


def test_closing_stops_a_run_that_is_under_way(light):
    future = light.submit([Call(Path.touch, Path("begun")), Call(time.sleep, 600)])
    while not (Path("begun").exists() or future.done()):
        time.sleep(0.02)
    light.close()
    assert isinstance(future.exception(30), ChildProcessError)


@pytest.mark.parametrize(("deaths", "status"), [(1, "complete"), (2, "failed: 0 of 1 runs")])
def test_a_run_whose_process_dies_is_tried_once_more(bench, monkeypatch, deaths, status):
    submit, dead, left = engines.Engine.submit, Future(), iter(range(deaths))
    dead.set_exception(ChildProcessError("Its process was killed."))
    monkeypatch.setattr(engines.Engine, "submit", lambda *args: submit(*args) if next(left, None) is None else dead)
    with suppress(SystemExit):
        bench(models=["Pop", "SPop"])
    table = pd.read_csv("results/bench/results.csv", index_col="label")
    assert dict(table["status"]) == {"Pop": status, "SPop": "complete"}


def test_ctrl_c_keeps_what_has_finished_and_frees_the_rest(bench, monkeypatch):
    attempt = Job.attempt

    def interrupted(job):
        if job.model == "SPop":
            raise KeyboardInterrupt
        return attempt(job)

    with monkeypatch.context() as patch, pytest.raises(SystemExit, match="130"):
        patch.setattr(Job, "attempt", interrupted)
        bench(models=["Pop", "SPop"])
    bench(models=["Pop", "SPop"])
    assert [run.model for run in bench.executed] == ["SPop"]


def test_an_address_without_a_scheduler_is_named(bench):
    dask = pytest.importorskip("dask")
    with socket.socket() as deaf, dask.config.set({"distributed.comm.timeouts.connect": "0.2s"}):
        deaf.bind(("127.0.0.1", 0))
        for address in (f"127.0.0.1:{deaf.getsockname()[1]}", "127.0.0.1", "tpc://127.0.0.1:port"):
            with pytest.raises(SystemExit, match="Cannot reach a Dask scheduler"):
                bench(f"--cluster={address}", models=["Pop"])


def test_a_worker_with_other_data_or_code_refuses(small, monkeypatch):
    job = pickle.loads(pickle.dumps(Job.of(Run("Pop", "small", small), "Pop", "fold 1")))
    other = replace(job, fingerprint=job.fingerprint | {"the data": "other"})
    assert "another version of the data than" in other.attempt(worker=0).reason
    monkeypatch.setattr("recbole_newsfb.benchmark.runs.CODE", "edited")
    assert "another version of recbole_newsfb than" in job.attempt(worker=0).reason


def test_workers_take_the_gpus_in_turn(monkeypatch):
    monkeypatch.setattr("torch.cuda.device_count", lambda: 2)
    assert [gpu_of(worker, {})["gpu_id"] for worker in range(3)] == [0, 1, 0]
    for given in ("5,7", (5, 7)):
        assert [gpu_of(worker, {"gpu_id": given})["gpu_id"] for worker in range(3)] == [5, 7, 5]
    assert gpu_of(1, {"gpu_id": ""}) == {}
