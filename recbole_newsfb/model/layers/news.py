"""The news encoder, which every model that reads text shares."""

from __future__ import annotations

from typing import Any, Sequence  # noqa: UP035

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .articles import ArticleEncoder
from .attention import AttentionPool
from .features import article_feature
from .memo import Memo
from .pretrained import Pretrained
from .words import TEXTS, WordReader, small_embedding, word_embedding, word_numbers

LABELS = ("category", "subcategory")


class Label(nn.Module):
    """A layer on each article's category or subcategory; zeros where that is unknown."""

    values: Tensor

    def __init__(self, values: Tensor, layer: nn.Module) -> None:
        super().__init__()
        self.register_buffer("values", values, persistent=False)
        self.layer = layer

    def forward(self, items: Tensor) -> Tensor:
        return self.layer(self.values[items]) * (self.values[items, None] > 0)


class Entities(nn.Module):
    """Attention pooling over learned vectors of each article's entities."""

    values: Tensor

    def __init__(self, values: Tensor, count: int, size: int, hidden: int) -> None:
        super().__init__()
        self.register_buffer("values", values, persistent=False)
        self.embedding, self.pool = small_embedding(count, size), AttentionPool(size, hidden)

    def forward(self, items: Tensor) -> Tensor:
        return self.pool(self.embedding(self.values[items]), self.values[items] > 0)


class NewsEncoder(ArticleEncoder):
    """An article's vector is the sum of its views: one for each of `fields`, and one for the pretrained vectors.

    An article with neither words nor such a vector is read as ArticleEncoder reads it. The result has `size` learned
    columns, and then the pretrained vectors as they are.
    """

    present: Tensor
    described: Tensor

    def __init__(
        self,
        dataset: Any,
        size: int,
        fields: Sequence[str] = ("title",),
        pretrained: Sequence[Pretrained] = (),
        heads: int = 0,
        dropout: float = 0.0,
        word_size: int | None = None,
        hidden: int | None = None,
        category_size: int = 16,
        use_ids: bool = False,
    ) -> None:
        super().__init__(dataset, size, use_ids)
        self.memo = Memo(dataset.item_num)  # plugin only
        hidden = hidden or size
        features = {name: article_feature(dataset, name) for name in fields}
        found = {name: values for name, values in features.items() if values is not None}
        if found.keys() & set(TEXTS):
            self.word_embedding = word_embedding(dataset, size, word_size)
        self.views = nn.ModuleDict()
        for name, values in found.items():
            if name in TEXTS:
                words = word_numbers(dataset, name, values)
                self.views[name] = WordReader(words, self.word_embedding.embedding_dim, size, heads, hidden, dropout)
            elif name in LABELS:
                self.views[name] = Label(values, self.label_layer(dataset.num(name), category_size))
            else:
                self.views[name] = Entities(values, dataset.num(name), size, hidden)
        has = {name: values.view(len(values), -1).any(dim=1) for name, values in found.items()}

        self.pretrained = nn.ModuleList(pretrained)
        self.pretrained_size = sum(source.size for source in pretrained)
        if pretrained:
            projection = nn.Linear(self.pretrained_size, size, bias=False)
            nn.init.normal_(projection.weight, std=size**-0.5)  # which keeps a vector's length
            self.from_pretrained = nn.Sequential(nn.Dropout(dropout), projection)
            has["pretrained"] = torch.stack([source.present for source in pretrained]).any(dim=0)

        described = torch.zeros_like(self.needs_id)
        for name in has.keys() & {*TEXTS, "pretrained"}:
            described |= has[name]
        self.needs_id &= ~described | bool(use_ids)
        has["rest"] = ~described
        self.register_buffer("present", torch.stack(list(has.values()), dim=1), persistent=False)
        self.register_buffer("described", described, persistent=False)

    def label_layer(self, count: int, category_size: int) -> nn.Module:
        return nn.Sequential(small_embedding(count, category_size), nn.Linear(category_size, self.size), nn.ReLU())

    def fuse(self, views: dict[str, Tensor], present: Tensor) -> Tensor:
        """[U, size] from the views of some articles, and which of them [U, views] each has."""
        return torch.stack(list(views.values())).sum(dim=0)

    def split(self, vectors: Tensor) -> tuple[Tensor, Tensor]:
        """The learned columns, and the pretrained ones."""
        return vectors[..., : self.size], vectors[..., self.size :]

    def ids(self, items: Tensor) -> Tensor:
        ids = super().ids(items)
        return F.pad(ids, (0, self.size + self.pretrained_size - ids.shape[-1]))

    def _encode(self, items: Tensor) -> Tensor:
        if self.memo:  # plugin only
            return self.memo(self, self._read, items)
        return self._read(items)

    def _read(self, items: Tensor) -> Tensor:
        views = {
            name: view(items, self.word_embedding) if name in TEXTS else view(items)
            for name, view in self.views.items()
        }
        pretrained = [source(items) for source in self.pretrained]
        if pretrained:
            views["pretrained"] = self.from_pretrained(torch.cat(pretrained, dim=1))
        views["rest"] = self._rest(items)
        return torch.cat([self.fuse(views, self.present[items]), *pretrained], dim=1) + self.ids(items)

    def _rest(self, items: Tensor) -> Tensor:
        """The metadata of the articles that nothing else describes."""
        rest = torch.zeros((len(items), self.item_embedding.embedding_dim), device=items.device)
        if self.from_content is None:
            return rest
        rows = (~self.described[items]).nonzero().squeeze(1)
        return rest.index_add(0, rows, self.from_content(self.content(items[rows])).to(rest.dtype))
