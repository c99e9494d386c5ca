"""A collector that also gives metrics the articles' features, the tail, and what each session has read."""

from __future__ import annotations

from typing import Any

import torch
from recbole.evaluator.collector import Collector, DataStruct
from torch.nn import functional as F

from ..model.news_recommender import article_feature, tail_items, training_counts


class NewsCollector(Collector):
    data_struct: DataStruct

    def __init__(self, config: Any) -> None:
        super().__init__(config)
        self.cases = 0

    def data_collect(self, train_data: Any) -> None:
        super().data_collect(train_data)
        dataset = train_data.dataset
        if self.register.need("data.tail"):
            self.data_struct.set("data.tail", tail_items(training_counts(dataset), self.config["head_share"]))
        for name in ("category", "content"):
            if self.register.need(f"data.{name}"):
                feature = article_feature(dataset, name)
                if feature is None:
                    raise ValueError(f"A metric needs the articles' {name}, and the dataset has none. Leave it out.")
                self.data_struct.set(f"data.{name}", F.normalize(feature) if name == "content" else feature)

    def eval_batch_collect(self, scores_tensor: Any, interaction: Any, positive_u: Any, positive_i: Any) -> None:
        super().eval_batch_collect(scores_tensor, interaction, positive_u, positive_i)
        if self.register.need("rec.read"):  # [pairs, 2]: a case, and an item of its session
            items = interaction[self.config["ITEM_ID_FIELD"] + self.config["LIST_SUFFIX"]]
            cases, places = items.nonzero(as_tuple=True)
            self.data_struct.update_tensor("rec.read", torch.stack([cases + self.cases, items[cases, places]], dim=1))
            self.cases += len(items)

    def get_data_struct(self) -> DataStruct:
        """Hands over what was collected. RecBole's own fails on whatever is not a tensor."""
        collected, self.data_struct, self.cases = self.data_struct, DataStruct(), 0
        for key, value in collected._data_dict.items():
            if key.startswith("data.") and key != "data.label":
                self.data_struct.set(key, value)
            collected.set(key, value.cpu() if isinstance(value, torch.Tensor) else value)
        return collected
