"""SessionItemKNN: the articles that share sessions with the last one.

Reference: the Item-KNN baseline of Balázs Hidasi et al., "Session-based Recommendations with Recurrent Neural
Networks", ICLR 2016. RecBole's ItemKNN is a different model, over users.
"""

from typing import Any

import numpy as np

from recbole_newsfb.model.counting.index import SessionBatch
from recbole_newsfb.model.counting.indexed import NeighbourRecommender, number
from recbole_newsfb.model.counting.neighbours import KnnRules


class SessionItemKNN(NeighbourRecommender):
    """score(j) = co(i, j) / ((n_i + shrink) ** alpha * (n_j + shrink) ** (1 - alpha)), for the last article i.

    co counts the other sessions that have both articles, with co(i, i) = 0, and n those that have one.
    Unlike in the authors' code, every article is scored, not only the 100 nearest.
    """

    def __init__(self, config: Any, dataset: Any) -> None:
        super().__init__(config, dataset)
        alpha = number(config, "alpha", most=1)
        self.rules = KnnRules(shrink=number(config, "shrink"), shared_power=alpha, scored_power=1 - alpha)

    def scores(self, batch: SessionBatch) -> np.ndarray:
        last = np.take_along_axis(batch.items, np.count_nonzero(batch.items, axis=1, keepdims=True) - 1, axis=1)
        scores = super().scores(batch._replace(items=last))
        np.put_along_axis(scores, last, 0, axis=1)
        return scores
