"""CARTrend's training examples: the features as they stood at each request, recorded in one replay of the clicks."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from recbole_newsfb.data.columns import Ragged
from recbole_newsfb.data.dataset import NewsDataset
from recbole_newsfb.errors import InputError
from recbole_newsfb.model.cartrend.features import Column, Selection
from recbole_newsfb.model.cartrend.replay import RequestBatch, replay
from recbole_newsfb.model.cartrend.trends import TrendCounters

REQUESTS_AT_ONCE = 512
ANONYMOUS_SHARE = 0.05  # this share of examples lose their reader and context, as served requests may lack them
MOST_HIDDEN = 0.8  # on the frozen track, at most this share of the time before a request is hidden from its counts


class Examples(NamedTuple):
    """Candidate 0 is the target, and the others are negatives. Features are log(1 + value), in half precision."""

    items: Tensor  # [examples, C]
    features: Tensor  # [examples, C, columns]
    request_features: Tensor  # [examples, columns]
    weights: Tensor  # [examples, C] how many shortlisted articles each candidate represents
    context: Tensor  # [examples, fields]
    unseen: Tensor  # [examples, C] whether no click on the candidate had been counted

    @classmethod
    def empty(cls, size: int, candidates: int, selection: Selection, fields: int) -> "Examples":
        return cls(
            items=torch.empty(size, candidates, dtype=torch.int32),
            features=torch.empty(size, candidates, len(selection.of_candidates), dtype=torch.float16),
            request_features=torch.empty(size, len(selection.of_request), dtype=torch.float16),
            weights=torch.empty(size, candidates, dtype=torch.float16),
            context=torch.empty(size, fields, dtype=torch.int8),
            unseen=torch.empty(size, candidates, dtype=torch.bool),
        )


def replay_examples(
    dataset: NewsDataset, counters: TrendCounters, selection: Selection, shortlist_size: int
) -> tuple[NewsDataset, Examples]:
    """A sample of the dataset's examples, without those whose target missed the shortlist, and their features."""
    config, fold = dataset.config, dataset.fold
    random = np.random.default_rng(config["seed"])
    counters = counters.following(dataset)
    begin = counters.waiting.time[:1].min(initial=dataset.known_until)
    counted = np.flatnonzero(dataset.requests.target_time >= begin)
    if not len(counted):
        raise InputError(f"The latest {config['max_clicks']} clicks hold no training example. Raise max_clicks.")
    requests = dataset.requests[counted[random.permutation(len(counted))[: config["max_examples"]]]]
    known_until = requests.time
    if config["track"] == "frozen":  # the counts must be as stale as the test will find them, but never empty
        longest = np.minimum(fold.period.end - fold.period.cut, (requests.time - begin).clip(min=0) * MOST_HIDDEN)
        known_until = requests.time - (random.random(len(requests)) * longest).astype(np.int64)

    negatives, size, kept = config["rivals"], 0, []
    examples = Examples.empty(len(requests), 1 + negatives, selection, len(dataset.contexts))
    parts = np.array_split(np.argsort(known_until, kind="stable"), -(-len(requests) // REQUESTS_AT_ONCE))
    hidden = None if config["show_progress"] else True
    for rows in tqdm(parts, "Replaying (a first run compiles for a minute)", leave=False, disable=hidden):
        part, identified = requests[rows], random.random(len(rows)) >= ANONYMOUS_SHARE
        batch = RequestBatch.of(dataset.gather(part), dataset.item_id_list_field)
        batch = batch._replace(
            known_until=known_until[rows], context=batch.context * identified[:, None], reader=batch.reader * identified
        )
        items = np.zeros((len(rows), 1 + negatives), np.int32)
        items[:, 0] = part.target
        if fold.by_impression:  # the negatives are the articles skipped, and there is no shortlist
            skipped = _shuffled(fold.skipped.take(part.impression), random)[:, :negatives]
            items[:, 1 : 1 + skipped.shape[1]] = skipped
        draws = random.random(len(rows))
        length = 0 if fold.by_impression else shortlist_size
        candidates = replay(counters, selection, batch, items, length, config["repeats"], draws)
        first_seen = counters.state.first_seen[items]
        unseen = (first_seen == 0) | (first_seen >= batch.known_until[:, None])

        found = np.flatnonzero(items[:, 0])
        new = Examples(*(torch.from_numpy(column[found]) for column in (*candidates, batch.context, unseen)))
        new.features.add_(1).log_()
        new.request_features.add_(1).log_()
        _check_finite(new.features, selection.of_candidates)
        _check_finite(new.request_features, selection.of_request)
        for table, column in zip(examples, new, strict=True):
            table[size : size + len(found)] = column
        size += len(found)
        kept.append(rows[found])
    if not size:
        raise InputError("No training click was on a shortlisted article, so CARTrend cannot learn. Give it more data.")
    return dataset.only(requests[np.concatenate(kept)]), Examples(*(table[:size] for table in examples))


def _check_finite(logs: Tensor, columns: list[Column]) -> None:
    """A slip in a new feature would otherwise show only as a loss of NaN."""
    if logs.numel() and not torch.stack(logs.aminmax()).isfinite().all():
        name = columns[int((~logs.isfinite()).nonzero()[0, -1])].name
        raise InputError(f"CARTrend's feature {name} is negative, infinite or NaN. Mend it in cartrend/compute.py.")


def _shuffled(lists: Ragged, random: np.random.Generator) -> np.ndarray:
    """[lists, longest] each list in random order, padded on the right."""
    table = lists.padded()
    return np.take_along_axis(table, np.argsort(random.random(table.shape) + (table == 0)), axis=1)
