import pytest
import torch

from recbole_newsfb.errors import InputError
from recbole_newsfb.evaluator.lists import ListMaker
from recbole_newsfb.fastpath.factorised import factorise
from recbole_newsfb.host.run import run
from recbole_newsfb.model.news_recommender import tail_items, training_counts
from recbole_newsfb.trainer.softmax import FullSoftmax
from tests.support import prepared

OTHERS = ["STAMP", "SRGNN", "CARFeedback"]


def leaning(name, small, **settings):
    """A model whose rho is far from a half, its tail, and a training batch."""
    trainer, train, _, _ = prepared(name, **small, **settings, tail_preference=True)
    torch.nn.init.normal_(trainer.model.preference.score.weight, std=0.3)
    return trainer.model.eval(), tail_items(training_counts(train.dataset)), next(iter(train))[:40], train


def read(x, layer):
    hidden = x[-1] @ layer.from_last.weight.T + x @ layer.from_each.weight.T + layer.from_last.bias
    return torch.cat([x[-1], (hidden.tanh() @ layer.score.weight[0]) @ x])


def test_it_follows_the_papers_equations(small):
    model, tail, batch, _ = leaning("TailNet", small)
    outputs = 0.2 * model.output_embedding.weight + model.item_embedding.weight @ model.to_output.weight.T
    for items, found in zip(batch["item_id_list"], model.full_sort_predict(batch), strict=True):
        items = items[items > 0]
        states = model.gru(model.item_embedding(items))[0]
        plain = outputs @ read(states, model.read)
        marked = states + tail[items, None].float()
        rho = (read(marked, model.preference.read) @ model.preference.score.weight[0] / 128**0.5).sigmoid()
        torch.testing.assert_close(found, plain * torch.where(tail, 1 - rho, rho))


@pytest.mark.parametrize("name", ["TailNet", *OTHERS])
def test_it_never_reorders_within_the_head_or_the_tail(name, small):
    model, tail, batch, _ = leaning(name, small, freshness=False)  # its term is added after the mechanism
    adjusted = model.full_sort_predict(batch)
    if name == "TailNet":
        model.preference = None
    plain = getattr(model, "base", model).full_sort_predict(batch)
    for part in (tail, ~tail):
        in_plain_order = adjusted[:, part].gather(1, plain[:, part].argsort())
        assert in_plain_order.diff().min() >= -1e-6 * adjusted.abs().max()
    assert not torch.equal(adjusted.argsort(), plain.argsort())
    factors = (adjusted / plain)[:, 1:]
    shares = [factors[:, part[1:]].nanmedian(dim=1).values for part in (tail, ~tail)]
    torch.testing.assert_close(sum(shares), torch.ones(len(batch)), atol=1e-4, rtol=0)


@pytest.mark.parametrize("name", OTHERS)
def test_the_fast_path_has_the_plain_loss_and_gradients(name, small):
    model, _, batch, loader = leaning(name, small)
    plain, fast = model.calculate_loss(batch), FullSoftmax(factorise(model), loader)(batch)
    torch.testing.assert_close(fast, plain)
    weights = [weight for weight in model.parameters() if weight.requires_grad]
    torch.testing.assert_close(*(torch.autograd.grad(loss, weights, allow_unused=True) for loss in (fast, plain)))


def test_the_switch_leaves_the_bases_own_loss_as_it_was(small):
    model, _, batch, _ = leaning("STAMP", small)
    torch.nn.init.zeros_(model.preference.score.weight)  # rho is a half, and so are the logits
    halved = torch.nn.functional.cross_entropy(model.base.full_sort_predict(batch) / 2, batch["item_id"])
    torch.testing.assert_close(model.calculate_loss(batch), halved)


def test_a_model_with_the_switch_trains_and_survives_a_checkpoint_and_an_export(small):
    from recbole.quick_start import load_data_and_model

    from recbole_newsfb import Recommender

    trainer, train, valid, test = prepared("STAMP", **small, tail_preference=True, export_dir="exported")
    trainer.fit(train, valid, verbose=False)
    trainer.evaluate(test)
    assert trainer.result["softmax"] == "sampled"
    assert trainer.model.preference.score.weight.any()
    loaded, batch = load_data_and_model(trainer.saved_model_file)[1].eval(), test.dataset[:9]
    torch.testing.assert_close(loaded.full_sort_predict(batch), trainer.model.full_sort_predict(batch))
    assert len(Recommender.load("exported").recommend(["11", "42"], k=3)) == 3


@pytest.mark.parametrize(("name", "settings"), [("BPR", {}), ("STAMP", {"loss_type": "BPR"}), ("RecentPop", {})])
def test_a_model_that_cannot_take_the_switch_says_so(name, settings, small):
    with pytest.raises(InputError, match="tail_preference"):
        prepared(name, **small, **settings, tail_preference=True)


def test_the_hard_proportion_by_hand(small):
    lister = ListMaker(prepared("Pop", **small, tail_proportion=True)[1].dataset, 3, 0, 0)
    lister.tail = torch.arange(9) > 3
    scores = torch.tensor([-torch.inf, 9, 7, 2, 8, 6, 5, 4, 3]).repeat(5, 1)
    scores[4, 2:4] = -torch.inf
    read = torch.tensor([[1, 2, 0], [5, 0, 0], [1, 5, 6], [0, 0, 0], [2, 3, 0]])
    assert lister(scores, read)[1][:, :3].tolist() == [[1, 2, 3], [4, 5, 6], [1, 4, 5], [1, 4, 2], [1, 4, 5]]


def test_the_hard_proportion_counts_only_listed_targets_as_hits(small):
    outcome = run("Pop", "small", small | {"tail_proportion": True, "topk": [5]}).outcome
    listed = (outcome.all.items == outcome.requests.target[:, None]).any(axis=1)
    assert outcome.all.hits.any()
    assert not outcome.all.hits[~listed].any()
    with pytest.raises(InputError, match="tail_proportion"):
        prepared("TailNet", **small, tail_proportion=True, protocol="impression")
