"""Thin subclasses of the few RecBole models that cannot do our task as they are.

`register` enters each in RecBole's zoo in place of its base. Under protocol `recbole` they give their bases' results.
docs/zoo.md lists the departures.
"""

from contextlib import redirect_stdout
from functools import cached_property
from importlib.metadata import version
from typing import Any

import pandas as pd
import torch
from recbole.data.interaction import Interaction
from recbole.data.transform import MaskItemSequence
from recbole.model import general_recommender as general
from recbole.model import sequential_recommender as sequential
from recbole.model.abstract_recommender import AbstractRecommender
from recbole.model.context_aware_recommender import kd_dagfm
from recbole.model.layers import MLPLayers
from recbole.model.loss import BPRLoss
from torch import Tensor, nn
from torch.nn import functional as F

from recbole_newsfb.errors import InputError
from recbole_newsfb.model.layers.context import ContextEmbedding
from recbole_newsfb.model.layers.packed import sums
from recbole_newsfb.settings import Settings

FEAREC_CAN_HANG = version("recbole") == "1.2.0"  # it loops forever when all examples for a target are identical


def _with(batch: Interaction, fields: dict[str, Tensor]) -> Interaction:
    return Interaction({**batch.interaction, **fields})


class BERT4Rec(sequential.BERT4Rec):
    """RecBole's trains without the target, and ranks without the first click. A short session leaves it nothing."""

    def __init__(self, config: Settings, dataset: Any) -> None:
        self.under_protocol = config.under_protocol
        if self.under_protocol:
            self.masking, self.dataset = MaskItemSequence(config), dataset
        super().__init__(config, dataset)

    def calculate_loss(self, interaction: Interaction) -> Tensor:
        if not self.under_protocol:
            return super().calculate_loss(interaction)
        items, lengths = interaction[self.ITEM_SEQ], interaction[self.ITEM_SEQ_LEN]
        whole = F.pad(items, (0, 1)).scatter(1, lengths[:, None], interaction[self.POS_ITEM_ID][:, None])
        whole = torch.where(whole[:, -1:] > 0, whole[:, 1:], whole[:, :-1])
        batch = Interaction({self.ITEM_SEQ: whole, self.ITEM_SEQ_LEN: (lengths + 1).clamp(max=items.shape[1])})
        masked = self.masking(self.dataset, batch)
        if not masked[self.MASK_INDEX].any():  # its loss would be 0 / 0
            masked = self.masking._append_mask_last(batch, self.n_items, items.device)
        return super().calculate_loss(masked)

    def predict(self, interaction: Interaction) -> Tensor:
        return super().predict(self._with_spare_click(interaction))

    def full_sort_predict(self, interaction: Interaction) -> Tensor:
        return super().full_sort_predict(self._with_spare_click(interaction))

    def _with_spare_click(self, batch: Interaction) -> Interaction:
        """Puts padding first, for RecBole to drop."""
        if not self.under_protocol:
            return batch
        items, lengths = batch[self.ITEM_SEQ], batch[self.ITEM_SEQ_LEN]
        room = lengths < items.shape[1]
        items = torch.where(room[:, None], items.roll(1, dims=1), items)
        return _with(batch, {self.ITEM_SEQ: items, self.ITEM_SEQ_LEN: lengths + room})


class DIN(sequential.DIN):
    """RecBole's leaves out the context, which the paper's last layers get, and runs its attention on the padding."""

    gives_probabilities = True
    inputs = ("context",)

    def __init__(self, config: Settings, dataset: Any) -> None:
        super().__init__(config, dataset)
        self.adapted = config.under_protocol and type(self) is DIN  # a subclass may have layers of its own
        self.context = ContextEmbedding(config, dataset if self.adapted else None, config["context_size"])
        self.complete = getattr(dataset, "complete", None)  # for a batch of ids alone
        if self.context.size:
            sizes = [self.dnn_list[0] + self.context.size, *self.mlp_hidden_size]
            self.dnn_mlp_layers = MLPLayers(sizes, activation="Dice", dropout=self.dropout_prob, bn=True)
            self.dnn_mlp_layers.apply(self._init_weights)

    def item_vectors(self, items: Tensor) -> Tensor:
        """[items, H] the embeddings of their features."""
        sparse, dense = self.embedding_layer(items.new_zeros(1), items[None])
        return torch.cat([part["item"][0] for part in (sparse, dense) if part["item"] is not None], dim=1).flatten(1)

    def attention_weights(self, candidates: Tensor, clicks: Tensor) -> Tensor:
        """[..., H] each -> [...]."""
        candidates, clicks = torch.broadcast_tensors(candidates, clicks)
        joined = torch.cat([candidates, clicks, candidates - clicks, candidates * clicks], dim=-1)
        return self.attention.dense(self.attention.att_mlp_layers(joined)).squeeze(-1) / clicks.shape[-1] ** 0.5

    def logits(self, interests: Tensor, candidates: Tensor, context: list[Tensor]) -> Tensor:
        """[B, C] from [B, C, H] weighted sums of the clicks."""
        parts = [interests, candidates, interests * candidates, *(values[:, None] for values in context)]
        joined = torch.cat([part.expand(*interests.shape[:2], -1) for part in parts], dim=-1)
        return self.dnn_predict_layers(self.dnn_mlp_layers(joined.flatten(0, 1))).view(interests.shape[:2])

    def calculate_loss(self, interaction: Interaction) -> Tensor:
        if not self.adapted:
            return super().calculate_loss(interaction)
        return self.loss(self._row_logits(interaction), interaction[self.LABEL_FIELD])

    def predict(self, interaction: Interaction) -> Tensor:
        return self._row_logits(interaction).sigmoid() if self.adapted else super().predict(interaction)

    def _row_logits(self, batch: Interaction) -> Tensor:
        batch = self.complete(batch) if self.complete else batch
        items, lengths = batch[self.ITEM_SEQ], batch[self.ITEM_SEQ_LEN]
        rows, places = (torch.arange(items.shape[1], device=items.device) < lengths[:, None]).nonzero(as_tuple=True)
        vectors = self.item_vectors(torch.cat([batch[self.POS_ITEM_ID], items[rows, places]]))
        candidates, clicks = vectors.tensor_split([len(items)])
        weighted = self.attention_weights(candidates.index_select(0, rows), clicks)[:, None] * clicks
        interests = sums(weighted, rows, len(items))
        return self.logits(interests[:, None], candidates[:, None], self.context(batch)).squeeze(1)


class DIEN(sequential.DIEN):
    """RecBole's dataset class for it gives each click a negative. Ours does not, so they are drawn here."""

    gives_probabilities = True

    def forward(self, *fields: Tensor) -> tuple[Tensor, Tensor]:
        scores, auxiliary_loss = super().forward(*fields)
        return scores, auxiliary_loss.nan_to_num()  # a mean over nothing, where every list has one click

    def calculate_loss(self, interaction: Interaction) -> Tensor:
        if self.NEG_ITEM_SEQ in interaction:
            return super().calculate_loss(interaction)
        items = interaction[self.ITEM_SEQ]
        drawn = 1 + (torch.rand(items.shape, device=items.device) * interaction["last_available"][:, None]).long()
        return super().calculate_loss(_with(interaction, {self.NEG_ITEM_SEQ: drawn * (items > 0)}))

    def predict(self, interaction: Interaction) -> Tensor:
        """The negatives play no part in a score."""
        return super().predict(_with(interaction, {self.NEG_ITEM_SEQ: interaction[self.ITEM_SEQ]}))


class _Examples:
    """A dataset's lists, all at once, as RecBole's own Dataset holds them."""

    def __init__(self, dataset: Any) -> None:
        self.dataset = dataset

    @cached_property
    def inter_feat(self) -> Interaction:
        return self.dataset[:]


class FEARec(sequential.FEARec):
    """It pairs each example with another of the same target, and RecBole finds them in quadratic time."""

    built_from_clicks = True

    def __init__(self, config: Settings, dataset: Any) -> None:
        with redirect_stdout(None):  # each layer prints its frequencies
            super().__init__(config, dataset)
        if config.under_protocol:
            self.dataset = _Examples(dataset)

    def get_same_item_index(self, dataset: Any) -> dict:
        targets = pd.Series(dataset.inter_feat[self.ITEM_ID].numpy())
        return targets.groupby(targets).indices

    def calculate_loss(self, interaction: Interaction) -> Tensor:
        if FEAREC_CAN_HANG:
            lists = self.dataset.inter_feat[self.ITEM_SEQ]
            for target in interaction[self.ITEM_ID].unique().tolist():
                rows = self.same_item_index[target]
                if (lists[rows] == lists[rows[0]]).all():
                    self.same_item_index[target] = rows[:1]
        return super().calculate_loss(interaction)


class Reranking(AbstractRecommender):
    """The CPR models rerank their best 100 articles, also where there are fewer."""

    def __init__(self, config: Settings, dataset: Any) -> None:
        super().__init__(config, dataset)
        self.reranker_CAN_NUM: list[int] = [min(size, self.n_items) for size in self.reranker_CAN_NUM]


class NCL(general.NCL):
    """Its trainer finds clusters only inside `fit`, and asks for 1,000 however few articles there are."""

    def train(self, mode: bool = True) -> Any:
        if mode and self.user_centroids is None:
            self.e_step()
        return super().train(mode)

    def e_step(self) -> None:
        self.k: int = min(self.k, self.n_users, self.n_items)
        super().e_step()


class Random(general.Random):
    """RecBole's gives every row of a batch the same list."""

    def __init__(self, config: Settings, dataset: Any) -> None:
        super().__init__(config, dataset)
        self.under_protocol = config.under_protocol

    def full_sort_predict(self, interaction: Interaction) -> Tensor:
        if not self.under_protocol:
            return super().full_sort_predict(interaction)
        return torch.rand((len(interaction), self.n_items), device=self.device)


class _Staged(AbstractRecommender):
    """RecBole takes a run and a checkpoint for each stage. With the stage `all`, the trainer goes through them."""

    stage_key: str
    all_stages: tuple[str, ...]

    def __init__(self, config: Settings, dataset: Any) -> None:
        if config[self.stage_key] == "all" and config.under_protocol:
            super().__init__(config.changed(**{self.stage_key: self.all_stages[0]}), dataset)
            self.stages = self.all_stages
            self.enter(self.stages[-1])
        else:
            super().__init__(config, dataset)

    def enter(self, stage: str) -> None:
        setattr(self, self.stage_key, stage)


class S3Rec(_Staged, sequential.S3Rec):
    stage_key, all_stages = "train_stage", ("pretrain", "finetune")
    serving_settings = {"train_stage": "pretrain"}  # at any other stage, it unpickles a file that its settings name

    def enter(self, stage: str) -> None:
        super().enter(stage)
        finetuning = nn.CrossEntropyLoss() if self.loss_type == "CE" else BPRLoss()
        self.loss_fct = nn.BCEWithLogitsLoss(reduction="none") if stage == "pretrain" else finetuning


class RaCT(_Staged, general.RaCT):
    stage_key, all_stages = "train_stage", ("actor_pretrain", "critic_pretrain", "finetune")

    def __init__(self, config: Settings, dataset: Any) -> None:
        super().__init__(config, dataset)
        self.metrics_k: int = min(self.metrics_k, self.n_items)

    def enter(self, stage: str) -> None:
        super().enter(stage)
        self.requires_grad_(stage != "critic_pretrain")
        self.critic_net.requires_grad_(stage == "critic_pretrain")


class KD_DAGFM(_Staged, kd_dagfm.KD_DAGFM):
    stage_key, all_stages = "phase", ("teacher_training", "distillation", "finetuning")


ADAPTERS: dict[type, type] = {
    kind.__bases__[-1]: kind for kind in (BERT4Rec, DIN, DIEN, FEARec, NCL, Random, S3Rec, RaCT, KD_DAGFM)
}
for _name in ("GRU4RecCPR", "SASRecCPR"):
    if _base := getattr(sequential, _name, None):  # RecBole 1.2.0 has neither
        ADAPTERS[_base] = globals()[_name] = type(_name, (Reranking, _base), {"__module__": __name__})


def check_adapted(model: type) -> None:
    for theirs, adapter in ADAPTERS.items():
        if issubclass(model, theirs) and not issubclass(model, adapter):
            raise InputError(
                f"{model.__name__} is built on RecBole's own {theirs.__name__}, which needs our changes under a "
                "protocol. Call recbole_newsfb.register() before the class is defined, or use --protocol=recbole."
            )
