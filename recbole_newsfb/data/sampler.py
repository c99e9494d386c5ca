"""Negatives for news: what the reader skipped, or else what was published at about the same time.

Reference: Gong and Zhu, "Positive, Negative and Neutral: Modeling Implicit Feedback in Session-based News
Recommendation", SIGIR 2022.
"""

from __future__ import annotations

from typing import Any, Tuple  # noqa: UP035

import numpy as np
import torch
from recbole.sampler.sampler import AbstractSampler

Lists = Tuple[np.ndarray, np.ndarray]  # noqa: UP006  (values and offsets)
REDRAWS = 6


class NewsSampler(AbstractSampler):
    """Draws negatives that are never the target, an article read in the session, or one not yet available.

    `sample` takes items numbered in the order they became available. `distribution` is where the search starts:
    "skipped" (the target's impression), then "window" (articles published around the target), then "uniform".
    "popularity" draws from the training targets, and then uniformly.
    """

    used_ids: Any

    def __init__(self, dataset: Any, distribution: str = "skipped", window: int = 300, seed: int = 0) -> None:
        self.dataset, self.window = dataset, window
        self.random = np.random.default_rng(seed)
        super().__init__(distribution, alpha=1.0)

    def set_distribution(self, distribution: str) -> None:
        self.distribution = distribution

    def get_used_ids(self) -> None:
        """What a session has read arrives with each call."""

    def set_phase(self, phase: str) -> NewsSampler:
        return self

    def sample_by_user_ids(self, user_ids: Any, item_ids: Any, num: int) -> torch.Tensor:
        """RecBole's call, which gives no times: only the articles older than the target are known to be available."""
        if self.used_ids is None:
            self.used_ids, self.by_age = self.dataset.inter_matrix("csr"), self._oldest_first()
            self.place = self.by_age.argsort()
        read, targets = self.used_ids[np.asarray(user_ids).copy()], self.place[np.asarray(item_ids)]
        negatives = self.sample(targets, targets, (self.place[read.indices], read.indptr), None, num)
        return torch.from_numpy(self.by_age[negatives.T.ravel()])

    def _oldest_first(self) -> np.ndarray:
        """The padding, then the items in the order of their first clicks in training, then the others."""
        dataset = self.dataset
        if hasattr(dataset, "catalogue"):  # plugin only
            return np.arange(dataset.item_num)
        if dataset.time_field not in dataset.inter_feat:
            raise ValueError(f"NewsSampler needs the time of each click. Add '{dataset.time_field}' to load_col.")
        first_click = np.full(dataset.item_num, np.inf)
        first_click[0] = -np.inf
        rows = dataset.inter_feat
        np.minimum.at(first_click, rows[dataset.iid_field].numpy(), rows[dataset.time_field].numpy())
        return first_click.argsort(kind="stable")

    def sample(
        self, targets: np.ndarray, last_available: np.ndarray, read: Lists, skipped: Lists | None, num: int
    ) -> np.ndarray:
        """[rows, num] negatives, drawn with replacement; 0 where a row has no article to draw.

        For each row, `last_available` is the last item available, `read` its session's items, and `skipped` the items
        passed over in its impression.
        """
        size, count = self.dataset.item_num, len(targets)
        read_by = np.repeat(np.arange(count), np.diff(read[1]))
        excluded = np.sort(np.concatenate([read_by * size + read[0], np.arange(count) * size + targets]))
        negatives = np.zeros(count * num, np.int64)
        open_slots = np.arange(count * num)
        for source in self._sources(skipped):
            for _ in range(REDRAWS):
                rows = open_slots // num
                drawn = self._draw(source, rows, targets, last_available, skipped)
                keys = rows * size + drawn
                allowed = excluded.take(np.searchsorted(excluded, keys), mode="clip") != keys
                allowed &= (drawn > 0) & (drawn <= last_available[rows])
                negatives[open_slots[allowed]] = drawn[allowed]
                open_slots = open_slots[~allowed]
                if not len(open_slots):
                    return negatives.reshape(count, num)
        for slot in open_slots:  # only rows with next to nothing to draw from get here
            row = slot // num
            left = np.setdiff1d(np.arange(1, last_available[row] + 1), excluded - row * size)
            negatives[slot] = self.random.choice(left) if len(left) else 0
        return negatives.reshape(count, num)

    def _sources(self, skipped: Lists | None) -> list[str]:
        if self.distribution == "skipped":
            return ["skipped"] * (skipped is not None and len(skipped[0]) > 0) + ["window", "uniform"]
        return [self.distribution, "uniform"]

    def _draw(
        self, source: str, rows: np.ndarray, targets: np.ndarray, last_available: np.ndarray, skipped: Any
    ) -> Any:
        chance = self.random.random(len(rows))
        if source == "skipped":
            items, offsets = skipped
            lengths = np.diff(offsets)[rows]
            return items.take(offsets[rows] + (chance * lengths).astype(np.int64), mode="clip") * (lengths > 0)
        if source == "popularity":
            clicked = self.dataset.inter_feat[self.dataset.iid_field].numpy()
            return clicked[(chance * len(clicked)).astype(np.int64)]
        last = last_available
        if source == "window":  # at either end of the catalogue it slides, and so keeps its size
            last = np.minimum(np.maximum(targets + self.window // 2, self.window + 1), last_available)
        width = np.minimum(last, self.window + 1) if source == "window" else last
        return last[rows] - (chance * width[rows]).astype(np.int64)
