"""Convert a few hand-written files, and read the result back."""

from functools import cached_property

import pandas as pd
import pyarrow.parquet as pq
import yaml

from recbole_newsfb.convert.layout import SPLITS
from recbole_newsfb.convert.options import Options
from recbole_newsfb.convert.pipeline import convert
from tests.convert.fixtures import unpack


class Result:
    def __init__(self, source, path, folder, **options):
        self.folder = folder
        self.manifest = convert(source, [path] if path else [], folder, Options(**options))

    @cached_property
    def config(self):
        return yaml.safe_load((self.folder / f"{self.folder.name}.yaml").read_text())

    def atomic(self, suffix):
        """Columns of text, by name."""
        path = self.folder / f"{self.folder.name}.{suffix}"
        table = pd.read_csv(path, sep="\t", dtype=str, keep_default_na=False)
        return {name.split(":")[0]: table[name].tolist() for name in table}

    def parquet(self, name):
        return pq.read_table(self.folder / f"{name}.parquet").to_pydict()

    def ids(self, rows):
        return [self.item["item_id"][row] for row in rows]

    def sessions(self):
        return pd.Series(self.inter["item_id"]).groupby(self.inter["session_id"]).agg(" ".join).to_dict()

    def data(self):
        """Every file but the manifest, whose hashes are of the input."""
        return {file.name: file.read_bytes() for file in self.folder.iterdir() if file.suffix != ".json"}

    inter = property(lambda self: self.atomic("inter"))
    item = property(lambda self: self.atomic("item"))


def converted(source, files, folder, **options):
    """Write {path: text} under folder/raw and convert it. articles.csv, train.csv and so on go to their options."""
    raw = unpack(files, folder / "raw")
    if "articles.csv" in files:
        options["articles"] = raw / "articles.csv"
    parts = {part: [raw / f"{part}.csv"] for part in SPLITS if f"{part}.csv" in files}
    return Result(source, None if parts else raw, folder / "out" / "data", **parts, **options)
