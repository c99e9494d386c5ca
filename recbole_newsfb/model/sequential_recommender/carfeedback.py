"""CARFeedback

Reference: Shansan Gong and Kenny Q. Zhu, "Positive, Negative and Neutral: Modeling Implicit Feedback in
Session-based News Recommendation", SIGIR 2022.
"""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ..layers.articles import ArticleContent
from ..layers.attention import masked_softmax
from ..layers.context import ContextEmbedding
from ..layers.features import has_negatives, report_missing
from ..layers.feedback import feedback_of
from ..layers.freshness import add_freshness
from ..layers.pretrained import Similarity, frozen_vectors
from ..news_recommender import NextClickRecommender

# Row 0 is an unknown time. Then come 12 months, 31 days, 7 weekdays, 24 hours and 60 minutes.
CALENDAR_OFFSETS = (0, 12, 43, 50, 74)
CALENDAR_ROWS = 135
READING_TIME_ROWS = 12  # unknown, then floor(log2(seconds)) from 0 to 10


class CARFeedback(NextClickRecommender):
    """Content-aware attention over a session, with reading time, click and publish times, and skips.

    Equation numbers are the paper's. It departs from the paper in these ways:

    - The click loss is cross-entropy, and the two summaries pass through a tanh layer (`output_layers`),
      both as in the authors' code.
    - Positions are learned, and count back from the last click.
    - An unknown reading time or calendar field has a row of its own.
    - Content is the dataset's vectors, joined by learned ones for the category and the length.
    - With vectors that came with the dataset, it starts from their similarity (`use_similarity`).
    """

    inputs: tuple[str, ...] = ("reading_time_list", "click_calendar_list", "request_time", "context")  # plugin only
    own_switches = ("freshness",)  # plugin only
    id_scale = 25  # from the paper's tiny ids, training can rest on a plateau for many epochs, depending on the seed
    publish_rows: Tensor

    def __init__(self, config: Any, dataset: Any) -> None:
        super().__init__(config, dataset)
        size, time_size = config["embedding_size"], config["time_embedding_size"]
        self.feedback = feedback_of(config, dataset)
        published: Any = self.read_calendar(config, dataset) if config["use_publish_time"] else None
        self.content = self.read_content(config, dataset)
        self.use_reading_time = config["use_reading_time"] and self.feedback.has_reading_times(dataset)
        self.use_click_time = config["use_click_time"] and self.feedback.has_click_times(dataset)
        self.use_publish_time = published is not None
        skips = config["use_negative_loss"] and has_negatives(dataset)
        self.negative_weight = config["negative_weight"] if skips else 0
        report_missing(
            dataset,
            {
                "content": not self.content.size,
                "reading times": config["use_reading_time"] and not self.use_reading_time,
                "click times": config["use_click_time"] and not self.use_click_time,
                "publish times": config["use_publish_time"] and published is None,
                "negative feedback": config["use_negative_loss"] and not skips,
            },
        )

        self.width = width = size + self.content.size
        self.use_ids = config["use_ids"]
        self.item_embedding = nn.Embedding(self.n_items if self.use_ids else 1, size, padding_idx=0)
        self.position_embedding = nn.Embedding(self.max_seq_length, size)
        self.calendar = nn.Embedding(CALENDAR_ROWS, time_size)
        self.dropout = nn.Dropout(config["dropout_prob"])
        self.id_dropout = config["id_dropout_prob"]
        self.attend_content = nn.Linear(width, size)
        self.content_score = nn.Linear(size, 1, bias=False)
        self.content_output = self._output_layer(width, config["output_layers"])
        if self.use_reading_time:
            self.reading_time = nn.Embedding(READING_TIME_ROWS, time_size)
            self.attend_reading_time = nn.Linear(time_size, size, bias=False)
        if self.use_click_time:
            self.click_query = nn.Sequential(
                nn.Linear(2 * time_size, size), nn.ReLU(), nn.Linear(size, width), nn.Tanh()
            )
        if self.use_publish_time:
            self.register_buffer("publish_rows", calendar_rows(published, CALENDAR_OFFSETS), persistent=False)
            self.attend_publish = nn.Linear(5 * time_size + self.content.size, size)
            self.publish_score = nn.Linear(size, 1, bias=False)
            self.publish_output = self._output_layer(5 * time_size, config["output_layers"])
        for module in self.modules():
            if isinstance(module, (nn.Embedding, nn.Linear)):
                nn.init.normal_(module.weight, std=0.002 if isinstance(module, nn.Embedding) else 0.05)
        if self.use_ids:
            self.item_embedding.weight.data *= self.id_scale
        self.pretrained = frozen_vectors(dataset) if config["use_similarity"] else None
        self.similarity = Similarity() if self.pretrained else None
        self.ranks_untrained = self.similarity is not None  # plugin only
        self._add_freshness(config, dataset)  # plugin only
        self.context = ContextEmbedding(config, dataset, width)  # plugin only: not in the paper
        for weight in self.context.parameters():  # plugin only
            nn.init.zeros_(weight)

    def _add_freshness(self, config: Any, dataset: Any) -> None:  # plugin only
        """Not in the paper: the candidate's age at the request counts.

        A new article is read without its id and its publish calendar, whose rows for the test's day are untrained.
        """
        datable = hasattr(dataset, "catalogue") and (self.use_publish_time or config["track"] == "live")
        usual = datable and config["use_publish_time"] and config["use_article_age"]
        if usual and self.similarity and config["protocol"] == "impression" and config["track"] == "frozen":
            usual = dataset.signals.get("published") == "logged"  # an age since the first sighting spoils the start
        if usual if config["freshness"] is None else config["freshness"]:
            add_freshness(self, config, dataset)

    @staticmethod
    def _output_layer(size: int, wanted: bool) -> nn.Module:
        return nn.Sequential(nn.Linear(size, size), nn.Tanh()) if wanted else nn.Identity()

    def article(self, items: Tensor) -> Tensor:
        """[..., width] the id's embedding joined to the content."""
        ids = self.item_embedding(items * self.use_ids)
        if self.training and self.id_dropout:
            ids = ids * (torch.rand((*items.shape, 1), device=ids.device) >= self.id_dropout)
        return torch.cat([ids, self.content(items)], dim=-1)

    def publish_time(self, items: Tensor) -> Tensor:
        return self.calendar_vectors(self.publish_rows[items])

    def item_vectors(self, items: Tensor) -> Tensor:
        parts = [self.article(items), *([self.publish_time(items)] if self.use_publish_time else [])]
        return torch.cat([*parts, self.pretrained(items)] if self.pretrained else parts, dim=-1)

    def without_ids(self, vectors: Tensor, items: Tensor) -> Tensor:  # plugin only
        columns = torch.arange(vectors.shape[-1], device=vectors.device)
        dated = (columns >= self.width) & (
            columns < self.width + 5 * self.calendar.embedding_dim * self.use_publish_time
        )
        return vectors * ((columns >= self.item_embedding.embedding_dim) & ~dated)

    def encode(self, interaction: Any) -> Tensor:
        query = self.summaries(interaction)
        if self.similarity is None or self.pretrained is None:
            return query
        items, places = interaction[self.ITEM_SEQ].unique(return_inverse=True)
        return self.similarity.query(query, F.embedding_bag(places, self.pretrained(items), mode="sum"))

    def summaries(self, interaction: Any) -> Tensor:
        items, lengths = interaction[self.ITEM_SEQ], interaction[self.ITEM_SEQ_LEN]
        real, articles = items > 0, self.clicked_articles(items, interaction)
        positions = F.pad(self.position_embedding(self.positions(items, lengths)), (0, self.content.size))
        x = self.dropout(articles + positions)

        hidden = self.attend_content(x)
        if self.use_reading_time:  # eqs. 7 and 15
            seconds = self.feedback.reading_times(interaction)
            rows = seconds.clamp(min=1).log2().long().clamp(max=READING_TIME_ROWS - 2) + 1
            hidden = hidden + self.attend_reading_time(self.reading_time(rows * (seconds >= 0)))
        weights = masked_softmax(self.content_score(hidden.sigmoid()).squeeze(-1), real)  # eqs. 4 and 5
        if self.use_click_time:  # eqs. 8 to 10
            times = self.click_times(self.feedback.click_calendar(interaction), lengths)
            clicked = self.calendar_vectors(calendar_rows(times, CALENDAR_OFFSETS[2:4]))
            weights = weights + masked_softmax((x * self.click_query(clicked)).sum(dim=-1), real)
        summary = self.content_output((weights[..., None] * x).sum(dim=1))  # eq. 11
        summary = sum(self.context(interaction), summary)  # plugin only
        if not self.use_publish_time:
            return summary

        if self.freshness:  # plugin only
            items = items * ~self.freshness.is_new(items, interaction)
        published = self.publish_time(items)  # eqs. 12 to 14
        content = articles[..., self.item_embedding.embedding_dim :]
        hidden = self.attend_publish(torch.cat([published, content], dim=-1))
        weights = masked_softmax(self.publish_score(hidden.sigmoid()).squeeze(-1), real)
        return torch.cat([summary, self.publish_output((weights[..., None] * published).sum(dim=1))], dim=-1)

    def extra_loss(self, query: Tensor, interaction: Any) -> Tensor | float:
        """The session's summary should be unlike the articles that the reader passed over."""
        if not self.negative_weight or "negative_items" not in interaction:
            return 0.0
        negatives = interaction["negative_items"]
        distinct, places = negatives.unique(return_inverse=True)
        losses = self.negative_loss(query[:, : self.width], self.article(distinct), places, negatives > 0)
        return self.negative_weight * losses.mean()

    # The steps in which the authors' code differs, for a subclass to override.

    def read_content(self, config: Any, dataset: Any) -> ArticleContent:
        return ArticleContent(dataset, config["content_embedding_size"])

    def read_calendar(self, config: Any, dataset: Any) -> Tensor | None:
        return self.feedback.publish_calendar(dataset)

    def clicked_articles(self, items: Tensor, interaction: Any) -> Tensor:
        articles = self.article(items)
        if self.freshness:  # plugin only
            new = self.freshness.is_new(items, interaction)
            return torch.where(new[..., None], self.without_ids(articles, items), articles)
        return articles

    def positions(self, items: Tensor, lengths: Tensor) -> Tensor:
        return (lengths[:, None] - 1 - torch.arange(items.shape[1], device=items.device)).clamp(min=0)

    def click_times(self, fields: Tensor, lengths: Tensor) -> Tensor:
        return fields

    def calendar_vectors(self, rows: Tensor) -> Tensor:
        return self.calendar(rows).flatten(-2)

    def negative_loss(self, summary: Tensor, articles: Tensor, places: Tensor, real: Tensor) -> Tensor:
        """[B] eq. 16, for negatives that are the rows `places` [B, G] of `articles`."""
        scores = torch.bmm(F.embedding(places, articles), summary[..., None]).squeeze(-1)
        return (F.softplus(scores - 1) * real).sum(dim=1)


def calendar_rows(fields: Tensor, offsets: tuple[int, ...]) -> Tensor:
    """Calendar fields, each from 1, as rows of the one table that publish and click times share."""
    return (fields + fields.new_tensor(offsets)) * (fields > 0)
