"""CARTrend: CARFeedback's view of the session, joined with what is trending at the time of the request."""

from typing import Any

import numpy as np
import torch
from recbole.data.interaction import Interaction
from recbole.model.abstract_recommender import SequentialRecommender
from recbole.utils import InputType
from torch import Tensor, nn

from recbole_newsfb.data.loader import NewsLoader
from recbole_newsfb.errors import InputError, suggest
from recbole_newsfb.model.cartrend import features
from recbole_newsfb.model.cartrend.examples import Examples, replay_examples
from recbole_newsfb.model.cartrend.ranker import RankingNetwork, Standardiser
from recbole_newsfb.model.cartrend.replay import RequestBatch, replay
from recbole_newsfb.model.cartrend.trends import Site, TrendCounters
from recbole_newsfb.model.counting import CountingRecommender
from recbole_newsfb.model.sequential_recommender.carfeedback import CARFeedback

GROUPS = (*features.GROUPS, "session")
RANDOM_EFFECT_SCALE = 10  # so that they are learned before the network has memorised the articles
STANDARDISING_EXAMPLES = 5000
CANDIDATES_AT_ONCE = 1 << 14  # few enough for their features to stay in cache


class CARTrend(SequentialRecommender):
    """Shortlists articles from decayed counts, and ranks them with a small network.

    It learns how features such as popularity, transitions and age bear on the next click, and nothing about
    any one article, so it scores articles that it never trained on and needs no metadata. It trains on the
    features as they stood at each request; on the frozen track, as they stood up to a test period earlier.
    Articles outside the shortlist share the lowest score.
    """

    input_type = InputType.POINTWISE
    inputs = (*CARFeedback.inputs, "context", "reader_key")
    predict = CountingRecommender.predict
    steps: Tensor

    def __init__(self, config: Any, dataset: Any) -> None:
        super().__init__(config, dataset)
        groups = _wanted_groups(config)
        self.selection = features.select(config)
        config["features"] = self.selection.names  # exports and checkpoints keep the settings, and so this list
        self.shortlist_size, self.repeats = max(config["shortlist_size"], *config["topk"]), config["repeats"]
        self.scale_candidates = Standardiser(self.selection.of_candidates, groups)
        self.scale_request = Standardiser(self.selection.of_request, groups)
        self.ranker = RankingNetwork(config, dataset, self.selection, groups)
        # Ranking uses a running average of the weights, which is steadier than their latest step.
        self.average = RankingNetwork(config, dataset, self.selection, groups).requires_grad_(False)
        self.average_steps = config["average_steps"]
        self.register_buffer("steps", torch.zeros(()))
        # A random effect for each article: see calculate_loss. Exports store it under this name.
        self.luck, self.effect_penalty = nn.Parameter(torch.zeros(self.n_items)), config["luck_penalty"]
        sizes = [len(values) for values in dataset.contexts.values()]
        site = Site.of(dataset.catalogue, sizes)
        self.counters = TrendCounters(site, sizes, config["click_memory"], config["max_clicks"]).following(dataset)
        self.complete = getattr(dataset, "complete", None)  # for a batch of ids alone
        self.examples: Examples | None = None
        self._loaders: dict[NewsLoader, NewsLoader] = {}  # the trainer's latest loader, and ours for its examples

    def training_loader(self, loader: NewsLoader) -> NewsLoader:
        """The trainer calls this before each epoch, and trains on the loader that comes back."""
        if loader not in self._loaders:
            dataset, examples = replay_examples(loader.dataset, self.counters, self.selection, self.shortlist_size)
            self.examples, self._loaders = examples, {loader: NewsLoader(loader.config, dataset, shuffle=True)}
            if not self.steps:
                sample = slice(None, None, len(dataset) // STANDARDISING_EXAMPLES + 1)
                self.scale_candidates.fit(examples.features[sample][examples.items[sample] > 0].float())
                self.scale_request.fit(examples.request_features[sample].float())
        return self._loaders[loader]

    def calculate_loss(self, interaction: Interaction) -> Tensor:
        """A sampled softmax over the shortlist, with each negative weighted by the articles that it represents."""
        assert self.examples, "batches must come from training_loader"
        self._update_average()
        rows = interaction["example"].cpu()
        batch = Examples(*(table.index_select(0, rows).to(self.device) for table in self.examples))
        interaction["context"], items = batch.context.long(), batch.items.long()
        inputs = self._inputs(batch.features.float(), batch.request_features.float())
        scores = self.ranker(interaction, items, *inputs) + batch.weights.float().log()
        # No feature says which unseen article will become the day's big story. A random effect for each absorbs that
        # in training, so that the network need not memorise the big stories. Ranking leaves the effects out.
        effects = RANDOM_EFFECT_SCALE * self.luck
        scores = (scores + effects[items] * batch.unseen).masked_fill(items == 0, -torch.inf)
        penalty = self.effect_penalty * effects.square().sum() / len(self.examples.items)
        return penalty - scores.log_softmax(dim=1)[:, 0].mean()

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
        step, scores = max(1, CANDIDATES_AT_ONCE // items.shape[1]), []
        for start in range(0, len(items), step):
            batch, part = interaction[start : start + step], items[start : start + step]
            requests = RequestBatch.of(batch, self.ITEM_SEQ)
            candidates = replay(self.counters, self.selection, requests, part, shortlist_size, self.repeats)
            chosen, values, request_values, _ = (torch.from_numpy(table).to(self.device) for table in candidates)
            shares = values[..., : self.selection.mixed].clone()
            inputs = self._inputs(values.add_(1).log_(), request_values.add_(1).log_(), shares)
            scores.append(self.average(batch, chosen.long(), *inputs))
        return torch.cat(scores)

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
