"""The linear model that orders the articles on which no click has been counted."""

import math
from typing import Any

import torch
from torch import Tensor, nn

from recbole_newsfb.model.cartrend.examples import Examples
from recbole_newsfb.model.cartrend.features import FIELD, Selection

# The features that enter as they are. Exports store a weight for each term, so only a new feature may be added.
PLAIN = (
    *("category_share", "session_category_share", "history_category_share", "same_category", "category_appeal"),
    *("new_in_category", "newer_in_category", "publish_gap", "published_just_before"),
    *("content_like_session", "content_like_latest", "content_like_history", "content_like_trending"),
    *("content_like_closest", "session_recency", "is_last"),
)
BENDS = (1, 3, 6, 12, 24)  # hours of age at which the score's slope may change
OLDEST = 8.5  # log minutes, or three and a half days
LENGTH_RANGE = 0.25  # of log words around the median, beyond which length tells no more
PENALTY, EFFECT_PENALTY = 100.0, 20.0  # L2, against the sum of the examples' losses
ITERATIONS = 40
MOST_EXAMPLES = 30_000


class UnseenRanker(nn.Module):
    """Takes the chance that the network gives to all of a request's unseen articles, and divides it among them.

    A few days hold few big stories. The network memorises them by any feature that tells one article from another,
    and this model has too few weights to.
    """

    words: Tensor
    usual_words: Tensor
    weights: Tensor

    def __init__(self, dataset: Any, selection: Selection, groups: list[str]) -> None:
        super().__init__()
        columns = selection.of_candidates
        self.places = {column.name: place for place, column in enumerate(columns) if column.feature.group in groups}
        words = dataset.catalogue.feature("words") if "category" in groups else None
        self.register_buffer("words", torch.zeros(dataset.item_num) if words is None else words, persistent=False)
        self.register_buffer("usual_words", torch.ones(()))
        terms = self.terms(torch.zeros(1, dtype=torch.long), torch.zeros(1, len(columns)))
        self.register_buffer("weights", torch.zeros(terms.shape[1]))

    def terms(self, items: Tensor, logs: Tensor) -> Tensor:
        """[N, terms] for N candidates, from log(1 + value) of their features. Those that the model lacks give none."""
        of = {name: logs[:, place] for name, place in self.places.items()}
        words = self.words[items]
        terms = [torch.where(words > 0, (words / self.usual_words).log(), 0).clamp(-LENGTH_RANGE, LENGTH_RANGE)]
        terms += [of[name] for name in PLAIN if name in of]
        if "publish_age" in of:
            age = torch.where(of["publish_age"] > 0, of["publish_age"], OLDEST).clamp(max=OLDEST)  # 0 is unknown
            terms += [age, *((age - math.log(60 * hours)).relu() for hours in BENDS)]
        if of.keys() >= {"same_category", "category_appeal", "new_in_category"}:  # a niche holds its readers best
            terms += [of["same_category"] * of[name] for name in ("category_appeal", "new_in_category")]
        for name in (f"category_context_share.{field}" for field in FIELD):
            if of.keys() >= {name, "category_share"}:
                lift = of[name] - of["category_share"]
                terms += [lift, lift.relu()]
        return torch.stack(terms, dim=1)

    def forward(self, scores: Tensor, items: Tensor, logs: Tensor, unseen: Tensor) -> Tensor:
        """The network's [B, C] scores, with those of the unseen articles replaced."""
        if not self.weights.any():  # training had no click on one
            return scores
        unseen = unseen & (items > 0)
        own = torch.full_like(scores, -torch.inf)
        own[unseen] = self.terms(items[unseen], logs[unseen]) @ self.weights
        total = scores.masked_fill(~unseen, -torch.inf).logsumexp(dim=1, keepdim=True)
        return torch.where(unseen, total + own.log_softmax(dim=1), scores)

    def fit(self, examples: Examples, rows: Tensor) -> None:
        """A softmax regression among the unseen candidates of those examples whose target is one."""
        rows = rows[examples.unseen[rows, 0]]
        if not len(rows):
            return
        rows, device = rows[:: len(rows) // MOST_EXAMPLES + 1], self.weights.device
        lists, places = (examples.unseen[rows] & (examples.items[rows] > 0)).nonzero(as_tuple=True)
        tables = examples.items, examples.features, examples.weights
        items, logs, counts = (table[rows[lists], places].to(device) for table in tables)
        words = self.words[items.unique().long()]
        self.usual_words.fill_(words[words > 0].median().nan_to_num(1))
        terms = self.terms(items.long(), logs.float())
        spread = terms.std(dim=0, correction=0).clamp(min=0.1)
        standardised = (terms - terms.mean(dim=0)) / spread
        self.weights.copy_(_regress(standardised, counts.float().log(), lists.to(device), items) / spread)


def _regress(terms: Tensor, offsets: Tensor, lists: Tensor, items: Tensor) -> Tensor:
    """[terms] weights. Each row is a candidate of one of the `lists`, whose first row is its target.

    Each article also gets a random effect, so that one big story weighs little more than any other article.
    """
    targets, size = lists.diff(prepend=lists[:1] - 1) > 0, int(lists[-1]) + 1
    distinct, articles = items.unique(return_inverse=True)
    # In these units the loss curves about equally in all effects, so that a few steps find them.
    units = ((articles[targets].bincount(minlength=len(distinct)) + 2 * EFFECT_PENALTY) / size).rsqrt()
    weights, scaled = (terms.new_zeros(count, requires_grad=True) for count in (terms.shape[1], len(distinct)))
    optimizer = torch.optim.LBFGS([weights, scaled], max_iter=ITERATIONS, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimizer.zero_grad()
        effects = scaled * units
        scores = terms @ weights + effects[articles] + offsets
        totals = scores.new_zeros(size, dtype=torch.float64).index_add(0, lists, scores.double().exp())
        penalty = PENALTY * weights.square().sum() + EFFECT_PENALTY * effects.square().sum()
        mean = ((totals.log() - scores[targets]).sum() + penalty) / size
        mean.backward()
        return mean

    optimizer.step(loss)
    return weights.detach()
