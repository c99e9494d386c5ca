"""NAML, LSTUR, NPA, MINER and ContentMean against their equations, written out for one reader at a time."""

import pytest
import torch
from recbole.data.interaction import Interaction
from torch.nn import functional as F

from recbole_newsfb.evaluator.scoring import Scorer
from tests.articles import NARROW, by_topic, write_site
from tests.support import prepared

LISTS = [[4, 9, 2, 30, 17, 8, 21], [5], [7, 3]]
READERS = [3, 0, 5]
BATCH = Interaction(
    {
        "item_id_list": torch.tensor([row + [0] * (9 - len(row)) for row in LISTS]),
        "item_length": torch.tensor([len(row) for row in LISTS]),
        "session_id": torch.tensor(READERS),
    }
)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """built(model) has random weights, so that no term is hidden by starting at zero."""
    root = tmp_path_factory.mktemp("site")
    write_site(root / "site", by_topic)

    def build(name, **settings):
        usual = {"data_path": str(root), "use_vectors": False, "USER_ID_FIELD": "session_id"}
        trainer, train, _, _ = prepared(name, "site", **NARROW | usual | settings)
        model = trainer.model.eval().requires_grad_(False)
        for weight in model.parameters():
            weight.normal_(std=0.5)
        model.data = train.dataset
        return model

    return build


def check(model, score):
    """`score(clicks, reader, item)` must be what the model gives, over the catalogue and for given candidates."""
    items = range(1, model.n_items, 3)
    expected = torch.tensor([[score(*who, item) for item in items] for who in zip(LISTS, READERS, strict=True)])
    torch.testing.assert_close(model.full_sort_predict(BATCH)[:, items], expected, atol=1e-4, rtol=1e-4)
    candidates = torch.tensor([[*items, 0]] * len(LISTS))
    found = Scorer(model, model.data).candidates(BATCH, candidates)[:, :-1]
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=1e-4)


def pooled(x, pool):
    return ((x @ pool.hidden.weight.T + pool.hidden.bias).tanh() @ pool.query.weight[0]).softmax(dim=0) @ x


def convolved(model, reader, item):
    words = reader.words[item]
    x = F.pad(model.articles.word_embedding.weight[words[words > 0]], (0, 0, 1, 1))
    filters = reader.context.filters
    return torch.stack(
        [(filters.weight * x[i : i + 3].T).sum(dim=(1, 2)) + filters.bias for i in range(len(x) - 2)]
    ).relu()


def test_naml(built):
    model = built("NAML", use_entities=True)
    news, feature = model.articles, model.data.catalogue.feature

    def article(item):
        texts = [news.views[name] for name in ("title", "abstract") if feature(name)[item].any()]
        views = [pooled(convolved(model, text, item), text.pool) for text in texts]
        for name in ("category", "subcategory"):
            table, dense, _ = news.views[name].layer
            views += [
                (dense.weight @ table.weight[label] + dense.bias).relu() for label in [feature(name)[item]] if label
            ]
        if (entities := feature("entities")[item]).any():
            views.append(pooled(news.views.entities.embedding.weight[entities[entities > 0]], news.views.entities.pool))
        return pooled(torch.stack(views), news.view_pool)

    articles = torch.stack([article(max(item, 1)) for item in range(model.n_items)])
    check(model, lambda clicks, _, item: pooled(articles[clicks], model.pool) @ articles[item])


@pytest.mark.parametrize(("joining", "penalty"), [("ini", 0), ("con", 0), ("ini", 0.3)])
def test_lstur_and_temprecs_penalty_on_it(built, joining, penalty):
    model = built("LSTUR", long_term=joining, recency_penalty=bool(penalty))
    views, gru = model.articles.views, model.gru
    if penalty:
        model.weight.fill_(penalty)

    def article(item):
        labels = [(views[name].layer.weight, views[name].values[item]) for name in ("category", "subcategory")]
        title = pooled(convolved(model, views.title, item), views.title.pool)
        return torch.cat([title, *(table[label] * (label > 0) for table, label in labels)])

    articles = torch.stack([article(max(item, 1)) for item in range(model.n_items)])

    def user(clicks, reader):
        long_term = model.long_term.weight[reader]
        state = long_term if joining == "ini" else torch.zeros(gru.hidden_size)
        for x in articles[clicks]:
            given, own = (
                (gru.weight_ih_l0 @ x + gru.bias_ih_l0).chunk(3),
                (gru.weight_hh_l0 @ state + gru.bias_hh_l0).chunk(3),
            )
            reset, keep = (given[0] + own[0]).sigmoid(), (given[1] + own[1]).sigmoid()
            state = keep * state + (1 - keep) * (given[2] + reset * own[2]).tanh()
        return state if joining == "ini" else torch.cat([state, long_term])

    check(model, lambda clicks, who, item: (user(clicks, who) - penalty * user(clicks[-3:], who)) @ articles[item])


def test_lstur_hides_a_readers_vector_in_training_only(built):
    model = built("LSTUR", dropout_prob=0.0, reader_dropout_prob=0.25)
    batch = BATCH[[0] * 400]
    known = model.encode(batch)
    hidden = (model.train().encode(batch) - known).abs().amax(dim=1) > 1e-4
    assert 0.18 < hidden.float().mean() < 0.32


def test_npa(built):
    model = built("NPA")

    def attended(x, layers, reader):
        first, _, second, _ = layers
        preference = (first.weight @ model.readers.weight[reader] + first.bias).relu()
        return (x @ (second.weight @ preference + second.bias).tanh()).softmax(dim=0) @ x

    def score(clicks, reader, item):
        *read, candidate = (
            attended(convolved(model, model.title, i), model.word_query, reader) for i in [*clicks, item]
        )
        return attended(torch.stack(read), model.click_query, reader) @ candidate

    check(model, score)


@pytest.mark.parametrize("by_category", [True, False])
def test_miner(built, by_category):
    model = built("MINER", interests=3, category_attention=by_category)
    articles, (projection, _, codes) = model.articles(torch.arange(model.n_items)), model.codes

    def interests(clicks, bias=0):
        return (codes.weight @ (projection.weight @ articles[clicks].T).tanh() + bias).softmax(dim=1) @ articles[clicks]

    def score(clicks, _, item):
        bias = 0
        if by_category:
            categories = model.category.layer.weight[model.category.values]
            bias = model.category_weight * F.cosine_similarity(categories[clicks], categories[[item]])
        own = interests(clicks, bias)
        return (own @ F.gelu(model.target[0].weight @ articles[item])).softmax(dim=0) @ (own @ articles[item])

    check(model, score)
    cosines = [F.cosine_similarity(own[:, None], own[None], dim=-1).mean() for own in map(interests, LISTS)]
    torch.testing.assert_close(model.extra_loss(model.encode(BATCH), BATCH), 0.8 * torch.stack(cosines).mean())


def test_contentmean(built):
    model = built("ContentMean")
    vectors = F.normalize(torch.tensor(model.data.catalogue.vectors))
    check(model, lambda clicks, _, item: F.cosine_similarity(vectors[clicks].mean(dim=0), vectors[item], dim=0))


@pytest.mark.parametrize("name", ["NRMS", "NAML", "LSTUR", "NPA", "MINER", "CARFeedback"])
def test_with_vectors_a_model_starts_from_their_similarity(built, name):
    dataset = built(name, use_vectors=True).data
    model = dataset.config.model_class(dataset.config.changed(freshness=False), dataset).eval().requires_grad_(False)
    vectors = F.normalize(torch.tensor(dataset.catalogue.vectors))
    centred = F.normalize(vectors - vectors[dataset.item_counts > 0].mean(dim=0))
    expected = torch.stack([4 * F.cosine_similarity(centred[clicks].sum(dim=0), centred[1:]) for clicks in LISTS])
    torch.testing.assert_close(model.full_sort_predict(BATCH)[:, 1:], expected, atol=1e-4, rtol=1e-4)
