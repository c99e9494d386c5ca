"""The base of models that count and do not learn."""

from typing import Any

import torch
from recbole.model.abstract_recommender import SequentialRecommender
from recbole.utils import InputType, ModelType
from torch import Tensor, nn


class CountingRecommender(SequentialRecommender):
    """A subclass counts in its constructor, and writes `full_sort_predict`."""

    type = ModelType.TRADITIONAL
    input_type = InputType.POINTWISE
    inputs: tuple[str, ...] = ()

    def __init__(self, config: Any, dataset: Any) -> None:
        super().__init__(config, dataset)
        self.fake_loss = nn.Parameter(torch.zeros(1))  # RecBole's trainer wants something to optimise
        self.complete = getattr(dataset, "complete", None)  # for a batch of ids alone

    def calculate_loss(self, interaction: Any) -> Tensor:
        return self.fake_loss.sum() * 0

    def predict(self, interaction: Any) -> Tensor:
        return self.full_sort_predict(interaction).gather(1, interaction[self.ITEM_ID][:, None]).squeeze(1)
