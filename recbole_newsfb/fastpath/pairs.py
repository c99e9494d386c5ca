"""Ranking a catalogue with models that run a network on each (request, article) pair.

What belongs to the request, or to the article, is computed once. A test holds each scorer to the model's `predict`.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import torch
from recbole.data.interaction import Interaction
from torch import Tensor, nn
from torch.nn import functional as F

from recbole_newsfb.data.batch import take
from recbole_newsfb.data.dataset import CatalogueDataset
from recbole_newsfb.fastpath.factorised import known_name
from recbole_newsfb.fastpath.kernels import QuickKernels
from recbole_newsfb.fastpath.products import ONEDNN, product

CPU_HIDDEN, GPU_HIDDEN = 1 << 19, 1 << 25  # numbers of a hidden layer at once: on a CPU, they stay in cache
ARTICLES_AT_ONCE = 1 << 13

CatalogueScorer = Callable[[Interaction], Tensor]  # [B, N] probabilities, for requests whose item is the padding


def tiles(rows: int, articles: Tensor, width: int) -> Iterator[tuple[slice, list[slice]]]:
    """Blocks of articles, each with the groups of rows that meet it in turn."""
    pairs = max(1, (GPU_HIDDEN if articles.is_cuda else CPU_HIDDEN) // width)
    step = max(1, pairs // len(articles))
    groups = [slice(start, start + step) for start in range(0, rows, step)]
    return ((slice(start, start + pairs), groups) for start in range(0, len(articles), pairs))


def activate_(x: Tensor, activation: Any) -> Tensor:
    """In place, for a Tanh, a ReLU or a LeakyReLU."""
    return x.tanh_() if isinstance(activation, nn.Tanh) else F.leaky_relu_(x, getattr(activation, "negative_slope", 0))


def activated(layer: nn.Linear, activation: Any) -> Callable[[Tensor], Tensor]:
    """x -> activation(layer(x)). oneDNN applies it while the products are still in registers."""
    if not (ONEDNN and layer.weight.is_cpu):
        return lambda x: activate_(layer(x), activation)
    slope = getattr(activation, "negative_slope", 0.0)
    fused = ("tanh", []) if isinstance(activation, nn.Tanh) else ("leaky_relu", [slope])
    weight, bias = torch.ops.mkldnn._reorder_linear_weight(layer.weight.detach()), layer.bias
    return lambda x: torch.ops.mkldnn._linear_pointwise.default(x, weight, bias, *fused, "")


def network_logits(requests: Tensor, articles: Tensor, layers: list[Any], activation: nn.Module) -> Tensor:
    """[B, N] from the two parts of a first layer, [B, H] and [N, H], and the linear layers after it."""
    hidden = [activated(layer, activation) for layer in layers[:-1]]
    output, bias = layers[-1].weight[0], layers[-1].bias
    logits, owns = requests.new_empty(len(requests), len(articles)), requests[:, None]
    for block, groups in tiles(len(requests), articles, articles.shape[1]):
        some = articles[block]
        room = some.new_empty(len(requests[groups[0]]), *some.shape)
        for rows in groups:
            own = owns[rows]
            x = activate_(torch.add(own, some, out=room[: own.shape[0]]), activation).flatten(0, 1)
            for layer in hidden:
                x = layer(x)
            # A tile is whole rows, or part of one, so its logits lie together.
            torch.addmv(bias, x, output, out=logits[rows, block].view(-1))
    return logits


def of_every_article(function: Callable, dataset: CatalogueDataset, batch: Interaction) -> Iterator[Any]:
    """Its results for the catalogue, part by part, with a request of which nothing is known."""
    for items in torch.arange(dataset.item_num, device=dataset.config.device).split(ARTICLES_AT_ONCE):
        blank = {name: values.new_zeros(len(items), *values.shape[1:]) for name, values in batch.interaction.items()}
        yield function(dataset.join(Interaction(blank | {dataset.iid_field: items})))


class Terms(NamedTuple):
    """What some pairs give before any activation. A model that lacks a term has no columns in it."""

    logit: Tensor  # [pairs, 1] the linear model and the factorisation machine
    summed: Tensor  # [pairs, size] the fields' embeddings
    hidden: Tensor  # [pairs, H] the network's first layer


class FieldScorer:
    """For a sum of a linear model, a factorisation machine and a network on the fields' embeddings.

    A pair's terms are those of the request with the padding item, plus what the article changes in a blank request's.
    The machine adds one inner product, between what each of the two changes in the summed embeddings.
    """

    def __init__(
        self, model: Any, dataset: CatalogueDataset, batch: Interaction, output: str = "", linear: bool = True
    ) -> None:
        """`output` names the network's last layer, if there is a network."""
        self.model, self.dataset, self.linear = model, dataset, linear
        modules = [*model.mlp_layers.mlp_layers, getattr(model, output)] if output else []
        self.layers = [module for module in modules if isinstance(module, nn.Linear)]
        self.activation: Any = modules[-2] if modules else None
        terms = [torch.cat(parts) for parts in zip(*of_every_article(self._terms, dataset, batch), strict=True)]
        self.blank = Terms(*(term[:1].clone() for term in terms))
        self.articles = Terms(*(term.sub_(blank) for term, blank in zip(terms, self.blank, strict=True)))

    def __call__(self, batch: Interaction) -> Tensor:
        requests, articles = self._terms(self.dataset.join(batch)), self.articles
        logits = product(requests.summed - self.blank.summed, articles.summed.T, articles.logit[:, 0])
        if self.layers:
            logits += network_logits(requests.hidden, articles.hidden, self.layers[1:], self.activation)
        return logits.add_(requests.logit).sigmoid_()

    def _terms(self, pairs: Interaction) -> Terms:
        model, fields = self.model, self.model.concat_embed_input_fields(pairs)
        logit = model.first_order_linear(pairs) if self.linear else fields.new_zeros(len(fields), 1)
        summed = hidden = fields.new_zeros(len(fields), 0)
        if hasattr(model, "fm"):
            logit, summed = logit + model.fm(fields), fields.sum(dim=1)
        if self.layers:
            hidden = product(fields.flatten(1), self.layers[0].weight.T, self.layers[0].bias)
        return Terms(logit, summed, hidden)


class TowerScorer:
    """For DSSM, whose score is the cosine of a user's tower and an item's."""

    def __init__(self, model: Any, dataset: CatalogueDataset, batch: Interaction) -> None:
        self.model, self.dataset = model, dataset
        self.articles = torch.cat(list(of_every_article(partial(self._tower, of_item=True), dataset, batch)))

    def __call__(self, batch: Interaction) -> Tensor:
        return product(self._tower(self.dataset.join(batch), of_item=False), self.articles.T).sigmoid_()

    def _tower(self, pairs: Interaction, of_item: bool) -> Tensor:
        user, _, item, _ = self.model.double_tower_embed_input_fields(pairs)
        layers, fields = (self.model.item_mlp_layers, item) if of_item else (self.model.user_mlp_layers, user)
        return F.normalize(layers(fields.flatten(1)))


class DINScorer:
    """An attention weight depends on one click and one candidate, so requests that share a click share its weights."""

    def __init__(self, model: Any, dataset: CatalogueDataset, batch: Interaction) -> None:
        self.model = model
        self.articles = model.item_vectors(torch.arange(dataset.item_num, device=dataset.config.device))

    def __call__(self, batch: Interaction) -> Tensor:
        model, width = self.model, max(self.model.mlp_hidden_size)
        items, lengths = batch[model.ITEM_SEQ], batch[model.ITEM_SEQ_LEN]
        real = torch.arange(items.shape[1], device=items.device) < lengths[:, None]
        clicks, places = torch.where(real, items, items[:, :1]).unique(return_inverse=True)
        keys, lists = self.articles[clicks], self.articles[items] * real[..., None]
        logits = keys.new_empty(len(items), len(self.articles))
        with QuickKernels():
            for block, groups in tiles(len(items), self.articles, width):
                some = self.articles[block]
                parts = keys.split(groups[0].stop)
                weights = torch.cat([model.attention_weights(some, part[:, None]) for part in parts])
                for rows in groups:
                    interests = weights[places[rows]].transpose(1, 2) @ lists[rows]
                    logits[rows, block] = model.logits(interests, some, model.context(take(batch, rows)))
        return logits.sigmoid_()


class DUMNScorer:
    """Without target attention, the histories and the memories belong to the request alone."""

    def __init__(self, model: Any, dataset: CatalogueDataset, batch: Interaction) -> None:
        self.model, self.items = model, torch.arange(dataset.item_num, device=dataset.config.device)[None]
        self.articles = model.from_item.weight.new_empty(dataset.item_num, model.from_item.out_features)
        step = 4 * ARTICLES_AT_ONCE  # each call goes through a table as long as the catalogue
        with QuickKernels():
            for items, part in zip(self.items[0].split(step), self.articles.split(step), strict=True):
                part.copy_(model.from_item(model.candidate_vectors(items, batch)))

    def __call__(self, batch: Interaction) -> Tensor:
        model = self.model
        requests = model.encode(batch, None)[0][:, 0]
        logits = network_logits(requests, self.articles, list(model.mlp), model.activation)
        return model.probabilities(logits, self.items, batch)


SCORERS: dict[str, Callable[..., CatalogueScorer]] = {
    "DeepFM": partial(FieldScorer, output="deep_predict_layer"),
    "DIN": DINScorer,
    "DSSM": TowerScorer,
    "DUMN": DUMNScorer,
    "FM": FieldScorer,
    "FNN": partial(FieldScorer, output="predict_layer", linear=False),
    "LR": FieldScorer,
    "WideDeep": partial(FieldScorer, output="deep_predict_layer"),
}


def catalogue_scorer(model: Any, dataset: CatalogueDataset, batch: Interaction) -> CatalogueScorer | None:
    """None for a model that does not come apart, or may not: a user's subclass, say. `batch` shows the fields."""
    build = SCORERS.get(known_name(type(model)))
    if build is None or (build is DUMNScorer and (model.target_attention or not model.mlp)):
        return None
    return build(model, dataset, batch)
