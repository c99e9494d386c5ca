"""CARTrend: CARFeedback's view of the session, joined with what is trending at the time of the request."""

from typing import Any

import numpy as np
import torch
from recbole.data.interaction import Interaction
from recbole.model.abstract_recommender import SequentialRecommender
from recbole.utils import InputType
from torch import Tensor, nn
from torch.nn import functional as F

from recbole_newsfb.data.catalogue import LENGTH_CLASSES
from recbole_newsfb.data.fold import CONTEXT_VALUES
from recbole_newsfb.data.loader import NewsLoader
from recbole_newsfb.errors import InputError, suggest
from recbole_newsfb.model.counting import CountingRecommender
from recbole_newsfb.model.kernels import linear
from recbole_newsfb.model.sequential_recommender.carfeedback import CARFeedback
from recbole_newsfb.model.stream.examples import Examples, replay_examples
from recbole_newsfb.model.stream.layout import (
    AGE,
    CANDIDATE_FIGURES,
    CANDIDATE_GROUPS,
    READER,
    REQUEST_FIGURES,
    REQUEST_GROUPS,
)
from recbole_newsfb.model.stream.replay import Requests, figures_of
from recbole_newsfb.model.stream.trend import Site, TrendCounters

GROUPS = (*CANDIDATE_GROUPS, "session")
SHARES = READER  # the figures before the reader's are nearly all shares of clicks
MIXTURES, LEAST_SHARE = 8, 0.02
LUCK_SCALE = 10  # so that luck is learned before the network has learned the lucky articles by heart
SCALING_EXAMPLES = 5000
CANDIDATES_AT_ONCE = 1 << 14  # few enough for their figures to stay in cache


class Scaled(nn.Module):
    """Standardises figures, holds them to the range met in training, and zeroes the groups left out."""

    wanted: Tensor
    limits: Tensor

    def __init__(self, sizes: dict[str, int], groups: list[str]) -> None:
        super().__init__()
        wanted = np.repeat([name in groups for name in sizes], list(sizes.values()))
        self.register_buffer("wanted", torch.tensor(wanted), persistent=False)
        self.register_buffer("limits", torch.zeros(4, len(wanted)))  # least, greatest, mean, 1 / spread

    def fit(self, figures: Tensor) -> None:
        spread = figures.std(dim=0, correction=0)
        scale = torch.where(self.wanted.cpu() & (spread > 0), 1 / spread.clamp(min=0.2), 0)
        self.limits.copy_(torch.stack([figures.amin(dim=0), figures.amax(dim=0), figures.mean(dim=0), scale]))

    def forward(self, figures: Tensor) -> Tensor:
        least, greatest, mean, scale = self.limits
        return figures.clamp(least, greatest).sub_(mean).mul_(scale)


class Ranker(nn.Module):
    """An MLP on a candidate's figures. The request and the session shift and gate its first layer.

    They also weigh a few mixtures of the candidate's shares of clicks, which an MLP on logarithms is slow to find.
    """

    lengths: Tensor

    def __init__(self, config: Any, dataset: Any, groups: list[str]) -> None:
        super().__init__()
        size = config["hidden_size"]
        self.session = CARFeedback(config, dataset) if "session" in groups else None
        self.learns_content = config["learn_content"]
        self.context_fields = len(dataset.contexts) if "context" in groups else 0
        self.context = nn.Parameter(torch.zeros(self.context_fields * (CONTEXT_VALUES + 1), size))
        self.of_request = nn.Linear(REQUEST_FIGURES + (self.session.width if self.session else 0), size)
        self.steer = nn.Linear(size, 2 * size)
        self.mix = nn.Linear(size, SHARES * MIXTURES)
        self.of_candidate = nn.Linear(CANDIDATE_FIGURES + MIXTURES + 1, size)
        self.hidden = nn.Linear(size, size // 2)
        self.output = nn.Linear(size // 2, 1, bias=False)
        # Length counts by coarse classes, outside the MLP, which would use exact word counts to know articles by heart.
        lengths = dataset.catalogue.feature("length_class") if "category" in groups else None
        self.register_buffer("lengths", torch.zeros(dataset.item_num).long() if lengths is None else lengths, False)
        self.of_length = nn.Parameter(torch.zeros(LENGTH_CLASSES))

    def forward(
        self, batch: Interaction, items: Tensor, shares: Tensor, of_candidates: Tensor, of_request: Tensor
    ) -> Tensor:
        """[B, C] scores, from raw shares and standardised figures."""
        if self.session:
            query = self.session.encode(batch)
            of_request = torch.cat([of_request, query[:, : self.session.width]], dim=1)
        request = self.of_request(of_request)
        if self.context_fields:
            starts = (CONTEXT_VALUES + 1) * torch.arange(self.context_fields, device=items.device)
            request = request + F.embedding(batch["context"] + starts, self.context).sum(dim=1)
        request = request.relu()
        mixtures = (shares @ self.mix(request).view(-1, SHARES, MIXTURES).softmax(dim=1) + LEAST_SHARE).log()
        shift, gate = self.steer(request)[:, None].chunk(2, dim=2)
        matches = self.session and (self.session.content.size or self.session.use_ids)
        distinct, places = items.unique(return_inverse=True) if matches else (items, items)
        figures = torch.cat([of_candidates, mixtures, self._likeness(batch, distinct, places)[..., None]], dim=2)
        hidden = linear(figures, self.of_candidate.weight, self.of_candidate.bias)
        hidden = linear(F.silu(torch.addcmul(shift, hidden, 1 + gate)), self.hidden.weight, self.hidden.bias)
        scores = self.output(F.silu(hidden)).squeeze(2) + mixtures[..., 0] + self.of_length[self.lengths[items]]
        if self.session and matches and self.learns_content:
            scores = scores + (query @ self.session.item_vectors(distinct).T).gather(1, places)
        return scores

    def _likeness(self, batch: Interaction, distinct: Tensor, places: Tensor) -> Tensor:
        """[B, C] the cosine between each candidate's content and the session's, scaled to spread about as 1."""
        if self.session is None or (vectors := self.session.content.vectors) is None:
            return torch.zeros(places.shape, device=places.device)
        read = F.normalize(F.embedding_bag(batch[self.session.ITEM_SEQ], vectors, mode="sum"))
        return 4 * (read @ vectors[distinct].T).gather(1, places)


class CARTrend(SequentialRecommender):
    """Shortlists articles from decayed counts, and ranks them with a small network.

    It learns how figures such as popularity, transitions and age bear on the next click, and nothing about
    any one article, so it scores articles that it never trained on and needs no metadata. It trains on the
    figures as they stood at each request; on the frozen track, as they stood up to a test period earlier.
    Articles outside the shortlist share the lowest score.
    """

    input_type = InputType.POINTWISE
    inputs = (*CARFeedback.inputs, "context", "reader_key")
    catches_up_on_all = True  # its weights hold for any hour, and would lean to those of the validation period
    predict = CountingRecommender.predict
    steps: Tensor

    def __init__(self, config: Any, dataset: Any) -> None:
        super().__init__(config, dataset)
        without = [config["without"]] if isinstance(config["without"], str) else config["without"] or []
        for name in sorted(set(without) - set(GROUPS)):
            hint = suggest(name, GROUPS, f"Choose from: {', '.join(GROUPS)}.")
            raise InputError(f"without: CARTrend has no inputs '{name}'. {hint}")
        groups = [name for name in GROUPS if name not in without]
        self.shortlisted, self.repeats = max(config["shortlist_size"], *config["topk"]), config["repeats"]
        self.scale_candidates, self.scale_request = Scaled(CANDIDATE_GROUPS, groups), Scaled(REQUEST_GROUPS, groups)
        self.ranker = Ranker(config, dataset, groups)
        # Ranking uses a running average of the weights, which is steadier than their latest step.
        self.average = Ranker(config, dataset, groups).requires_grad_(False)
        self.average_steps = config["average_steps"]
        self.luck, self.luck_penalty = nn.Parameter(torch.zeros(self.n_items)), config["luck_penalty"]
        self.register_buffer("steps", torch.zeros(()))
        sizes = [len(values) for values in dataset.contexts.values()]
        site = Site.of(dataset.catalogue, sizes)
        self.counters = TrendCounters(site, sizes, config["click_memory"], config["max_clicks"]).following(dataset)
        self.replayed: tuple[NewsLoader, NewsLoader, Examples] | None = None

    def training_loader(self, loader: NewsLoader) -> NewsLoader:
        """The trainer calls this before each epoch, and trains on the loader that comes back."""
        if self.replayed is None or self.replayed[0] is not loader:
            dataset, examples = replay_examples(loader.dataset, self.counters, self.shortlisted)
            self.replayed = loader, NewsLoader(loader.config, dataset, shuffle=True), examples
            if not self.steps:
                some = slice(None, None, len(dataset) // SCALING_EXAMPLES + 1)
                self.scale_candidates.fit(examples.of_candidates[some][examples.items[some] > 0].float())
                self.scale_request.fit(examples.of_request[some].float())
        return self.replayed[1]

    def calculate_loss(self, interaction: Interaction) -> Tensor:
        """A softmax over the target and its rivals, each counted as often as the candidates it stands for."""
        assert self.replayed, "batches must come from training_loader"
        self._update_average()
        rows = interaction["example"].cpu()
        batch = Examples(*(table.index_select(0, rows).to(self.device) for table in self.replayed[2]))
        interaction["context"] = batch.context.long()
        figures = self._inputs(batch.of_candidates.float(), batch.of_request.float())
        scores = self.ranker(interaction, batch.items.long(), *figures) + batch.stands_for.float().log()
        # Which new article becomes the day's story is mostly luck. In training each has a term for it, then dropped.
        luck, unseen = LUCK_SCALE * self.luck, batch.of_candidates[..., AGE] == 0
        scores = (scores + luck[batch.items.long()] * unseen).masked_fill(batch.items == 0, -torch.inf)
        penalty = self.luck_penalty * luck.square().sum() / len(self.replayed[2].items)
        return penalty - scores.log_softmax(dim=1)[:, 0].mean()

    def full_sort_predict(self, interaction: Interaction) -> Tensor:
        shortlists = np.zeros((len(interaction), self.shortlisted), np.int32)
        scores = self._score(interaction, shortlists, self.shortlisted)
        floor = scores.amin(dim=1, keepdim=True) - 1
        return floor.repeat(1, self.n_items).scatter_(1, torch.from_numpy(shortlists).to(self.device).long(), scores)

    def score_items(self, interaction: Interaction, items: Tensor) -> Tensor:
        """[B, C] scores of the given articles, with no shortlist."""
        return self._score(interaction, items.cpu().numpy().astype(np.int32), 0)

    def _score(self, interaction: Interaction, items: np.ndarray, shortlisted: int) -> Tensor:
        step, scores = max(1, CANDIDATES_AT_ONCE // items.shape[1]), []
        for start in range(0, len(items), step):
            batch, some = interaction[start : start + step], items[start : start + step]
            figures = figures_of(self.counters, Requests.of(batch, self.ITEM_SEQ), some, shortlisted, self.repeats)
            chosen, of_candidates, of_request = (torch.from_numpy(table).to(self.device) for table in figures[:3])
            shares = of_candidates[..., :SHARES].clone()
            inputs = self._inputs(of_candidates.add_(1).log_(), of_request.add_(1).log_(), shares)
            scores.append(self.average(batch, chosen.long(), *inputs))
        return torch.cat(scores)

    def _inputs(self, of_candidates: Tensor, of_request: Tensor, shares: Tensor | None = None) -> tuple[Tensor, ...]:
        """The ranker's inputs, from the logarithms of the figures."""
        shares = of_candidates[..., :SHARES].exp().sub_(1) if shares is None else shares
        shares *= self.scale_candidates.wanted[:SHARES]
        return shares, self.scale_candidates(of_candidates), self.scale_request(of_request)

    @torch.no_grad()
    def _update_average(self) -> None:
        self.steps += 1
        rate = max(1 / self.average_steps, min(1, 8 / float(self.steps)))
        for mean, weight in zip(self.average.parameters(), self.ranker.parameters(), strict=True):
            mean.lerp_(weight, rate)
