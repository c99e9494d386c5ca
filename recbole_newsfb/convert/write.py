"""The one writer: atomic files that stock RecBole loads, and Parquet for what they cannot hold."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq
from tqdm import tqdm

from recbole_newsfb.convert import layout
from recbole_newsfb.convert.clean import session_key
from recbole_newsfb.convert.events import Events, as_lists
from recbole_newsfb.convert.log import UNKNOWN
from recbole_newsfb.convert.sessions import Sessions, select
from recbole_newsfb.convert.tokens import escape

_BATCH = 200_000  # rows spelt out at a time
_TSV = pyarrow.csv.WriteOptions(include_header=False, delimiter="\t", quoting_style="none")


class Writer:
    """Writes cleaned events into `folder`. Times become seconds since `origin`, in epoch seconds."""

    def __init__(self, events: Events, sessions: Sessions, folder: Path, name: str) -> None:
        self.events, self.sessions, self.folder, self.name = events, sessions, folder, name
        times = (rows["time"].min() for rows in (events.clicks, events.impressions) if len(rows))
        self.origin = int(min(times)) // 1000
        self.tokens = {column: escape(ids) for column, ids in events.names.items() if column != "session_id"}

        named = events.listed.copy()
        for rows in (events.clicks, events.singles, events.history, events.feedback):
            named[rows["article_id"].to_numpy()] = True
        named[events.shown()[0]] = True
        self.item_row = np.cumsum(named, dtype=np.int32) - 1
        articles = events.articles.filter(named)
        self.articles = articles.select([c for c in articles.column_names if pc.count(articles[c]).as_py()])
        self.columns: dict[str, list[str]] = {}  # of each atomic file written

    def write(self) -> None:
        self._items()
        names, impression_row = escape(self.sessions.names()), self._impressions()
        self._clicks(names, impression_row)
        self._singles(names, impression_row)
        self._history()
        self._feedback()

    def _items(self) -> None:
        columns = {"item_id": escape(self.articles["article_id"])}
        for name in set(layout.ITEM_COLUMNS) & set(self.articles.column_names):
            cells = self.articles[name]
            if name == "published":
                cells = pc.divide(pc.subtract(cells, self.origin * 1000).cast(pa.float64()), 1000)
            elif name != "words":
                cells = escape(cells.cast(pa.string()), keep_spaces=layout.ITEM_COLUMNS[name] == "token_seq")
            columns[name] = cells
        self._atomic("item", layout.ITEM_COLUMNS, iter([columns]))

    def _clicks(self, names: pa.Array, impression_row: np.ndarray) -> None:
        clicks = self.events.clicks
        optional = self._optional(clicks)

        def batches() -> Iterator[dict[str, pa.Array]]:
            for start in tqdm(range(0, len(clicks), _BATCH), "writing", leave=False, disable=None, delay=1):
                rows = clicks.iloc[start : start + _BATCH]
                columns = self._click_columns(rows, optional, names, impression_row)
                columns["item_id"] = self._spell(rows, "article_id")
                if "split" in rows:
                    columns["split"] = pa.array(layout.SPLITS).take(rows["split"].to_numpy())
                yield columns

        self._atomic("inter", layout.INTER_COLUMNS, batches())

    def _singles(self, names: pa.Array, impression_row: np.ndarray) -> None:
        rows = self.events.singles
        if len(rows):
            columns = self._click_columns(rows, self._optional(rows), names, impression_row)
            table = pa.table(columns | {"item": self.item_row[rows["article_id"]]})
            pq.write_table(table, self.folder / layout.SINGLES, write_page_checksum=True)

    def _optional(self, clicks: pd.DataFrame) -> list[str]:
        timed = "dwell" in clicks and clicks["dwell"].notna().any()
        return self._known(clicks, ("reader_id", *layout.CONTEXT)) + (["dwell"] if timed else [])

    def _click_columns(
        self, rows: pd.DataFrame, optional: list[str], names: pa.Array, impression_row: np.ndarray
    ) -> dict[str, pa.Array]:
        columns = {"session_id": names.take(rows["session"].to_numpy()), "timestamp": self._seconds(rows)}
        for name in optional:
            columns[name] = pa.array(rows[name].astype(float).round(3)) if name == "dwell" else self._spell(rows, name)
        if len(impression_row):
            source = rows["impression"].to_numpy()
            columns["impression"] = pa.array(impression_row[source], mask=source == UNKNOWN)
        return columns

    def _impressions(self) -> np.ndarray:
        """Returns the row that each of the source's impressions has in the file."""
        rows, lists = self.events.impressions, self.events.lists
        if lists is None or not len(rows):
            return np.empty(0, np.int64)
        ties = [name for name in (session_key(self.events), "impression_id", "order") if name in rows]
        order = rows.sort_values(["time", *ties]).index.to_numpy()
        rows, numbers = rows.take(order), pa.array(np.arange(len(order)))
        table = pa.table(
            {
                "impression_id": escape(pa.array(rows.get("impression_id", numbers)).cast(pa.string())),
                **self._who(rows),
                "timestamp": self._seconds(rows),
                "split": pa.array(rows.get("split", pa.nulls(len(rows)))).cast(pa.string()),
                "position": pa.array(rows.get("position", numbers)).cast(pa.int64()),
            }
            | {name: self._spell(rows, name) for name in self._known(rows, layout.CONTEXT)}
        )
        if "dwell" in rows:
            table = table.append_column("dwell", pa.array(rows["dwell"], pa.float32()))
        if "never_shown" in rows and rows["never_shown"].any():
            table = table.append_column("never_shown", pa.array(rows["never_shown"]))
        if len(self.events.fixed_history):
            table = table.append_column("history", self._fixed_history(rows["history"].to_numpy()))
        schema = table.schema.insert(4, pa.field("shown", pa.list_(pa.int32())))
        schema = schema.insert(5, pa.field("clicked", pa.list_(pa.bool_())))
        lists = lists.combine_chunks()
        with pq.ParquetWriter(self.folder / layout.IMPRESSIONS, schema, write_page_checksum=True) as file:
            for start in tqdm(range(0, len(rows), _BATCH), "writing", leave=False, disable=None, delay=1):
                part = lists.take(order[start : start + _BATCH])
                shown = self.item_row[pc.list_flatten(part["shown"]).to_numpy()]
                batch = table.slice(start, _BATCH)
                batch = batch.add_column(4, "shown", as_lists(shown, pc.list_value_length(part["shown"])))
                file.write_table(batch.add_column(5, "clicked", part["clicked"]).cast(schema))
        return np.argsort(order)

    def _fixed_history(self, of_lists: np.ndarray) -> pa.Array:
        """Writes the publisher's histories, numbered by their first use. Returns the number for each list."""
        rows, used = self.events.fixed_history, pd.Index(pd.unique(of_lists[of_lists != UNKNOWN]))
        numbers = used.get_indexer(rows["history"]).astype(np.int32)
        order = np.argsort(numbers, kind="stable")[np.count_nonzero(numbers == UNKNOWN) :]
        rows = select(rows, order)
        columns = {
            "history": numbers[order],
            "item": self.item_row[rows["article_id"]],
            "timestamp": self._seconds(rows),
            "dwell": pa.array(rows["dwell"], pa.float32()),
        }
        pq.write_table(pa.table(columns), self.folder / layout.FIXED_HISTORY, write_page_checksum=True)
        return pa.array(used.get_indexer(of_lists), pa.int32(), mask=of_lists == UNKNOWN)

    def _history(self) -> None:
        rows = self.events.history
        if len(rows):
            columns = {
                "reader_id": self._spell(rows, "reader_id"),
                "item": self.item_row[rows["article_id"]],
                "timestamp": self._seconds(rows),
                "dwell": pa.array(rows["dwell"], pa.float32()),
            }
            pq.write_table(pa.table(columns), self.folder / layout.HISTORY, write_page_checksum=True)

    def _feedback(self) -> None:
        rows = self.events.feedback
        if len(rows):
            rows = select(rows, np.lexsort([*(rows[name] for name in sorted(rows)), rows["time"]]))
            columns = self._who(rows) | {
                "item": self.item_row[rows["article_id"]],
                "timestamp": self._seconds(rows),
                "liked": pa.array(rows["liked"]),
            }
            pq.write_table(pa.table(columns), self.folder / layout.FEEDBACK, write_page_checksum=True)

    def _atomic(self, suffix: str, types: dict[str, str], batches: Iterator[dict[str, pa.Array]]) -> None:
        with (self.folder / f"{self.name}.{suffix}").open("wb") as file:
            for columns in batches:
                if suffix not in self.columns:
                    self.columns[suffix] = [name for name in types if name in columns]
                    header = "\t".join(f"{name}:{types[name]}" for name in self.columns[suffix])
                    file.write(f"{header}\n".encode())
                pyarrow.csv.write_csv(pa.table(columns).select(self.columns[suffix]), file, _TSV)

    def _who(self, rows: pd.DataFrame) -> dict[str, pa.Array]:
        key, nobody = session_key(self.events), pa.nulls(len(rows), pa.string())
        sessions = self.sessions.names_at(rows[key].to_numpy(), rows["time"].to_numpy()) if key in rows else nobody
        readers = self._spell(rows, "reader_id") if "reader_id" in rows else nobody
        return {"session_id": escape(sessions), "reader_id": readers}

    def _spell(self, rows: pd.DataFrame, column: str) -> pa.Array:
        codes = rows[column].to_numpy()
        return self.tokens[column].take(pa.array(codes, mask=codes == UNKNOWN))

    def _seconds(self, rows: pd.DataFrame) -> pa.Array:
        return pa.array((rows["time"].to_numpy() - self.origin * 1000) / 1000)

    @staticmethod
    def _known(rows: pd.DataFrame, columns: tuple[str, ...]) -> list[str]:
        return [name for name in columns if name in rows and (rows[name] != UNKNOWN).any()]
