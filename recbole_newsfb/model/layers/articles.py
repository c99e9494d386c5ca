"""Encoders of an article: from its content vector and metadata, or from the words of its title."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .attention import AttentionPool, SelfAttention, by_length, look_up
from .features import article_feature

TITLES_AT_ONCE = 4096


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
    """An article's vector: from its title's words if it has any, or else from its content vector and metadata.

    An article with neither a title nor a content vector also gets an embedding of its id, and so does item 0.
    `use_ids` gives one to every article, and `use_titles=False` reads content and metadata only.
    """

    words: Tensor | None
    titled: Tensor
    needs_id: Tensor

    def __init__(
        self,
        dataset: Any,
        size: int,
        heads: int = 4,
        dropout: float = 0.0,
        use_titles: bool = True,
        use_ids: bool = False,
    ) -> None:
        super().__init__()
        self.size = size
        words = article_feature(dataset, "title") if use_titles else None
        self.register_buffer("words", words, persistent=False)
        titled = torch.zeros(dataset.item_num, dtype=torch.bool)
        if words is not None:
            titled = words.any(dim=1)
            self.word_embedding = nn.Embedding(dataset.num("title"), size, padding_idx=0)
            self.attention = SelfAttention(size, size, heads)
            self.pool = AttentionPool(size, size)
        self.content = ArticleContent(dataset, size)
        self.from_content = nn.Linear(self.content.size, size, bias=False) if self.content.size else None
        self.item_embedding = nn.Embedding(dataset.item_num, size)
        self.dropout = nn.Dropout(dropout)
        described = titled if self.content.vectors is None else titled | self.content.vectors.any(dim=1)
        self.register_buffer("titled", titled, persistent=False)
        self.register_buffer("needs_id", ~described | bool(use_ids), persistent=False)
        for module in self.modules():
            if isinstance(module, nn.Embedding):  # ids start smallest: those never trained stay as noise
                nn.init.normal_(module.weight, std=0.01 if module is self.item_embedding else 0.1)

    def forward(self, items: Tensor) -> Tensor:
        """[..., size] for items of any shape."""
        vectors, places = self.distinct(items)
        return look_up(vectors, places)

    def distinct(self, items: Tensor) -> tuple[Tensor, Tensor]:
        """[U, size] vectors of the distinct items, and each item's place among them."""
        present = torch.zeros_like(self.titled).index_fill_(0, items.flatten(), True)  # quicker than unique
        return self._encode(present.nonzero().squeeze(1)), (present.cumsum(0) - 1)[items]

    def ids(self, items: Tensor) -> Tensor:
        """[..., size] the part of the vectors that the ids give."""
        return self.item_embedding(items) * self.needs_id[items, None]

    def _encode(self, items: Tensor) -> Tensor:
        vectors = self.ids(items)
        titled = self.titled[items]
        if self.from_content is not None:
            vectors = vectors + self.from_content(self.content(items)) * ~titled[:, None]
        if self.words is not None and titled.any():
            titles = [self._titles(words) for words in self.words[items[titled]].split(TITLES_AT_ONCE)]
            vectors = vectors.index_add(0, titled.nonzero().squeeze(1), torch.cat(titles).to(vectors.dtype))
        return vectors

    def _titles(self, words: Tensor) -> Tensor:
        def read(rows: Tensor, real: Tensor) -> Tensor:
            x = self.dropout(self.word_embedding(words[rows, : real.shape[1]]))
            return self.pool(self.attention(x, real), real)

        return by_length(read, (words > 0).sum(dim=1))
