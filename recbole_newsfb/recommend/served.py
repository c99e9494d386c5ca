"""A model built from a snapshot, ranking as the evaluator does."""

from collections.abc import Iterator

import numpy as np
import torch
from recbole.data.interaction import Interaction
from torch import Tensor

from recbole_newsfb.data.batch import Batch, take
from recbole_newsfb.data.columns import Stream, key_of
from recbole_newsfb.data.feedback import feedback_fields
from recbole_newsfb.evaluator.lists import ListMaker, mask_non_candidates
from recbole_newsfb.evaluator.scoring import Scorer
from recbole_newsfb.model.base import contract_of
from recbole_newsfb.recommend.articles import Articles
from recbole_newsfb.recommend.sessions import SessionColumns
from recbole_newsfb.trainer.snapshot import COUNTING_DELAY, HEAT_SPAN, Snapshot

MOST_ALLOWED = 4096  # an allow list of up to so many articles takes the place of a model's shortlist


class ServedModel:
    """Keeps the snapshot's times and heat up to date. Made anew when the catalogue changes."""

    def __init__(self, kind: type, snapshot: Snapshot) -> None:
        self.snapshot, self.articles = snapshot, Articles(snapshot.catalogue)
        self.model, self.dataset = snapshot.build(kind)
        self.config, self.contract = self.dataset.config, contract_of(self.model)
        self.counters = self.contract.counters
        self.scorer = Scorer(self.model, self.dataset)
        self.list_makers: dict[tuple, ListMaker] = {}
        # From here on the model holds these.
        snapshot.weights, snapshot.counters = self.model.state_dict(), {}
        snapshot.item_counts = self.dataset.item_counts
        more = self.dataset.item_num - len(snapshot.heat)
        snapshot.heat = np.pad(snapshot.heat, (0, more), constant_values=-np.inf)

    def observe(self, clicks: Stream) -> None:
        snapshot = self.snapshot
        np.minimum.at(self.articles.available_at, clicks.item, clicks.time + 1)
        np.logaddexp.at(snapshot.heat, clicks.item, clicks.time / HEAT_SPAN)
        snapshot.latest = max(snapshot.latest, int(clicks.time.max()))
        if self.counters is not None:
            # Counters only run forwards, so a click that comes late counts as made when it came.
            self.counters.observe(clicks._replace(time=np.maximum(clicks.time, snapshot.counted - 1)))
        snapshot.counted = max(snapshot.counted, snapshot.latest - COUNTING_DELAY)
        if self.counters is not None:
            self.counters.count_until(snapshot.counted)

    def rank(
        self, sessions: SessionColumns, at: int, excluded: np.ndarray, allowed: np.ndarray | None, list_maker: ListMaker
    ) -> tuple[np.ndarray, np.ndarray]:
        """[sessions, k] scores and items. Item 0 fills a list that falls short."""
        if allowed is not None:
            allowed = np.unique(allowed[~excluded[allowed]])
            excluded = np.ones_like(excluded)
            excluded[allowed] = False
        read, hidden = torch.from_numpy(sessions.item.padded()), torch.from_numpy(np.flatnonzero(excluded))
        values, items = np.zeros((len(read), list_maker.k)), np.zeros((len(read), list_maker.k), np.int64)

        def choose(rows: Tensor, scores: Tensor) -> None:
            own = read[rows]
            mask_non_candidates(scores.index_fill_(1, hidden, -torch.inf), None, None if self.config.repeats else own)
            values[rows.numpy()], items[rows.numpy()] = (
                best.numpy()[:, : list_maker.k] for best in list_maker(scores, own)
            )

        # Models never train on sessions without a known article, so those get the most read articles.
        needs_clicks = not sessions.history.item.any() and not self.contract.ignores_session
        empty = np.flatnonzero(~read.numpy().any(axis=1) & needs_clicks)
        if len(empty) < len(read):
            for rows, scores in self._scores(self._batch(sessions, at), allowed):
                choose(rows, scores)
        if len(empty):
            heat = np.exp(self.snapshot.heat - self.snapshot.latest / HEAT_SPAN)
            choose(torch.from_numpy(empty[:1]), torch.from_numpy(heat[None]))
            values[empty], items[empty] = values[empty[0]], items[empty[0]]
        return values, items

    def unavailable(self, at: int) -> np.ndarray:
        """[items] which cannot be recommended yet. A paper's protocol may allow all of its fold's articles."""
        later = self.articles.available_at > at
        if self.config.candidates != "out":
            later[: self.snapshot.trained] = False
        return later

    def list_maker(self, k: int, diversity: float | None, long_tail: float | None) -> ListMaker:
        strengths = {"diversity": diversity, "long_tail": long_tail}
        key = (k, *(self.config[name] if given is None else given for name, given in strengths.items()))
        if key not in self.list_makers:
            self.list_makers = {key: ListMaker(self.dataset, k, key[1], key[2])}
        return self.list_makers[key]

    def _scores(self, batch: Interaction, allowed: np.ndarray | None) -> Iterator[tuple[Tensor, Tensor]]:
        """Scores an allow list directly where it can, since a shortlist might miss the allowed articles."""
        if allowed is None or not 0 < len(allowed) <= MOST_ALLOWED or not self.contract.score_items:
            yield from self.scorer.catalogue(batch)
            return
        for rows in torch.arange(len(batch)).split(self.scorer.rows):
            items = torch.from_numpy(allowed).expand(len(rows), -1).contiguous()
            scores = self.scorer.candidates(take(batch, rows), items)
            yield rows, scores.new_zeros((len(rows), self.scorer.size)).scatter_(1, items, scores)

    def _batch(self, sessions: SessionColumns, at: int) -> Interaction:
        config, snapshot = self.config, self.snapshot
        snapshot.counted = max(snapshot.counted, min(at, snapshot.latest + 1))  # the model is about to count so far
        width = config.MAX_ITEM_LIST_LENGTH
        lists = sessions.lists(at, width, snapshot.signals.get("dwell"))
        times = np.full(len(sessions.reader), at)
        batch = Batch(config, lists, times, sessions.context)
        users = batch.last_item
        if snapshot.readers is not None:
            numbers = self.dataset.field2token_id[self.dataset.uid_field]
            users = np.array([numbers.get(reader, 0) for reader in sessions.reader])
        inputs = self.contract.inputs or ()
        fields = {self.dataset.uid_field: users}
        fields |= feedback_fields(batch, snapshot.signals, sessions.logged(inputs, width))
        raw_ids = {"session_key": sessions.name, "reader_key": sessions.reader}
        fields |= {name: key_of(ids) for name, ids in raw_ids.items() if name in inputs}
        if self.counters is not None:  # counters cannot run backwards
            fields["request_time"] = np.maximum(times, snapshot.counted)
        return batch.interaction(fields)
