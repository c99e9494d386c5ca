"""DUMN

Reference: Zhi Bian et al., "Denoising User-aware Memory Network for Recommendation", RecSys 2021.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import torch
from recbole.model.abstract_recommender import AbstractRecommender, ContextRecommender
from recbole.utils import FeatureType
from torch import Tensor, nn
from torch.nn import functional as F

from ..layers.articles import ArticleEncoder
from ..layers.attention import heads_problem, look_up
from ..layers.context import ContextEmbedding
from ..layers.features import has_signal, report_missing
from ..layers.freshness import add_freshness
from ..layers.history import training_histories
from ..layers.memory import Fusion, HistoryReader, Memory, purify

HISTORIES = {
    "all": ("click", "unclick", "like", "dislike"),
    "implicit": ("click", "unclick"),
    "clicks": ("click",),
    "merged": ("merged",),
}
FEEDBACK_LISTS = ("unclick_list", "like_list", "dislike_list")  # plugin only
OPPOSITE = {"click": "unclick", "unclick": "click", "like": "dislike", "dislike": "like"}
LEAK = 0.1  # behind plain ReLUs, the best articles can switch every unit off and tie
PAIRS_AT_ONCE = 1 << 13  # (request, candidate) pairs whose hidden layers stay in a CPU's cache


class Reading(NamedTuple):
    """One history of a batch."""

    places: Tensor  # [B, T] its items, as rows of the batch's distinct articles
    lengths: Tensor  # [B]
    vector: Tensor  # [B, C, size] purified; C is 1 unless the candidate takes part in the attention


class DUMN(ContextRecommender):
    """Clicks, unclicks, likes and dislikes: each attended to, purified, and joined with a memory of its own.

    It departs from the paper in these ways:

    - The candidate is left out of the attention unless `target_attention` is set. There it only moves a ReLU's
      cut-off, yet everything after it would have to run again for each article of a catalogue.
    - Heads project the whole vector and scale by their size, not by the list's length.
    - Addressing has a temperature, and a slot is a learned vector plus what was written. A plain cosine
      spreads writes almost evenly, which would draw the slots together.
    - The last layers also get the logarithm of each history's length. Attention takes a weighted mean, and so
      cannot tell a user who clicked nine times in ten from one who clicked once.
    - Where batches have them, it also reads a request's context, and its last article as one of the reader's
      fields. The reader's own vector is then scaled down, or it would learn their few rows by heart.

    Our choices, where we could not tell the paper's: a batch makes the mean of its rows' writes, with a sigmoid
    to erase and a tanh to add. A triplet's anchor is what a row reads back after its own write, its positive
    an item of that history, its negative one of the opposite history, and distance is 1 - cosine.
    """

    inputs: tuple[str, ...] = (*FEEDBACK_LISTS, "last_item", "context")  # plugin only
    own_switches = ("freshness",)  # plugin only
    user_tokens: Tensor
    mlp: Any
    fusions: Any
    memories: Any

    def __init__(self, config: Any, dataset: Any) -> None:
        AbstractRecommender.__init__(self)  # ContextRecommender's one table for all fields cannot take new articles
        self.USER_ID, self.ITEM_ID, self.LABEL = dataset.uid_field, dataset.iid_field, config["LABEL_FIELD"]
        self.ITEM_SEQ, self.n_items = self.ITEM_ID + config["LIST_SUFFIX"], dataset.item_num
        self.device, size = config["device"], config["embedding_size"]
        self.kinds = HISTORIES[config["feedback_histories"]]
        self.target_attention = config["target_attention"]
        self.purifies = config["use_purification"] and "like" in self.kinds
        self.triplet_weight = config["triplet_weight"] if config["use_triplet_loss"] and len(self.kinds) > 1 else 0
        self.margin, self.hardest = config["triplet_margin"], config["triplet_mining"] == "hardest"
        self.has_sampled_rows = config["train_neg_sample_args"]["distribution"] != "none"
        explicit = any(has_signal(dataset, name) for name in ("dwell", "likes", "dislikes"))  # plugin only
        report_missing(dataset, {"likes and dislikes": "like" in self.kinds and not explicit})  # plugin only
        self.logged = training_histories(config, dataset)

        self.articles = ArticleEncoder(dataset, size, use_ids=True)
        users = dataset.get_user_feature()
        names = [name for name in users.columns if dataset.field2type[name] == FeatureType.TOKEN]
        self.register_buffer("user_tokens", torch.stack([users[name] for name in names]), persistent=False)
        zeros = [torch.zeros(dataset.num(name), size) for name in names]  # a user that training never met keeps them
        self.user_tables = nn.ModuleList(nn.Embedding.from_pretrained(x, freeze=False, padding_idx=0) for x in zeros)
        self.user_scale = config["reader_scale"] if config["user"] == "reader" else 1  # plugin only
        self.last_article = None  # plugin only
        if config["user"] == "reader" and config["use_last_article"]:  # plugin only: attention is blind to order
            self.last_article = ArticleEncoder(dataset, size, use_ids=True)

        query_size = size * (1 + self.target_attention)
        self.readers = nn.ModuleList(HistoryReader(size, config["n_heads"], query_size) for _ in self.kinds)
        count = 0 if not config["use_memory"] else 1 if config["share_memory"] else len(self.kinds)
        self.memories = nn.ModuleList(Memory(config, 2 * size) for _ in range(count))
        fusion = (config["feedback_fusion"], size, config["memory_size"]) if count else ("gate", size, 0)
        self.fusions = nn.ModuleList(Fusion(*fusion) for _ in self.kinds)
        self.to_memory = nn.Linear(size, config["memory_size"], bias=False)

        # The first layer is in two parts, so that a request's part and an article's are each found once.
        self.use_counts, widths = bool(config["use_counts"]), [*config["mlp_hidden_size"], 1]
        request_size = size + len(self.kinds) * (self.fusions[0].size + self.use_counts)
        self.context = ContextEmbedding(config, dataset, config["context_size"])  # plugin only: not in the paper
        request_size += self.context.size  # plugin only
        self.from_request = nn.Linear(request_size, widths[0])
        self.from_item = nn.Linear(size, widths[0], bias=False)
        self.mlp = nn.ModuleList(nn.Linear(*pair) for pair in zip(widths, widths[1:]))  # noqa: B905
        self.activation = nn.LeakyReLU(LEAK, inplace=True)
        nn.init.constant_([self.from_request, *self.mlp][-1].bias, -math.log(config["negative_count"] or 1))
        self.complete = getattr(dataset, "complete", None)  # plugin only: for a batch of ids alone
        self.freshness: Any = None  # plugin only
        self.counters: Any = None  # plugin only
        if config["freshness"]:  # plugin only
            add_freshness(self, config, dataset)
            self.inputs = (*self.inputs, "request_time")

    def candidate_vectors(self, items: Tensor, interaction: Any) -> Tensor:
        if self.freshness:  # plugin only: a new article is without its id
            new = self.freshness.is_new(items, interaction)
            return self.articles(items) - self.articles.ids(items) * new[..., None]
        return self.articles(items)

    @staticmethod
    def settings_problem(config: Any) -> str | None:  # plugin only
        if config["protocol"] != "recbole" and not (config["negative_count"] or config["train_neg_sample_args"]):
            return "DUMN learns from clicks and negatives. Set negative_count to 1 or more."
        return heads_problem(config)

    def histories(self, interaction: Any) -> list[Tensor]:
        """A [B, T] list of items for each of `kinds`."""
        lists = self._lists(interaction)
        if self.kinds != HISTORIES["merged"]:
            return lists[: len(self.kinds)]
        merged = torch.cat(lists, dim=1)
        return [merged.gather(1, (merged == 0).byte().sort(dim=1, stable=True).indices)]

    def _lists(self, interaction: Any) -> list[Tensor]:
        """Clicks, unclicks, likes and dislikes. Training rows give only the first two."""
        if not self.logged:  # plugin only
            return [interaction[name] for name in (self.ITEM_SEQ, *FEEDBACK_LISTS)]
        lists = [history(interaction) for history in self.logged]
        return lists + [torch.zeros_like(lists[0][:, :1])] * 2

    def user_vectors(self, interaction: Any) -> Tensor:
        tokens = self.user_tokens[:, interaction[self.USER_ID]]
        users = torch.stack([table(row) for table, row in zip(self.user_tables, tokens)]).sum(dim=0)  # noqa: B905
        users = self.user_scale * users  # plugin only
        if self.last_article:  # plugin only
            return users + self.last_article(interaction["last_item"])
        return users

    def read(self, interaction: Any, candidates: Tensor) -> tuple[Tensor, dict[str, Reading], Tensor]:
        """[B, C, size] users, each history's reading, and the distinct articles of all the histories."""
        lists = self.histories(interaction)
        vectors, places = self.articles.distinct(torch.cat(lists, dim=1))
        queries = users = self.user_vectors(interaction)[:, None]
        if self.target_attention:
            users, candidates = torch.broadcast_tensors(users, candidates)
            queries = torch.cat([users, candidates], dim=-1)
        readings = {}
        for number, own in enumerate(places.split([items.shape[1] for items in lists], dim=1)):
            lengths = (lists[number] > 0).sum(dim=1)
            readings[self.kinds[number]] = Reading(own, lengths, self.readers[number](vectors, own, lengths, queries))
        for kind, opposite in (("click", "dislike"), ("unclick", "like")) if self.purifies else ():
            readings[kind] = readings[kind]._replace(vector=purify(readings[kind].vector, readings[opposite].vector))
        return users, readings, vectors

    def encode(self, interaction: Any, candidates: Tensor, write: bool = False) -> tuple[Tensor, Any]:
        """The requests' [B, C or 1, width] part of the first layer, and the triplet loss of the writes."""
        users, readings, vectors = self.read(interaction, candidates)
        parts, writes = [users], []
        for number, (kind, reading) in enumerate(readings.items()):
            if not self.memories:
                parts.append(self.fusions[number](reading.vector))
                continue
            memory, x = self.memories[number % len(self.memories)], torch.cat([reading.vector, users], dim=-1)
            remembered, weights = memory.read(x)
            parts.append(self.fusions[number](reading.vector, remembered))
            writes.append((kind, memory, x[:, 0], weights[:, 0]))
        loss: Any = 0.0
        for kind, memory, x, weights in writes if write else ():  # after all reads, since a memory may be shared
            rows = readings[kind].lengths.nonzero().squeeze(1)  # an empty history has nothing to write
            anchors = memory.write(x.index_select(0, rows), weights.index_select(0, rows))
            if self.triplet_weight:
                loss = loss + self.triplet_loss(anchors, rows, readings[kind], readings[OPPOSITE[kind]], vectors)
        plain = [reading.lengths[:, None].log1p() for reading in readings.values() if self.use_counts]
        plain += self.context(interaction)  # plugin only
        parts += [values[:, None].expand(-1, users.shape[1], -1) for values in plain]
        return self.from_request(torch.cat(parts, dim=-1)), loss

    def triplet_loss(self, anchors: Tensor, rows: Tensor, own: Reading, opposite: Reading, vectors: Tensor) -> Tensor:
        """The batch's mean hinge. Only rows with both histories have one."""
        both = opposite.lengths[rows] > 0
        anchors, rows = F.normalize(anchors[both], dim=-1), rows[both]
        items = F.normalize(self.to_memory(vectors), dim=-1)
        gap = anchors.new_full((len(rows),), self.margin)
        for reading, sign in ((own, -1), (opposite, 1)):
            with torch.no_grad():  # the least like positive, and the most like negative
                places = reading.places[rows]
                real = torch.arange(places.shape[1], device=rows.device) < reading.lengths[rows, None]
                owners, hardness = real.nonzero()[:, 0], torch.full(real.shape, -torch.inf, device=rows.device)
                if self.hardest:
                    hardness[real] = (
                        sign * (look_up(items, places[real]) * look_up(anchors, owners)).sum(dim=-1).float()
                    )
                else:
                    hardness[real] = torch.rand(len(owners), device=rows.device)
                chosen = places.gather(1, hardness.argmax(dim=1, keepdim=True)).squeeze(1)
            gap = gap + sign * (look_up(items, chosen) * anchors).sum(dim=-1)
        return gap.relu().sum() / len(own.lengths)

    def logits(self, requests: Tensor, articles: Tensor) -> Tensor:
        """[B, C] from the two parts of the first layer."""
        x = requests + articles
        for layer in self.mlp:
            x = layer(self.activation(x))
        return x.squeeze(-1)

    def calculate_loss(self, interaction: Any) -> Tensor:
        items = interaction[self.ITEM_ID][:, None]
        labels = (interaction[self.LABEL][:, None] if self.LABEL in interaction else torch.ones_like(items)).float()
        if "negative_items" in interaction and not self.has_sampled_rows:  # they share one reading of the histories
            negatives = interaction["negative_items"]
            items, labels = torch.cat([items, negatives], dim=1), F.pad(labels, (0, negatives.shape[1]))
        candidates = self.candidate_vectors(items, interaction)
        requests, triplets = self.encode(interaction, candidates, write=True)
        logits, real = self.logits(requests, self.from_item(candidates)), items > 0
        if self.freshness:  # plugin only
            logits = logits + self.freshness(items, interaction, self.counters)
        return F.binary_cross_entropy_with_logits(logits[real], labels[real]) + self.triplet_weight * triplets

    def score_items(self, interaction: Any, items: Tensor) -> Tensor:
        """[B, C] click probabilities of [B, C] items, or of [1, C] items for every row."""
        interaction = self.complete(interaction) if self.complete else interaction  # plugin only
        candidates = self.candidate_vectors(items, interaction)
        articles = self.from_item(candidates).expand(len(interaction), -1, -1)
        candidates = candidates.expand(len(interaction), -1, -1)
        requests = None if self.target_attention else self.encode(interaction, candidates)[0]
        step, scores = max(1, PAIRS_AT_ONCE * (64 if items.is_cuda else 1) // items.shape[1]), []
        for start in range(0, len(interaction), step):
            rows = slice(start, start + step)
            some = self.encode(interaction[rows], candidates[rows])[0] if requests is None else requests[rows]
            scores.append(self.logits(some, articles[rows]))
        return self.probabilities(torch.cat(scores), items, interaction)

    def probabilities(self, logits: Tensor, items: Tensor, interaction: Any) -> Tensor:
        if self.freshness:  # plugin only
            items = items[0] if len(items) == 1 else items
            logits = self.freshness.mask_scores(
                logits + self.freshness(items, interaction, self.counters), items, interaction
            )
        return logits.sigmoid_()

    def predict(self, interaction: Any) -> Tensor:
        return self.score_items(interaction, interaction[self.ITEM_ID][:, None]).squeeze(1)

    def full_sort_predict(self, interaction: Any) -> Tensor:
        return self.score_items(interaction, torch.arange(self.n_items, device=self.device)[None])
