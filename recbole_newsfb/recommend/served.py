"""A model built from a snapshot, ranking as the evaluator does."""

import copy
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch
from recbole.data.interaction import Interaction
from torch import Tensor

from recbole_newsfb.convert.keys import key_of
from recbole_newsfb.data.batch import take
from recbole_newsfb.data.columns import NEVER, Ragged, Requests, Stream
from recbole_newsfb.data.gather import gather, session_lists
from recbole_newsfb.data.timeline import latest
from recbole_newsfb.evaluator.lists import ListMaker, mask_non_candidates
from recbole_newsfb.evaluator.scoring import Scorer
from recbole_newsfb.model.base import contract_of
from recbole_newsfb.recommend.articles import Articles
from recbole_newsfb.recommend.sessions import SessionColumns
from recbole_newsfb.trainer.snapshot import Snapshot

MOST_ALLOWED = 4096  # an allow list of up to so many articles takes the place of a model's shortlist


class ServedModel:
    """Keeps its snapshot up to date. Made anew when the catalogue changes."""

    def __init__(self, kind: type, snapshot: Snapshot) -> None:
        self.snapshot, self.articles = snapshot, Articles(snapshot)
        self.model, self.dataset = snapshot.build(kind)
        self.config, self.contract = self.dataset.config, contract_of(self.model)
        self.counters, self.inputs = self.contract.counters, self.contract.inputs or ()
        self.reads_dwell = self.counters is not None and "reading_time_list" in self.inputs
        self.scorer = Scorer(self.model, self.dataset)
        self.list_makers: dict[tuple, ListMaker] = {}
        self._ahead: dict[int, ServedModel] = {}  # by how many held clicks it has counted
        # From here on the model holds these.
        snapshot.weights, snapshot.counters = self.model.state_dict(), {}
        snapshot.item_counts = self.dataset.item_counts
        more = self.dataset.item_num - len(snapshot.heat)
        snapshot.heat = np.pad(snapshot.heat, (0, more), constant_values=-np.inf)

    def observe(self, clicks: Stream, who: np.ndarray, now: int) -> int:
        """As the snapshot's."""
        wrong = self.snapshot.observe(clicks, who, self.counters, now)
        self.articles.refresh(clicks.item)
        self._ahead = {}
        return wrong

    def as_of(self, at: int) -> "ServedModel":
        """The model for a request. One made after held clicks gets a copy that has counted them.

        Counting cannot be undone, and the request may come from the same wrong clock as they do.
        """
        held = self.snapshot.gate.held
        if held is None or not (passed := int(held.time.searchsorted(at))):
            return self
        if passed not in self._ahead:
            ahead = copy.copy(self)
            ahead.snapshot = replace(self.snapshot, heat=self.snapshot.heat.copy())
            if self.counters is not None:
                ahead.model, counters = copy.copy(self.model), copy.copy(self.counters)
                counters.state, counters.cursor = copy.deepcopy((counters.state, counters.cursor))
                ahead.counters = ahead.model.counters = counters
                ahead.contract, ahead.scorer = contract_of(ahead.model), Scorer(ahead.model, self.dataset)
            ahead.snapshot.count(held.rows(0, passed), ahead.counters)
            self._ahead = {passed: ahead}
        return self._ahead[passed]

    def rank(
        self,
        sessions: SessionColumns,
        at: int,
        allowed: np.ndarray | None,
        denied: np.ndarray | None,
        list_maker: ListMaker,
    ) -> tuple[np.ndarray, np.ndarray]:
        """[sessions, k] scores and items. Item 0 fills a list that falls short."""
        listed_from = self.articles.listed_from
        if denied is not None:
            listed_from = listed_from.copy()
            listed_from[denied] = NEVER
        if allowed is not None:
            allowed = np.unique(allowed[(allowed > 0) & (listed_from[allowed] <= at)])
            listed_from = np.full(len(listed_from), NEVER)
            listed_from[allowed] = at
        places, real = latest(sessions.end, sessions.length, sessions.length.max(initial=1))
        read = torch.from_numpy(sessions.clicks.item[places] * real)
        values, items = np.zeros((len(read), list_maker.k)), np.zeros((len(read), list_maker.k), np.int64)

        def choose(rows: Tensor, scores: Tensor) -> None:
            own = read[rows]
            mask_non_candidates(scores, listed_from, np.array([at]), None if self.config.repeats else own)
            values[rows.numpy()], items[rows.numpy()] = (
                best.numpy()[:, : list_maker.k] for best in list_maker(scores, own)
            )

        # Models never train on sessions without a known article, so those get the most read articles.
        has_history = sessions.history is not None and sessions.history.item.any()
        empty = np.flatnonzero((sessions.length == 0) & (not has_history and not self.contract.ignores_session))
        if len(empty) < len(read):
            for rows, scores in self._scores(self._batch(sessions, at), allowed):
                choose(rows, scores)
        if len(empty):
            choose(torch.from_numpy(empty[:1]), torch.from_numpy(self.snapshot.recent_clicks()[None]))
            values[empty], items[empty] = values[empty[0]], items[empty[0]]
        return values, items

    def list_maker(self, k: int, diversity: float | None, long_tail: float | None) -> ListMaker:
        strengths = {"diversity": diversity, "long_tail": long_tail}
        key = (k, *(self.config[name] if given is None else given for name, given in strengths.items()))
        if key not in self.list_makers:
            self.list_makers = {key: ListMaker(self.dataset, k, key[1], key[2])}
        return self.list_makers[key]

    def _scores(self, batch: Interaction, allowed: np.ndarray | None) -> Iterator[tuple[Tensor, Tensor]]:
        """Scores an allow list directly where it can, since a shortlist might miss the allowed articles."""
        if allowed is None or not 0 < len(allowed) <= MOST_ALLOWED or not self.contract.score_items:
            yield from [(torch.arange(1), self.scorer.one(batch))] if len(batch) == 1 else self.scorer.catalogue(batch)
            return
        for rows in torch.arange(len(batch)).split(self.scorer.rows):
            items = torch.from_numpy(allowed).expand(len(rows), -1).contiguous()
            scores = self.scorer.candidates(take(batch, rows), items)
            yield rows, scores.new_zeros((len(rows), self.scorer.size)).scatter_(1, items, scores)

    def _batch(self, sessions: SessionColumns, at: int) -> Interaction:
        snapshot, width = self.snapshot, self.config.MAX_ITEM_LIST_LENGTH
        snapshot.counted = max(snapshot.counted, min(at, snapshot.latest + 1))  # the model is about to count so far
        unknown = readers = np.zeros(len(sessions.end), np.int64)
        if snapshot.readers is not None:
            numbers = self.dataset.field2token_id[self.dataset.uid_field]
            readers = np.array([numbers.get(reader, 0) for reader in sessions.readers])
        times = unknown + (at if self.counters is None else max(at, snapshot.counted))  # counters cannot run backwards
        requests = Requests(
            times, unknown, readers, sessions.context, unknown, sessions.end, sessions.length, unknown, times
        )
        lists = session_lists(sessions.clicks, requests, width, snapshot.signals, sessions.history)

        def session_keys() -> np.ndarray:
            ids, readers = key_of(np.concatenate([sessions.ids, sessions.readers])).reshape(2, -1)
            return snapshot.sessions.keys(ids, readers, sessions.opened, at) if (ids | readers).any() else ids

        keys = {"session_key": session_keys, "reader_key": lambda: key_of(sessions.readers)}
        logged = {name: _latest(items, width) for name, items in sessions.feedback.items() if name in self.inputs}
        return gather(self.dataset, requests, lists, keys, logged)


def _latest(lists: Ragged, width: int) -> np.ndarray:
    places, real = latest(lists.offsets[1:], lists.lengths, width)
    return np.append(lists.values, 0)[places] * real
