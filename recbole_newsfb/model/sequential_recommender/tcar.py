"""TCAR

Reference: Shansan Gong and Kenny Q. Zhu, "Positive, Negative and Neutral: Modeling Implicit Feedback in
Session-based News Recommendation", SIGIR 2022.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from recbole_newsfb.data.timeline import stable_hash
from recbole_newsfb.model.layers.articles import ArticleContent
from recbole_newsfb.model.news_recommender import article_feature, has_signal
from recbole_newsfb.model.sequential_recommender.carfeedback import CARFeedback

CONTENT_SIZE = 250


class TCAR(CARFeedback):
    """The model as its authors' code builds it. Its YAML has their settings, and turns our additions off.

    Where that code differs from the paper, this follows the code:

    - Positions count from the session's start, and only the last click's time asks the second attention.
    - Looked-up vectors are clipped to length 1, but a candidate's id and content are not.
    - The negatives' scores are summed before the softplus, with no margin.

    Three leaks of that code are left out. The epoch is not chosen on the test set, articles that are not yet
    available take no part in training, and the last click's reading time is unknown unless it was logged.

    A dataset without content vectors or titles gets a fixed random vector for each category, of size 250 as
    Globo's are. Learned ones would start too small to score a new article.
    """

    id_scale = 1

    def __init__(self, config: Any, dataset: Any) -> None:
        super().__init__(config, dataset)
        nn.init.normal_(self.position_embedding.weight, std=0.02)

    def read_content(self, config: Any, dataset: Any) -> ArticleContent:
        content, category = ArticleContent(dataset, 0), article_feature(dataset, "category")
        if has_signal(dataset, "content") and dataset.catalogue.vectors is not None:
            content.vectors = torch.tensor(dataset.catalogue.vectors)  # as published, and not of unit length
        elif content.vectors is None and category is not None:
            draws = stable_hash(0, np.arange(dataset.num("category"))[:, None], np.arange(CONTENT_SIZE)) / 2**55 - 1
            content.vectors = torch.tensor(draws).float()[category] * (category > 0)[:, None]
            content.size = CONTENT_SIZE
        return content

    def read_calendar(self, config: Any, dataset: Any) -> Tensor | None:
        return self.feedback.publish_calendar(dataset, config["publish_time_zone"])

    def clicked_articles(self, items: Tensor, interaction: Any) -> Tensor:
        parts = super().clicked_articles(items, interaction).tensor_split([self.item_embedding.embedding_dim], dim=-1)
        return torch.cat([_clipped(part) for part in parts], dim=-1)

    def positions(self, items: Tensor, lengths: Tensor) -> Tensor:
        return torch.arange(items.shape[1], device=items.device)[None]

    def click_times(self, fields: Tensor, lengths: Tensor) -> Tensor:
        return fields.take_along_dim((lengths - 1).view(-1, 1, 1), dim=1)

    def calendar_vectors(self, rows: Tensor) -> Tensor:
        return F.embedding(rows, _clipped(self.calendar.weight)).flatten(-2)

    def negative_loss(self, summary: Tensor, articles: Tensor, places: Tensor, real: Tensor) -> Tensor:
        summed = F.embedding_bag(places, articles, mode="sum", per_sample_weights=real.to(articles.dtype))
        return F.softplus((summed * summary).sum(dim=1))


def _clipped(vectors: Tensor) -> Tensor:
    return vectors * vectors.square().sum(dim=-1, keepdim=True).clamp(min=1).rsqrt()
