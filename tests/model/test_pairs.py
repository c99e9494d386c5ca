"""Models that score each pair rank a catalogue by a quicker route, with the same scores."""

import pytest
import torch
from recbole.data.interaction import Interaction
from torch.testing import assert_close

from recbole_newsfb.data.batch import take
from recbole_newsfb.evaluator.scoring import Scorer
from recbole_newsfb.fastpath import pairs
from tests.support import prepared


def uneven(name, small, **settings):
    """A model with weights as uneven as trained ones, its test cases, and a training batch."""
    trainer, train, _, test = prepared(name, **small | {"train_batch_size": 32}, MAX_ITEM_LIST_LENGTH=4, **settings)
    for weight in trainer.model.parameters():
        weight.data += 0.1 * torch.randn_like(weight)
    return trainer.model.eval(), test.dataset, next(iter(train))


CASES = [(name, {} if name in ("FM", "LR") else {"mlp_hidden_size": [16, 8]}) for name in pairs.SCORERS]


@pytest.mark.parametrize(("name", "settings"), [*CASES, ("DUMN", {"freshness": True}), ("FM", {"user": "reader"})])
@torch.no_grad()
def test_the_catalogue_gets_the_scores_of_predict(name, settings, small, monkeypatch):
    model, dataset, _ = uneven(name, small, **settings)
    batch, size = dataset.gather(dataset.requests[:5]), dataset.item_num
    plain = take(batch, torch.arange(5).repeat_interleave(size))
    plain["item_id"] = torch.arange(size).repeat(5)
    expected = model.predict(dataset.join(plain)).view(5, size)
    assert expected.std(dim=0).mean() > 1e-4 < expected.std(dim=1).mean()
    monkeypatch.setattr(pairs, "ARTICLES_AT_ONCE", 50)
    for hidden in (16 * 40, 16 * 200):  # the catalogue in blocks, and two requests at once
        monkeypatch.setattr(pairs, "CPU_HIDDEN", hidden)
        scorer = Scorer(model, dataset)
        ((rows, scores),) = scorer.catalogue(batch)
        assert scorer.pair_scorer
        assert_close(scores, expected[rows], atol=1e-6, rtol=1e-5)


def test_din_without_context_is_recboles(small):
    model, _, batch = uneven("DIN", small, mlp_hidden_size=[16, 8], use_context=False)
    batch["item_id_list"][0], batch["item_length"][0] = 0, 1
    losses = [kind.calculate_loss(model.train(), batch) for kind in type(model).__mro__[:2]]
    assert_close(*losses)
    assert_close(*(torch.autograd.grad(loss, list(model.parameters()), allow_unused=True) for loss in losses))


@pytest.mark.parametrize("name", ["DIN", "DUMN"])
def test_the_context_counts_and_may_be_unknown(name, small):
    model, _, batch = uneven(name, small, mlp_hidden_size=[16, 8])
    known = model.predict(batch)
    batch["context"] *= 0
    assert (model.predict(batch) != known).all()
    without = Interaction({field: batch[field] for field in batch.columns if field != "context"})
    assert_close(model.predict(without), model.predict(batch))
