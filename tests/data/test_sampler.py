from types import SimpleNamespace

import numpy as np
import pytest
import torch

from recbole_newsfb.data.columns import Ragged
from recbole_newsfb.data.sampler import NewsSampler
from tests.support import prepared

NOTHING = Ragged.of(np.zeros(0, int), np.zeros(1, int))


def sampler(distribution, size=2000, seed=0):
    return NewsSampler(SimpleNamespace(item_num=size), distribution, seed=seed)


@pytest.mark.parametrize("distribution", ["skipped", "window", "uniform"])
def test_never_the_target_an_article_read_or_one_not_yet_out(distribution):
    random = np.random.default_rng(1)
    targets, last_available = random.integers(1, 40, 300), random.integers(0, 40, 300)
    read, skipped = (Ragged.of(random.integers(1, 40, 1500), np.full(300, 5)) for _ in range(2))
    drawn = sampler(distribution, 40).sample(targets, last_available, read, skipped, 8)
    for row, target, last, seen in zip(drawn, targets, last_available, read.padded(), strict=True):
        allowed = set(range(1, last + 1)) - {target, *seen}
        assert set(row) <= (allowed or {0})


def test_skipped_articles_come_first_and_the_window_stands_in():
    skipped = Ragged.of(np.array([7, 8]), np.array([2, 0]))
    read = Ragged.of(np.zeros(0, int), np.zeros(2, int))
    real, windowed = sampler("skipped").sample(np.array([1000, 1000]), np.array([1999, 1999]), read, skipped, 9000)
    assert set(real) == {7, 8}
    assert set(windowed) == set(range(850, 1151)) - {1000}


def test_the_window_slides_back_from_the_newest_article():
    drawn = sampler("window").sample(np.array([1000]), np.array([1000]), NOTHING, None, 9000)
    assert set(drawn[0]) == set(range(700, 1000))


def test_the_seed_decides_the_draws():
    first, again, other = (
        sampler("uniform", seed=seed).sample(np.array([5]), np.array([900]), NOTHING, None, 20) for seed in (1, 1, 2)
    )
    assert (first == again).all()
    assert (first != other).any()


def test_a_stock_pairwise_model_trains_on_skipped_articles(small):
    trainer, train, _, _ = prepared("SASRec", **small, loss_type="BPR", negatives="skipped")
    batch = next(iter(train))
    skipped = train.dataset.fold.skipped.take(train.dataset.requests.impression[batch["example"].numpy()]).padded()
    assert (skipped == batch["neg_item_id"].numpy()[:, None]).any(axis=1).mean() > 0.9
    assert torch.isfinite(trainer.model.calculate_loss(batch))


def test_it_answers_recboles_own_call(small):
    train = prepared("BPR", **small)[1].dataset
    batch = train[:50]
    drawn = NewsSampler(train, "window").sample_by_user_ids(batch["session_id"], batch["item_id"], 3).view(3, 50)
    assert (drawn < batch["item_id"]).all()
    assert not train.inter_matrix("csr")[batch["session_id"].repeat(3).tolist(), drawn.flatten().tolist()].any()
