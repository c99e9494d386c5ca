import numpy as np
import torch
from recbole.data.interaction import Interaction
from torch.nn import functional as F

from tests.support import prepared


def by_the_equations(model, session):
    """One session's scores, from a graph built edge by edge."""
    articles = list(dict.fromkeys(session))
    node_of, root = [articles.index(item) for item in session], 8**0.5
    edges = torch.zeros(len(articles), len(articles))
    edges[node_of[:-1], node_of[1:]] = 1
    adjacency = torch.cat([F.normalize(edges.T, p=1), F.normalize(edges, p=1)], dim=1)
    h = first = model.item_embedding.weight[articles]
    star = first.mean(0)
    for _ in range(3):
        h = model.gnn.GNNCell(adjacency[None], h[None])[0]
        alphas = [model.node_query(node) @ model.star_key(star) / root for node in h]
        h = torch.stack([(1 - alpha) * node + alpha * star for alpha, node in zip(alphas, h, strict=True)])
        star = (model.node_key(h) @ model.star_query(star) / root).softmax(0) @ h
    gate = model.highway(torch.cat([first, h], dim=1)).sigmoid()
    h = gate * first + (1 - gate) * h
    u = [h[node] + model.position_embedding.weight[place] for place, node in enumerate(node_of)]
    w2, w3 = model.attend_star_and_last.weight.chunk(2, dim=1)
    whole = sum(model.click_score(torch.sigmoid(model.attend_click(x) + w2 @ star + w3 @ u[-1])) * x for x in u)
    return 12 * F.cosine_similarity(model.output(torch.cat([whole, u[-1]]))[None], model.item_embedding.weight)


@torch.no_grad()
def test_it_follows_the_papers_equations_however_the_lists_are_padded(small):
    model = prepared("SGNNHN", **small, embedding_size=8, step=3, scale=12.0)[0].model.eval()
    for weight in model.parameters():
        weight.normal_(std=0.5)
    random = np.random.default_rng(0)
    sessions = [random.integers(1, 6, length).tolist() for length in (1, 2, 3, 5, 9, 9)]
    expected = torch.stack([by_the_equations(model, session) for session in sessions])
    for width in (9, 20):
        items = torch.tensor([session + [0] * (width - len(session)) for session in sessions])
        batch = Interaction({"item_id_list": items, "item_length": items.count_nonzero(dim=1)})
        torch.testing.assert_close(model.full_sort_predict(batch), expected, atol=1e-3, rtol=1e-3)
