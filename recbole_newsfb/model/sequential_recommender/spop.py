"""SPop: the most clicked articles of the session, then those of the training period.

Reference: Balázs Hidasi et al., "Session-based Recommendations with Recurrent Neural Networks", ICLR 2016.
"""

from typing import Any

from torch import Tensor

from recbole_newsfb.model.counting import CountingRecommender
from recbole_newsfb.model.news_recommender import training_counts


class SPop(CountingRecommender):
    """score(j) = clicks on j in the session + n_j / (1 + max n), where n counts training clicks.

    The second term orders articles as session-rec's n_j / (n_j + 1) does, which in float32 would tie the popular
    ones, and it is not limited to the top 100. Where read articles are left out, the lists are Pop's.
    """

    popularity: Tensor

    def __init__(self, config: Any, dataset: Any) -> None:
        super().__init__(config, dataset)
        counts = training_counts(dataset)
        self.register_buffer("popularity", counts / (1 + counts.max()), persistent=False)

    def full_sort_predict(self, interaction: Any) -> Tensor:
        items = interaction[self.ITEM_SEQ]
        return self.popularity.repeat(len(items), 1).scatter_add_(1, items, (items > 0).float())
