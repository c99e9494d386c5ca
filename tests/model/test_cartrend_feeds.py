"""CARTrend on made-up feeds, in which many lists have no click."""

import numpy as np
import pandas as pd
import pytest
import torch

from recbole_newsfb import Recommender, from_frames
from recbole_newsfb.data.columns import NEVER
from recbole_newsfb.errors import InputError
from recbole_newsfb.host.run import run
from recbole_newsfb.model.cartrend import features
from recbole_newsfb.model.cartrend.compute import SHARE_SCALE
from recbole_newsfb.model.cartrend.linear import fit_linear
from recbole_newsfb.model.cartrend.loss import choice_losses
from recbole_newsfb.model.cartrend.replay import Replayer, RequestBatch
from recbole_newsfb.units import DAY, HOUR, MINUTE
from tests.support import prepared

START = 1_709_510_400_000
CUT = START + 3 * DAY
SETTINGS = {"protocol": "impression", "track": "live", "valid_share": 0, "metrics": ["PooledAUC", "ReaderAUC"]}
SETTINGS |= {"test_start": pd.Timestamp(CUT, unit="ms", tz="UTC").isoformat(), "test_period": "1d"}


def feed(lists=3000, length=1):
    """Good articles are shown a quarter as often and clicked four times as often, so clicks alone tell nothing."""
    random = np.random.default_rng(0)
    appeal = np.tile([0.2, 0.8], 10) / length
    shown = (random.exponential(size=(lists, 20)) * appeal).argsort(axis=1)[:, :length]
    clicked = random.random(shown.shape) < appeal[shown]
    clicked &= clicked.cumsum(axis=1) == 1
    times = START + np.sort(random.integers(4 * DAY - HOUR, size=lists))
    return pd.DataFrame(
        {
            "reader_id": random.integers(1, 16, lists).repeat(length).astype(str),
            "impression_id": np.arange(lists).repeat(length),
            "article_id": [f"a{number}" for number in shown.ravel()],
            "time": times.repeat(length),
            "clicked": clicked.ravel(),
            "chance": appeal[shown].ravel(),
        }
    )


def trained(rows, name="feed", **settings):
    from_frames(rows.drop(columns="chance"), name=name)
    return run("CARTrend", name, SETTINGS | settings)


@pytest.mark.parametrize(("length", "track"), [(1, "live"), (1, "frozen"), (3, "live")])
def test_it_learns_click_rates(length, track):
    rows = feed(length=length)
    result = trained(rows, track=track).result["test"]
    tested = rows[rows.time >= CUT]
    good = (tested.chance > tested.chance.min()).groupby(tested.clicked).mean()
    best_lead = (good[True] - good[False]) / 2  # over an AUC of 0.5, of one who knows the chances
    assert min(result["pooledauc"], result["readerauc"]) - 0.5 > 0.7 * best_lead > 0.1


def test_no_click_is_a_choice_with_a_score_of_0():
    scores = torch.tensor([[2.0, 1.0], [2.0, 1.0], [3.0, 0.0]]).log()
    losses = choice_losses(scores, torch.tensor([True, False, True]))
    assert (-losses).exp().tolist() == pytest.approx([2 / 4, 1 / 4, 3 / 4])
    _, intercept = fit_linear(torch.zeros(100, 1, 1), torch.zeros(100, 1), torch.arange(100) < 20)
    assert intercept.sigmoid() == pytest.approx(0.2, abs=1e-3)


def test_sampled_skips_represent_their_whole_list():
    model = trained(feed(600, length=5), rivals=2).model
    assert (model.examples.weights.sum(dim=1) == 5).all()
    assert all(len(set(row)) == 3 for row in model.examples.items.tolist())


def test_shows_are_counted_with_or_without_a_click():
    rows = feed(400, length=2)
    from_frames(rows.drop(columns="chance"), name="feed")
    trainer, _, _, test = prepared("CARTrend", "feed", **SETTINGS)
    dataset, counters = test.dataset, trainer.model.counters.following(test.dataset, NEVER)
    request = RequestBatch.of(dataset[[50]], "item_id_list")
    selection = features.select({"features": ["click_share.1h", "clicks_per_show.ever", "show_share.6h", "staleness"]})
    items = np.arange(1, dataset.item_num, dtype=np.int32)[None]
    _, rates, shares = Replayer(counters.site, selection)(counters, request, items).features[0].T

    past, ids = rows[rows.time < request.time[0]], dataset.catalogue.table["id"][1:]
    past = past[past.time >= dataset.fold.period.begin]
    counts = past.groupby("article_id").clicked.agg(["sum", "size"]).reindex(ids, fill_value=0)
    by_chance = counts["size"] * past.clicked.sum() / (len(past) + 1)
    np.testing.assert_allclose(rates, 10 * (counts["sum"] + 3) / (by_chance + 3), rtol=1e-4)
    latest_click = past.time.where(past.clicked).groupby(past.impression_id).transform("max").ffill().fillna(0)
    weights = 0.5 ** ((latest_click.max() - latest_click) / (6 * HOUR))
    shown = weights.groupby(past.article_id).sum().reindex(ids, fill_value=0)
    np.testing.assert_allclose(shares, SHARE_SCALE * shown / (shown.sum() + 1), rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("track", ["frozen", "live"])
def test_the_future_changes_no_score(track):
    """Clicks come ten minutes after their lists, so a list from before the moment may have its click after it."""
    rows = feed(1500)
    clicks = rows[rows.clicked].assign(time=rows.time + 10 * MINUTE)
    rows = pd.concat([rows.assign(clicked=False), clicks], ignore_index=True)
    now = clicks.time[clicks.time > CUT + 12 * HOUR].min() - 1
    rows = pd.concat([rows, rows.iloc[:1].assign(impression_id=-1, time=now)], ignore_index=True)
    other = rows[(rows.time <= now) | ~rows.clicked].copy()
    other.loc[other.time > now, ["article_id", "clicked"]] = "a3", True
    outcomes = [trained(world, f"feed{n}", track=track).outcome.all for n, world in enumerate([rows, other])]
    ours, theirs = (np.concatenate(outcome.scores[outcome.time <= now]) for outcome in outcomes)
    assert len(ours) > 100
    np.testing.assert_allclose(ours, theirs, atol=1e-5)


def test_serving_counts_each_list_once_and_gives_the_evaluators_scores():
    rows = feed(900, length=2)
    rows["clicked"] &= ~rows.duplicated(["reader_id", "article_id", "clicked"])  # serving would drop a reload
    outcome = trained(rows, export_dir="cut", export_at="cut").outcome
    run("CARTrend", "feed", SETTINGS | {"export_dir": "end"})
    model, requests, rows = Recommender.load("cut"), outcome.dataset.requests, rows.drop(columns="chance")
    for case in np.flatnonzero(requests.length == 0)[::40]:
        at = requests.time[case]
        model.observe(rows[rows.time.between(CUT - HOUR, at - 1)])  # most of them again
        model.save("cut")
        model, listed = Recommender.load("cut"), rows[rows.time == at]
        reader = listed.reader_id.iloc[0]
        read = rows[rows.clicked & (rows.reader_id == reader) & (rows.time < at)]
        history = {"history": read.article_id, "history_times": read.time}
        served = model.recommend([], at, reader=reader, allow=listed.article_id, **history)
        assert served.score.tolist() == pytest.approx(sorted(outcome.all.scores[case], reverse=True), abs=1e-4)

    whole = Recommender.load("end")
    whole.observe(rows[-20:])
    model.observe(rows[rows.time >= at])
    lists = [some.recommend([], rows.time.max() + 1, allow=rows.article_id) for some in (model, whole)]
    pd.testing.assert_frame_equal(*lists, atol=1e-4)


def test_what_cannot_be_learned_is_refused():
    with pytest.raises(InputError, match="No training click has a skipped article"):
        trained(feed(600), learn_unclicked=False)
    with pytest.raises(InputError, match="learn_unclicked is for logged lists"):
        prepared("CARTrend", "feed", protocol="news", learn_unclicked=True)
