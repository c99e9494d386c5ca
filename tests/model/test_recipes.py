"""The fast path gives RecBole's own classes their own loss, gradients and scores."""

import pytest
import torch
from torch.testing import assert_close

from recbole_newsfb.fastpath import factorised, kernels, products
from recbole_newsfb.fastpath.factorised import Factorised, factorise
from recbole_newsfb.fastpath.recipes import RECIPES
from recbole_newsfb.host.run import configure, prepare
from recbole_newsfb.trainer.softmax import FullSoftmax


@pytest.fixture(autouse=True)
def several_groups(monkeypatch):
    monkeypatch.setattr(factorised, "GROUP_COST", 20)
    monkeypatch.setattr(factorised, "PACKED_CLICKS", 150)
    monkeypatch.setattr(factorised, "SHORT_LIST", 4)


def prepared(name, small):
    """A model with weights as uneven as trained ones, and a batch with an empty list in it."""
    settings = {**small, "train_batch_size": 128, "MAX_ITEM_LIST_LENGTH": 8, "recent_share": 0, "valid_share": 0.1}
    trainer, train, _, _ = prepare(configure(name, "small", settings))
    model, batch = trainer.model, next(iter(train))
    for weight in model.parameters():
        weight.data += 0.1 * torch.randn_like(weight)
    batch[model.ITEM_SEQ][0], batch[model.ITEM_SEQ_LEN][0] = 0, 1
    return model, batch, train


def without_dropout(model):
    for module in model.modules():
        if isinstance(module, torch.nn.Dropout):
            module.p = 0.0
    return model.train()


def gradients(model, loss):
    model.zero_grad()
    loss.sum().backward()
    return {name: weight.grad for name, weight in model.named_parameters()}


@pytest.mark.parametrize("name", RECIPES)
def test_equals_the_plain_path(name, small, monkeypatch):
    monkeypatch.setattr(products, "LEAST_PRODUCT", 1 << 19)
    monkeypatch.setattr(kernels, "LEAST_TABLE", 1)
    model, batch, loader = prepared(name, small)
    plain = without_dropout(model).calculate_loss(batch)
    expected = gradients(model, plain)
    fast = FullSoftmax(factorise(model), loader)
    for _ in range(2):  # the second time, equal prefixes are encoded once
        loss = fast(batch)
        assert fast.model.repeatable
        assert_close(loss, plain, atol=1e-5, rtol=1e-4)
        for weight, found in gradients(model, loss).items():
            size = 0 if found is None else float(expected[weight].abs().max())
            assert_close(found, expected[weight], atol=1e-6 + 1e-3 * size, rtol=0)

    with torch.no_grad():
        scores = model.eval().full_sort_predict(batch)
        assert_close(
            fast.model.encode(batch) @ fast.model.vectors()[: loader.dataset.item_num].T, scores, atol=1e-4, rtol=1e-4
        )


@pytest.mark.parametrize("name", [name for name, recipe in RECIPES.items() if not (recipe.trims or recipe.packs)])
def test_a_model_keeps_its_padding_only_because_it_needs_it(name, small):
    model, batch, _ = prepared(name, small)
    whole = factorise(model.eval()).encode(batch)
    try:
        cut = Factorised(model, RECIPES[name]._replace(trims=True)).encode(batch)
    except (RuntimeError, IndexError):
        return  # its layers have the shape of the padded list
    assert not torch.allclose(cut, whole, atol=1e-4)


def test_equal_prefixes_each_get_their_own_dropout(small):
    model, batch, _ = prepared("GRU4Rec", small)
    fast, twins = factorise(model.train()), batch[[1, 1]]
    for _ in range(2):
        assert not torch.equal(*fast.encode(twins))


def test_a_subclass_takes_the_plain_path(small):
    model, _, loader = prepared("GRU4Rec", small)
    assert factorise(type("GRU4Rec", (type(model),), {"__module__": "mine"})(loader.config, loader.dataset)) is None
