"""The base of models that read articles with the news encoder."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from recbole_newsfb.convert.content import ENCODER, encoded_fields
from recbole_newsfb.convert.layout import MANIFEST, read_manifest

from .layers.features import article_feature, report_missing
from .layers.language_model import LanguageModel
from .layers.news import LABELS, NewsEncoder
from .layers.pretrained import Pretrained, Similarity, frozen_vectors
from .news_recommender import NextClickRecommender


class TextRecommender(NextClickRecommender):
    """A subclass writes `reader`. It gets the news encoder, the start from similarity, and TempRec's penalty."""

    encoder: type[NewsEncoder] = NewsEncoder
    groups_rows = True  # plugin only

    def __init__(self, config: Any, dataset: Any, heads: int = 0) -> None:
        """Without `heads`, words are read by convolution."""
        super().__init__(config, dataset)
        fields, pretrained = _sources(config, dataset)
        self.articles = self.encoder(
            dataset,
            config["embedding_size"],
            fields,
            pretrained,
            heads=heads,
            dropout=config["dropout_prob"],
            word_size=config["word_size"],
            hidden=config["word_attention_size"],
            category_size=config["category_size"],
            use_ids=config["use_ids"],
        )
        self.similarity = Similarity() if pretrained and config["use_similarity"] else None
        self.ranks_untrained = self.similarity is not None  # plugin only
        self.recent_clicks = 0

    @staticmethod
    def settings_problem(config: Any) -> str | None:  # plugin only
        if config["read_words"] not in (True, False, None):
            return f"read_words cannot be {config['read_words']!r}. Choose True, False or ~."
        if config.external_config_dict.get("use_abstracts") is False and _vectors_hold_abstracts(config):
            return "use_abstracts is off, but the dataset's vectors were made from them. Set use_vectors=False too."
        if config["language_model"] is None:
            return None
        if not isinstance(config["language_model"], str):
            return f"language_model cannot be {config['language_model']!r}. Give a model's name or folder."
        if not config.under_protocol:
            return "language_model needs the articles' own text, which RecBole's splits lack. Use --protocol=news."
        if not (config["use_titles"] or config["use_abstracts"]):
            return "language_model has no text to read. Set use_titles or use_abstracts."
        return "language_model needs a rate of its own. Use --learner=adam." if config.learner == "muon" else None

    def reader(self, articles: Tensor, places: Tensor, lengths: Tensor, interaction: Any) -> Tensor:
        """[B, size] for lists whose clicks are the rows `places` [B, T] of the [U, size] articles."""
        raise NotImplementedError

    def add_penalty(self, recent_clicks: int, start: float, clamp: bool) -> None:
        """TempRec's: the query becomes u_all - max(w, 0) u_recent, where one reader gives both."""
        self.recent_clicks, self.clamp = recent_clicks, clamp
        self.weight = nn.Parameter(torch.tensor(float(start)))

    @property
    def penalty(self) -> Tensor:
        return self.weight.relu() if self.clamp else self.weight

    def learned_values(self) -> dict[str, float]:  # plugin only
        values = {"penalty": self.penalty.item()} if self.recent_clicks else {}
        return values | ({"gate": self.similarity.gate.item()} if self.similarity else {})

    def item_vectors(self, items: Tensor) -> Tensor:
        vectors = self.articles(items)
        return vectors if self.similarity else self.articles.split(vectors)[0]

    def has_content(self, items: Tensor) -> Tensor:  # plugin only
        return ~self.articles.needs_id[items]

    def without_ids(self, vectors: Tensor, items: Tensor) -> Tensor:  # plugin only
        return vectors - self.articles.ids(items)[..., : vectors.shape[-1]]

    def encode(self, interaction: Any) -> Tensor:
        vectors, places = self.articles.distinct(interaction[self.ITEM_SEQ])
        learned, pretrained = self.articles.split(vectors)

        def query(places: Tensor, lengths: Tensor) -> Tensor:
            own = self.reader(learned, places, lengths, interaction)
            if self.similarity is None:
                return own
            return self.similarity.query(own, F.embedding_bag(places, pretrained, mode="sum"))  # padding adds zeros

        lengths = interaction[self.ITEM_SEQ_LEN]
        if not self.recent_clicks:
            return query(places, lengths)
        recent = lengths.clamp(max=self.recent_clicks)
        last = (lengths - recent)[:, None] + torch.arange(int(recent.max()), device=places.device)
        return query(places, lengths) - self.penalty * query(places.gather(1, last), recent)


def _vectors_hold_abstracts(config: Any) -> bool:  # plugin only
    return config["use_vectors"] and "abstract" in encoded_fields(_origin_of_vectors(config))


def _origin_of_vectors(config: Any) -> dict[str, Any]:  # plugin only
    manifest = read_manifest(config.folder) if (config.folder / MANIFEST).exists() else {}
    return manifest.get("content") or {}


def _sources(config: Any, dataset: Any) -> tuple[list[str], list[Pretrained]]:
    """The fields that the encoder learns to read, and the pretrained vectors."""
    texts = ["title"] * bool(config["use_titles"]) + ["abstract"] * bool(config["use_abstracts"])
    others = ["entities"] * bool(config["use_entities"]) + [*LABELS] * bool(config["use_categories"])
    vectors = frozen_vectors(dataset) if config["use_vectors"] else None
    pretrained: list[Pretrained] = [] if vectors is None else [vectors]
    report_missing(dataset, {name: article_feature(dataset, name) is None for name in texts + others})
    if config["language_model"]:  # plugin only
        pretrained.append(LanguageModel(dataset, config["language_model"], texts))
    if not _reads_words(config, dataset):  # plugin only
        return others, pretrained
    return texts + others, pretrained


def _reads_words(config: Any, dataset: Any) -> bool:  # plugin only
    """By default, unless a language model reads the text: now, or when the dataset was converted."""
    if config["read_words"] is not None:
        return config["read_words"]
    if hasattr(dataset, "catalogue"):
        encoded = dataset.signals.get("content") == "derived" and not dataset.catalogue.word_size
    else:
        encoded = _origin_of_vectors(config).get("method") == ENCODER
    return not (config["language_model"] or (encoded and config["use_vectors"]))
