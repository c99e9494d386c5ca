"""Models that add something to another model, which stays unchanged as their `base`."""

from typing import Any

import numpy as np
import torch
from recbole.data.interaction import Interaction
from torch import Tensor

from recbole_newsfb.errors import InputError
from recbole_newsfb.fastpath.factorised import Factorised, factorise
from recbole_newsfb.model.base import contract_of
from recbole_newsfb.model.layers.freshness import add_freshness
from recbole_newsfb.model.layers.packed import Packed
from recbole_newsfb.model.layers.tail import TailPreference
from recbole_newsfb.model.news_recommender import NextClickRecommender
from recbole_newsfb.settings import Settings


class Wrapper(NextClickRecommender):
    """Scores as its base does, whether that is ours or RecBole's."""

    key: str  # the setting that switches it on
    groups_rows = True  # the base knows whether its padding may be cut

    def __init__(self, config: Settings, dataset: Any, base: Any) -> None:
        super().__init__(config, dataset)
        self.base, self.of_base = base, contract_of(base)
        self.ours = isinstance(base, NextClickRecommender)
        if not (factorise(base) and (self.ours or config.loss_type == "CE")):
            raise InputError(
                f"{config.model} cannot take {self.key} with these settings. "
                "Choose a model on the fast path, such as STAMP, SRGNN or CARFeedback, with loss_type CE."
            )
        self.inputs, self.masks_unavailable = self.of_base.inputs or (), self.of_base.masks_unavailable
        self.freshness, self.counters = self.of_base.freshness, self.of_base.counters

    @property
    def parts(self) -> Factorised:
        return factorise(self.base)  # type: ignore[return-value]

    def learned_values(self) -> dict[str, float]:
        return contract_of(self.base).learned_values()

    def item_vectors(self, items: Tensor) -> Tensor:
        return self.parts.vectors(items.flatten()).unflatten(0, items.shape)

    def without_ids(self, vectors: Tensor, items: Tensor) -> Tensor | None:
        return self.base.without_ids(vectors, items) if self.ours else None

    def has_content(self, items: Tensor) -> Tensor:
        return self.base.has_content(items) if self.ours else super().has_content(items)

    def extra_loss(self, query: Tensor, interaction: Any) -> Any:
        return self.parts.extra_loss(query, interaction)

    def mask_scores(self, scores: Tensor, items: Tensor, interaction: Any) -> Tensor:
        if self.ours:
            self.base.mask_scores(scores, items, interaction)
        return scores if self.freshness is self.of_base.freshness else super().mask_scores(scores, items, interaction)


class WithFreshness(Wrapper):
    """Adds the term for freshness. The base never sees the id of a new article, in training or in ranking."""

    key = "freshness"
    stand_in: Tensor

    def __init__(self, config: Settings, dataset: Any, base: Any) -> None:
        super().__init__(config, dataset, base)
        add_freshness(self, config, dataset)
        self.inputs, self.masks_unavailable = (*self.inputs, "request_time"), True
        self.id_fields = {self.ITEM_SEQ, config["INVERSE_ITEM_SEQ"]}
        self.id_fields |= {self.USER_ID} if config.user == "last_article" else set()
        # RecBole's models have no id for an unknown article. The oldest of the least clicked ones lends its own.
        self.register_buffer(
            "stand_in", torch.tensor(1 + np.argmin(dataset.item_counts[1 : _last_clicked(dataset) + 1]))
        )

    def encode(self, interaction: Any) -> Tensor:
        fields = dict(interaction.interaction)
        for name in fields.keys() & self.id_fields:
            items = fields[name].view(len(interaction), -1)
            hidden = self.freshness.is_new(items, interaction) & (items > 0) & ~self.has_content(items)
            fields[name] = torch.where(hidden, self.stand_in, items).view_as(fields[name])
        return self.parts.encode(Interaction(fields))


class TailPreferring(Wrapper):
    """Adds TailNet's preference mechanism, which reads the base's vectors of the clicked items."""

    key = "tail_preference"

    def __init__(self, config: Settings, dataset: Any, base: Any) -> None:
        super().__init__(config, dataset, base)
        self.base.to(self.device)
        size = self.parts.vectors(torch.ones(1, dtype=torch.long, device=self.device)).shape[-1]
        self.preference = TailPreference(config, dataset, size)

    def encode(self, interaction: Any) -> Tensor:
        clicks = Packed.of(interaction[self.ITEM_SEQ], interaction[self.ITEM_SEQ_LEN])
        rho = self.preference(super().item_vectors(clicks.items), clicks)
        return self.preference.queries(self.parts.encode(interaction), rho)

    def item_vectors(self, items: Tensor) -> Tensor:
        return self.preference.vectors(super().item_vectors(items), items)

    def without_ids(self, vectors: Tensor, items: Tensor) -> Tensor | None:
        content = super().without_ids(_joined(vectors), items)
        return None if content is None else self.preference.vectors(content, items)

    def extra_loss(self, query: Tensor, interaction: Any) -> Any:
        return super().extra_loss(_joined(query), interaction)


def _joined(halves: Tensor) -> Tensor:
    """The base's own query or vector, from the mechanism's halves for head and tail."""
    for_head, for_tail = halves.chunk(2, dim=-1)
    return for_head + for_tail


def _last_clicked(dataset: Any) -> int:
    """The last article with a training click."""
    return max(1, int(np.flatnonzero(dataset.item_counts).max(initial=0)))
