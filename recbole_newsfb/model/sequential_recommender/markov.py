"""Markov: what others clicked right after the last article, with recent transitions counting for more.

Reference: the MC baseline of Malte Ludewig and Dietmar Jannach, "Evaluation of Session-based Recommendation
Algorithms", UMUAI 2018.
"""

from typing import Any

import numpy as np

from recbole_newsfb.data.columns import Stream
from recbole_newsfb.model.counting.compiled import kernel
from recbole_newsfb.model.counting.index import Index, SessionBatch, add_popularity, after, count_until, decay
from recbole_newsfb.model.counting.indexed import IndexedRecommender, number, span
from recbole_newsfb.model.counting.ring import back, click_at, held


class Markov(IndexedRecommender):
    """score(j) = the sum, over other sessions' steps from the last article to j, of 2 ** (-age / half_life).

    The decay is our addition, and `half_life: ~` gives the plain counts. An age runs from the click on j to the
    latest click known, and no step counts for less than `decay_floor`.
    """

    def __init__(self, config: Any, dataset: Any) -> None:
        super().__init__(config, dataset)
        self.time_scale = span(config, "half_life") / np.log(2)
        self.decay_floor = number(config, "decay_floor", most=1)

    def scores(self, batch: SessionBatch) -> np.ndarray:
        stream = self.counters.state, self.counters.waiting, self.counters.cursor
        return _scores(
            *stream, batch, self.time_scale, self.decay_floor, self.popularity_weight, self.zero_scores(batch)
        )


@kernel
def _scores(
    index: Index,
    waiting: Stream,
    cursor: np.ndarray,
    batch: SessionBatch,
    scale: float,
    floor: float,
    popularity: float,
    scores: np.ndarray,
) -> np.ndarray:
    ring = index.ring
    for row, items in enumerate(batch.items):
        count_until(index, waiting, cursor, batch.time[row])
        source = held(ring, ring.last_on_item[items[np.count_nonzero(items) - 1]])
        while source:
            click, following = click_at(ring, source), after(ring, source)
            if following and click["session"] != batch.session[row]:
                target = click_at(ring, following)
                scores[row, target["item"]] += decay(index.latest[0] - target["time"], scale, floor)
            source = back(ring, source, click["on_item"])
        add_popularity(index, scores[row], popularity)
    return scores
