"""The forward passes of RecBole's commonest models, on their own layers, over clicks without padding."""

from typing import Any

import torch
from recbole.data.interaction import Interaction
from torch import Tensor
from torch.nn import functional as F

from recbole_newsfb.model.layers.graph import PackedGraph
from recbole_newsfb.model.layers.packed import Packed, softmax_within, sums


def gru4rec(model: Any, batch: Interaction) -> Tensor:
    clicks = _packed(model, batch)
    states = clicks.through(model.gru_layers, model.emb_dropout(model.item_embedding(clicks.items)))
    return model.dense(states.index_select(0, clicks.last))


def narm(model: Any, batch: Interaction) -> Tensor:
    clicks = _packed(model, batch)
    states = clicks.through(model.gru, model.emb_dropout(model.item_embedding(clicks.items)))
    last = states.index_select(0, clicks.last)
    weights = model.v_t((model.a_1(states) + model.a_2(last).index_select(0, clicks.rows)).sigmoid_())
    return model.b(model.ct_dropout(torch.cat([clicks.weighted_sum(weights, states), last], dim=1)))


def stamp(model: Any, batch: Interaction) -> Tensor:
    """RecBole's STAMP reads the padding too, so that is one more click, which counts as often as it occurs."""
    clicks, lengths = _packed(model, batch), batch[model.ITEM_SEQ_LEN][:, None]
    vectors, padding = model.item_embedding(clicks.items), model.item_embedding.weight[0].detach()
    repeats = batch[model.ITEM_SEQ].shape[1] - lengths
    last = vectors.index_select(0, clicks.last)
    mean = (sums(vectors, clicks.rows, len(last)) + repeats * padding) / lengths
    query = model.w2(last) + model.w3(mean) + model.b_a
    weights = model.w0((model.w1(vectors) + query.index_select(0, clicks.rows)).sigmoid_())
    of_padding = repeats * model.w0((model.w1(padding) + query).sigmoid_())
    attended = sums(weights * vectors, clicks.rows, len(last)) + of_padding * padding
    return model.mlp_a(attended + mean).tanh() * model.mlp_b(last).tanh()


def srgnn(model: Any, batch: Interaction) -> Tensor:
    clicks = _packed(model, batch)
    graph = PackedGraph.of(clicks)
    nodes = model.item_embedding(graph.items)
    for _ in range(model.gnn.step):
        nodes = graph.update(model.gnn, nodes)
    states = nodes.index_select(0, graph.node_of)
    last = states.index_select(0, clicks.last)
    hidden = model.linear_one(last).index_select(0, clicks.rows) + model.linear_two(states)
    whole = clicks.weighted_sum(model.linear_three(hidden.sigmoid_()), states)
    return model.linear_transform(torch.cat([whole, last], dim=1))


def sasrec(model: Any, batch: Interaction) -> Tensor:
    """Attention takes a row for each pair of clicks, so this is for short lists. None may be empty."""
    clicks = _packed(model, batch)
    states = model.item_embedding(clicks.items) + model.position_embedding.weight.index_select(0, clicks.steps)
    states = model.dropout(model.LayerNorm(states))
    *lower, top = model.trm_encoder.layer
    for layer in lower:
        states = _feed_forward(layer.feed_forward, _attend(layer.multi_head_attention, states, states, *clicks.pairs()))
    last, every = states.index_select(0, clicks.last), torch.arange(len(states), device=states.device)
    return _feed_forward(top.feed_forward, _attend(top.multi_head_attention, last, states, clicks.rows, every))


def _attend(layer: Any, asking: Tensor, states: Tensor, askers: Tensor, seen: Tensor) -> Tensor:
    """RecBole's MultiHeadAttention, where row `askers[i]` of `asking` sees row `seen[i]` of `states`."""
    query, key, value = (
        linear(rows).index_select(0, places).unflatten(1, (layer.num_attention_heads, -1))
        for linear, rows, places in [
            (layer.query, asking, askers),
            (layer.key, states, seen),
            (layer.value, states, seen),
        ]
    )
    scores = (query * key).sum(dim=-1) / layer.sqrt_attention_head_size
    weights = layer.attn_dropout(softmax_within(scores, askers, len(asking)))
    attended = sums((weights[..., None] * value).flatten(1), askers, len(asking))
    return layer.LayerNorm(layer.out_dropout(layer.dense(attended)) + asking)


def _feed_forward(layer: Any, states: Tensor) -> Tensor:
    """RecBole's FeedForward, whose own GELU takes five passes."""
    activation = F.gelu if layer.intermediate_act_fn.__name__ == "gelu" else layer.intermediate_act_fn
    return layer.LayerNorm(layer.dropout(layer.dense_2(activation(layer.dense_1(states)))) + states)


def _packed(model: Any, batch: Interaction) -> Packed:
    return Packed.of(batch[model.ITEM_SEQ], batch[model.ITEM_SEQ_LEN])
