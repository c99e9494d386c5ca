"""Changing or deleting anything after a request leaves its scores unchanged, training included."""

import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from recbole_newsfb.evaluator import ranking
from recbole_newsfb.host.run import run
from tests.support import DAY, OUR_MODELS, narrow

MODELS = [*OUR_MODELS, "GRU4Rec", "SASRec", "BPR", "FM", "GRU4Rec+freshness", "DUMN+freshness"]
MODELS += os.environ.get("MORE_MODELS", "").split()
CUT, NOW = 6 * DAY, 6.6 * DAY


def read(path):
    table = pd.read_csv(path, sep="\t", quoting=3)
    return table.rename(columns=lambda name: name.split(":")[0]), table.columns


def with_another_future(folder, random):
    """After NOW: other articles, times, reading times, contexts and lists, and shorter sessions."""
    clicks, header = read(folder / "small.inter")
    articles = read(folder / "small.item")[0]
    old = np.flatnonzero(articles.published < NOW - 3600)
    later = clicks.timestamp > NOW
    clicks.loc[later, "item_id"] = articles.item_id.to_numpy()[random.choice(old, later.sum())]
    clicks.loc[later, "timestamp"] += 777
    clicks.loc[later, "region"] = "elsewhere"
    # A derived reading time is the gap to the next click, so the last one before NOW changes too.
    clicks["dwell"] = -clicks.groupby("session_id").timestamp.diff(-1)
    first_later = later & (later.groupby(clicks.session_id).cumsum() == 1)
    clicks = clicks[~later | first_later | (random.random(len(clicks)) < 0.3)]
    clicks.set_axis(header, axis=1).to_csv(folder / "small.inter", sep="\t", index=False)
    lists = pd.read_parquet(folder / "impressions.parquet")
    lists["shown"] = [
        random.choice(old, len(shown)).astype(np.int32) if time > NOW else shown
        for shown, time in zip(lists.shown, lists.timestamp, strict=True)
    ]
    lists.to_parquet(folder / "impressions.parquet")
    history = pd.read_parquet(folder / "history.parquet")
    history[history.timestamp <= NOW].to_parquet(folder / "history.parquet")


@pytest.fixture(scope="module")
def worlds(data_path, tmp_path_factory):
    roots = [tmp_path_factory.mktemp("world") for _ in range(2)]
    for root in roots:
        folder = shutil.copytree(Path(data_path) / "small", root / "small")
        manifest = folder / "manifest.json"
        manifest.write_text(manifest.read_text().replace('"dwell": "logged"', '"dwell": "derived"'))
        clicks, header = read(folder / "small.inter")
        clicks["dwell"] = -clicks.groupby("session_id").timestamp.diff(-1)
        clicks.set_axis(header, axis=1).to_csv(folder / "small.inter", sep="\t", index=False)
    with_another_future(roots[1] / "small", np.random.default_rng(0))
    return roots


def scores_until_now(model, track, root, monkeypatch):
    from recbole_newsfb.convert.layout import read_manifest

    origin, seen, rank = read_manifest(root / "small")["time_origin"], {}, ranking._over_catalogue

    def recording(scorer, lister, dataset, requests):
        class Spy:
            device = scorer.device

            def catalogue(self, batch):
                for rows, scores in scorer.catalogue(batch):
                    for row, own in zip(rows.tolist(), scores.numpy().copy(), strict=True):
                        seen[requests.time[row] / 1000 - origin, requests.length[row]] = own[1:]
                    yield rows, scores

        return rank(Spy(), lister, dataset, requests)

    settings = {"data_path": str(root), "epochs": 1, "track": track, "update_period": "6h", "update_epochs": 1}
    settings |= {"test_start": pd.Timestamp(origin + CUT, unit="s", tz="UTC").isoformat(), "test_period": "3d"}
    with monkeypatch.context() as patch:
        patch.setattr(ranking, "_over_catalogue", recording)
        model, *switches = model.split("+")
        run(model, "small", settings | narrow(model) | dict.fromkeys(switches, True) | {"metrics": ["Hit"]})
    return {key: scores for key, scores in seen.items() if CUT <= key[0] <= NOW}


@pytest.mark.parametrize("track", ["frozen", "live"])
@pytest.mark.parametrize("model", MODELS)
def test_the_future_changes_no_score(model, track, worlds, monkeypatch):
    ours, theirs = (scores_until_now(model, track, root, monkeypatch) for root in worlds)
    assert len(ours) > 50
    assert ours.keys() == theirs.keys()
    np.testing.assert_allclose([ours[key] for key in ours], [theirs[key] for key in ours], atol=1e-4, rtol=1e-4)
