"""VSTAN: STAN with V-SKNN's two ways of weighing votes.

Reference: Malte Ludewig et al., "Empirical Analysis of Session-Based Recommendation Algorithms", UMUAI 2021.
"""

from typing import Any

import numpy as np

from recbole_newsfb.model.counting.indexed import number
from recbole_newsfb.model.sequential_recommender.stan import STAN


class VSTAN(STAN):
    """STAN, with n's vote for j multiplied by exp((p - T) / λ4) * (1 + λ5 * ln(sessions / n_j)).

    p is the latest position in the session of an article shared with n. n_j counts the sessions that have j, where
    session-rec counts clicks, so that the logarithm is never negative. STAN's departures apply too.
    """

    def __init__(self, config: Any, dataset: Any) -> None:
        super().__init__(config, dataset)
        self.match_scale = number(config, "match_scale", zero=False)
        self.rules = self.rules._replace(idf_weight=number(config, "idf_weight"))

    def votes(self, steps_back: np.ndarray) -> np.ndarray:
        return np.exp(-steps_back / self.match_scale)
