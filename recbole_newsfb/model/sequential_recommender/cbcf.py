"""CBCF: likeness in content, mixed with likeness in who read it.

Reference: Gabriele Sottocornola et al., "Session-based News Recommendations", WWW 2018 Companion, in the form of
Gong and Zhu's baseline (SIGIR 2022).
"""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from recbole_newsfb.model.counting.indexed import NeighbourRecommender, number
from recbole_newsfb.model.counting.neighbours import KnnRules
from recbole_newsfb.model.news_recommender import article_feature, report_missing


class CBCF(NeighbourRecommender):
    """score(j) = the sum over the session's articles i of w * cos(F_i, F_j) + (1 - w) * cos(I_i, I_j).

    F is the content vector joined to the one-hot category, I marks the sessions that have the article, and w is
    `content_weight`. An article that nobody has clicked scores by F alone. Gong and Zhu's code lets the articles
    already read fill the top of the list; here the protocol leaves them out, as it does for every model.
    """

    vectors: Tensor
    category: Tensor
    inverse_norms: Tensor

    def __init__(self, config: Any, dataset: Any) -> None:
        super().__init__(config, dataset)
        self.rules = KnnRules(shared_power=0.5, scored_power=0.5)
        vectors, category = article_feature(dataset, "content"), article_feature(dataset, "category")
        report_missing(dataset, {"content vectors": vectors is None, "categories": category is None})
        weight = number(config, "content_weight", most=1)
        self.content_weight = 0.0 if vectors is None and category is None else weight
        vectors = torch.zeros((self.n_items, 0)) if vectors is None else vectors
        category = torch.zeros(self.n_items, dtype=torch.long) if category is None else category
        squares = vectors.square().sum(dim=1) + (category > 0)
        self.categories = int(category.max()) + 1
        self.register_buffer("vectors", vectors, persistent=False)
        self.register_buffer("category", category, persistent=False)
        self.register_buffer("inverse_norms", torch.where(squares > 0, squares.rsqrt(), 0), persistent=False)

    def full_sort_predict(self, interaction: Any) -> Tensor:
        scores = super().full_sort_predict(interaction)
        if self.content_weight:
            scores.lerp_(self.content_scores(interaction[self.ITEM_SEQ]), self.content_weight)
        return scores

    def content_scores(self, items: Tensor) -> Tensor:
        """[B, N] sums of cos(F_i, F_j). The one-hot part is looked up, as there may be hundreds of categories."""
        items = items.sort(dim=1).values
        shares = self.inverse_norms[items] * (items != F.pad(items, (1, -1)))  # each article once, and no padding
        by_category = shares.new_zeros((len(items), self.categories)).scatter_add_(1, self.category[items], shares)
        by_category[:, 0] = 0
        queries = (shares[..., None] * self.vectors[items]).sum(dim=1)
        return by_category[:, self.category].addmm_(queries, self.vectors.T) * self.inverse_norms
