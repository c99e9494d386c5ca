"""Encoders of an article: from its content vector, its metadata and its id. news.py adds its text."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .attention import look_up
from .features import article_feature


class ArticleContent(nn.Module):
    """An article's content: the dataset's frozen vectors, and learned ones for its category and length."""

    vectors: Tensor | None

    def __init__(self, dataset: Any, size: int) -> None:
        super().__init__()
        vectors = article_feature(dataset, "content")
        self.register_buffer("vectors", vectors, persistent=False)
        self.tables = nn.ModuleDict()
        for name in ("category", "subcategory", "length_class") if size else ():
            if (values := article_feature(dataset, name)) is not None:
                self.register_buffer(name, values, persistent=False)
                self.tables[name] = nn.Embedding(dataset.num(name), size, padding_idx=0)
        self.size = (0 if vectors is None else vectors.shape[1]) + (size if self.tables else 0)

    def forward(self, items: Tensor) -> Tensor:
        """[..., self.size]; the size is 0 for a dataset without metadata."""
        parts = [torch.zeros((*items.shape, 0), device=items.device)]
        if self.vectors is not None:
            parts.append(F.embedding(items, self.vectors))
        if self.tables:
            learned = [table(getattr(self, name)[items]) for name, table in self.tables.items()]
            parts.append(sum(learned[1:], learned[0]))
        return torch.cat(parts, dim=-1)


class ArticleEncoder(nn.Module):
    """An article's vector, from its content vector and metadata.

    An article without a content vector also gets an embedding of its id, and so does item 0. `use_ids` gives one to
    every article.
    """

    needs_id: Tensor

    def __init__(self, dataset: Any, size: int, use_ids: bool = False) -> None:
        super().__init__()
        self.size = size
        self.content = ArticleContent(dataset, size)
        self.from_content = nn.Linear(self.content.size, size, bias=False) if self.content.size else None
        self.item_embedding = nn.Embedding(dataset.item_num, size)
        needs_id = torch.ones(dataset.item_num, dtype=torch.bool)
        if self.content.vectors is not None and not use_ids:
            needs_id = ~self.content.vectors.any(dim=1)
        self.register_buffer("needs_id", needs_id, persistent=False)
        for module in self.modules():
            if isinstance(module, nn.Embedding):  # ids start smallest: those never trained stay as noise
                nn.init.normal_(module.weight, std=0.01 if module is self.item_embedding else 0.1)

    def forward(self, items: Tensor) -> Tensor:
        """[..., D] for items of any shape."""
        vectors, places = self.distinct(items)
        return look_up(vectors, places)

    def distinct(self, items: Tensor) -> tuple[Tensor, Tensor]:
        """[U, D] vectors of the distinct items, and each item's place among them."""
        present = torch.zeros_like(self.needs_id).index_fill_(0, items.flatten(), True)  # quicker than unique
        return self._encode(present.nonzero().squeeze(1)), (present.cumsum(0) - 1)[items]

    def ids(self, items: Tensor) -> Tensor:
        """[..., D] the part of the vectors that the ids give."""
        return self.item_embedding(items) * self.needs_id[items, None]

    def _encode(self, items: Tensor) -> Tensor:
        ids = self.ids(items)
        return ids if self.from_content is None else ids + self.from_content(self.content(items))
