"""The results of an evaluation: RecBole's metrics and ours, a table of cases, and its slices."""

from functools import cached_property
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd
import torch
from recbole.evaluator import Evaluator

from recbole_newsfb.data.columns import Ragged
from recbole_newsfb.data.dataset import NewsDataset
from recbole_newsfb.data.impressions import logged_impressions
from recbole_newsfb.errors import InputError
from recbole_newsfb.evaluator.impression_metrics import ImpressionAUC, ImpressionMRR
from recbole_newsfb.evaluator.news_collector import NewsCollector
from recbole_newsfb.evaluator.prefixes import prefixes, prefixes_in_parts
from recbole_newsfb.evaluator.ranking import Ranking, shown_items
from recbole_newsfb.evaluator.readers import reader_table
from recbole_newsfb.model.news_recommender import tail_items, training_counts
from recbole_newsfb.units import HOUR

LISTS_AT_ONCE = 1 << 16


class Outcome:
    def __init__(self, dataset: NewsDataset, ranking: Ranking) -> None:
        self.dataset, self.config = dataset, dataset.config
        self.all = ranking[np.argsort(ranking.case)]
        self._labelled = self._clicked = np.ones(len(self.all), bool)
        if dataset.fold.by_impression:
            impressions, lists = logged_impressions(dataset.fold.log), dataset.requests.impression
            self._labelled, self._clicked = impressions.labelled[lists], impressions.click_counts[lists] > 0
        # A list without a click counts only in the metrics that span lists.
        self.ranking, self.requests = self.all[self._clicked], dataset.requests[self._clicked]

    @cached_property
    def metrics(self) -> dict[str, float]:
        """Empty if no case has a label."""
        if not self._labelled.any():
            return {}
        if not self._clicked.any():
            raise InputError("No list to be scored has a click. Give validation and the test longer periods.")
        dataset, ranking = self.dataset, self.ranking
        collector = NewsCollector(self.config)
        collector.data_collect(SimpleNamespace(dataset=dataset))
        data = collector.get_data_struct()
        data.set("rec.items", torch.from_numpy(ranking.items))
        if collector.register.need("rec.read"):
            read = prefixes(dataset, self.requests)
            data.set("rec.read", torch.from_numpy(np.stack([read.owners, read.values], axis=1)))
        data.set("rec.topk", torch.from_numpy(np.column_stack([ranking.hits, self._clicks])))
        data.set("rec.meanrank", torch.from_numpy(np.column_stack([ranking.mean_rank, self._clicks])))
        if dataset.fold.by_impression:
            data.set("rec.shown", self._shown)
            data.set("rec.ranks", self._ranks)
            data.set("rec.readers", dataset.requests.reader[self._labelled])
        return {name: float(value) for name, value in Evaluator(self.config).evaluate(data).items()}

    @cached_property
    def cases(self) -> pd.DataFrame:
        """A row for each case: where it belongs, and its hit, ndcg and mrr at each K."""
        dataset, requests, hits = self.dataset, self.requests, self.ranking.hits
        targets = requests.target
        if dataset.fold.by_impression:  # the first click stands for the case
            impressions = logged_impressions(dataset.fold.log)
            shown, clicks = impressions.shown, np.flatnonzero(impressions.clicked)
            places = clicks[clicks.searchsorted(shown.offsets[requests.impression])]
            targets = dataset.fold.item_of[shown.values[places]]
        unseen = dataset.item_counts == 0
        counts = [(p.lengths, p.where(~unseen[p.values]).lengths) for p in prefixes_in_parts(dataset, requests)]
        length, warm = np.hstack(counts)
        table = {
            "session": requests.session,
            "length": length,
            "hour": (requests.time - dataset.known_until) // HOUR,
            "cold": unseen[targets],
            "cold_prefix": warm == 0,
            "tail": tail_items(training_counts(dataset), self.config.head_share).numpy()[targets],
        }
        if self._lists_of_one:
            return pd.DataFrame(table)
        places = np.arange(1, hits.shape[1] + 1)
        discounts = 1 / np.log2(places + 1)
        for k in self.config.topk:
            table[f"hit@{k}"] = hits[:, :k].any(axis=1).astype(float)
            table[f"ndcg@{k}"] = hits[:, :k] @ discounts[:k] / discounts.cumsum()[np.minimum(self._clicks, k) - 1]
            table[f"mrr@{k}"] = (hits[:, :k] / places[:k]).max(axis=1)
        if dataset.fold.by_impression:
            offsets, _, labels = self._shown
            for kind in (ImpressionAUC, ImpressionMRR):
                table[kind.__name__.lower()] = kind.each(offsets, self._ranks, labels)[self._clicked[self._labelled]]
        return pd.DataFrame(table)

    @cached_property
    def readers(self) -> pd.DataFrame | None:
        """Under the impression protocol, a row for each reader, whose means are the metrics that span lists."""
        if not self.dataset.fold.by_impression:
            return None
        return reader_table(self.dataset.requests[self._labelled], *self._shown, list(self.metrics))

    def slices(self) -> dict[str, dict[str, Any]]:
        """Accuracy on targets unseen in training and seen, on unseen sessions, and on the tail and the head."""
        if self._lists_of_one:
            return {}
        cases = self.cases
        masks = {
            "cold": cases["cold"],
            "warm": ~cases["cold"],
            "cold_prefix": cases["cold_prefix"],
            "tail": cases["tail"] & ~cases["cold"],
            "head": ~cases["tail"],
        }
        values, digits = cases.filter(regex="@|^impression"), self.config.metric_decimal_place
        return {
            name: {"cases": int(mask.sum()), **values[mask].mean().dropna().round(digits).to_dict()}
            for name, mask in masks.items()
        }

    @cached_property
    def _shown(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The offsets of the labelled lists, and the score and label of every article in them."""
        requests = self.dataset.requests[self._labelled]
        starts = range(0, len(requests), LISTS_AT_ONCE)
        parts = [shown_items(self.dataset, requests[start : start + LISTS_AT_ONCE])[1] for start in starts]
        labels = Ragged.of(np.concatenate([p.values for p in parts]), np.concatenate([p.lengths for p in parts]))
        return labels.offsets, np.concatenate(list(self.all.scores[self._labelled])), labels.values

    @cached_property
    def _ranks(self) -> np.ndarray:
        return np.concatenate(list(self.all.ranks[self._labelled]))

    @property
    def _lists_of_one(self) -> bool:
        """Every model puts those in the right order."""
        return self.dataset.fold.by_impression and logged_impressions(self.dataset.fold.log).shown.lengths.max() == 1

    @cached_property
    def _clicks(self) -> np.ndarray:
        if not self.dataset.fold.by_impression:
            return np.ones(len(self.requests), np.int64)
        return logged_impressions(self.dataset.fold.log).click_counts[self.requests.impression]
