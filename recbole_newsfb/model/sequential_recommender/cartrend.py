"""CARTrend: CARFeedback's view of the session, joined with what is trending at the time of the request."""

from itertools import starmap
from typing import Any

import numpy as np
import torch
from recbole.data.interaction import Interaction
from recbole.model.abstract_recommender import SequentialRecommender
from recbole.utils import InputType
from torch import Tensor, nn

from recbole_newsfb.data.batch import take
from recbole_newsfb.data.dataset import NewsDataset
from recbole_newsfb.data.loader import NewsLoader
from recbole_newsfb.errors import InputError, suggest
from recbole_newsfb.model.cartrend import features
from recbole_newsfb.model.cartrend.defaults import follow_the_data
from recbole_newsfb.model.cartrend.examples import Examples, replay_examples
from recbole_newsfb.model.cartrend.linear import fit_linear
from recbole_newsfb.model.cartrend.loss import choice_losses
from recbole_newsfb.model.cartrend.ranker import RankingNetwork, Standardiser
from recbole_newsfb.model.cartrend.replay import Candidates, Replayer, RequestBatch
from recbole_newsfb.model.cartrend.taste import FIRST_LEARNING, Learning
from recbole_newsfb.model.cartrend.threads import SingleThreadedLoader, overlapped, single_threaded
from recbole_newsfb.model.cartrend.trends import Site, TrendCounters
from recbole_newsfb.model.cartrend.unseen import UnseenRanker
from recbole_newsfb.model.counting import CountingRecommender
from recbole_newsfb.model.sequential_recommender.carfeedback import CARFeedback

GROUPS = (*features.GROUPS, "session")
RANDOM_EFFECT_SCALE = 10  # so that they are learned before the network has memorised the articles
CLICK_TICK = 1000  # milliseconds that a click counts as, by the click clock
PREPARING_EXAMPLES = 10_000
CANDIDATES_AT_ONCE = 1 << 13  # few enough for their features to stay in cache


class CARTrend(SequentialRecommender):
    """Shortlists articles from decayed counts, and ranks them with a small network.

    It learns how features such as popularity, transitions and age bear on the next click, and nothing about
    any one article, so it scores articles that it never trained on and needs no metadata. It trains on the
    features as they stood at each request; on the frozen track, as they stood up to a test period earlier.
    Articles outside the shortlist share the lowest score.
    """

    input_type = InputType.POINTWISE
    inputs = (*CARFeedback.inputs, "reader_key")
    predict = CountingRecommender.predict
    takes_unclicked_lists = True
    steps: Tensor

    def __init__(self, config: Any, dataset: Any) -> None:
        super().__init__(config, dataset)
        groups = _wanted_groups(config)
        if isinstance(dataset, NewsDataset):  # exports and checkpoints keep the settings, and so these choices
            follow_the_data(config, dataset)
        self.selection = features.select(config)
        config["features"] = self.selection.names
        self.shortlist_size = max(config["shortlist_size"], *config["topk"])
        self.scale_candidates = Standardiser(self.selection.of_candidates, groups)
        self.scale_request = Standardiser(self.selection.of_request, groups)
        self.ranker = RankingNetwork(config, dataset, self.selection, groups)
        # Ranking uses a running average of the weights, which is steadier than their latest step.
        self.average = RankingNetwork(config, dataset, self.selection, groups).requires_grad_(False)
        self.unseen = UnseenRanker(dataset, self.selection, groups) if config["linear_unseen"] else None
        self.average_steps = config["average_steps"]
        self.register_buffer("steps", torch.zeros(()))
        # A random effect for each article: see calculate_loss. Exports store it under this name.
        self.luck, self.effect_penalty = nn.Parameter(torch.zeros(self.n_items)), config["luck_penalty"]
        sizes = [len(values) for values in dataset.contexts.values()]
        reads_content = any(name.startswith("content_") for name in self.selection.names)
        first_release = "rehearsals" not in config  # an export of 0.1.0 goes on counting as it was trained
        learning = FIRST_LEARNING if first_release else Learning.of(config["rehearsals"])
        site = Site.of(dataset.catalogue, sizes, reads_content, CLICK_TICK if config["click_clock"] else 0, learning)
        self.replayer = Replayer(site, self.selection, config["repeats"], lasting_votes=not first_release)
        # A feed opens with an empty session, so a model of one has trained on those.
        self.learns_unclicked = self.ignores_session = bool(config["learn_unclicked"])
        counters = TrendCounters(site, sizes, config["click_memory"], config["max_clicks"], self.learns_unclicked)
        self.counters = counters.following(dataset)
        self.complete = getattr(dataset, "complete", None)  # for a batch of ids alone
        self.examples: Examples | None = None
        self._loaders: dict[NewsLoader, NewsLoader] = {}  # the trainer's latest loader, and ours for its examples

    def training_loader(self, loader: NewsLoader) -> NewsLoader:
        """The trainer calls this before each epoch, and trains on the loader that comes back."""
        if loader not in self._loaders:
            self.examples = None  # never two sets in memory
            dataset, examples, rows = replay_examples(
                loader.dataset, self.counters, self.selection, self.shortlist_size
            )
            self.examples, self.example_rows = examples, rows
            self._loaders = {loader: SingleThreadedLoader(loader.config, dataset, shuffle=True)}
            if not self.steps:
                self._prepare(examples, rows)
            if self.unseen:
                with single_threaded():
                    self.unseen.fit(examples, rows)
        return self._loaders[loader]

    @single_threaded()
    def _prepare(self, examples: Examples, rows: Tensor) -> None:
        """Fit what comes before the first step, on a sample of the examples."""
        rows = rows[:: len(rows) // PREPARING_EXAMPLES + 1]
        logs, real = examples.features[rows].float().to(self.device), (examples.items[rows] > 0).to(self.device)
        self.scale_candidates.fit(logs[real].cpu())
        self.scale_request.fit(examples.request_features[rows].float())
        if self.ranker.linear is not None:
            offsets = (examples.weights[rows].float().to(self.device) * real).log()
            clicked = examples.clicked[rows].to(self.device) if self.learns_unclicked else None
            weights, intercept = fit_linear(self.scale_candidates(logs), offsets, clicked)
            self.ranker.linear.data.copy_(weights)
            self.ranker.of_length.data.fill_(intercept)  # every article has one of these biases

    def calculate_loss(self, interaction: Interaction) -> Tensor:
        """A sampled softmax over the shortlist, with each negative weighted by the articles that it represents."""
        assert self.examples, "batches must come from training_loader"
        self._update_average()
        rows = self.example_rows[interaction["example"].cpu()]
        batch = Examples(*(table.index_select(0, rows).to(self.device) for table in self.examples))
        interaction["context"], items = batch.context.long(), batch.items.long()
        inputs = self._inputs(batch.features.float(), batch.request_features.float())
        scores = self.ranker(interaction, items, *inputs) + batch.weights.float().log()
        # No feature says which unseen article will become the day's big story. A random effect for each absorbs that
        # in training, so that the network need not memorise the big stories. Ranking leaves the effects out.
        effects = RANDOM_EFFECT_SCALE * self.luck
        scores = (scores + effects[items] * batch.unseen).masked_fill(items == 0, -torch.inf)
        penalty = self.effect_penalty * effects.square().sum() / len(self.example_rows)
        return penalty + choice_losses(scores, batch.clicked if self.learns_unclicked else None).mean()

    def full_sort_predict(self, interaction: Interaction) -> Tensor:
        shortlists = np.zeros((len(interaction), self.shortlist_size), np.int32)
        scores = self._score(interaction, shortlists, self.shortlist_size)
        floor = scores.amin(dim=1, keepdim=True) - 1
        return floor.repeat(1, self.n_items).scatter_(1, torch.from_numpy(shortlists).to(self.device).long(), scores)

    def score_items(self, interaction: Interaction, items: Tensor) -> Tensor:
        """[B, C] scores of the given articles, with no shortlist."""
        return self._score(interaction, items.cpu().numpy().astype(np.int32), shortlist_size=0)

    def _score(self, interaction: Interaction, items: np.ndarray, shortlist_size: int) -> Tensor:
        """With a `shortlist_size`, this first fills `items` with the shortlists."""
        interaction = self.complete(interaction) if self.complete else interaction
        requests, step = RequestBatch.of(interaction, self.ITEM_SEQ), max(1, CANDIDATES_AT_ONCE // items.shape[1])
        parts = (slice(start, start + step) for start in range(0, len(items), step))
        replayed = (
            (take(interaction, rows), self.replayer(self.counters, requests.rows(rows), items[rows], shortlist_size))
            for rows in parts
        )
        return torch.cat(overlapped(self._rank, replayed) if len(items) > step else list(starmap(self._rank, replayed)))

    @torch.no_grad()
    def _rank(self, batch: Interaction, candidates: Candidates) -> Tensor:
        items, values, request_values = (torch.from_numpy(table).to(self.device) for table in candidates[:3])
        shares = values[..., : self.selection.mixed].clone()
        items, logs = items.long(), values.add_(1).log_()
        scores = self.average(batch, items, *self._inputs(logs, request_values.add_(1).log_(), shares))
        if self.unseen:
            return self.unseen(scores, items, logs, torch.from_numpy(candidates.unseen).to(self.device))
        return scores

    def _inputs(self, logs: Tensor, request_logs: Tensor, shares: Tensor | None = None) -> tuple[Tensor, ...]:
        """The network's inputs, from log(1 + value) of the candidates' and the requests' features."""
        mixed = self.selection.mixed
        shares = logs[..., :mixed].exp().sub_(1) if shares is None else shares
        shares *= self.scale_candidates.wanted[:mixed]
        return shares, self.scale_candidates(logs), self.scale_request(request_logs)

    @torch.no_grad()
    def _update_average(self) -> None:
        self.steps += 1
        rate = max(1 / self.average_steps, min(1, 8 / float(self.steps)))  # early on, over the last eighth of the steps
        for mean, weight in zip(self.average.parameters(), self.ranker.parameters(), strict=True):
            mean.lerp_(weight, rate)


def _wanted_groups(config: Any) -> list[str]:
    without = [config["without"]] if isinstance(config["without"], str) else config["without"] or []
    for name in sorted(set(without) - set(GROUPS)):
        hint = suggest(name, GROUPS, f"Choose from: {', '.join(GROUPS)}.")
        raise InputError(f"without: CARTrend has no inputs '{name}'. {hint}")
    return [name for name in GROUPS if name not in without]
