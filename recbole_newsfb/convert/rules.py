"""The rules for a user's own rows, in their order. They work in memory, whatever the rows came from."""

import numpy as np
import pyarrow as pa

from recbole_newsfb.convert import shown
from recbole_newsfb.convert.clocks import strays
from recbole_newsfb.convert.identity import identify
from recbole_newsfb.convert.log import Log
from recbole_newsfb.convert.matching import Matcher
from recbole_newsfb.convert.options import Options
from recbole_newsfb.convert.splits import keep_apart
from recbole_newsfb.errors import InputError


def log_of(rows: pa.Table, articles: pa.Table | None, options: Options) -> Log:
    """From the rows of `tables.coded_clicks`, with a column `split` if they came in parts."""
    log = Log(rows, articles, own=True)
    if articles is not None and not options.trust_clicks:
        log.clicks = Matcher(set(articles["article_id"].to_pylist())).rows(rows)
        log.table_decides = not log.has("split")  # the cases of a split stay as they were given
    del rows
    timed = log.has("time")
    if not timed and options.sessions in ("span", "idle"):
        raise InputError(f"--sessions {options.sessions} needs times, and these files have none. Leave it out.")
    if timed and not options.trust_times:
        _drop_wrong_clocks(log)
    identify(log, options.pause)
    if not len(log.clicks):
        raise InputError("No row has a session_id or reader_id: all are empty, or placeholders such as NULL.")
    log.clicks = log.clicks.select(list(filter(log.has, log.clicks.column_names)))
    log.sessions = "provider" if log.has("session_id") or not timed else "idle"
    if log.has("split"):
        keep_apart(log)
    shown.take_lists(log)
    return log


def _drop_wrong_clocks(log: Log) -> None:
    """Each part of a split is judged alone, since it may come long after the one before."""
    times = log.clicks["time"].to_numpy()
    log.drop(np.concatenate([strays(times[rows]) for rows in log.parts()]), "wrong_clock")
