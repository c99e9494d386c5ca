"""CARTrend's training examples: the features as they stood at each request, recorded in one replay of the clicks."""

import threading
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from recbole_newsfb.data.columns import Ragged, Requests
from recbole_newsfb.data.dataset import NewsDataset
from recbole_newsfb.data.fold import Fold
from recbole_newsfb.data.unclicked import unclicked_lists
from recbole_newsfb.errors import InputError
from recbole_newsfb.model.cartrend.features import Column, Selection
from recbole_newsfb.model.cartrend.replay import Replayer, RequestBatch
from recbole_newsfb.model.cartrend.threads import workers
from recbole_newsfb.model.cartrend.trends import TrendCounters

REQUESTS_AT_ONCE = 256
ANONYMOUS_SHARE = 0.05  # this share of examples lose their reader and context, as served requests may lack them
ENOUGH_EXAMPLES = 100_000  # to do without those that are unlike the cases
MOST_HIDDEN = 0.8  # on the frozen track, at most this share of the time before a request is hidden from its counts


class Examples(NamedTuple):
    """Candidate 0 is the target, and the others are negatives. Features are log(1 + value), in half precision.

    In a list without a click, the target is any one of its articles.
    """

    items: Tensor  # [examples, C]
    features: Tensor  # [examples, C, columns]
    request_features: Tensor  # [examples, columns]
    weights: Tensor  # [examples, C] how many shortlisted or skipped articles each candidate represents
    unseen: Tensor  # [examples, C] whether no click on the candidate had been counted
    context: Tensor  # [examples, fields]
    clicked: Tensor  # [examples] whether the target was

    @classmethod
    def empty(cls, size: int, candidates: int, selection: Selection, fields: int) -> "Examples":
        return cls(
            items=torch.empty(size, candidates, dtype=torch.int32),
            features=torch.empty(size, candidates, len(selection.of_candidates), dtype=torch.float16),
            request_features=torch.empty(size, len(selection.of_request), dtype=torch.float16),
            weights=torch.empty(size, candidates, dtype=torch.float16),
            context=torch.empty(size, fields, dtype=torch.int8),
            unseen=torch.empty(size, candidates, dtype=torch.bool),
            clicked=torch.empty(size, dtype=torch.bool),
        )


def replay_examples(
    dataset: NewsDataset, counters: TrendCounters, selection: Selection, shortlist_size: int
) -> tuple[NewsDataset, Examples, Tensor]:
    """A sample of the dataset's examples whose targets were shortlisted, a table of features, and their rows in it."""
    config, fold = dataset.config, dataset.fold
    requests, known_until = _sample(dataset, counters.following(dataset).waiting.time)
    width, clicked = 1 + config["rivals"], _clicked(fold, requests)
    if fold.by_impression:
        width = min(width, 1 + _skips(fold, requests).lengths.max())
    examples = Examples.empty(len(requests), width, selection, len(dataset.contexts))

    def record(start: int, counted: TrendCounters, replayer: Replayer) -> None:
        rows, random = slice(start, start + REQUESTS_AT_ONCE), np.random.default_rng([config["seed"], start])
        part = requests[rows]
        batch = RequestBatch.of(dataset.gather(part), dataset.item_id_list_field)
        identified = random.random(len(part)) >= ANONYMOUS_SHARE
        batch = batch._replace(
            known_until=known_until[rows], context=batch.context * identified[:, None], reader=batch.reader * identified
        )
        items = np.zeros((len(part), width), np.int32)
        items[:, 0] = part.target
        if fold.by_impression:  # the negatives are the articles skipped, and there is no shortlist
            skips = _skips(fold, part)
            sample = _shuffled(skips, random)[:, : width - 1]
            items[:, 1 : 1 + sample.shape[1]] = sample
        length = 0 if fold.by_impression else shortlist_size
        candidates = replayer(counted, batch, items, length, random.random(len(part)))
        if config["learn_unclicked"] and width > 1:  # the chance of no click depends on the whole list
            candidates.weights[:, 1:] = (skips.lengths[:, None] / (width - 1)).clip(min=1)
        new = Examples(*map(torch.from_numpy, (*candidates, batch.context, clicked[rows])))
        _check_finite(new.features.add_(1).log_(), selection.of_candidates)
        _check_finite(new.request_features.add_(1).log_(), selection.of_request)
        for table, column in zip(examples, new, strict=True):
            table[rows] = column

    own = threading.local()

    def record_in_thread(start: int) -> None:
        """Each thread has its own counters. It takes its parts in time order, and counts the clicks between them."""
        if not hasattr(own, "tools"):
            replayer = Replayer(counters.site, selection, config["repeats"])
            own.tools = counters.following(dataset), replayer
        record(start, *own.tools)

    starts, hidden = range(0, len(requests), REQUESTS_AT_ONCE), None if config["show_progress"] else True
    with workers() as executor:
        done = executor.map(record_in_thread, starts)
        list(tqdm(done, "Replaying (a first run compiles)", len(starts), leave=False, disable=hidden))
    found = examples.items[:, 0].nonzero().squeeze(1)
    if not len(found):
        raise InputError("No training click was on a shortlisted article, so CARTrend cannot learn. Give it more data.")
    return dataset.only(requests[found.numpy()]), examples, found


def _sample(dataset: NewsDataset, counted: np.ndarray) -> tuple[Requests, np.ndarray]:
    """Examples from the time of the `counted` clicks, and up to when each knows the clicks, in that order."""
    config, period, requests = dataset.config, dataset.fold.period, dataset.requests
    random, begin = np.random.default_rng(config["seed"]), counted[:1].min(initial=dataset.known_until)
    wanted = _clicked(dataset.fold, requests) | config["learn_unclicked"]
    rows = np.flatnonzero(wanted & (requests.target_time >= begin))
    if not len(rows):
        raise InputError(f"The latest {config['max_clicks']} clicks hold no training example. Raise max_clicks.")
    rows = random.permutation(rows)
    if config["cases"] == "last" and not dataset.fold.by_impression:  # prefer the examples that are like the cases
        last = np.append(requests.session[1:] != requests.session[:-1], True)[rows]
        rows = np.append(rows[last], rows[~last])[: max(last.sum(), ENOUGH_EXAMPLES)]
    requests = requests[rows[: config["max_examples"]]]
    known_until = requests.time
    if config["track"] == "frozen":  # the counts must be as stale as the test will find them, but never empty
        longest = np.minimum(period.end - period.cut, (requests.time - begin).clip(min=0) * MOST_HIDDEN)
        known_until = requests.time - (random.random(len(requests)) * longest).astype(np.int64)
    order = np.argsort(known_until, kind="stable")
    return requests[order], known_until[order]


def _clicked(fold: Fold, requests: Requests) -> np.ndarray:
    return ~unclicked_lists(fold).marks[requests.impression] if fold.by_impression else np.ones(len(requests), bool)


def _skips(fold: Fold, requests: Requests) -> Ragged:
    """What was skipped in each example's own list, besides its target."""
    skipped = fold.skipped.take(requests.impression)
    return skipped.where(skipped.values != requests.target[skipped.owners])


def _check_finite(logs: Tensor, columns: list[Column]) -> None:
    """A slip in a new feature would otherwise show only as a loss of NaN."""
    if logs.numel() and not torch.stack(logs.aminmax()).isfinite().all():
        name = columns[int((~logs.isfinite()).nonzero()[0, -1])].name
        raise InputError(f"CARTrend's feature {name} is negative, infinite or NaN. Mend it in cartrend/compute.py.")


def _shuffled(lists: Ragged, random: np.random.Generator) -> np.ndarray:
    """[lists, longest] each list in random order, padded on the right."""
    table = lists.padded()
    return np.take_along_axis(table, np.argsort(random.random(table.shape) + (table == 0)), axis=1)
