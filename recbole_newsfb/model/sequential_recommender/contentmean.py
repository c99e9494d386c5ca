"""ContentMean: the text baseline that needs no training."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from recbole_newsfb.model.counting.base import CountingRecommender
from recbole_newsfb.model.news_recommender import article_feature, report_missing


class ContentMean(CountingRecommender):
    """The cosine between an article's content vector and the mean of the history's.

    Without vectors or titles, an article's content is its category.
    """

    vectors: Tensor

    def __init__(self, config: Any, dataset: Any) -> None:
        super().__init__(config, dataset)
        vectors, category = article_feature(dataset, "content"), article_feature(dataset, "category")
        report_missing(dataset, {"content vectors": vectors is None, "categories": vectors is category is None})
        if vectors is None:
            vectors = torch.zeros((self.n_items, 1)) if category is None else F.one_hot(category).float()
            vectors[:, 0] = 0  # an unknown category is like no other
        self.register_buffer("vectors", F.normalize(vectors), persistent=False)

    def query(self, interaction: Any) -> Tensor:
        return F.normalize(F.embedding_bag(interaction[self.ITEM_SEQ], self.vectors, mode="sum", padding_idx=0))

    def full_sort_predict(self, interaction: Any) -> Tensor:
        return self.query(interaction) @ self.vectors.T

    def score_items(self, interaction: Any, items: Tensor) -> Tensor:
        pairs = zip(self.query(interaction), items, strict=True)
        return torch.stack([self.vectors[some] @ query for query, some in pairs])
