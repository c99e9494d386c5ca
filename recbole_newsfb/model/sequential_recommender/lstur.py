"""LSTUR

Reference: Mingxiao An et al., "Neural News Recommendation with Long- and Short-term User Representations", ACL 2019.
"""

from typing import Any

import torch
from torch import Tensor, nn

from recbole_newsfb.model.layers.attention import by_length, look_up
from recbole_newsfb.model.layers.news import LABELS, NewsEncoder
from recbole_newsfb.model.layers.readers import reader_embedding
from recbole_newsfb.model.layers.words import small_embedding
from recbole_newsfb.model.text_recommender import TextRecommender


class TopicEncoder(NewsEncoder):
    """Joins the embeddings of the category and the subcategory to the sum of the other views."""

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.size += options["category_size"] * sum(name in self.views for name in LABELS)

    def label_layer(self, count: int, category_size: int) -> nn.Module:
        return small_embedding(count, category_size)

    def fuse(self, views: dict[str, Tensor], present: Tensor) -> Tensor:
        labels = [views.pop(name) for name in LABELS if name in views]
        return torch.cat([super().fuse(views, present), *labels], dim=1)


class LSTUR(TextRecommender):
    """A GRU reads the clicks. The reader's own vector is its first state (`ini`), or is joined to its last (`con`).

    Training hides that vector at random, so the model also serves readers who have none. It departs from the paper as
    NRMS does, and in these ways:

    - Readers' vectors start at zero, and the attention over words has a hidden layer.
    - The GRU is torch's, which applies its reset gate after the state's weights.
    """

    encoder = TopicEncoder

    def __init__(self, config: Any, dataset: Any) -> None:
        super().__init__(config, dataset)
        size, self.joins, self.hiding = self.articles.size, config["long_term"] == "con", config["reader_dropout_prob"]
        self.long_term = reader_embedding(config, dataset, size // 2 if self.joins else size)
        self.gru = nn.GRU(size, size - size // 2 if self.joins else size, batch_first=True)
        if config["recency_penalty"]:
            self.add_penalty(config["recent_clicks"], config["initial_penalty"], config["clamp_penalty"])

    def encode(self, interaction: Any) -> Tensor:
        fields = dict(interaction.interaction)
        if self.training:  # here, so that both readings of TempRec's penalty see the same reader
            readers = fields[self.USER_ID]
            fields[self.USER_ID] = readers * (torch.rand(len(readers), device=readers.device) >= self.hiding)
        return super().encode(fields)

    def reader(self, articles: Tensor, places: Tensor, lengths: Tensor, interaction: Any) -> Tensor:
        long_term = self.long_term(interaction[self.USER_ID])

        def read(rows: Tensor, real: Tensor) -> Tensor:
            clicks = look_up(articles, places[rows, : real.shape[1]])
            states, _ = self.gru(clicks, None if self.joins else long_term[None, rows])
            return self.gather_indexes(states, lengths[rows] - 1)

        short_term = by_length(read, lengths)
        return torch.cat([short_term, long_term], dim=1) if self.joins else short_term
