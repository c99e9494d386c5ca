"""Training batches: requests with their targets, and the negatives that the model's loss takes."""

from collections.abc import Iterator
from itertools import accumulate, pairwise

import numpy as np
import torch
from recbole.data.interaction import Interaction
from recbole.data.transform import construct_transform
from recbole.utils import InputType

from recbole_newsfb.data.batch import as_tensor, take
from recbole_newsfb.data.columns import Ragged, Requests
from recbole_newsfb.data.dataset import NewsDataset
from recbole_newsfb.data.recency import draw_chances, draw_epoch
from recbole_newsfb.data.sampler import NewsSampler
from recbole_newsfb.data.times import duration
from recbole_newsfb.data.unclicked import unclicked_lists
from recbole_newsfb.model.base import contract_of
from recbole_newsfb.settings import Settings

ROWS_AT_ONCE = 1 << 13


class NewsLoader:
    """Stands in for RecBole's data loaders. With several processes, each takes its share of every batch."""

    def __init__(self, config: Settings, dataset: NewsDataset, shuffle: bool = False) -> None:
        self.config, self.shuffle = config, shuffle
        self.dataset = self._dataset = dataset
        self.size = len(dataset)
        self.chances: np.ndarray | None = None  # of each example in a draw; None takes each once
        self.transform = construct_transform(config)
        self.random = np.random.default_rng(config.seed)
        self.staleness = np.random.default_rng([config.seed, config.process])  # `random` is alike in all processes
        self._sampler = NewsSampler(dataset, config.negatives, config.negative_window, config.seed + config.process)
        negatives = config.train_neg_sample_args
        self.negatives = 0 if negatives["distribution"] == "none" else negatives["sample_num"]
        self.negative_count = config.negative_count
        self.labelled = dataset.labelled
        self.learns_reading_time = contract_of(config.model_class).learns_reading_time
        if self.labelled:  # a list of one has no negative to give
            others = unclicked_lists(dataset.fold).longest - 1
            self.negatives, self.negative_count = min(self.negatives, others), min(self.negative_count, others)
        self.pointwise = config.MODEL_INPUT_TYPE == InputType.POINTWISE
        # As in RecBole, a batch's size counts the rows that negatives add.
        self.step = max(1, config.train_batch_size // max(1, self.negatives + self.pointwise))

    def __len__(self) -> int:
        return -(-self.size // self.step)

    def __iter__(self) -> Iterator[Interaction]:
        size, rank, ranks = self.size, self.config.process, self.config.processes
        if self.chances is not None:
            order = draw_epoch(self.chances, self.random)
        else:
            order = self.random.permutation(size) if self.shuffle else np.arange(size)
        # Batches of nearly equal size: a last one of a single row would break batch normalisation.
        batches = [rows[min(rank, len(rows) - 1) :: ranks] for rows in np.array_split(order, len(self))] if size else []
        if self.negatives or self.negative_count or self.config["transform"]:
            yield from map(self.collate_fn, batches)
            return
        together = max(1, ROWS_AT_ONCE // self.step)  # where a row's fields do not depend on its batch
        for start in range(0, len(batches), together):
            some = batches[start : start + together]
            whole = self.collate_fn(np.concatenate(some))
            for bounds in pairwise(accumulate(map(len, some), initial=0)):
                yield take(whole, slice(*bounds))

    def collate_fn(self, rows: np.ndarray) -> Interaction:
        config, dataset = self.config, self.dataset
        requests = dataset.requests[rows]
        last_available = dataset.catalogue.last_available_at(requests.time)
        batch = dataset.with_targets(requests)
        batch["last_available"], batch["example"] = torch.from_numpy(last_available), torch.from_numpy(rows)
        if "request_time" in batch:
            batch["known_until"] = torch.from_numpy(known_until := self.known_until(requests.time))
            batch["last_known"] = torch.from_numpy(dataset.catalogue.last_available_at(known_until))
        if self.negative_count:
            batch["negative_items"] = self.draw(requests, last_available, self.negative_count)
        if self.labelled:
            batch[dataset.label_field] = as_tensor(1.0 - unclicked_lists(dataset.fold).marks[requests.impression])
        if self.learns_reading_time:
            batch["target_reading_time"] = self.reading_times(requests)
        batch = self.transform(dataset, batch)
        if self.negatives:
            drawn = self.draw(requests, last_available, self.negatives).T.flatten()
            batch = batch.repeat(self.negatives + self.pointwise)
            if self.pointwise:
                batch[dataset.iid_field][len(rows) :] = drawn
                first = torch.arange(len(batch)) < len(rows)
                batch[dataset.label_field] = first * batch[dataset.label_field] if self.labelled else first.float()
                batch = take(batch, batch[dataset.iid_field] > 0) if self.labelled else batch
            else:
                batch[config.NEG_PREFIX + dataset.iid_field] = drawn
        return dataset.join(batch)

    def known_until(self, times: np.ndarray) -> np.ndarray:
        """For freshness: a time before each request, at random, by as much as the model will be stale in the test."""
        config, period = self.config, self.dataset.fold.period
        updates = config.track == "live" and config.update_period and not config.for_serving  # serving makes none
        longest = duration("update_period", config.update_period) if updates else period.test_length
        return times - (self.staleness.random(len(times)) * (times - period.begin).clip(0, longest)).astype(np.int64)

    def reading_times(self, requests: Requests) -> torch.Tensor:
        """[requests] seconds spent on each target; -1 is unknown, or not over by the end of the training data."""
        clicks = self.dataset.fold.clicks
        clicks = clicks[requests.end.clip(max=len(clicks) - 1)]
        same = (clicks.session == requests.session) & (clicks.item == requests.target)
        over = clicks.dwell * 1000 < self.dataset.known_until - clicks.time
        return torch.from_numpy(np.where(same & over, clicks.dwell, np.float32(-1)))

    def draw(self, requests: Requests, last_available: np.ndarray, count: int) -> torch.Tensor:
        """[requests, count] negatives."""
        fold = self.dataset.fold
        clicks = fold.clicks
        # Later clicks of the session are no negatives either, as far as they are training data.
        starts = requests.end - requests.length
        places = Ragged.spans(starts, np.searchsorted(clicks.session, requests.session, side="right") - starts)
        places = places.where(clicks.time[places.values] < self.dataset.known_until)
        read = (clicks.item[places.values], places.offsets)
        skipped = None
        if self.labelled:
            skipped = fold.skipped.take(requests.impression)
            skipped = skipped.where(skipped.values != requests.target[skipped.owners])
        elif self._sampler.distribution == "skipped" and fold.log.impressions:
            skipped = unclicked_lists(fold).skips(requests)
        drawn = self._sampler.sample(requests.target, last_available, read, skipped, count)
        if skipped and self.labelled:
            drawn[skipped.lengths == 0] = 0
        return torch.from_numpy(drawn)


class UserLoader(NewsLoader):
    """Batches of users, for models that learn from whole rows of the user-item matrix. Empty rows are left out."""

    def __init__(self, config: Settings, dataset: NewsDataset, shuffle: bool = False) -> None:
        super().__init__(config, dataset, shuffle)
        self.users = dataset.inter_feat[dataset.uid_field].unique()
        self.size, self.step = len(self.users), config.train_batch_size

    def collate_fn(self, rows: np.ndarray) -> Interaction:
        return Interaction({self.dataset.uid_field: self.users[rows]})


def training_loader(config: Settings, dataset: NewsDataset) -> NewsLoader:
    if config.batches == "users":
        return UserLoader(config, dataset, config.shuffle)
    loader = NewsLoader(config, dataset, config.shuffle)
    if config.shuffle:
        loader.chances = draw_chances(dataset.requests, dataset.fold.period.test_length, config.recent_share)
    return loader
