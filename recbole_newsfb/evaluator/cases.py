"""The test cases and their lists in raw ids, for users' own analyses."""

import json
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from recbole_newsfb.data.columns import Ragged
from recbole_newsfb.evaluator.outcome import Outcome
from recbole_newsfb.evaluator.ranking import shown_items
from recbole_newsfb.files import whole_file


def cases_table(outcome: Outcome) -> pa.Table:
    """A row for each case, in time order. docs/notebooks.md describes the columns."""
    dataset, ranking = outcome.dataset, outcome.all
    requests, log = dataset.requests, dataset.fold.log
    ids = pa.array(dataset.catalogue.table["id"], pa.string())
    found, places = ranking.hits.any(axis=1), ranking.hits.argmax(axis=1)
    targets = requests.target
    if dataset.fold.by_impression:  # of several clicks, the one that ranks best
        shown, clicked = shown_items(dataset, requests)
        first_clicks = shown.where(clicked.values).padded()[:, 0]
        targets = np.where(found, ranking.items[np.arange(len(places)), places], first_clicks)
    real = ranking.items > 0

    def raw(lists: Ragged) -> pa.Array:
        return pa.LargeListArray.from_arrays(lists.offsets, ids.take(lists.values))

    made_up = np.full(len(requests), "times" in log.manifest)
    return pa.table(
        {
            "session_id": pa.array(log.sessions.raw(requests.session), pa.string()),
            "time": pa.array(requests.time, pa.timestamp("ms", "UTC"), mask=made_up),
            "read": raw(dataset.read(requests)),
            "target": ids.take(pa.array(targets, mask=targets == 0)),
            "rank": pa.array(places + 1.0, mask=~found),
            "listed": raw(Ragged.of(ranking.items[real], real.sum(axis=1))),
        }
    )


def write_cases(outcome: Outcome, path: str | Path) -> None:
    """As Parquet, or as CSV with each list in JSON."""
    table = cases_table(outcome)
    with whole_file(path) as draft:
        if Path(path).suffix.lower() == ".parquet":
            pq.write_table(table, draft)
        else:
            lists = {name: [json.dumps(ids) for ids in table[name].to_pylist()] for name in ("read", "listed")}
            table.to_pandas().assign(**lists).to_csv(draft, index=False, float_format="%g")
