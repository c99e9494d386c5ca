import numpy as np
import pytest
import torch

from recbole_newsfb.data.columns import NEVER, Ragged
from recbole_newsfb.errors import InputError
from recbole_newsfb.host.run import run
from recbole_newsfb.model.stream import candidates, figures, trend
from recbole_newsfb.model.stream.replay import Requests, figures_of
from tests.support import prepared


@pytest.fixture(scope="module")
def described(small):
    """Every article's figures at one late request, and the clicks before it."""
    trainer, _, _, test = prepared("CARTrend", **small, track="live")
    dataset, counters = test.dataset, trainer.model.counters.emptied()
    clicks = dataset.fold.stream(-NEVER, NEVER)
    counters.observe(clicks)
    request = Requests.of(dataset[[len(dataset) - 40]], "item_id_list")
    items = np.arange(1, dataset.item_num, dtype=np.int32)[None]
    found = figures_of(counters, request, items, 0, False).of_candidates[0]
    return found, request, clicks, np.flatnonzero(clicks.time < request.time[0])


def decayed(clicks, past, half_life):
    return 0.5 ** ((clicks.time[past[-1]] - clicks.time[past]) / half_life)


def per_item(items, weights, found):
    return np.bincount(items, weights, len(found) + 1)[1:]


def test_popularity_is_a_decayed_share_of_the_clicks_before_the_request(described):
    found, request, clicks, past = described
    for column, half_life in enumerate(trend.HALF_LIVES):
        weights = decayed(clicks, past, half_life)
        shares = per_item(clicks.item[past], weights, found) / (weights.sum() + 1)
        np.testing.assert_allclose(found[:, figures.POPULARITY + column], figures.PER * shares, rtol=1e-4, atol=1e-6)
    weights = decayed(clicks, past, trend.HOUR) * (clicks.context[past, 1] == request.context[0, 1])
    shares = per_item(clicks.item[past], weights, found) / (weights.sum() + 10)
    np.testing.assert_allclose(found[:, figures.CONTEXT + 3], figures.PER * shares, rtol=1e-3, atol=1e-6)


def test_transitions_count_what_came_next_in_other_sessions(described):
    found, request, clicks, past = described
    last = request.items[0][request.items[0] > 0][-1]
    weights, votes = decayed(clicks, past, trend.DAY), np.zeros(len(found) + 1)
    for row in past[clicks.item[past] == last]:
        following = past[(clicks.session[past] == clicks.session[row]) & (past > row)]
        votes[clicks.item[following[:1]]] += weights[row]
    assert votes.any()
    expected = 300 * votes[1:] / (votes.sum() + 2)
    np.testing.assert_allclose(found[:, figures.TRANSITIONS + candidates.NEXT + 1], expected, rtol=1e-3, atol=1e-6)


def test_skips_and_the_readers_history_are_counted(described):
    found, request, clicks, past = described
    weights = decayed(clicks, past, 6 * trend.HOUR)
    skipped = Ragged(clicks.skipped, clicks.skip_offsets).take(past)
    rates = per_item(skipped.values, weights[skipped.owners], found) / (per_item(clicks.item[past], weights, found) + 1)
    np.testing.assert_allclose(found[:, figures.FEEDBACK + 3], rates, rtol=1e-4, atol=1e-6)
    read = clicks.item[past][clicks.reader[past] == request.reader[0]]
    earlier = read[~np.isin(read, request.items)][-candidates.HISTORY :]
    assert found[:, figures.READER].tolist() == per_item(earlier, None, found).tolist()


def test_the_sampled_rivals_stand_for_the_whole_shortlist(small):
    trainer, train, _, _ = prepared("CARTrend", **small, rivals=7, shortlist_size=30)
    trainer.model.training_loader(train)
    examples = trainer.model.replayed[2]
    assert ((examples.stands_for * (examples.items > 0)).sum(dim=1)[-200:] == 30).all()
    assert all(len(set(row)) == 8 for row in examples.items[-200:].tolist())


@pytest.mark.parametrize("track", ["frozen", "live"])
def test_it_beats_popularity_and_hits_articles_that_it_never_trained_on(track, small):
    settings = small | {"track": track, "topk": 5, "test_period": "2d", "epochs": 4, "train_batch_size": 64}
    ours, popular = (run(name, "small", settings).result for name in ("CARTrend", "Pop"))
    assert ours["test"]["hit@5"] > 2 * popular["test"]["hit@5"]
    assert ours["slices"]["cold"]["hit@5"] > 0.1


def test_a_group_left_out_has_no_effect(small):
    trainer = run("CARTrend", "small", small | {"without": ["reader"]})
    batch, items = trainer.outcome.dataset[:50], torch.arange(1, 60).repeat(50, 1)
    known = trainer.model.score_items(batch, items)
    batch["reader_key"] *= 0
    assert torch.equal(trainer.model.score_items(batch, items), known)
    with pytest.raises(InputError, match="Did you mean 'reader'"):
        prepared("CARTrend", **small, without=["readers"])
