"""Serving gives the evaluator's own lists."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest

from recbole_newsfb import Recommender
from recbole_newsfb.data.columns import Columns
from recbole_newsfb.data.history import histories_of
from recbole_newsfb.host import install

install()

from recbole_newsfb.settings.names import OUR_MODELS, model_names  # noqa: E402

OURS = [name for name in model_names() if any(OUR_MODELS.glob(f"*_recommender/{name.lower()}.py"))]
CASES = 25


def raw_clicks(fold):
    """The fold's clicks and then its sessions of one click, as a newsroom would log them."""
    clicks, ids = fold.log.named(fold.clicks), fold.catalogue.table["id"].to_numpy()
    singles = replace(fold.singles, item=fold.item_of[fold.singles.item], context=fold.context_of(fold.singles.context))
    clicks = Columns.joined([clicks, singles])
    skipped = fold.skipped.take(clicks.impression)
    return pd.DataFrame(
        {
            "session_id": clicks.session,
            "reader_id": clicks.reader,
            "article_id": ids[clicks.item],
            "time": clicks.time,
            "dwell": clicks.dwell,
            "shown": [list(some) for some in np.split(ids[skipped.values], skipped.offsets[1:-1])],
            **{
                name: np.array(values)[clicks.context[:, n]]
                for n, (name, values) in enumerate(fold.context_values.items())
            },
        }
    )


def replay(trainer, folder, cases=CASES, restart=False):
    dataset, model = trainer.outcome.dataset, Recommender.load(folder)
    fold, requests, ids = dataset.fold, dataset.requests, dataset.catalogue.table["id"].to_numpy()
    clicks, told = raw_clicks(fold), fold.period.cut
    for turn, case in enumerate(np.unique(np.linspace(0, len(requests) - 1, cases).astype(int))):
        at, end = requests.time[case], requests.end[case]
        if trainer.config["track"] == "live":
            model.observe(clicks[(clicks["time"] >= told) & (clicks["time"] < at)])
            told = at
        if restart and turn == cases // 2:
            model.add_articles(pd.DataFrame({"article_id": ["later"], "published": ["2099-01-01"]}))
            model.save("again")
            model = Recommender.load("again")
        session = clicks[end - requests.length[case] : end]
        earlier, times, seconds = histories_of(fold).earlier_clicks(requests[[case]], dataset.horizon, 50)
        shown = dataset._logged_feedback(requests[[case]], trainer.config["MAX_ITEM_LIST_LENGTH"]).get("unclick_list")
        ask = partial(
            model.recommend,
            session["article_id"],
            at,
            times=session["time"],
            reading_times=session["dwell"],
            context=session.iloc[-1][list(fold.context_values)].to_dict(),
            session_id=session["session_id"].iloc[-1],
            reader=session["reader_id"].iloc[-1],
            history=ids[earlier[earlier > 0]],
            history_times=times[earlier > 0],
            history_reading_times=seconds[earlier > 0],
            shown=[] if shown is None else ids[shown[0]],
        )
        expected = trainer.outcome.all.items[case]
        expected = ids[expected[expected > 0]]
        served, scores = ask(k=20), ask(k=40)["score"].to_numpy()
        # Articles whose scores are equal, up to rounding, may change places.
        close = np.isclose(served[["score"]], scores, rtol=1e-5, atol=1e-7 * np.abs(scores).max())
        clear = close.sum(axis=1) <= 1
        assert len(served) == len(expected)
        assert served["article_id"][clear].tolist() == expected[clear].tolist()
        yield clear.mean()


@pytest.mark.parametrize("name", OURS)
def test_our_models_on_the_live_track_through_a_restart(exported, name):
    compared = list(replay(*exported(name, track="live"), cases=10, restart=True))
    assert np.mean(compared) > 0


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("CARTrend", {}),
        ("RecentPop", {"window": "3d"}),
        ("Pop", {"catch_up": False}),
        ("CARFeedback", {"history_order": "shuffled", "MAX_ITEM_LIST_LENGTH": 2}),
        ("CARFeedback", {"candidates": "clicked", "repeats": True}),
        ("CARFeedback", {"history": "reader"}),
        ("GRU4Rec", {}),
        ("GRU4Rec", {"freshness": True}),
        ("DUMN", {"freshness": True}),
        ("BERT4Rec", {"MAX_ITEM_LIST_LENGTH": 5, "n_layers": 1}),
        ("FPMC", {"user": "reader"}),
        ("FPMC", {}),
        ("STAMP", {"tail_preference": True, "tail_proportion": True}),
    ],
)
def test_the_frozen_track(exported, name, settings):
    assert np.mean(list(replay(*exported(name, **settings), cases=10, restart=True))) > 0.1


def test_freshness_on_one_of_recboles_models_follows_the_clicks(exported):
    assert np.mean(list(replay(*exported("GRU4Rec", track="live", freshness=True), restart=True))) > 0.9


def test_many_cases_of_cartrend(exported):
    assert np.mean(list(replay(*exported("CARTrend", track="live"), cases=60))) > 0.95
