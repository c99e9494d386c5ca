from pathlib import Path

import pandas as pd
import pytest
import yaml

import recbole_newsfb
from recbole_newsfb.cli.newsfb import main

recbole_newsfb.register()


@pytest.fixture
def write(small):
    """Writes a benchmark file on the small dataset."""

    def write(name="bench.yaml", **content):
        content = {"dataset": "small", "metrics": ["Hit", "NDCG"], **small, **content}
        Path(name).write_text(yaml.safe_dump(content, sort_keys=False))
        return Path(name)

    return write


@pytest.fixture
def bench(write, monkeypatch):
    """Runs such a file without drawing, and gives its results.csv. `executed` lists the runs carried out."""
    from recbole_newsfb.benchmark import report, runs

    monkeypatch.setattr(report, "_page", lambda *args: "")
    monkeypatch.setattr(report.charts, "leaderboard", lambda *args: "")
    execute = runs.Run.execute
    monkeypatch.setattr(runs.Run, "execute", lambda run: (bench.executed.append(run), execute(run))[1])

    def bench(*flags, **content):
        bench.executed = []
        path = write(**content)
        main(["benchmark", str(path), *flags])
        return pd.read_csv(f"results/{path.stem}/results.csv", index_col="label")

    return bench
