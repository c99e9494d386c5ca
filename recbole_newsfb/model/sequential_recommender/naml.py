"""NAML

Reference: Chuhan Wu et al., "Neural News Recommendation with Attentive Multi-View Learning", IJCAI 2019.
"""

from typing import Any

import torch
from torch import Tensor

from recbole_newsfb.model.layers.attention import AttentionPool, by_length, look_up
from recbole_newsfb.model.layers.news import NewsEncoder
from recbole_newsfb.model.text_recommender import TextRecommender


class MultiViewEncoder(NewsEncoder):
    """Weighs an article's views by attention."""

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.view_pool = AttentionPool(self.size, options["hidden"] or self.size)

    def fuse(self, views: dict[str, Tensor], present: Tensor) -> Tensor:
        return self.view_pool(torch.stack(list(views.values()), dim=1), present)


class NAML(TextRecommender):
    """Attention over a text's words, over an article's views, and over the reader's clicks.

    The views are the title, the abstract, the category and the subcategory. The abstract stands for the paper's body,
    as is usual on MIND. A view that an article lacks takes no part. NRMS's departures hold here too.
    """

    encoder = MultiViewEncoder

    def __init__(self, config: Any, dataset: Any) -> None:
        super().__init__(config, dataset)
        self.pool = AttentionPool(self.articles.size, config["attention_size"])

    def reader(self, articles: Tensor, places: Tensor, lengths: Tensor, interaction: Any) -> Tensor:
        def read(rows: Tensor, real: Tensor) -> Tensor:
            return self.pool(look_up(articles, places[rows, : real.shape[1]]), real)

        return by_length(read, lengths)
