"""Freshness: a term for an article's age and recent clicks, which also scores articles that training never met."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from recbole_newsfb.data.dataset import NewsDataset
from recbole_newsfb.model.recent_clicks import RecentClicks
from recbole_newsfb.units import MINUTE

UNKNOWN_FROM = 1 << 50  # a later time stands for an unknown one
AGE_BINS = 28  # half an octave each, from 6 minutes to 4 months; one more is for an unknown age
TYPICAL_BIN = 8  # about four hours
KNOTS = 7  # the last click's age bends the curve at so many ages
# Adam moves every weight by about the learning rate. These weights must be learned before the ids absorb them.
QUICK, BRISK = 10, 3
SHARE_WEIGHTS = (3000, 800, 800)  # for each half-life, to start with; an unclicked article weighs 1
HEAD_START = 1.5  # of new articles, which lack those clicks
LOWEST = -1e4
STALE_TRUST = 0.5


class Freshness(nn.Module):
    """The term that is added to a model's score of each (request, article) pair.

    - Age: a curve, which differs for new articles and bends with the age of the session's last article.
    - With `freshness_metadata`, its height differs by category, by whether that is the last article's, and for new
      articles by their length.
    - With `freshness_clicks`, the log of a mixture of the article's shares of recent clicks. The log's weight
      is fixed at 1, as ids would otherwise learn by heart what it tells. The staler these counts, the more new
      articles gain.

    An article is new if it came out after the model last trained, so that its id means nothing. Training imitates
    that: each example has a `known_until`, a random while before its request, and `last_known` is the last article
    available by then.

    Training cannot imitate one thing: its weights have seen each example's own day. So where the catalogue turns over,
    ranking on the frozen track takes the model's inner product and the categories' heights only `trust` times, and
    leaves out the training days' lower bonus for a new article of the same category.
    """

    stale: Tensor
    known: Tensor
    published: Tensor
    knots: Tensor
    category: Tensor | None
    length_class: Tensor | None

    def __init__(self, config: Any, dataset: Any) -> None:
        super().__init__()
        self.catalogue, self.live = dataset.catalogue, config["track"] == "live"
        frozen = isinstance(dataset, NewsDataset) and not self.live and config["protocol"] != "impression"
        # Without the counts, only the inner product knows what is popular, so it must count whole.
        stale = frozen and config["freshness_clicks"] and not dataset.catalogue_lasts()
        self.register_buffer("stale", torch.tensor(stale))  # an export keeps it
        self.knows_available = self.live or config["candidates"] == "out"
        self.ITEM_SEQ = config["ITEM_ID_FIELD"] + config["LIST_SUFFIX"]
        self.ITEM_SEQ_LEN = config["ITEM_LIST_LENGTH_FIELD"]
        self.register_buffer("known", torch.zeros(dataset.item_num, dtype=torch.bool))
        self.register_buffer("published", torch.tensor(self.catalogue.table["published"].to_numpy()), persistent=False)
        places = torch.linspace(0, KNOTS - 1, AGE_BINS) - torch.arange(KNOTS)[:, None]
        self.register_buffer("knots", F.pad((1 - places.abs()).relu(), (0, 1)), persistent=False)

        # The curve starts out falling, as it does for news.
        self.curve = nn.Parameter(F.pad(-0.1 * (torch.arange(AGE_BINS) - TYPICAL_BIN), (0, 1)) / QUICK)
        self.if_new = nn.Parameter(torch.full((AGE_BINS + 1,), config["freshness_clicks"] * HEAD_START / QUICK))
        self.bends = nn.Parameter(torch.zeros(2 * (AGE_BINS + 1), 2, KNOTS))
        for name in ("category", "length_class"):
            values = self.catalogue.feature(name) if config["freshness_metadata"] else None
            self.register_buffer(name, values, persistent=False)
        if self.category is not None:
            self.of_category = nn.Parameter(torch.zeros(dataset.num("category")))
            self.same_category = nn.Parameter(torch.zeros(2))  # for all articles, and on top for new ones
        if self.length_class is not None:
            self.of_length = nn.Parameter(torch.zeros(dataset.num("length_class")))
        # Frozen training would learn to ignore the counts, as its ids know each example's own day.
        self.of_shares = nn.Parameter(torch.tensor(SHARE_WEIGHTS).log() / BRISK, requires_grad=self.live)
        self.of_staleness = nn.Parameter(torch.zeros(AGE_BINS))

    def trust(self, training: bool) -> float:
        return STALE_TRUST if self.stale and not training else 1.0

    def is_new(self, items: Tensor, interaction: Any) -> Tensor:
        """For [C] or [B, C] items; the result broadcasts to [B, C]."""
        if "last_known" in interaction:
            return items > interaction["last_known"][:, None]
        return ~self.known[items]

    def forward(self, items: Tensor, interaction: Any, counters: RecentClicks | None) -> Tensor:
        """[B, C] terms of [C] items that all requests share, or of [B, C] items."""
        training = "last_known" in interaction
        if training and self.training:
            self.known[: int(interaction["last_available"].max()) + 1] = True
        last = interaction[self.ITEM_SEQ].gather(1, interaction[self.ITEM_SEQ_LEN][:, None] - 1)
        new, last_is_new = self.is_new(items, interaction), self.is_new(last, interaction)
        age, last_age = self._age(items, new, interaction), self._age(last, last_is_new, interaction)

        # Each request has one curve for known articles and one for new ones.
        curves = QUICK * torch.stack([self.curve, self.curve + self.if_new])
        curves = curves + BRISK * self.bends[(last_age + (AGE_BINS + 1) * last_is_new)[:, 0]] @ self.knots
        clicks: Any = 0
        if counters:
            now = interaction["request_time"]
            until = interaction["known_until"] if training and not self.live else now
            clicks, latest = counters.at(until, items, (BRISK * self.of_shares).exp(), training)
            staleness = QUICK * self.of_staleness[_bin(now // MINUTE - latest)]
            curves = curves + F.pad(staleness[:, None, None], (0, 0, 1, 0))
        terms = curves.flatten(1).gather(1, age.add_((AGE_BINS + 1) * new)) + clicks

        if_new = torch.zeros(items.shape, device=items.device)
        if self.length_class is not None:
            if_new = if_new + QUICK * self.of_length[self.length_class[items]]
        if self.category is not None:
            category = self.category[items]
            same = (category.masked_fill(category == 0, -1) == self.category[last]).float()
            usual, more = QUICK * self.same_category
            terms = (terms + self.trust(training) * BRISK * self.of_category[category]).addcmul(usual, same)
            if training or not self.stale:
                if_new = if_new.addcmul(more, same)
        return terms.addcmul(if_new, new.float())

    def mask_scores(self, scores: Tensor, items: Tensor, interaction: Any) -> Tensor:
        """Rank last what has not come out. Training never meets it, so the curve says nothing about it."""
        # Where the frozen track ranks later articles too, their first clicks are in the test, and must not count.
        starts = self._available_at(items) if self.knows_available else self.published[items]
        later = starts > interaction["request_time"][:, None]
        return scores.masked_fill_(later if self.knows_available else later & (starts < UNKNOWN_FROM), LOWEST)

    def _available_at(self, items: Tensor) -> Tensor:
        """Read at each call, since serving moves these times as clicks come in."""
        return torch.tensor(self.catalogue.available_at[items.cpu().numpy()], device=items.device)

    def _born(self, items: Tensor) -> Tensor:
        """When each article was published, or else first clicked."""
        return torch.where(self.published[items] < UNKNOWN_FROM, self.published[items], self._available_at(items))

    def _age(self, items: Tensor, new: Tensor, interaction: Any) -> Tensor:
        """[B, C] bins."""
        now = (interaction["request_time"] // MINUTE).int()
        born = (self._born(items).clamp(max=UNKNOWN_FROM // 16) // MINUTE).int()
        age, undated = _bin(now[:, None] - born), self.published[items] >= UNKNOWN_FROM
        # On the frozen track, a new article's first click is someone else's click in the test period.
        return age if self.live or not undated.any() else age.masked_fill_(undated & new, AGE_BINS)


def _bin(minutes: Tensor) -> Tensor:
    return minutes.clamp(min=0).float().div_(15).add_(1).log2_().mul_(2).clamp_(max=AGE_BINS - 1).long()


def add_freshness(model: Any, config: Any, dataset: Any) -> None:
    """Give a model its `freshness`, and the `counters` of recent clicks."""
    model.freshness = Freshness(config, dataset)
    if config["freshness_clicks"]:
        model.counters = RecentClicks(config, dataset).following(dataset)
