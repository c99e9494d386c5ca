"""CPRS

Reference: Chuhan Wu et al., "User Modeling with Click Preference and Reading Satisfaction for News
Recommendation", IJCAI 2020, as Gong and Zhu (SIGIR 2022) adapt it to sessions.
"""

from typing import Any

import torch
from torch import Tensor, nn

from recbole_newsfb.model.layers.articles import ArticleEncoder
from recbole_newsfb.model.layers.attention import AttentionPool, heads_problem, masked_softmax
from recbole_newsfb.model.layers.news import NewsEncoder
from recbole_newsfb.model.news_recommender import NextClickRecommender, article_feature, has_signal, report_missing

USUAL, SLOWEST = 6, 13  # the reader's mean speed is level 6, and each halving of it adds 1
UNKNOWN = SLOWEST + 1


class CPRS(NextClickRecommender):
    """A reader is what they clicked (titles) and what they read with care (bodies, weighed by reading speed).

    A second head learns the speed at which the next article will be read. It departs from Gong and Zhu's code:

    - The body is the article's content vector and metadata, or else its id. Their code reads the title twice.
    - An unknown speed has a row of its own, and the second head skips it. Without word counts, all articles
      count as equally long.
    - The target is always the next click, and articles that were not yet available take no part in the softmax.
    """

    inputs = ("reading_time_list",)
    learns_reading_time = True
    settings_problem = staticmethod(heads_problem)
    words: Tensor

    def __init__(self, config: Any, dataset: Any) -> None:
        super().__init__(config, dataset)
        size, hidden = config["embedding_size"], config["attention_size"]
        self.titles = NewsEncoder(dataset, size, heads=config["n_heads"], dropout=config["dropout_prob"])
        self.bodies = ArticleEncoder(dataset, size, use_ids=config["use_ids"])
        self.timed, words = has_signal(dataset, "dwell"), article_feature(dataset, "words")
        missing = {"titles": "title" not in self.titles.views, "content": not self.bodies.content.size}
        report_missing(dataset, missing | {"reading times": not self.timed, "word counts": words is None})
        self.register_buffer("words", torch.ones(self.n_items) if words is None else words, persistent=False)

        speed_size, head_size = config["speed_embedding_size"], config["satisfaction_size"]
        self.speed = nn.Sequential(nn.Embedding(UNKNOWN + 1, speed_size), nn.Linear(speed_size, size))
        self.title_pool, self.body_pool, self.view_pool = (AttentionPool(size, hidden) for _ in range(3))
        self.satisfaction_weight = config["satisfaction_weight"] if self.timed else 0
        self.reader_head, self.article_head = nn.Linear(size, head_size), nn.Linear(size, head_size)

    def item_vectors(self, items: Tensor) -> Tensor:
        return self.bodies(items)

    def has_content(self, items: Tensor) -> Tensor:
        return ~(self.titles.needs_id[items] | self.bodies.needs_id[items])

    def without_ids(self, vectors: Tensor, items: Tensor) -> Tensor:
        return vectors - self.bodies.ids(items)

    def speeds(self, items: Tensor, seconds: Tensor) -> Tensor:
        """Words a second; NaN is unknown."""
        words = self.words[items]
        return torch.where((seconds >= 0) & (words > 0), words / (seconds + 1), torch.nan)

    def session_speeds(self, interaction: Any) -> Tensor:
        items = interaction[self.ITEM_SEQ]
        return self.speeds(items, interaction["reading_time_list"] if self.timed else -torch.ones_like(items))

    def encode(self, interaction: Any) -> Tensor:
        items = interaction[self.ITEM_SEQ]
        real = torch.arange(items.shape[1], device=items.device) < interaction[self.ITEM_SEQ_LEN][:, None]
        bodies, speeds = self.bodies(items), self.session_speeds(interaction)
        satisfaction = self.speed(levels(speeds, speeds).nan_to_num(UNKNOWN).long())
        weights = masked_softmax((bodies * satisfaction).sum(dim=-1), real)
        read = self.body_pool(bodies, real) + (weights[..., None] * bodies).sum(dim=1)
        views = torch.stack([self.title_pool(self.titles(items), real), read], dim=1)
        return self.view_pool(views, real.new_ones(views.shape[:2]))

    def extra_loss(self, query: Tensor, interaction: Any) -> Tensor | float:
        """The mean absolute error of the target's level of speed, scaled to run from 0 to 1."""
        if not self.satisfaction_weight or "target_reading_time" not in interaction:
            return 0.0
        target = interaction[self.POS_ITEM_ID]
        speed = self.speeds(target, interaction["target_reading_time"])
        truth = levels(speed[:, None], self.session_speeds(interaction))[:, 0] / SLOWEST
        guess = (self.reader_head(query) * self.article_head(self.bodies(target))).sum(dim=-1)
        known = ~truth.isnan()
        return self.satisfaction_weight * ((guess - truth.nan_to_num()).abs() * known).sum() / known.sum().clamp(min=1)


def levels(speeds: Tensor, session: Tensor) -> Tensor:
    """How slow [B, n] speeds are beside the mean of the session's [B, T]: from 0 to SLOWEST, or NaN if unknown."""
    return ((session.nanmean(dim=1, keepdim=True) / speeds).log2() + USUAL).clamp(0, SLOWEST)
