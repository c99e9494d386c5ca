"""Adressa, Gulla et al. 2017: a file of JSON page views for each day. Those with an id are of articles."""

import re
from pathlib import PurePosixPath
from typing import Annotated

import msgspec
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from recbole_newsfb.convert.cells import join_entities
from recbole_newsfb.convert.configs import dataset_config
from recbole_newsfb.convert.inputs import Inputs, Member
from recbole_newsfb.convert.lines import parse_blocks
from recbole_newsfb.convert.log import Log
from recbole_newsfb.convert.options import Options
from recbole_newsfb.convert.times import EARLIEST, LATEST, parse_time, parse_times
from recbole_newsfb.units import DAY

Text = str | list[str] | None  # a few fields come as either


class Event(msgspec.Struct, rename="camel", gc=False):
    """The fields that we keep. The decoder skips the rest, such as the long profile, without building it."""

    time: Annotated[int, msgspec.Meta(ge=EARLIEST, le=LATEST)]
    user_id: Annotated[str, msgspec.Meta(min_length=1)]
    id: str | None = None
    document_id: str | None = None  # its name in the release for courses
    active_time: Annotated[float, msgspec.Meta(ge=0, le=1e9)] | None = None
    session_start: bool | None = None
    device_type: str | None = None
    os: str | None = None
    region: str | None = None
    country: str | None = None
    referrer_host_class: str | None = None
    title: Text = None
    keywords: Text = None
    publishtime: Text = None
    category1: Text = None
    category: Text = None
    canonical_url: Text = None


_DECODER = msgspec.json.Decoder(Event)
_CODED = {
    "reader_id": "user_id",
    "article_id": "id",
    "device": "device_type",
    "os": "os",
    "region": "region",
    "country": "country",
    "referrer": "referrer_host_class",
}
_DETAILS = ("title", "keywords", "publishtime", "category1", "category", "canonical_url")


def read(inputs: Inputs, options: Options) -> Log:
    days = _Days(keep_starts=options.sessions == "provider")
    inputs.read(lambda path: _choose(path) or (path.name if inputs.named(path) else None), days.parse)
    if not days.clicks:
        raise inputs.missing("day of events, such as 20170101", "Give Adressa's tar.gz, or its folder.")
    log = Log(pa.concat_tables(days.clicks), sessions="span", keep_rereads=True)
    log.dropped["not_an_article"] = days.events - len(log.clicks)
    log.articles, log.lists_articles = _articles(days.details, log), False
    if days.keep_starts:
        log.clicks = _with_visits(log.clicks, days.starts)
    _fit_protocol(log)
    return log


def _choose(path: PurePosixPath) -> str | None:
    day = re.fullmatch(r"(20\d{6})(\.(jsonl?|txt|data))?", path.name)
    return day[1] if day else None


class _Days:
    def __init__(self, keep_starts: bool) -> None:
        self.keep_starts = keep_starts
        self.events = 0
        self.clicks: list[pa.Table] = []
        self.starts: list[tuple[str, int]] = []
        self.details: dict[tuple, int] = {}  # each version of an article -> when it was first seen

    def parse(self, member: Member) -> None:
        for events in parse_blocks(member, _DECODER.decode_lines, "a JSON object with time and userId"):
            self.events += len(events)
            if self.keep_starts:
                self.starts += [(event.user_id, event.time * 1000) for event in events if event.session_start]
            views = [event for event in events if event.id or event.document_id]
            for view in views:
                view.id = view.id or view.document_id
                if isinstance(view.keywords, list):
                    view.keywords = ",".join(view.keywords)
                version = (view.id, *(_first(getattr(view, name)) for name in _DETAILS))
                if view.time < self.details.get(version, LATEST + 1):
                    self.details[version] = view.time
            columns = {
                ours: pa.array([getattr(view, theirs) or None for view in views], pa.string()).dictionary_encode()
                for ours, theirs in _CODED.items()
            }
            columns["time"] = pa.array([view.time * 1000 for view in views], pa.int64())
            columns["dwell"] = pa.array([view.active_time for view in views], pa.float32())
            self.clicks.append(pa.table(columns))


def _first(value: Text) -> str:
    return (value[0] if value else "") if isinstance(value, list) else value or ""


def _articles(details: dict[tuple, int], log: Log) -> pa.Table:
    """Of each field the first value seen, since titles and publish times change as a story is updated."""
    versions = sorted(details, key=lambda version: (details[version], version))
    rows = pd.DataFrame(versions, columns=["article_id", *_DETAILS], dtype="string")
    rows = rows.mask(rows == "")
    logged = rows["category1"].fillna(rows["category"]).str.extract(r"^([^|]+)(?:\|([^|]+))?")
    # Failing a logged category, the address has the sections: adressa.no/nyheter/trondheim/2017/...
    sections = logged.fillna(rows["canonical_url"].str.extract(r"^\w+://[^/]+/([a-z_-]+)/(?:([a-z_-]+)/)?"))
    dated = rows["publishtime"].where(rows["publishtime"].str.match(r"\d{4}-", na=False))
    published = pd.to_datetime(dated, format="ISO8601", errors="coerce", utc=True)
    log.repaired["unreadable_publish_time"] = int(rows["publishtime"].count() - published.count())
    columns = {"category": sections[0], "subcategory": sections[1], "title": rows["title"]}
    columns["entities"] = rows["keywords"].map(lambda text: join_entities(text.split(",")), na_action="ignore")
    first = pd.DataFrame(columns | {"published": published}).groupby(rows["article_id"]).first().reset_index()
    texts = {name: pa.array(first[name].astype("string"), pa.string()) for name in ("article_id", *columns)}
    return pa.table(texts | {"published": parse_times(pa.array(first["published"]))})


def _with_visits(clicks: pa.Table, starts: list[tuple[str, int]]) -> pa.Table:
    """The provider marks only where a visit starts, often on the front page."""
    readers = clicks["reader_id"].cast(pa.string())
    views = pd.DataFrame({"reader": readers, "time": clicks["time"]}).sort_values("time")
    opened = pd.DataFrame(starts, columns=["reader", "start"]).astype({"start": "int64"}).sort_values("start")
    found = pd.merge_asof(views, opened, left_on="time", right_on="start", by="reader").set_index(views.index)
    seconds = pa.array(found["start"].sort_index().fillna(0).astype("int64") // 1000).cast(pa.string())
    return clicks.append_column("session_id", pc.binary_join_element_wise(readers, seconds, "@"))


def _fit_protocol(log: Log) -> None:
    """A release that lacks the paper's twenty days gets one fold, whose test is its last day."""
    protocols = dataset_config("adressa")["protocols"]
    paper, period = protocols["paper"], pc.min_max(log.clicks["time"]).as_py()
    first_cut, end = (parse_time(paper[key]) for key in ("test_start", "period_end"))
    if len(log.clicks) and not (period["min"] < first_cut and period["max"] > end - DAY):
        for key in ("test_start", "period_end", "folds", "fold_step"):
            del paper[key]
        log.config["protocols"] = protocols
