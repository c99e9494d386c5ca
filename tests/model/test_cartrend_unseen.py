"""CARTrend's linear model for unseen articles, on made-up examples."""

from types import SimpleNamespace

import pytest
import torch

from recbole_newsfb.errors import InputError
from recbole_newsfb.model.cartrend import features
from recbole_newsfb.model.cartrend.examples import Examples
from recbole_newsfb.model.cartrend.unseen import UnseenRanker
from tests.support import prepared

ITEMS = 201
SELECTION = features.select({"features": ["click_share.1h", "category_appeal", "published_just_before", "staleness"]})


def ranker(groups=features.GROUPS):
    catalogue = SimpleNamespace(feature=lambda name: None)
    return UnseenRanker(SimpleNamespace(catalogue=catalogue, item_num=ITEMS), SELECTION, groups)


def test_it_finds_a_planted_weight_and_passes_over_one_big_story():
    """Appeal has a weight of 1. Article 1 is 50 times as likely for no reason, and has the highest other feature."""
    random = torch.Generator().manual_seed(0)
    logs = torch.randn(ITEMS, 3, generator=random)
    logs[1] = torch.tensor([0.0, 0, 3])
    truth = logs[:, 1].exp()
    truth[1] *= 50
    items = torch.randint(1, ITEMS, (6000, 20), generator=random)
    items = items.gather(1, (truth[items].multinomial(1, generator=random) + torch.arange(20)) % 20)
    everything, nothing = torch.ones(items.shape), torch.zeros(0)
    model = ranker()
    model.fit(Examples(items, logs[items], nothing, everything, everything > 0, nothing, nothing), torch.arange(6000))
    assert model.weights.tolist() == pytest.approx([0, 1, 0], abs=0.15)


def test_it_divides_the_networks_chance_among_the_unseen_articles():
    model, items = ranker(), torch.tensor([[1, 2, 3, 0], [1, 2, 3, 4]])
    chances, logs = torch.tensor([[0.2, 0.7, 0.1, 9], [0.1, 0.2, 0.3, 0.4]]), torch.zeros(2, 4, 3)
    unseen = torch.tensor([[False, True, True, True], [False] * 4])
    logs[0, 2, 1] = torch.tensor(3.0).log()
    assert torch.equal(model(chances.log(), items, logs, unseen), chances.log())  # it has learned nothing
    model.weights[1] = 1
    expected = torch.tensor([[0.2, 0.2, 0.6, 9], [0.1, 0.2, 0.3, 0.4]])
    torch.testing.assert_close(model(chances.log(), items, logs, unseen).exp(), expected)
    assert len(ranker(["age"]).weights) == len(model.weights) - 1


def test_only_frozen_news_has_it(small):
    frozen, live = (prepared("CARTrend", **small, track=track)[0].model for track in ("frozen", "live"))
    assert frozen.unseen and "category_appeal" in frozen.selection.names
    assert not live.unseen and "category_appeal" not in live.selection.names
    with pytest.raises(InputError, match="linear_unseen needs"):
        prepared("CARTrend", **small, track="live", linear_unseen=True)
