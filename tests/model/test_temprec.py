import numpy as np
import pytest
import torch
from recbole.data.interaction import Interaction

from recbole_newsfb.errors import InputError
from recbole_newsfb.model.layers.news import NewsEncoder
from tests.logs import write_converted
from tests.support import DAY, prepared

CLICKS = [4, 9, 2, 30, 17, 8, 21]


def built(name, small, **settings):
    trainer, train, _, _ = prepared(name, **small, **settings)
    return trainer.model.eval().requires_grad_(False), train


def scores(model, *lists):
    items = torch.tensor([row + [0] * (10 - len(row)) for row in lists])
    lengths = (items > 0).sum(dim=1).clamp(min=1)
    return model.full_sort_predict(Interaction({"item_id_list": items, "item_length": lengths}))


def attended_and_pooled(x, attention, pool):
    heads = []
    parts = [weight.chunk(attention.heads) for weight in attention.project.weight.chunk(3)]
    for query, key, value in zip(*parts, strict=True):
        heads.append(((x @ query.T) @ (x @ key.T).T / len(key) ** 0.5).softmax(dim=1) @ (x @ value.T))
    states = torch.cat(heads, dim=1)
    return ((states @ pool.hidden.weight.T + pool.hidden.bias).tanh() @ pool.query.weight[0]).softmax(dim=0) @ states


@pytest.mark.parametrize(("weight", "clamp", "penalty"), [(0.4, True, 0.4), (-0.4, True, 0), (-0.4, False, -0.4)])
def test_it_follows_the_papers_equations(weight, clamp, penalty, small):
    model, _ = built("TempRec", small, initial_penalty=weight, clamp_penalty=clamp)
    news = model.articles.views.title
    titles = [model.articles.word_embedding.weight[words[words > 0]] for words in news.words[1:]]
    articles = torch.stack([attended_and_pooled(title, news.context, news.pool) for title in titles])
    lists = [CLICKS, CLICKS[:1], CLICKS[:2], CLICKS[:5]]
    for clicks, found in zip(lists, scores(model, *lists), strict=True):
        x = articles[torch.tensor(clicks) - 1]
        whole, recent = (attended_and_pooled(some, model.attention, model.pool) for some in (x, x[-3:]))
        torch.testing.assert_close(found[1:], articles @ whole - penalty * articles @ recent)
    assert model.learned_values() == {"penalty": pytest.approx(penalty)}


def test_order_counts_only_between_the_older_and_the_recent_clicks(small):
    model, _ = built("TempRec", small)
    random = np.random.default_rng(0)
    mixed = [[*random.permutation(CLICKS[:4]), *random.permutation(CLICKS[4:])] for _ in range(10)]
    torch.testing.assert_close(scores(model, *mixed), scores(model, CLICKS).expand(10, -1))
    assert not torch.allclose(scores(model, CLICKS[::-1]), scores(model, CLICKS), atol=1e-5)


@pytest.mark.parametrize("switch", [None, "use_positions", "causal_mask"])
def test_nrms_is_blind_to_order_unless_a_switch_shows_it(switch, small):
    model, _ = built("NRMS", small, **({switch: True} if switch else {}))
    assert torch.allclose(scores(model, CLICKS[::-1]), scores(model, CLICKS), atol=1e-6) == (switch is None)


def test_an_empty_history_still_tells_articles_apart(small):
    assert scores(built("TempRec", small)[0], [], CLICKS)[0].std() > 0


@pytest.mark.parametrize("loss", ["NCE", "BCE"])
def test_the_losses_over_a_clicks_own_negatives(loss, small):
    model, train = built("NRMS", small, protocol="impression", **({"loss_type": loss} if loss == "BCE" else {}))
    model.articles.word_embedding.weight *= 5
    batch = next(iter(train))[:6]
    batch["negative_items"][0, 2:] = 0  # a row with too little to draw from
    terms = []
    for own, target, negatives in zip(
        model.full_sort_predict(batch), batch["item_id"], batch["negative_items"], strict=True
    ):
        click, skips = own[target], own[negatives[negatives > 0]]
        softmax = [click.exp() / (click.exp() + skips.exp().sum())]
        terms += softmax if loss == "NCE" else [click.sigmoid(), *(1 - skips.sigmoid())]
    torch.testing.assert_close(model.calculate_loss(batch), -torch.stack(terms).log().mean())


@pytest.mark.parametrize("wrong", [{"loss_type": "BPR"}, {"loss_type": "NCE", "negative_count": 0}, {"n_heads": 5}])
def test_settings_that_cannot_work_are_refused(wrong, small):
    with pytest.raises(InputError, match=next(iter(wrong))):
        prepared("TempRec", **small, **wrong)


def test_only_articles_without_a_title_or_vector_get_an_id():
    titles = ["same words", "same words", None, None]
    articles = [{"article_id": a, "title": title, "category": "one"} for a, title in enumerate(titles)]
    clicks = [{"session_id": s, "article_id": a, "time": s * DAY + a} for s in range(4) for a in range(4)]
    dataset = prepared("Pop", write_converted("log", clicks, articles=articles), topk=[2], valid_share=0)[1].dataset
    items = torch.tensor(dataset.token2id("item_id", list("0123")))
    vectors = NewsEncoder(dataset, 8)(items)
    assert torch.allclose(vectors[0], vectors[1], atol=1e-6)
    assert not torch.allclose(vectors[2], vectors[3], atol=1e-4)
    vectors = NewsEncoder(dataset, 8, use_ids=True)(items)
    assert not torch.allclose(vectors[0], vectors[1], atol=1e-4)
