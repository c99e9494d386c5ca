"""A learned function of an article's age at the request, written as an inner product."""

from __future__ import annotations

import math

import torch
from torch import Tensor, nn

HOUR = 3_600_000
WAVES = 16
SHORTEST, LONGEST = 12, 40_000  # periods in hours
LATEST = 1 << 50  # milliseconds; an unknown time is later than this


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
        # Scaled up, so that what holds for all sessions is learned before the ids have absorbed it.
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
