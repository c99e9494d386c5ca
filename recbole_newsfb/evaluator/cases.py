"""The test cases and their lists in raw ids, for users' own analyses."""

import json
from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import torch
from recbole.utils import EvaluatorType

from recbole_newsfb.convert.layout import MANIFEST
from recbole_newsfb.convert.tokens import unescape
from recbole_newsfb.data.columns import Ragged
from recbole_newsfb.evaluator.news_collector import NewsCollector
from recbole_newsfb.evaluator.outcome import Outcome
from recbole_newsfb.evaluator.prefixes import prefixes
from recbole_newsfb.evaluator.ranking import shown_items
from recbole_newsfb.files import whole_file
from recbole_newsfb.settings import Settings

TIME, IDS = pa.timestamp("ms", "UTC"), pa.large_string()  # the lists of millions of cases pass 2 GB
ISO_TIME = "%Y-%m-%d %H:%M:%S.%f+00:00"  # pandas drops a fraction of zero, and then cannot read the mixture back
ROWS_AT_ONCE = 1 << 16


def has_cases(config: Settings) -> bool:
    """RecBole's own splits make no lists for metrics such as AUC, and each of its processes sees only some."""
    return config.under_protocol or (config["eval_type"] == EvaluatorType.RANKING and config.processes == 1)


def cases_table(outcome: Outcome) -> pa.Table:
    """A row for each case, in time order. docs/notebooks.md describes the columns."""
    dataset, ranking = outcome.dataset, outcome.all
    requests, log = dataset.requests, dataset.fold.log
    ids = pa.array(dataset.catalogue.table["id"], IDS)
    targets = requests.target
    if dataset.fold.by_impression:
        shown, clicked = shown_items(dataset, requests)
        targets = _best_ranked(shown.where(clicked.values), ranking.items, ranking.hits)
    sessions = pa.array(log.sessions.raw(requests.session), IDS)
    times = pa.array(requests.time, TIME, mask=np.full(len(requests), "times" in log.manifest))
    return _table(ids, sessions, times, prefixes(dataset, requests), targets, ranking.items, ranking.hits)


class CaseCollector(NewsCollector):
    """Under RecBole's own splits, also keeps the lists that its metrics are computed on, once `batches` is a list."""

    batches: list[tuple[np.ndarray, ...]] | None = None

    def eval_batch_collect(self, scores_tensor: Any, interaction: Any, positive_u: Any, positive_i: Any) -> None:
        super().eval_batch_collect(scores_tensor, interaction, positive_u, positive_i)
        if self.batches is None:
            return
        config, count = self.config, len(scores_tensor)
        users, rows = interaction[config["USER_ID_FIELD"]].cpu(), torch.arange(count)
        if len(users) > count:  # sampled negatives: a case is a user, with a row for each candidate
            sizes = users.unique_consecutive(return_counts=True)[1]
            rows = sizes.cumsum(0) - sizes
        field = config["ITEM_ID_FIELD"] + config["LIST_SUFFIX"]
        read = interaction[field].cpu()[rows] if field in interaction else torch.zeros((count, 0), dtype=torch.long)
        scores, items = scores_tensor.topk(max(self.topk))
        clicked = torch.zeros_like(scores_tensor, dtype=torch.bool)
        clicked[positive_u, positive_i] = True
        hits = clicked.gather(1, items)
        items[(scores == -torch.inf) & ~hits] = 0
        batch = users[rows], read[read > 0], (read > 0).sum(1), positive_i, positive_u.bincount(), items, hits
        self.batches.append(tuple(part.cpu().numpy() for part in batch))

    def take_cases(self, dataset: Any) -> pa.Table:
        """As `cases_table`, in RecBole's order. Times are left out, since it rounds them to as much as two minutes."""
        batches, self.batches = self.batches or [], None
        users, read, lengths, clicks, counts, items, hits = map(np.concatenate, zip(*batches, strict=True))
        ids, sessions = (pa.array(dataset.field2id_token[name], IDS) for name in (dataset.iid_field, dataset.uid_field))
        if Path(dataset.dataset_path, MANIFEST).exists():
            ids, sessions = unescape(ids), unescape(sessions)
        targets = _best_ranked(Ragged.of(clicks, counts), items, hits)
        times = pa.nulls(len(users), TIME)
        return _table(ids, sessions.take(users), times, Ragged.of(read, lengths), targets, items, hits)


def write_cases(tables: Iterable[pa.Table], path: str | Path) -> None:
    """One after another: as Parquet, or as CSV with each list in JSON."""
    batches = (batch for table in tables for batch in table.to_batches(ROWS_AT_ONCE))
    first = next(batches)
    with whole_file(path) as draft:
        if Path(path).suffix.lower() == ".parquet":
            with pq.ParquetWriter(draft, first.schema, compression="zstd") as writer:
                for batch in chain([first], batches):
                    writer.write_batch(batch)
            return
        for batch in chain([first], batches):
            lists = {name: [json.dumps(ids) for ids in batch[name].to_pylist()] for name in ("read", "listed")}
            frame = batch.to_pandas().assign(**lists)
            frame.to_csv(draft, mode="a", header=batch is first, index=False, float_format="%g", date_format=ISO_TIME)


def _best_ranked(clicks: Ragged, items: np.ndarray, hits: np.ndarray) -> np.ndarray:
    """Of each case's clicks the one that ranks best, or the first if none is listed, or 0 if it has none."""
    firsts = np.where(clicks.lengths > 0, np.append(clicks.values, 0)[clicks.offsets[:-1]], 0)
    return np.where(hits.any(axis=1), items[np.arange(len(items)), hits.argmax(axis=1)], firsts)


def _table(
    ids: pa.Array,
    sessions: pa.Array,
    times: pa.Array,
    read: Ragged,
    targets: np.ndarray,
    items: np.ndarray,
    hits: np.ndarray,
) -> pa.Table:
    def raw(lists: Ragged) -> pa.Array:
        return pa.LargeListArray.from_arrays(lists.offsets, ids.take(lists.values))

    real = items > 0
    return pa.table(
        {
            "session_id": sessions,
            "time": times,
            "read": raw(read),
            "target": ids.take(pa.array(targets, mask=targets == 0)),
            "rank": pa.array(hits.argmax(axis=1) + 1.0, mask=~hits.any(axis=1)),
            "listed": raw(Ragged.of(items[real], real.sum(axis=1))),
        }
    )
