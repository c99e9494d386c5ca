"""Parts of earlier releases' models that no training builds today, kept so that their exports still open."""

import math
import re
from collections.abc import Collection
from typing import Any

import torch
from torch import Tensor, nn

from recbole_newsfb.model.layers.freshness import LOWEST
from recbole_newsfb.model.sequential_recommender.carfeedback import CARFeedback
from recbole_newsfb.units import HOUR

# What an export that lacks a key was trained with.
ADDED_SETTINGS = {"freshness": False, "use_vectors": False, "use_similarity": False, "reader_scale": 1.0}
# In version 0.1.0, an encoder's layers for titles were its own.
RENAMED = {
    r"\b(articles|titles)\.attention\.": r"\1.views.title.context.",
    r"\b(articles|titles)\.pool\.": r"\1.views.title.pool.",
}
GROWING_TABLES = {"state.counts"}  # counters that gain columns at their end, which an older model never reads
WAVES = 16
SHORTEST, LONGEST = 12, 40_000  # periods in hours
LATEST = 1 << 50  # milliseconds; an unknown time is later than this


def renamed(name: str) -> str:
    """What an export's weight is called today."""
    for old, new in RENAMED.items():
        name = re.sub(old, new, name)
    return name


def as_trained(settings: dict[str, Any], weights: Collection[str]) -> dict[str, Any]:
    """An export's settings, as they would be given today."""
    # In version 0.1.0, `use_context` meant nothing to CARFeedback, whether alone or within CARTrend.
    of_carfeedback = any("attend_content." in name for name in weights)
    unread = of_carfeedback and not any("context.tables." in name for name in weights)
    return ADDED_SETTINGS | settings | ({"use_context": False} if unread else {})


def as_exported(kind: type, weights: Collection[str]) -> type:
    """The class that fits an export's weights."""
    if not any(name.endswith("age.of_session.weight") for name in weights):
        return kind
    bases = (WavesOfAge,) if kind is CARFeedback else (kind, WavesOfAge)
    return type(kind.__name__, bases, {})


class WavesOfAge(CARFeedback):
    """The CARFeedback of version 0.1.0, whose term for age was part of the inner product."""

    def __init__(self, config: Any, dataset: Any) -> None:
        super().__init__(config, dataset)
        self.age = ArticleAge(dataset.catalogue.feature("published"), self.width)

    def item_vectors(self, items: Tensor) -> Tensor:
        return torch.cat([super().item_vectors(items), self.age.of_articles(items)], dim=-1)

    def encode(self, interaction: Any) -> Tensor:
        query = super().encode(interaction)
        return torch.cat([query, self.age(query[:, : self.width], interaction["request_time"])], dim=-1)

    def mask_scores(self, scores: Tensor, items: Tensor, interaction: Any) -> Tensor:
        return scores.masked_fill_(self.age.unpublished(items, interaction["request_time"][:, None]), LOWEST)


class ArticleAge(nn.Module):
    """Scores an age as a sum of waves, whose heights and phases depend on the session.

    cos(w * (request - published) + phase) is a rotation by the request's time, dotted with the publish
    time's own point on the circle. So age needs no pass over (request, article) pairs, and it carries over
    to days that training never saw, which the rows of a calendar do not.
    """

    published: Tensor
    points: Tensor

    def __init__(self, published: Tensor, size: int) -> None:
        super().__init__()
        self.register_buffer("published", published, persistent=False)
        self.register_buffer("points", torch.cat(_circle(published), dim=1) * (published < LATEST)[:, None], False)
        self.usual = nn.Parameter(torch.zeros(2 * WAVES))
        self.of_session = nn.Linear(size, 2 * WAVES)

    def of_articles(self, items: Tensor) -> Tensor:
        return self.points[items]

    def forward(self, summary: Tensor, request_time: Tensor) -> Tensor:
        """[B, 2 * WAVES] the part of the query that meets `of_articles`."""
        even, odd = (10 * self.usual + self.of_session(summary)).chunk(2, dim=1)
        cos, sin = _circle(request_time)
        return torch.cat([even * cos + odd * sin, even * sin - odd * cos], dim=1)

    def unpublished(self, items: Tensor, request_time: Tensor) -> Tensor:
        """Training never meets a negative age, so the waves say nothing about these."""
        return (self.published[items] > request_time) & (self.published[items] < LATEST)


def _circle(times: Tensor) -> tuple[Tensor, Tensor]:
    periods = HOUR * torch.logspace(math.log10(SHORTEST), math.log10(LONGEST), WAVES, dtype=torch.float64)
    angles = 2 * math.pi * times[:, None].double() / periods.to(times.device)
    return angles.cos().float(), angles.sin().float()
