from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch.nn import functional as F
from torch.testing import assert_close

from recbole_newsfb.fastpath.kernels import QuickKernels
from recbole_newsfb.host.run import configure, prepare
from recbole_newsfb.trainer import cross_entropy
from recbole_newsfb.trainer.cross_entropy import ChunkedCrossEntropy
from recbole_newsfb.trainer.softmax import FullSoftmax, SampledSoftmax


@pytest.mark.parametrize("hides", [False, True])
@pytest.mark.parametrize("biased", [False, True])
@pytest.mark.parametrize("many", [100, 1000])  # in blocks of 192 columns, and in whole rows
def test_chunks_equal_the_plain_cross_entropy(hides, biased, many, monkeypatch):
    for name, value in {"CPU_LOGITS": 128 * 192, "MOST_ROWS": 128, "MANY_COLUMNS": many}.items():
        monkeypatch.setattr(cross_entropy, name, value)
    torch.manual_seed(0)
    queries, vectors = torch.randn(300, 32, requires_grad=True), torch.randn(700, 32, requires_grad=True)
    visible = torch.randint(1, 701, (300,)) if hides else None
    targets = torch.randint(700, (300,))
    if hides:  # most targets are visible, and those that are not still count
        targets[5:] %= visible[5:]
    bias = torch.rand(700) * 5 if biased else None

    own = F.one_hot(targets, 700).bool()
    logits = queries @ vectors.T + (bias * ~own if biased else 0)
    if hides:
        logits = logits.masked_fill((torch.arange(700) >= visible[:, None]) & ~own, -torch.inf)
    losses = ChunkedCrossEntropy.apply(queries, vectors, targets, bias, visible), F.cross_entropy(logits, targets)
    assert_close(*[(loss, *torch.autograd.grad(3 * loss, [queries, vectors])) for loss in losses])


def test_the_sampled_sum_is_unbiased_over_the_articles_out(small):
    """exp(loss) is the softmax's denominator over the target's term."""
    _, train, _, _ = prepare(configure("GRU4Rec", "small", {**small, "softmax_samples": 8}))
    dataset, random = train.dataset, np.random.default_rng(0)
    torch.manual_seed(0)
    vectors = torch.randn(dataset.item_num, 1) / 2
    vectors[0] = -100  # the padding is never drawn
    model = SimpleNamespace(
        ours=True, freshness=None, vectors=lambda items: vectors if items is None else vectors[items]
    )
    targets = torch.tensor(dataset.requests.target).long()
    last_available = torch.tensor(dataset.catalogue.last_available_at(dataset.requests.time))
    row = int(last_available.argsort()[len(last_available) // 2])
    assert last_available[row] < last_available.max()

    def first_sum(loss, rows):
        # The other rows see no column, so their loss is 0: they only lend their targets.
        batch = {
            dataset.iid_field: targets[rows],
            "last_available": last_available[rows] * (torch.arange(len(rows)) == 0),
        }
        return float((loss.cross_entropy(torch.ones(len(rows), 1), batch, QuickKernels()) * len(rows)).exp())

    sampled = SampledSoftmax(model, train)
    sums = [first_sum(sampled, [row, *random.choice(len(targets), 15, p=train.chances)]) for _ in range(2000)]
    error = np.std(sums) / len(sums) ** 0.5
    assert error < 0.01 * np.mean(sums)
    assert np.mean(sums) == pytest.approx(first_sum(FullSoftmax(model, train), [row]), abs=4 * error)
