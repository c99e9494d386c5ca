"""Layers that the news models share: attention over padded lists, and an encoder of articles.

Reference: Chuhan Wu et al., "Neural News Recommendation with Multi-Head Self-Attention", EMNLP 2019.
"""

from __future__ import annotations

from typing import Any, Callable  # noqa: UP035

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .news_recommender import ArticleContent, article_feature, masked_softmax

GROUP_LENGTHS = (1, 2, 4, 8, 14, 22, 34, 50)
TITLES_AT_ONCE = 4096


class AttentionPool(nn.Module):
    """Additive attention: the sum of softmax(q . tanh(W x + b)) x over a list."""

    def __init__(self, size: int, hidden_size: int) -> None:
        super().__init__()
        self.hidden = nn.Linear(size, hidden_size)
        self.query = nn.Linear(hidden_size, 1, bias=False)

    def forward(self, x: Tensor, real: Tensor) -> Tensor:
        """[..., T, size] and which [..., T] are real -> [..., size]. An empty list gives zeros."""
        weights = masked_softmax(self.query(self.hidden(x).tanh()).squeeze(-1), real)
        return (weights[..., None] * x).sum(dim=-2)


class SelfAttention(nn.Module):
    """Multi-head self-attention as in NRMS: no positions, residual or output layer, and so blind to order.

    `project` treats each place alone, so a caller may run it once for each distinct article and then `attend`.
    """

    def __init__(self, input_size: int, size: int, heads: int) -> None:
        super().__init__()
        if heads < 1 or size % heads:
            raise ValueError(f"{heads} heads do not divide a size of {size}. Change n_heads or embedding_size.")
        self.heads = heads
        self.project = nn.Linear(input_size, 3 * size, bias=False)
        nn.init.normal_(self.project.weight, std=input_size**-0.5)

    def forward(self, x: Tensor, real: Tensor) -> Tensor:
        """[B, T, input_size] and which [B, T] are real -> [B, T, size]. Padded places mean nothing."""
        return self.attend(self.project(x), real)

    def attend(self, projected: Tensor, real: Tensor, causal: bool = False) -> Tensor:
        """As `forward`, from [B, T, 3 * size] queries, keys and values."""
        rows, width = real.shape
        if width == 1:
            return projected.chunk(3, dim=-1)[2]
        query, key, value = projected.unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 1, 4).unbind()
        seen = (real | ~real.any(dim=1, keepdim=True)).view(rows, 1, 1, width)  # an empty list must not give NaN
        if causal:
            seen = seen.expand(-1, -1, width, -1).tril()
        return F.scaled_dot_product_attention(query, key, value, seen).transpose(1, 2).flatten(2)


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


def heads_problem(config: Any) -> str | None:
    """Why SelfAttention cannot be built with these settings, if so."""
    if config["embedding_size"] % config["n_heads"]:
        return f"n_heads {config['n_heads']} does not divide embedding_size. Change one of them."
    return None


def look_up(table: Tensor, places: Tensor) -> Tensor:
    """table[places], whose gradient is several times quicker this way on a CPU."""
    return table.index_select(0, places.flatten()).view(*places.shape, table.shape[1])


def by_length(encode: Callable[[Tensor, Tensor], Tensor], lengths: Tensor) -> Tensor:
    """Encode lists of like length together, so that little time goes on padding.

    `encode` gets some rows and which of their first places are real, [rows, T], and returns a result for each.
    """
    lengths, order = lengths.sort(stable=True)
    sizes = [len(lengths)]  # a GPU would sooner do one wide call than several narrow ones
    if not lengths.is_cuda:
        sizes = [size for size in torch.bucketize(lengths, torch.tensor(GROUP_LENGTHS)).bincount().tolist() if size]
    results = []
    for rows, length in zip(order.split(sizes), lengths.split(sizes)):  # noqa: B905
        results.append(encode(rows, torch.arange(max(1, int(length[-1])), device=rows.device) < length[:, None]))
    return torch.cat(results).index_select(0, order.argsort())
