"""Pop: the most clicked articles of the training period."""

from typing import Any

from torch import Tensor

from ..counting import CountingRecommender
from ..news_recommender import training_counts


class Pop(CountingRecommender):
    """Replaces RecBole's Pop, which counts an item once for each batch and counts sampled negatives too."""

    counts: Tensor
    ignores_session = True

    def __init__(self, config: Any, dataset: Any) -> None:
        super().__init__(config, dataset)
        self.register_buffer("counts", training_counts(dataset).float(), persistent=False)

    def predict(self, interaction: Any) -> Tensor:
        return self.counts[interaction[self.ITEM_ID]]

    def full_sort_predict(self, interaction: Any) -> Tensor:
        return self.counts.repeat(len(interaction), 1)
