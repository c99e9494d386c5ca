"""What the news metrics need collected: the articles' features, the tail, and what each session has read."""

from __future__ import annotations

from typing import Any

import torch
from recbole.evaluator.collector import Collector, DataStruct
from torch.nn import functional as F

from ..model.layers.features import article_feature, tail_items, training_counts


def collect_articles(collector: Any, dataset: Any) -> None:
    """From the training data, whichever of `data.tail`, `data.category` and `data.content` a metric needs."""
    if collector.register.need("data.tail"):
        counts = training_counts(dataset)  # head and tail divide the same items: those clicked in training
        collector.data_struct.set("data.tail", tail_items(counts, collector.config["head_share"]) & (counts > 0))
    for name in ("category", "content"):
        if collector.register.need(f"data.{name}"):
            feature = article_feature(dataset, name)
            if feature is None:
                raise ValueError(f"A metric needs the articles' {name}, and the dataset has none. Leave it out.")
            collector.data_struct.set(f"data.{name}", F.normalize(feature) if name == "content" else feature)


def collect_read(collector: Any, interaction: Any, cases: int) -> None:
    """Add a batch to `rec.read`, [pairs, 2]: a case, and an item of its session. No session is empty."""
    data, field = collector.data_struct, collector.config["ITEM_ID_FIELD"] + collector.config["LIST_SUFFIX"]
    if field not in interaction or len(interaction) != cases:
        raise ValueError("unEXP, ContentUnEXP and F1 need a sequential model and a full sort. Leave them out.")
    rows, places = interaction[field].nonzero(as_tuple=True)
    earlier = data["rec.read"][-1, 0] + 1 if "rec.read" in data else 0
    data.update_tensor("rec.read", torch.stack([earlier + rows, interaction[field][rows, places]], dim=1))


class NewsCollector(Collector):  # plugin only: upstream, Collector itself makes these calls
    data_struct: DataStruct

    def data_collect(self, train_data: Any) -> None:
        super().data_collect(train_data)
        collect_articles(self, train_data.dataset)

    def eval_batch_collect(self, scores_tensor: Any, interaction: Any, positive_u: Any, positive_i: Any) -> None:
        super().eval_batch_collect(scores_tensor, interaction, positive_u, positive_i)
        if self.register.need("rec.read"):
            collect_read(self, interaction, len(scores_tensor))

    def get_data_struct(self) -> DataStruct:
        """Hands over what was collected. RecBole's own fails on whatever is not a tensor."""
        collected, self.data_struct = self.data_struct, DataStruct()
        for key, value in collected._data_dict.items():
            if key.startswith("data.") and key != "data.label":
                self.data_struct.set(key, value)
            collected.set(key, value.cpu() if isinstance(value, torch.Tensor) else value)
        return collected
