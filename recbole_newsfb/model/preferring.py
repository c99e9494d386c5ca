"""TailNet's preference mechanism around another model."""

from typing import Any

import torch
from torch import Tensor

from recbole_newsfb.errors import InputError
from recbole_newsfb.model.factorised import Factorised, factorise
from recbole_newsfb.model.news_layers import by_length
from recbole_newsfb.model.news_recommender import NextClickRecommender
from recbole_newsfb.model.news_tail import TailPreference


class TailPreferring(NextClickRecommender):
    """The configured model, unchanged, as `base`. The mechanism reads its vectors of the clicked items."""

    groups_rows = True  # the base knows whether its padding may be cut

    def __init__(self, config: Any, dataset: Any, base: Any) -> None:
        super().__init__(config, dataset)
        self.base = base
        has_softmax = isinstance(self.base, NextClickRecommender) or config["loss_type"] == "CE"
        if not (has_softmax and factorise(self.base)) or hasattr(self.base, "counters"):
            raise InputError(
                f"{config['model']} cannot take tail_preference with these settings. "
                "Choose a model on the fast path, such as STAMP, SRGNN or CARFeedback, with loss_type CE."
            )
        self.inputs, self.hides_later = getattr(self.base, "inputs", ()), self.parts.ours
        self.base.to(self.device)
        size = self.parts.vectors(torch.ones(1, dtype=torch.long, device=self.device)).shape[-1]
        self.preference = TailPreference(config, dataset, size)

    @property
    def parts(self) -> Factorised:
        return factorise(self.base)  # type: ignore[return-value]

    def learned_values(self) -> dict[str, float]:
        return getattr(self.base, "learned_values", dict)()

    def encode(self, interaction: Any) -> Tensor:
        parts, items, lengths = self.parts, interaction[self.ITEM_SEQ], interaction[self.ITEM_SEQ_LEN]

        def leaning(rows: Tensor, real: Tensor) -> Tensor:
            clicked = items[rows, : real.shape[1]]
            return self.preference(self._base_vectors(clicked), clicked, lengths[rows])

        return self.preference.queries(parts.encode(interaction), by_length(leaning, lengths))

    def item_vectors(self, items: Tensor) -> Tensor:
        return self.preference.vectors(self._base_vectors(items), items)

    def extra_loss(self, query: Tensor, interaction: Any) -> Any:
        for_head, for_tail = query.chunk(2, dim=-1)
        return self.parts.extra_loss(for_head + for_tail, interaction)  # the base's own query

    def withhold(self, scores: Tensor, items: Tensor, interaction: Any) -> Tensor:
        return self.base.withhold(scores, items, interaction) if hasattr(self.base, "withhold") else scores

    def _base_vectors(self, items: Tensor) -> Tensor:
        return self.parts.vectors(items.flatten()).unflatten(0, items.shape)
