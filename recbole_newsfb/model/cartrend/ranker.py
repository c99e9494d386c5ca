"""The network that ranks CARTrend's shortlist. Exports store its weights under the attributes' names."""

from typing import Any

import torch
from recbole.data.interaction import Interaction
from torch import Tensor, nn
from torch.nn import functional as F

from recbole_newsfb.data.catalogue import LENGTH_CLASSES
from recbole_newsfb.data.fold import CONTEXT_VALUES
from recbole_newsfb.fastpath.products import linear
from recbole_newsfb.model.cartrend.features import Column, Selection
from recbole_newsfb.model.sequential_recommender.carfeedback import CARFeedback

MIXTURES = 8
LEAST_SHARE = 0.02  # added to a mixture before its logarithm


class Standardiser(nn.Module):
    """Clips features to the range met in training, standardises them, and zeroes the groups left out."""

    wanted: Tensor
    limits: Tensor

    def __init__(self, columns: list[Column], groups: list[str]) -> None:
        super().__init__()
        wanted = [column.feature.group in groups and not column.feature.for_unseen for column in columns]
        self.register_buffer("wanted", torch.tensor(wanted), persistent=False)
        self.register_buffer("limits", torch.zeros(4, len(wanted)))  # least, greatest, mean, 1 / standard deviation

    def fit(self, features: Tensor) -> None:
        spread = features.std(dim=0, correction=0)
        scale = torch.where(self.wanted.cpu() & (spread > 0), 1 / spread.clamp(min=0.2), 0)
        self.limits.copy_(torch.stack([features.amin(dim=0), features.amax(dim=0), features.mean(dim=0), scale]))

    def forward(self, features: Tensor) -> Tensor:
        least, greatest, mean, scale = self.limits
        return features.clamp(least, greatest).sub_(mean).mul_(scale)


class RankingNetwork(nn.Module):
    """An MLP on a candidate's features, whose first layer is shifted and gated by a vector for the request.

    That vector also weighs a few mixtures of the candidate's shares of clicks. They are inputs of the MLP too, which
    sees only logarithms and would be slow to learn a sum of shares.
    """

    lengths: Tensor

    def __init__(self, config: Any, dataset: Any, selection: Selection, groups: list[str]) -> None:
        super().__init__()
        size = config["hidden_size"]
        self.session = CARFeedback(config, dataset) if "session" in groups else None
        self.learns_content = config["learn_content"]
        self.context_fields = len(dataset.contexts) if "context" in groups else 0
        self.context = nn.Parameter(torch.zeros(self.context_fields * (CONTEXT_VALUES + 1), size))
        self.of_request = nn.Linear(len(selection.of_request) + (self.session.width if self.session else 0), size)
        self.steer = nn.Linear(size, 2 * size)  # the shift and the gate
        self.mix = nn.Linear(size, selection.mixed * MIXTURES)
        self.of_candidate = nn.Linear(len(selection.of_candidates) + MIXTURES + 1, size)  # 1: the content's likeness
        self.hidden = nn.Linear(size, size // 2)
        self.output = nn.Linear(size // 2, 1, bias=False)
        # An article's length adds a bias by coarse classes. Given exact word counts, the MLP would memorise articles.
        lengths = dataset.catalogue.feature("length_class") if "category" in groups else None
        self.register_buffer("lengths", torch.zeros(dataset.item_num).long() if lengths is None else lengths, False)
        self.of_length = nn.Parameter(torch.zeros(LENGTH_CLASSES))
        self.linear = nn.Parameter(torch.zeros(len(selection.of_candidates))) if config["linear_start"] else None
        if self.linear is not None:
            nn.init.zeros_(self.output.weight)

    def forward(
        self, batch: Interaction, items: Tensor, shares: Tensor, features: Tensor, request_features: Tensor
    ) -> Tensor:
        """[B, C] scores, from raw shares and standardised features."""
        if self.session:
            query = self.session.encode(batch)
            request_features = torch.cat([request_features, query[:, : self.session.width]], dim=1)
        request = self.of_request(request_features)
        if self.context_fields:
            starts = (CONTEXT_VALUES + 1) * torch.arange(self.context_fields, device=items.device)
            request = request + F.embedding(batch["context"] + starts, self.context).sum(dim=1)
        request = request.relu()
        mixtures = (shares @ self.mix(request).view(len(items), -1, MIXTURES).softmax(dim=1) + LEAST_SHARE).log()
        shift, gate = self.steer(request)[:, None].chunk(2, dim=2)

        has_vectors = self.session and (self.session.content.size or self.session.use_ids)
        distinct, inverse = items.unique(return_inverse=True) if has_vectors else (items, items)
        inputs = torch.cat([features, mixtures, self._likeness(batch, distinct, inverse)[..., None]], dim=2)
        hidden = linear(inputs, self.of_candidate.weight, self.of_candidate.bias)
        hidden = linear(F.silu(torch.addcmul(shift, hidden, 1 + gate)), self.hidden.weight, self.hidden.bias)
        start = mixtures[..., 0] if self.linear is None else features @ self.linear  # what the MLP corrects
        scores = self.output(F.silu(hidden)).squeeze(2) + start + self.of_length[self.lengths[items]]
        if self.session and has_vectors and self.learns_content:
            scores = scores + (query @ self.session.item_vectors(distinct).T).gather(1, inverse)
        return scores

    def _likeness(self, batch: Interaction, distinct: Tensor, inverse: Tensor) -> Tensor:
        """[B, C] the cosine between each candidate's content and the session's, scaled to a spread of about 1."""
        if self.session is None or (vectors := self.session.content.vectors) is None:
            return torch.zeros(inverse.shape, device=inverse.device)
        read = F.normalize(F.embedding_bag(batch[self.session.ITEM_SEQ], vectors, mode="sum"))
        return 4 * (read @ vectors[distinct].T).gather(1, inverse)
