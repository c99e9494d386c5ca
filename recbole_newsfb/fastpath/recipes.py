"""How the cross-entropy of each of RecBole's sequential models comes apart into queries, vectors and a penalty."""

import copy
from collections.abc import Callable
from typing import Any, NamedTuple

from recbole.data.interaction import Interaction
from torch import Tensor
from torch.nn import functional as F

from recbole_newsfb.fastpath import encoders
from recbole_newsfb.model.layers.graph import session_graph

Encoder = Callable[[Any, Interaction], Tensor]


def _forward(*fields: str) -> Encoder:
    """The model's own `forward`, on the fields that these attributes of it name."""
    return lambda model, batch: model.forward(*(batch[getattr(model, field)] for field in fields))


_sequence = _forward("ITEM_SEQ", "ITEM_SEQ_LEN")


def _gcsan(model: Any, batch: Interaction) -> Tensor:
    twin = copy.copy(model)  # it shares the weights, and the model itself stays as it is
    twin._get_slice = session_graph
    return _sequence(twin, batch)


def _rows(table: Any, items: Tensor | None) -> Tensor:
    # Not the module itself: in RecBole's softmax the padding row gets a gradient too.
    return table.weight if items is None else F.embedding(items, table.weight)


def _embedding(model: Any, items: Tensor | None) -> Tensor:
    return _rows(model.item_embedding, items)


def _shan(model: Any, batch: Interaction) -> Tensor:
    """RecBole trains it on lists padded on the left, and ranks with lists padded on the right."""
    return model.forward(batch[model.INVERSE_ITEM_SEQ if model.training else model.ITEM_SEQ], batch[model.USER_ID])


def _s3rec(model: Any, batch: Interaction) -> Tensor:
    states = model.forward(batch[model.ITEM_SEQ], bidirectional=False)
    return model.gather_indexes(states, batch[model.ITEM_SEQ_LEN] - 1)


def _caser_penalty(model: Any, query: Tensor, batch: Interaction) -> Tensor:
    layers = (model.user_embedding, model.item_embedding, model.conv_v, model.fc1, model.fc2)
    return model.reg_weight * model.reg_loss([layer.weight for layer in layers]) + model.reg_loss_conv_h()


def _fossil_penalty(model: Any, query: Tensor, batch: Interaction) -> Tensor:
    target = model.item_embedding(batch[model.POS_ITEM_ID])
    return model.reg_loss(model.user_lambda(batch[model.USER_ID]), target, query)


def _gcsan_penalty(model: Any, query: Tensor, batch: Interaction) -> Tensor:
    return model.reg_weight * model.reg_loss(model.item_embedding.weight)


def _hgn_penalty(model: Any, query: Tensor, batch: Interaction) -> Tensor:
    target = model.item_embedding_for_prediction(batch[model.POS_ITEM_ID])
    clicks = model.item_embedding(batch[model.ITEM_SEQ])
    return model.reg_loss(model.user_embedding(batch[model.USER_ID]), target, clicks)


def _nextitnet_penalty(model: Any, query: Tensor, batch: Interaction) -> Tensor:
    weights = [model.item_embedding.weight, model.final_layer.weight]
    return model.reg_weight * model.reg_loss(weights) + model.reg_loss_rb()


def _shan_penalty(model: Any, query: Tensor, batch: Interaction) -> Tensor:
    return model.reg_loss(model.user_embedding(batch[model.USER_ID]), model.item_embedding(batch[model.POS_ITEM_ID]))


class Recipe(NamedTuple):
    trims: bool  # whether the model's output stays the same when the padding is cut
    encode: Encoder = _sequence
    vectors: Callable[[Any, Tensor | None], Tensor] = _embedding  # of some items, or with None of all
    extra_loss: Callable[[Any, Tensor, Interaction], Any] = lambda model, query, batch: 0.0
    packs: bool = False  # whether `encode` leaves out the padding itself
    encode_short: Encoder | None = None  # one that does, for short lists that are not empty


# A test holds each to the loss, gradients and scores of the plain path.
RECIPES = {
    "Caser": Recipe(False, _forward("USER_ID", "ITEM_SEQ"), extra_loss=_caser_penalty),
    "CORE": Recipe(
        True,
        lambda model, batch: model.forward(batch[model.ITEM_SEQ]) / model.temperature,
        lambda model, items: F.normalize(model.item_dropout(_embedding(model, items)), dim=-1),
    ),
    "FDSA": Recipe(True),
    "FOSSIL": Recipe(False, _forward("ITEM_SEQ", "ITEM_SEQ_LEN", "USER_ID"), extra_loss=_fossil_penalty),
    "GCSAN": Recipe(True, _gcsan, extra_loss=_gcsan_penalty),
    "GRU4Rec": Recipe(True, encoders.gru4rec, packs=True),
    "GRU4RecF": Recipe(True),
    "HGN": Recipe(
        False,
        _forward("ITEM_SEQ", "USER_ID"),
        lambda model, items: _rows(model.item_embedding_for_prediction, items),
        _hgn_penalty,
    ),
    "HRM": Recipe(False, _forward("ITEM_SEQ", "USER_ID", "ITEM_SEQ_LEN")),
    "LightSANs": Recipe(False),
    "NARM": Recipe(True, encoders.narm, packs=True),
    "NextItNet": Recipe(False, _forward("ITEM_SEQ"), extra_loss=_nextitnet_penalty),
    "NPE": Recipe(False, _forward("ITEM_SEQ", "USER_ID"), lambda model, items: _embedding(model, items).relu()),
    "S3Rec": Recipe(True, _s3rec),
    "SASRec": Recipe(True, encode_short=encoders.sasrec),
    "SASRecF": Recipe(True),
    "SHAN": Recipe(False, _shan, extra_loss=_shan_penalty),
    "SINE": Recipe(False),
    "SRGNN": Recipe(True, encoders.srgnn, packs=True),
    "STAMP": Recipe(False, encoders.stamp, packs=True),
}
