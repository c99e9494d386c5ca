import math

import numpy as np
import pandas as pd
import pytest
import torch
from torch.testing import assert_close

from recbole_newsfb import from_frames
from recbole_newsfb.errors import InputError
from recbole_newsfb.evaluator.scoring import Scorer
from recbole_newsfb.fastpath.factorised import factorise
from recbole_newsfb.host.run import run
from recbole_newsfb.model.recent_clicks import RecentClicks
from recbole_newsfb.trainer.softmax import FullSoftmax
from recbole_newsfb.units import MINUTE
from tests.support import prepared, write_log

FAST = [("GRU4Rec", {}), ("TempRec", {}), ("CARFeedback", {}), ("CARFeedback", {"tail_preference": True})]


def scrambled(model, small, **settings):
    """A model with random weights, which knows the older half of the articles."""
    trainer, train, _, test = prepared(model, **small, freshness=True, **settings)
    model = trainer.model.eval()
    for weight in model.parameters():
        torch.nn.init.normal_(weight, std=0.1)
    model.freshness.known[: train.dataset.item_num // 2] = True
    return model, train, test


@pytest.mark.parametrize(("track", "trust", "for_new"), [("live", 1, 1), ("frozen", 0.5, 0)])
def test_the_term_follows_its_description(track, trust, for_new, small):
    model, _, test = scrambled("GRU4Rec", small, track=track)
    model.counters = None
    term, batch, catalogue = model.freshness, test.dataset[:6], test.dataset.catalogue
    published, category = catalogue.feature("published"), catalogue.feature("category")

    def age(item, row):
        minutes = max(0, batch["request_time"][row] // MINUTE - published[item] // MINUTE)
        return min(27, int(2 * math.log2(1 + minutes / 15)))

    def by_hand(row, item):
        last, new = batch["item_id_list"][row, batch["item_length"][row] - 1], int(not term.known[item])
        place = age(item, row)
        bends = term.bends[age(last, row) + 29 * (not term.known[last]), new].detach()
        usual = term.curve[place] + trust * 0.3 * term.of_category[category[item]]
        if_new = term.if_new[place] + term.of_length[catalogue.feature("length_class")[item]]
        same = (category[item] == category[last]) * (term.same_category[0] + for_new * new * term.same_category[1])
        return 10 * (usual + new * if_new + same).item() + 3 * np.interp(place, np.linspace(0, 27, 7), bends)

    items = torch.arange(1, len(catalogue), 7)
    expected = torch.tensor([[by_hand(row, item) for item in items] for row in range(6)]).float()
    assert_close(term(items, batch, None), expected, atol=1e-4, rtol=1e-4)
    assert_close(term(items.expand(6, -1), batch, None), expected, atol=1e-4, rtol=1e-4)
    query = model.encode(batch)
    inner = query @ model.item_vectors(items).T * term.known[items]
    assert_close(model.logits(query, items, batch), trust * inner + expected, atol=1e-4, rtol=1e-4)


def test_recent_clicks_equal_a_plain_sum_in_training_and_in_ranking(small):
    dataset = prepared("Pop", **small, track="live")[3].dataset
    clicks, items = dataset.fold.stream(0, dataset.horizon), torch.arange(dataset.item_num)
    times = np.sort(np.random.default_rng(0).choice(clicks.time, 40))
    minutes = clicks.time // MINUTE
    counted = minutes < times[:, None] // MINUTE
    latest = (minutes * counted).max(axis=1)
    weights, mixture = {5: 9000.0, 40: 3000.0, 320: 1000.0}, 0  # by half-life
    for half_life, weight in weights.items():
        faded = counted * 0.5 ** ((latest[:, None] - minutes).clip(0) / half_life)
        counts = faded @ np.eye(dataset.item_num)[clicks.item]
        mixture = mixture + weight * counts / (1000 + counts.sum(axis=1, keepdims=True))
    expected = torch.tensor(np.log1p(mixture)).float()
    assert expected.max() > 1
    for training in (False, True):
        counters = RecentClicks(dataset.config, dataset).following(dataset, dataset.horizon)
        found, minute = counters.at(torch.tensor(times), items, torch.tensor([*weights.values()]), training)
        assert_close(found, expected, atol=1e-4, rtol=1e-4)
        assert (minute.numpy() == latest)[latest > 0].all()


def test_frozen_training_counts_no_click_after_an_examples_known_time(small):
    model, train, _ = scrambled("GRU4Rec", small)
    batch, items = train.collate_fn(np.arange(200, 264)), torch.arange(1, train.dataset.item_num)
    stale = (batch["request_time"] - batch["known_until"]) / train.dataset.fold.period.test_length
    assert 0 <= stale.min() < 0.1 < 0.9 < stale.max() <= 1
    model.freshness.of_staleness.data.zero_()
    added = model.freshness(items, batch, model.counters) - model.freshness(items, batch, None)
    weights = (3 * model.freshness.of_shares).exp()
    assert_close(added, model.counters.at(batch["known_until"], items, weights, True)[0], atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("track", ["frozen", "live"])
@pytest.mark.parametrize(("name", "settings"), FAST)
def test_the_fast_path_gives_the_plain_loss_and_scores(name, settings, track, small):
    model, train, test = scrambled(name, small, track=track, **settings)
    batch = train.collate_fn(np.arange(200, 264))
    assert (batch["last_known"] < batch["last_available"]).any() or track == "live"
    losses = FullSoftmax(factorise(model), train)(batch), model.calculate_loss(batch)
    weights = [model.freshness.curve, model.freshness.of_category, *[model.freshness.of_shares] * (track == "live")]
    assert_close(*[(loss, *torch.autograd.grad(loss, weights)) for loss in losses], atol=1e-4, rtol=1e-4)
    with torch.no_grad():
        cases = test.dataset.gather(test.dataset.requests[:20])
        ((rows, scores),) = Scorer(model, test.dataset).catalogue(cases)
        assert_close(scores, model.full_sort_predict(cases)[rows], atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("name", ["GRU4Rec", "HGN", "TailNet", "CARFeedback"])
def test_the_id_of_a_new_article_changes_no_score(name, small):
    model, _, test = scrambled(name, small)
    batch, new = test.dataset[:], ~model.freshness.known
    new[getattr(model, "stand_in", 0)] = False
    assert new[batch["item_id_list"]].any()
    before = model.full_sort_predict(batch)
    for table in model.modules():
        if isinstance(table, torch.nn.Embedding) and table.num_embeddings == len(new):
            table.weight.data[new] += 1
    assert_close(model.full_sort_predict(batch), before)


def daily_news():
    """Made up: an article every hour, and readers of the latest five."""
    random = np.random.default_rng(0)
    articles = [(f"a{hour}", 3600 * hour) for hour in range(144)]
    clicks = [
        (session, f"a{time // 3600 - back}", time + place)
        for session, time in enumerate(np.sort(random.integers(5 * 3600, 144 * 3600, 800)))
        for place, back in enumerate(random.permutation(5)[:3])
    ]
    return write_log("daily", clicks, pd.DataFrame(articles, columns=["item_id", "published"]), published="logged")


@pytest.mark.parametrize("model", ["GRU4Rec", "TempRec", "TailNet", "DUMN"])
def test_it_finds_articles_that_training_never_met(model):
    settings = {"epochs": 2, "train_batch_size": 128, "topk": 5, "test_period": "1d", "valid_share": 0}
    name = daily_news()
    plain, fresh = (run(model, name, settings | {"freshness": on}).result["slices"]["cold"] for on in (False, True))
    assert plain["hit@5"] < 0.5 < 0.7 < fresh["hit@5"]


def test_frozen_weights_are_distrusted_only_where_articles_turn_over_and_clicks_are_counted():
    lasting = [(s, f"a{(s + place) % 30}", 2000 * s + place) for s in range(200) for place in range(3)]
    news, shop = daily_news(), write_log("lasting", lasting)
    for name, clicks, trust in [(news, True, 0.5), (news, False, 1), (shop, True, 1)]:
        model = prepared("GRU4Rec", name, freshness=True, freshness_clicks=clicks)[0].model
        assert model.freshness.trust(training=False) == trust


def test_on_the_frozen_track_a_first_click_in_the_test_dates_nothing():
    clicks = [(s, f"a{s // 4 + place}", 1000 * s + place) for s in range(200) for place in range(3)]
    trainer, train, valid, test = prepared("GRU4Rec", write_log("undated", clicks), protocol="paper", freshness=True)
    trainer.epochs = 1
    trainer.fit(train, valid, verbose=False, saved=False)
    new = ~trainer.model.freshness.known
    scores = trainer.model.eval().full_sort_predict(test.dataset[:])[:, new]
    assert new.sum() > 2
    assert (scores == scores[:, :1]).all()


@pytest.mark.parametrize(
    ("settings", "has_it"),
    [({}, True), ({"freshness": False}, False), ({"use_article_age": False}, False), ({"protocol": "recbole"}, False)],
)
def test_carfeedback_has_it_unless_told_otherwise(settings, has_it, small):
    assert bool(prepared("CARFeedback", **small | settings)[0].model.freshness) == has_it


@pytest.mark.parametrize(
    ("model", "settings"),
    [("BPR", {}), ("STAN", {}), ("GRU4Rec", {"loss_type": "BPR"}), ("GRU4Rec", {"protocol": "recbole"})],
)
def test_a_model_that_cannot_take_it_is_refused(model, settings, small):
    with pytest.raises(InputError, match="freshness"):
        prepared(model, **small | settings, freshness=True)


def test_an_article_clicked_before_its_stated_time_is_ranked_like_any_other():
    clicks = [(s, f"a{(s + place) % 30}", 1000 * s + place) for s in range(200) for place in range(3)]
    articles = pd.DataFrame({"item_id": [f"a{n}" for n in range(30)], "published": [0] * 29 + [10**6]})
    trainer, _, _, test = prepared("CARFeedback", write_log("edited", clicks, articles, published="logged"))
    assert trainer.model.eval().full_sort_predict(test.dataset[:])[:, 1:].min() > -100


@pytest.mark.parametrize("name", ["NRMS", "CPRS", "CARFeedback"])
def test_a_new_article_keeps_its_content(name, small):
    model, _, _ = scrambled(name, small)
    assert factorise(model).ranking_vectors()[~model.freshness.known].any(dim=1).all()


def test_a_checkpoint_is_refused_under_another_kind_of_freshness(small):
    trainer, train, valid, _ = prepared("GRU4Rec", **small, freshness=True, freshness_clicks=False)
    trainer.fit(train, valid, verbose=False)
    other, _, _, test = prepared("GRU4Rec", **small, freshness=True)
    with pytest.raises(InputError, match="trained with freshness_clicks=False"):
        other.evaluate(test, model_file=trainer.saved_model_file)


def test_it_is_refused_without_true_times():
    rows = pd.DataFrame(
        [(s, (s + place) % 30) for s in range(90) for place in range(3)], columns=["session_id", "item_id"]
    )
    from_frames(train=rows[:240], test=rows[240:], name="untimed")
    with pytest.raises(InputError, match="freshness needs true times"):
        prepared("GRU4Rec", "untimed", freshness=True)
