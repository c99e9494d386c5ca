"""NPA

Reference: Chuhan Wu et al., "NPA: Neural News Recommendation with Personalized Attention", KDD 2019.
"""

from typing import Any

import torch
from torch import Tensor, nn

from recbole_newsfb.model.layers.attention import by_length, masked_softmax
from recbole_newsfb.model.layers.readers import reader_embedding
from recbole_newsfb.model.pair_recommender import PairRecommender


class NPA(PairRecommender):
    """The reader's own vector asks the attention over a title's words, and the attention over the clicks.

    So an article's vector differs by reader. Any other views of an article are added to its title's. Readers' vectors
    start at zero, which is also that of a new reader. NRMS's departures hold here too.
    """

    def __init__(self, config: Any, dataset: Any) -> None:
        super().__init__(config, dataset)
        size, reader_size, hidden = self.articles.size, config["reader_size"], config["attention_size"]
        self.title: Any = self.articles.views.pop("title") if "title" in self.articles.views else None
        if self.title:
            del self.title.pool
        self.readers = reader_embedding(config, dataset, reader_size)
        self.word_query, self.click_query = (
            nn.Sequential(nn.Linear(reader_size, hidden), nn.ReLU(), nn.Linear(hidden, size), nn.Tanh())
            for _ in range(2)
        )

    def personal(self, items: Tensor, asking: Tensor) -> tuple[Tensor, Tensor]:
        """[B, C, size] vectors of [C] or [B, C] items under [B, size] word queries, and their pretrained vectors."""
        vectors, pretrained = self.articles.split(self.articles(items))
        if not self.title:
            return vectors, pretrained
        distinct, places = items.unique(return_inverse=True)
        words = self.title.words[distinct]
        words = words[:, : max(1, int((words > 0).sum(dim=1).max()))]
        states = self.title.in_context(words, self.articles.word_embedding).index_select(0, places.flatten())
        states, axes = states.unflatten(0, items.shape), "ctd" if items.dim() == 1 else "bctd"
        weights = masked_softmax(torch.einsum(f"{axes},bd->bct", states, asking), words[places] > 0)
        return vectors + torch.einsum(f"{axes},bct->bcd", states, weights), pretrained

    def encode(self, interaction: Any) -> Tensor:
        """The reader's word query, their vector, and the sum of their clicks' pretrained vectors, joined."""
        items, readers = interaction[self.ITEM_SEQ], self.readers(interaction[self.USER_ID])
        of_words, of_clicks = self.word_query(readers), self.click_query(readers)

        def read(rows: Tensor, real: Tensor) -> Tensor:
            clicks, pretrained = self.personal(items[rows, : real.shape[1]], of_words[rows])
            weights = masked_softmax((clicks * of_clicks[rows, None]).sum(dim=-1), real)
            return torch.cat([(weights[..., None] * clicks).sum(dim=1), pretrained.sum(dim=1)], dim=1)

        return torch.cat([of_words, by_length(read, interaction[self.ITEM_SEQ_LEN])], dim=1)

    def logits(self, query: Tensor, items: Tensor, interaction: Any) -> Tensor:
        of_words, reader, history = query.tensor_split([self.articles.size, 2 * self.articles.size], dim=1)
        candidates, pretrained = self.personal(items, of_words)
        return self.with_similarity((candidates * reader[:, None]).sum(dim=-1), history, pretrained)
