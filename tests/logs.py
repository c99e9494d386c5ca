"""Tiny made-up logs, written by the converter's own writer."""

from pathlib import Path

import pandas as pd
import pyarrow as pa

from recbole_newsfb.convert.log import Log
from recbole_newsfb.convert.options import Options
from recbole_newsfb.convert.pipeline import write_dataset
from recbole_newsfb.convert.simulate import START


def write_converted(name, clicks, derive_dwell=False, **tables):
    """Each table is a list of dicts with the columns of `Log`, and times in seconds. The last day is the test."""

    def table(rows):
        frame = pd.DataFrame(rows)
        for column in {"time", "published"} & set(frame):
            frame[column] = START + (frame[column] * 1000).round().astype("int64")
        return pa.Table.from_pandas(frame, preserve_index=False)

    folder = Path("atomic_files") / name
    folder.mkdir(parents=True)
    log = Log(table(clicks), derive_dwell=derive_dwell, **{part: table(rows) for part, rows in tables.items()})
    write_dataset(log, "demo", folder, name, Options())
    return name
