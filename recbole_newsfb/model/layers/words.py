"""Reading a text word by word."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor, nn

from recbole_newsfb.data.stored_vectors import stored_word_vectors
from recbole_newsfb.errors import InputError

from .attention import AttentionPool, SelfAttention, by_length

TEXTS = ("title", "abstract")
TEXTS_AT_ONCE = 4096
WINDOW = 3  # words; NAML, LSTUR and NPA all have this


class Convolution(nn.Module):
    """ReLU(W [x_before; x; x_after] + b) at each word, with zeros beyond the text's ends."""

    def __init__(self, input_size: int, size: int, dropout: float) -> None:
        super().__init__()
        self.filters = nn.Conv1d(input_size, size, WINDOW, padding=WINDOW // 2)
        self.dropout = nn.Dropout(dropout)

    def forward(self, x: Tensor, real: Tensor) -> Tensor:
        return self.dropout(self.filters((x * real[..., None]).transpose(1, 2)).transpose(1, 2).relu())


class WordReader(nn.Module):
    """Puts each word in its context, by self-attention or, without heads, by convolution. Then it pools them."""

    words: Tensor

    def __init__(self, words: Tensor, word_size: int, size: int, heads: int, hidden: int, dropout: float) -> None:
        super().__init__()
        self.register_buffer("words", words, persistent=False)
        self.dropout = nn.Dropout(dropout)
        self.context = SelfAttention(word_size, size, heads) if heads else Convolution(word_size, size, dropout)
        self.pool = AttentionPool(size, hidden)

    def in_context(self, words: Tensor, embedding: nn.Embedding) -> Tensor:
        """[texts, T, size] for [texts, T] words. Padded places mean nothing."""
        return self.context(self.dropout(embedding(words)), words > 0)

    def forward(self, items: Tensor, embedding: nn.Embedding) -> Tensor:
        """[items, size]; zeros for an article without the text."""
        return torch.cat([self._read(words, embedding) for words in self.words[items].split(TEXTS_AT_ONCE)])

    def _read(self, words: Tensor, embedding: nn.Embedding) -> Tensor:
        def read(rows: Tensor, real: Tensor) -> Tensor:
            return self.pool(self.in_context(words[rows, : real.shape[1]], embedding), real)

        return by_length(read, (words > 0).sum(dim=1))


def word_embedding(dataset: Any, size: int, wanted_size: int | None) -> nn.Embedding:
    """The table that titles and abstracts share. It starts from the dataset's word vectors, if it has any."""
    if (pretrained := _pretrained_embedding(dataset, wanted_size)) is not None:  # plugin only
        return pretrained
    if hasattr(dataset, "catalogue"):  # plugin only
        return small_embedding(dataset.num("title"), wanted_size or size)
    return small_embedding(sum(dataset.num(name) for name in TEXTS if name in dataset.item_feat), wanted_size or size)


def _pretrained_embedding(dataset: Any, wanted_size: int | None) -> nn.Embedding | None:  # plugin only
    vectors = dataset.catalogue.word_vectors() if hasattr(dataset, "catalogue") else stored_word_vectors(dataset, TEXTS)
    if vectors is None:
        return None
    if wanted_size not in (None, vectors.shape[1]):
        raise InputError(f"word_size is {wanted_size}, and the word vectors have {vectors.shape[1]}. Leave it out.")
    unknown = ~vectors.any(dim=1, keepdim=True)
    noise = torch.randn_like(vectors) * vectors.std()
    return nn.Embedding.from_pretrained(torch.where(unknown, noise, vectors), freeze=False, padding_idx=0)


def word_numbers(dataset: Any, name: str, words: Tensor) -> Tensor:
    """Rows of that table. RecBole numbers each column's words apart, so an abstract's come after the titles'."""
    if hasattr(dataset, "catalogue"):  # plugin only
        return words
    return words + dataset.num("title") * (words > 0) if name != "title" and "title" in dataset.item_feat else words


def small_embedding(rows: int, size: int) -> nn.Embedding:
    return nn.Embedding.from_pretrained(0.1 * torch.randn(rows, size), freeze=False, padding_idx=0)
