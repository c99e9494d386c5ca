"""STAN: sequence- and time-aware neighbours.

Reference: Diksha Garg et al., "Sequence and Time Aware Neighborhood for Session-based Recommendations: STAN",
SIGIR 2019.
"""

from typing import Any

import numpy as np

from recbole_newsfb.model.counting.indexed import NeighbourRecommender, count, number, span
from recbole_newsfb.model.counting.neighbours import KnnRules


class STAN(NeighbourRecommender):
    """For a session s of T clicks and a neighbour n, with i* the shared article that n clicked last:

        sim(n) = sum over shared i of exp((pos_s(i) - T) / λ1) / sqrt(|s| |n|) * exp(-age(n) / λ2)
        score(j) = sum over the most similar n that have j of sim(n) * exp(-|pos_n(j) - pos_n(i*)| / λ3)

    It departs from the paper in these ways:

    - As in session-rec, only `sample_size` recent sessions are compared. Recent means by the time of i*.
    - An age runs from n's last click to the latest click known, and its factor stops at `decay_floor`.

    Gong and Zhu's version keeps position weights from one request to the next, and reads a neighbour's positions
    from an unordered set. This one does neither.
    """

    def __init__(self, config: Any, dataset: Any) -> None:
        super().__init__(config, dataset)
        self.position_scale = number(config, "position_scale", zero=False)
        self.rules = KnnRules(
            sample_size=count(config, "sample_size"),
            neighbours=count(config, "neighbours"),
            cosine=True,
            time_scale=span(config, "time_scale"),
            decay_floor=number(config, "decay_floor", most=1),
            distance_scale=number(config, "distance_scale", zero=False),
        )

    def weights(self, steps_back: np.ndarray, lengths: np.ndarray, distinct: np.ndarray) -> np.ndarray:
        return np.exp(-steps_back / self.position_scale) / np.sqrt(distinct)
