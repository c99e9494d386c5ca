"""YOOCHOOSE, RecSys Challenge 2015: a shop's clicks and buys."""

from pathlib import PurePosixPath

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recbole_newsfb.convert.cells import CODED
from recbole_newsfb.convert.inputs import Inputs, Member
from recbole_newsfb.convert.lines import parse_blocks, read_delimited
from recbole_newsfb.convert.log import Log
from recbole_newsfb.convert.options import Options
from recbole_newsfb.convert.times import check_epoch

# yoochoose-test.dat is left out, as the customary recipe leaves it out.
CLICKS, BUYS = "yoochoose-clicks.dat", "yoochoose-buys.dat"
_TYPES = {"session_id": pa.int32(), "time": pa.timestamp("ms", "UTC"), "article_id": pa.int32()}
_CATEGORIES = pa.array([str(number) for number in range(1, 13)])


def read(inputs: Inputs, options: Options) -> Log:
    files = inputs.read(lambda path: _choose(path, inputs.named(path)), _parse)
    if CLICKS not in files:
        raise inputs.missing(CLICKS, "Give yoochoose-data.7z, or the folder that it unpacks to.")
    log = Log(files[CLICKS], _categories(files[CLICKS]), derived={"category"})
    log.lists_articles = False
    if BUYS in files:
        log.feedback = files[BUYS].append_column("liked", pa.repeat(True, len(files[BUYS])))
    return log


def _choose(path: PurePosixPath, named: bool) -> str | None:
    if named:
        return BUYS if "buy" in path.name.lower() else CLICKS
    return path.name if path.name in (CLICKS, BUYS) else None


def _parse(member: Member) -> pa.Table:
    # A click's "category" says how the item was reached: an offer (S), a brand or a real category.
    extra = ["referrer"] if member.name == CLICKS else ["price", "quantity"]
    types = _TYPES | ({"referrer": CODED} if member.name == CLICKS else {})

    def parse(block: bytes) -> pa.Table:
        table = read_delimited(block, [*_TYPES, *extra], types, list(_TYPES))
        table = table.set_column(1, "time", table["time"].cast(pa.int64()))
        check_epoch(table["time"])
        if "referrer" in types:
            ways = table["referrer"].combine_chunks()
            known = pc.not_equal(ways.dictionary, "0").take(ways.indices)
            table = table.set_column(3, "referrer", pc.if_else(known, ways, None))
        return table

    expected = "session, time, item and " + ("category" if member.name == CLICKS else "price and quantity")
    empty = pa.schema(types | {"time": pa.int64()}).empty_table()
    return pa.concat_tables([empty, *parse_blocks(member, parse, expected, clicks=member.name == CLICKS)])


def _categories(clicks: pa.Table) -> pa.Table:
    """An item's category is the first real one under which it was clicked."""
    number = pc.index_in(clicks["referrer"], _CATEGORIES)
    stamped = pa.table({"item": clicks["article_id"], "first": pc.add(pc.multiply(clicks["time"], 16), number)})
    first = stamped.drop_null().group_by("item", use_threads=False).aggregate([("first", "min")])
    category = _CATEGORIES.take(np.asarray(first["first_min"], np.int64) % 16)
    return pa.table({"article_id": first["item"], "category": category})
