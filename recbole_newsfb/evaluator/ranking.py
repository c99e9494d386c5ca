"""Ranking a dataset's cases, over the catalogue or within their impressions."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from tqdm import tqdm

from recbole_newsfb.data.columns import Columns, Ragged, Requests
from recbole_newsfb.data.dataset import NewsDataset
from recbole_newsfb.data.impressions import logged_impressions
from recbole_newsfb.data.timeline import stable_hash
from recbole_newsfb.errors import InputError
from recbole_newsfb.evaluator.lists import NAN_SCORE, ListMaker, mask_non_candidates
from recbole_newsfb.evaluator.scoring import Scorer
from recbole_newsfb.model.base import contract_of


@dataclass(frozen=True)
class Ranking(Columns):
    """A row for each case."""

    case: np.ndarray  # its row among the dataset's requests
    items: np.ndarray  # [cases, K] the list; 0 where there were too few candidates
    hits: np.ndarray  # [cases, K] whether a clicked article has that rank
    scores: np.ndarray  # under the impression protocol, an array of scores for each case, in logged order
    ranks: np.ndarray  # and one of ranks, from 1 and without ties
    mean_rank: np.ndarray  # [cases, 2] for GAUC alone: the target's mean rank among its ties, and the candidates


@torch.no_grad()
def rank_cases(model: Any, dataset: NewsDataset, rows: np.ndarray, progress: tqdm) -> Iterator[Ranking]:
    """Rankings of the given cases, a batch at a time."""
    model.eval()
    config, scorer = dataset.config, Scorer(model, dataset)
    list_maker = ListMaker(dataset, max(config.topk), config.diversity, config.long_tail)
    if "request_time" not in (contract_of(model).inputs or ()):  # sort equal sessions together, to score them once
        requests = dataset.requests[rows]
        last_items = dataset.fold.clicks.item.take(requests.end - 1)
        keys = [*requests.context.T, requests.length, last_items]
        if dataset.fold.by_impression:  # and lists of similar length, for less padding
            keys.append(logged_impressions(dataset.fold.log).shown.lengths[requests.impression])
        rows = rows[np.lexsort(keys)]
    step = config.eval_batch_size
    for start in range(0, len(rows), step):
        cases = rows[start : start + step]
        requests = dataset.requests[cases]
        rank = _within_impressions if dataset.fold.by_impression else _over_catalogue
        yield Ranking(requests.time, cases, *rank(scorer, list_maker, dataset, requests))
        progress.update(len(cases))


def _over_catalogue(scorer: Scorer, list_maker: ListMaker, dataset: NewsDataset, requests: Requests) -> tuple:
    protocol, device, k = dataset.fold.protocol, scorer.device, list_maker.k
    targets = torch.tensor(requests.target, device=device).long()
    available_at = dataset.catalogue.available_at if protocol.candidates == "out" else None
    read = torch.tensor(dataset.read(requests).padded(), device=device).long()
    lists = torch.zeros((len(requests), k), dtype=torch.long, device=device)
    ranks, mean_rank = torch.zeros_like(targets), torch.zeros((len(requests), 2), device=device)
    wants_mean_rank = "gauc" in map(str.lower, dataset.config.metrics)
    for rows, scores in scorer.catalogue(dataset.gather(requests)):
        times = requests.time[rows.cpu().numpy()]
        mask_non_candidates(scores, available_at, times, None if protocol.repeats else read[rows])
        values, items = list_maker(scores, read[rows])
        lists[rows] = items[:, :k]
        # The target takes the last place among those that share its score.
        own = scores.gather(1, targets[rows, None])
        tied = (values == own) & (items > 0)
        tied &= (items == targets[rows, None]).any(dim=1, keepdim=True)
        ranks[rows] = (tied * torch.arange(1, tied.shape[1] + 1, device=device)).amax(dim=1)
        if wants_mean_rank:  # a target outside the candidates comes after them all
            ahead, level = (scores > own).sum(dim=1), ((scores == own) & (own > -torch.inf)).sum(dim=1)
            count = (scores > -torch.inf).sum(dim=1) + (level == 0)
            mean_rank[rows] = torch.stack([ahead + (level.clamp(min=1) + 1) / 2, count], dim=1)
    hits = ranks[:, None] == torch.arange(1, k + 1, device=device)
    unused = np.empty(len(requests), object)
    return lists.cpu().numpy(), hits.cpu().numpy(), unused, unused, mean_rank.cpu().numpy()


def _within_impressions(scorer: Scorer, list_maker: ListMaker, dataset: NewsDataset, requests: Requests) -> tuple:
    shown, clicked = shown_items(dataset, requests)
    items, k = shown.padded().astype(np.int64), list_maker.k
    scores = scorer.candidates(dataset.gather(requests), torch.from_numpy(items)).float().cpu().numpy()
    if np.isnan(scores[items > 0]).any():
        raise InputError(NAN_SCORE)
    labels = clicked.padded()
    lots = stable_hash(0, requests.impression[:, None], items)  # break ties: the logged order may tell of the clicks
    order = np.lexsort((lots, -scores, items == 0))
    ranks, order = (order.argsort(axis=1) + 1).astype(np.int16), order[:, :k]
    tables = [np.pad(np.take_along_axis(t, order, axis=1), [(0, 0), (0, k - order.shape[1])]) for t in (items, labels)]
    each = np.empty((2, len(requests)), object)
    for case, length in enumerate(shown.lengths):
        each[0, case], each[1, case] = scores[case, :length].copy(), ranks[case, :length].copy()
    return *tables, *each, np.zeros((len(requests), 2))


def shown_items(dataset: NewsDataset, requests: Requests) -> tuple[Ragged, Ragged]:
    """The items of each case's impression, and whether each was clicked."""
    impressions = logged_impressions(dataset.fold.log)
    offsets = impressions.shown.offsets
    places = Ragged.spans(offsets[requests.impression], offsets[requests.impression + 1] - offsets[requests.impression])
    items = dataset.fold.item_of[impressions.shown.values[places.values]]
    return Ragged(items, places.offsets), Ragged(impressions.clicked[places.values], places.offsets)
