"""VSKNN: neighbours by a session vector that favours the latest clicks.

Reference: Malte Ludewig and Dietmar Jannach, "Evaluation of Session-based Recommendation Algorithms", UMUAI 2018.
"""

from typing import Any

import numpy as np

from recbole_newsfb.model.counting.indexed import NeighbourRecommender, count, number
from recbole_newsfb.model.counting.neighbours import KnnRules


class VSKNN(NeighbourRecommender):
    """For a session s of T clicks and a neighbour n, whose latest shared article is s's δ-th from the end:

        sim(n) = sum over shared i of (pos_s(i) / T) ** position_power / |s|
        score(j) = sum over the most similar n that have j of sim(n) / δ ** match_power * (1 + idf_weight * idf_j)

    Powers of 1 and 2 are session-rec's "div" and "quadratic", and idf is as in VSTAN. The `sample_size` sessions
    compared are those that last clicked a shared article, and among equally similar ones the latest vote.
    """

    def __init__(self, config: Any, dataset: Any) -> None:
        super().__init__(config, dataset)
        self.position_power, self.match_power = number(config, "position_power"), number(config, "match_power")
        self.rules = KnnRules(
            sample_size=count(config, "sample_size"),
            neighbours=count(config, "neighbours"),
            idf_weight=number(config, "idf_weight"),
        )

    def weights(self, steps_back: np.ndarray, lengths: np.ndarray, distinct: np.ndarray) -> np.ndarray:
        return ((lengths - steps_back) / lengths) ** self.position_power / distinct

    def votes(self, steps_back: np.ndarray) -> np.ndarray:
        return (1.0 + steps_back) ** -self.match_power
