"""CARTrend's training examples: the figures as they stood at each request, noted in one replay of the clicks."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from recbole_newsfb.data.columns import Ragged
from recbole_newsfb.data.dataset import NewsDataset
from recbole_newsfb.errors import InputError
from recbole_newsfb.model.stream.layout import CANDIDATE_FIGURES, REQUEST_FIGURES
from recbole_newsfb.model.stream.replay import Requests, figures_of
from recbole_newsfb.model.stream.trend import TrendCounters

REQUESTS_AT_ONCE = 512
ANONYMOUS_SHARE = 0.05  # of examples lose their reader and context, as requests may when the model is served


class Examples(NamedTuple):
    """Candidate 0 is the target. Figures are log(1 + x), in half precision."""

    items: Tensor  # [examples, C]
    of_candidates: Tensor  # [examples, C, CANDIDATE_FIGURES]
    of_request: Tensor  # [examples, REQUEST_FIGURES]
    stands_for: Tensor  # [examples, C]
    context: Tensor  # [examples, fields]


def replay_examples(dataset: NewsDataset, counters: TrendCounters, shortlisted: int) -> tuple[NewsDataset, Examples]:
    """A sample of the dataset's examples, less those whose target missed the shortlist, and their figures."""
    config, fold = dataset.config, dataset.fold
    random = np.random.default_rng(config["seed"])
    counters = counters.following(dataset)
    begin = counters.waiting.time[:1].min(initial=dataset.known_until)
    counted = np.flatnonzero(dataset.requests.answered >= begin)
    if not len(counted):
        raise InputError(f"The latest {config['max_clicks']} clicks hold no training example. Raise max_clicks.")
    requests = dataset.requests[counted[random.permutation(len(counted))[: config["max_examples"]]]]
    known_until = requests.time
    if config["track"] == "frozen":  # as stale as the test will find the counts, but never empty
        span = np.minimum(fold.period.end - fold.period.cut, (requests.time - begin).clip(min=0) * 0.8)
        known_until = requests.time - (random.random(len(requests)) * span).astype(np.int64)

    places, size, kept = 1 + config["rivals"], 0, []
    shapes = [(places,), (places, CANDIDATE_FIGURES), (REQUEST_FIGURES,), (places,), (len(dataset.contexts),)]
    kinds = [torch.int32, torch.float16, torch.float16, torch.float16, torch.int8]
    tables = [torch.empty(len(requests), *shape, dtype=kind) for shape, kind in zip(shapes, kinds, strict=True)]
    parts = np.array_split(np.argsort(known_until, kind="stable"), -(-len(requests) // REQUESTS_AT_ONCE))
    hidden = None if config["show_progress"] else True
    for rows in tqdm(parts, "Replaying (a first run compiles for 40 s)", leave=False, disable=hidden):
        some, known = requests[rows], random.random(len(rows)) >= ANONYMOUS_SHARE
        asked = Requests.of(dataset.gather(some), dataset.item_id_list_field)
        asked = asked._replace(
            known_until=known_until[rows], context=asked.context * known[:, None], reader=asked.reader * known
        )
        items = np.zeros((len(rows), places), np.int32)
        items[:, 0] = some.target
        if fold.by_impression:
            skipped = _shuffled(fold.skipped.take(some.impression), random)[:, : places - 1]
            items[:, 1 : 1 + skipped.shape[1]] = skipped
        chances = random.random(len(rows))
        figures = figures_of(counters, asked, items, shortlisted * (not fold.by_impression), config["repeats"], chances)
        found = np.flatnonzero(items[:, 0])
        columns = [torch.from_numpy(column[found]) for column in (*figures, asked.context)]
        columns[1:3] = [column.add_(1).log_() for column in columns[1:3]]
        for table, column in zip(tables, columns, strict=True):
            table[size : size + len(found)] = column
        size += len(found)
        kept.append(rows[found])
    if not size:
        raise InputError("No training click was on a shortlisted article, so CARTrend cannot learn. Give it more data.")
    return dataset.only(requests[np.concatenate(kept)]), Examples(*(table[:size] for table in tables))


def _shuffled(lists: Ragged, random: Any) -> np.ndarray:
    table = lists.padded()
    return np.take_along_axis(table, np.argsort(random.random(table.shape) + (table == 0)), axis=1)
