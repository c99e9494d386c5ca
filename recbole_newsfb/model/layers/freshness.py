"""Freshness: a term for an article's age at the request, which also scores articles that training never met."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

MINUTE = 60_000  # milliseconds
UNKNOWN_FROM = 1 << 50  # a later time stands for an unknown one
AGE_BINS = 28  # half an octave each, from 6 minutes to 4 months; one more is for an unknown age
TYPICAL_BIN = 8  # about four hours
KNOTS = 7  # the last click's age bends the curve at so many ages
RECENT_WINDOWS = 3  # the half-lives at which `recent_clicks` counts
# Adam moves every weight by about the learning rate. These weights must be learned before the ids absorb them.
QUICK, BRISK = 10, 3
LOWEST = -1e4


class Freshness(nn.Module):
    """The term that is added to a model's score of each (request, article) pair.

    It is a curve over the article's age, which differs for new articles and bends with the age of the session's last
    article. With `freshness_metadata`, the curve's height and slope differ by category, a new article's length counts,
    and so does sharing the last article's category. On the live track, recent clicks count too.

    An article is new if it came out after the model last trained, so that its id means nothing. Training imitates
    that: each example has a `last_known` article, a random while before its request, and all later ones are new.
    """

    known: Tensor
    published: Tensor
    knots: Tensor
    category: Tensor | None
    length_class: Tensor | None

    def __init__(self, config: Any, dataset: Any) -> None:
        super().__init__()
        self.catalogue, self.live = dataset.catalogue, config["track"] == "live"
        self.ITEM_SEQ = config["ITEM_ID_FIELD"] + config["LIST_SUFFIX"]
        self.ITEM_SEQ_LEN = config["ITEM_LIST_LENGTH_FIELD"]
        self.register_buffer("known", torch.zeros(dataset.item_num, dtype=torch.bool))
        self.register_buffer("published", torch.tensor(self.catalogue.table["published"].to_numpy()), persistent=False)
        places = torch.linspace(0, KNOTS - 1, AGE_BINS) - torch.arange(KNOTS)[:, None]
        self.register_buffer("knots", F.pad((1 - places.abs()).relu(), (0, 1)), persistent=False)

        # The curve starts out falling, as it does for news.
        self.curve = nn.Parameter(F.pad(-0.3 * (torch.arange(AGE_BINS) - TYPICAL_BIN), (0, 1)) / QUICK)
        self.if_new = nn.Parameter(torch.zeros(AGE_BINS + 1))
        self.bends = nn.Parameter(torch.zeros(2 * (AGE_BINS + 1), 2, KNOTS))
        for name in ("category", "length_class"):
            values = self.catalogue.feature(name) if config["freshness_metadata"] else None
            self.register_buffer(name, values, persistent=False)
        if self.category is not None:
            self.of_category = nn.Parameter(torch.zeros(dataset.num("category"), 2))  # height and slope
            self.same_category = nn.Parameter(torch.zeros(2))  # for known articles, and more for new ones
        if self.length_class is not None:
            self.of_length = nn.Parameter(torch.zeros(dataset.num("length_class")))
        if self.live:
            self.of_recent = nn.Parameter(torch.full((RECENT_WINDOWS,), 1 / RECENT_WINDOWS))

    def is_new(self, items: Tensor, interaction: Any) -> Tensor:
        """For [C] or [B, C] items; the result broadcasts to [B, C]."""
        if "last_known" in interaction:
            return items > interaction["last_known"][:, None]
        return ~self.known[items]

    def forward(self, items: Tensor, interaction: Any, recent_clicks: Any = None) -> Tensor:
        """[B, C] terms of [C] items that all requests share, or of [B, C] items."""
        if self.training and "last_available" in interaction:
            self.known[: int(interaction["last_available"].max()) + 1] = True
        last = interaction[self.ITEM_SEQ].gather(1, interaction[self.ITEM_SEQ_LEN][:, None] - 1)
        new, last_is_new = self.is_new(items, interaction), self.is_new(last, interaction)
        age, last_age = self._age(items, new, interaction), self._age(last, last_is_new, interaction)

        curves = QUICK * torch.stack([self.curve, self.curve + self.if_new])
        curves = curves + BRISK * self.bends[(last_age.long() + (AGE_BINS + 1) * last_is_new)[:, 0]] @ self.knots
        terms = curves.flatten(1).gather(1, age.long() + (AGE_BINS + 1) * new)
        if_new: Any = 0 if self.length_class is None else QUICK * self.of_length[self.length_class[items]]
        if self.category is not None:
            category = self.category[items]
            height, slope = (QUICK * self.of_category[category]).unbind(-1)
            same = ((category == self.category[last]) & (category > 0)).float()
            usual, more = QUICK * self.same_category
            terms = (terms + height).addcmul(slope / 4, age - TYPICAL_BIN).addcmul(usual, same)
            if_new = if_new + more * same
        if isinstance(if_new, Tensor):
            terms = terms.addcmul(if_new, new.float())
        if self.live:
            counts, rows = recent_clicks.log_counts(interaction["request_time"], items, "last_available" in interaction)
            terms = terms + (counts * self.of_recent[:, None, None]).sum(dim=0)[rows]
        return terms

    def mask_scores(self, scores: Tensor, items: Tensor, interaction: Any) -> Tensor:
        """Rank last what has not come out. Training never meets it, so the curve says nothing about it."""
        born = self._born(items)
        later = born > interaction["request_time"][:, None]
        return scores.masked_fill_(later if self.live else later & (self.published[items] < UNKNOWN_FROM), LOWEST)

    def _born(self, items: Tensor) -> Tensor:
        """When each article was published, or else first clicked. Serving moves the latter as clicks come in."""
        first_clicked = torch.tensor(self.catalogue.available_at[items.cpu().numpy()], device=items.device)
        return torch.where(self.published[items] < UNKNOWN_FROM, self.published[items], first_clicked)

    def _age(self, items: Tensor, new: Tensor, interaction: Any) -> Tensor:
        """[B, C] ages in half octaves, whose whole part is their bin."""
        now = (interaction["request_time"] // MINUTE).int()
        born = (self._born(items).clamp(max=UNKNOWN_FROM // 16) // MINUTE).int()
        minutes = (now[:, None] - born).clamp_(min=0).float()
        age = minutes.div_(15).add_(1).log2_().mul_(2).clamp_(max=AGE_BINS - 1)
        undated = self.published[items] >= UNKNOWN_FROM
        # On the frozen track, a new article's first click is someone else's click in the test period.
        return age if self.live or not undated.any() else age.masked_fill_(undated & new, AGE_BINS)


def add_freshness(model: Any, config: Any, dataset: Any) -> None:
    """Give a model its `freshness` and, on the live track, the `counters` of recent clicks."""
    model.freshness = Freshness(config, dataset)
    if model.freshness.live:
        from ..recent_clicks import RecentClicks

        model.counters = RecentClicks(dataset).following(dataset)
