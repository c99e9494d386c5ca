"""MINER

Reference: Jian Li et al., "MINER: Multi-Interest Matching Network for News Recommendation", Findings of ACL 2022.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from recbole_newsfb.model.layers.attention import masked_softmax
from recbole_newsfb.model.layers.news import Label
from recbole_newsfb.model.layers.words import small_embedding
from recbole_newsfb.model.news_recommender import article_feature, report_missing
from recbole_newsfb.model.pair_recommender import PairRecommender
from recbole_newsfb.model.sequential_recommender.nrms import NRMS


class MINER(PairRecommender):
    """Several attentions over the clicks give as many interests, which the candidate weighs.

    interest   e_k = sum_j softmax_j(c_k . tanh(W h_j) + lambda cos(b_j, b)) h_j
    score      sum_k softmax_k(e_k . gelu(W_e h)) e_k . h

    h is the candidate's vector and b its category's. The loss adds the mean cosine between interests. It departs from
    the paper as NRMS does, and in these ways:

    - Without `language_model`, a title is read as NRMS reads it. With one, its tokens are averaged. The paper takes
      BERT's first token.
    - Categories' vectors are learned, where the paper fixes them at GloVe's.
    - The loss compares the interests as they are before any candidate's category bends them.
    """

    settings_problem = staticmethod(NRMS.settings_problem)

    def __init__(self, config: Any, dataset: Any) -> None:
        super().__init__(config, dataset, config["n_heads"])
        size, hidden = self.articles.size, config["attention_size"]
        self.codes = nn.Sequential(
            nn.Linear(size, hidden, bias=False), nn.Tanh(), nn.Linear(hidden, config["interests"], bias=False)
        )
        self.target = nn.Sequential(nn.Linear(size, size, bias=False), nn.GELU())
        self.disagreement_weight = config["disagreement_weight"]
        self.category, categories = None, article_feature(dataset, "category")
        report_missing(dataset, {"category": config["category_attention"] and categories is None})
        if config["category_attention"] and categories is not None:
            self.category = Label(categories, small_embedding(dataset.num("category"), config["category_size"]))
            self.category_weight = nn.Parameter(torch.tensor(0.5))

    def encode(self, interaction: Any) -> Tensor:
        """[B, T, D] the clicks' vectors, since the interests depend on the candidate."""
        return self.articles(interaction[self.ITEM_SEQ][:, : int(interaction[self.ITEM_SEQ_LEN].max())])

    def attention(self, clicks: Tensor, interaction: Any) -> Tensor:
        """[B, K, T] each interest's weights, without the categories."""
        real = torch.arange(clicks.shape[1], device=clicks.device) < interaction[self.ITEM_SEQ_LEN][:, None, None]
        return masked_softmax(self.codes(clicks).mT, real)

    def logits(self, query: Tensor, items: Tensor, interaction: Any) -> Tensor:
        clicks, history = self.articles.split(query)
        candidates, pretrained = self.articles.split(self.articles(items))
        weights, bend = self.attention(clicks, interaction), torch.ones_like(clicks[..., :1])
        if self.category is not None:
            read = self.category(interaction[self.ITEM_SEQ][:, : clicks.shape[1]])
            cosines = F.normalize(read, dim=-1) @ F.normalize(self.category(items), dim=-1).mT
            bend = (self.category_weight * cosines).exp()
        total = weights @ bend

        def with_interests(vectors: Tensor) -> Tensor:
            """[B, K, C] inner products. The softmax factorises, so no interest is ever made for each candidate."""
            return weights @ (bend * (clicks @ vectors.mT)) / total

        scores = (with_interests(self.target(candidates)).softmax(dim=1) * with_interests(candidates)).sum(dim=1)
        return self.with_similarity(scores, history.sum(dim=1), pretrained)

    def extra_loss(self, query: Tensor, interaction: Any) -> Tensor:
        clicks = self.articles.split(query)[0]
        interests = F.normalize(self.attention(clicks, interaction) @ clicks, dim=-1)
        return self.disagreement_weight * (interests @ interests.mT).mean()
