"""A seeded, made-up news site for the demo, tests and speed runs. It proves wiring, never accuracy."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recbole_newsfb.convert.events import as_lists
from recbole_newsfb.convert.log import Log
from recbole_newsfb.convert.options import Options
from recbole_newsfb.convert.pipeline import write_dataset
from recbole_newsfb.files import whole_folder
from recbole_newsfb.limits import MAX_CLICKS, MAX_SHOWN, check_size
from recbole_newsfb.units import DAY, HOUR

START = 1_709_510_400_000  # Monday 4 March 2024, UTC
TOPICS = {
    "politics": "minister vote council budget election coalition reform debate",
    "sport": "striker final coach league derby record transfer medal",
    "business": "shares bank merger profit market exports startup rates",
    "culture": "novel festival gallery premiere album theatre director poet",
    "science": "telescope fossil genome reactor study orbit glacier particle",
    "health": "clinic vaccine diet nurses sleep therapy surgeon allergy",
    "travel": "ferry airport island hotel railway beach passport trail",
    "weather": "storm frost flood heatwave forecast snow drought gale",
}
_VERBS = "surprises divides delays lifts tests changes worries unites"
_CONTEXT = {
    "device": ["phone", "desktop", "tablet"],
    "region": ["north", "south", "east", "west"],
    "referrer": ["front-page", "search", "social"],
}


def write_demo(
    folder: Path,
    seed: int = 0,
    sessions: int = 6000,
    articles: int = 400,
    days: int = 8,
    length: float = 3.5,
    shown: int = 12,
    readers: int | None = None,
) -> dict[str, Any]:
    """Write a converted dataset named as `folder`, and return its manifest.

    `length` is the mean number of clicks in a session, `shown` the most articles in the list behind each
    click (0 for no lists), and `readers` defaults to a fifth of the sessions.
    """
    folder = Path(folder)
    settings = {"seed": seed, "sessions": sessions, "articles": articles, "days": days, "length": length}
    settings |= {"shown": shown, "readers": readers or max(1, sessions // 5)}
    with whole_folder(folder) as draft:
        log = simulate(**settings)  # type: ignore[arg-type]
        log.notes = {"made_up": True, "simulator": settings}
        return write_dataset(log, "demo", draft, folder.name, Options())


def simulate(seed: int, sessions: int, articles: int, days: int, length: float, shown: int, readers: int) -> Log:
    """Readers favour two topics, stay on a topic after a long read and leave it after a short one."""
    check_size(int(sessions * length), MAX_CLICKS, "clicks", "Ask for fewer.")
    check_size(int(sessions * length * shown), MAX_SHOWN, "shown articles", "Ask for fewer.")
    rng = np.random.default_rng(seed)
    site = _Site(rng, articles, days)
    lengths = np.append(2 + rng.poisson(max(length - 2, 0), sessions), np.ones(sessions // 10, int))
    reader = (readers * rng.random(len(lengths)) ** 1.5).astype(np.int32)
    tastes = rng.integers(site.topics, size=(readers, 2), dtype=np.int8)[reader]
    hour = rng.beta(2.2, 1.8, len(lengths))  # few read at night
    begin = START + ((rng.integers(days, size=len(lengths)) + hour) * DAY).astype(np.int64)
    article, time, dwell = _browse(rng, site, lengths, tastes, begin)

    session = np.repeat(np.arange(len(lengths), dtype=np.int32), lengths)
    columns = {"session_id": session + 1, "reader_id": reader[session] + 1, "time": time}
    for name, values in _CONTEXT.items():
        codes = rng.integers(len(values), size=len(lengths), dtype=np.int8)
        codes = codes if name == "referrer" else codes[reader % len(codes)]  # a reader keeps the others
        columns[name] = pa.DictionaryArray.from_arrays(codes[session], values)
    log = Log(pa.table(columns | {"article_id": article + 1, "dwell": dwell}), site.table())
    if shown:
        log.clicks = log.clicks.append_column("impression", pa.array(np.arange(len(time), dtype=np.int32)))
        log.impressions = pa.table(columns | _lists(rng, site, article, time, shown))
    return log


class _Site:
    """Articles in order of publication. Their draw fades within hours, and lingers faintly for days."""

    def __init__(self, rng: np.random.Generator, articles: int, days: int) -> None:
        self.rng, self.topics = rng, min(len(TOPICS), articles)
        self.published = np.sort(rng.integers(START - DAY, START + days * DAY, articles))
        self.topic = rng.integers(self.topics, size=articles)
        self.published[: self.topics] = START - DAY  # no topic is ever empty
        self.topic[: self.topics] = np.arange(self.topics)
        appeal = rng.normal(0, 1.1, articles)  # a logarithm, hence the long tail
        self.members = [np.flatnonzero(self.topic == topic) for topic in range(self.topics)]
        # exp(-age / life) is proportional to exp(published / life), so one running total serves all times.
        self.totals = [
            [np.logaddexp.accumulate((appeal + (self.published - START) / life)[of]) for of in self.members]
            for life in (10 * HOUR, 5 * DAY)
        ]

    def draw(self, topics: np.ndarray, times: np.ndarray) -> np.ndarray:
        """For each topic and time, an article that is out by then."""
        drawn = np.empty(len(topics), np.int32)
        lingering = self.rng.random(len(topics)) < 0.12
        for slow, totals in enumerate(self.totals):
            for topic, (members, total) in enumerate(zip(self.members, totals, strict=True)):
                rows = np.flatnonzero((topics == topic) & (lingering == slow))
                newest = np.searchsorted(self.published[members], times[rows], "right") - 1
                drawn[rows] = members[np.searchsorted(total, total[newest] - self.rng.exponential(size=len(rows)))]
        return drawn

    def table(self) -> pa.Table:
        count = len(self.topic)
        nouns = pa.array(" ".join(TOPICS.values()).split())
        first, second, third = (nouns.take(self.topic * 8 + self.rng.integers(8, size=count)) for _ in range(3))
        verb = pa.array(_VERBS.split()).take(self.rng.integers(8, size=count))
        return pa.table(
            {
                "article_id": np.arange(count) + 1,
                "category": pa.array(list(TOPICS)).take(self.topic),
                "published": self.published,
                "words": self.rng.integers(120, 900, count),
                "title": pc.utf8_capitalize(pc.binary_join_element_wise(first, second, verb, third, " ")),
            }
        )


def _browse(
    rng: np.random.Generator, site: _Site, lengths: np.ndarray, tastes: np.ndarray, now: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each click's article, time and reading time. All sessions take their nth step together."""
    total = lengths.sum()
    article, time, dwell = np.empty(total, np.int32), np.empty(total, np.int64), np.empty(total, np.float32)
    row = np.cumsum(lengths) - lengths
    topic, liked = np.full(len(row), -1), np.zeros(len(row), bool)
    for step in range(lengths.max()):
        going = lengths > step
        row, lengths, tastes, now, topic, liked = (x[going] for x in (row, lengths, tastes, now, topic, liked))
        count = len(row)
        favourite = tastes[np.arange(count), rng.integers(2, size=count)]
        wish = np.where(rng.random(count) < 0.7, favourite, rng.integers(site.topics, size=count))
        elsewhere = (topic + rng.integers(1, max(2, site.topics), size=count)) % site.topics
        wish = np.where(~liked & (wish == topic), elsewhere, wish)
        topic = np.where(liked & (rng.random(count) < 0.75), topic, wish)

        again = np.arange(count)
        for _ in range(6):  # the few repeats that remain are dropped like any source's
            article[row[again]] = site.draw(topic[again], now[again])
            earlier = article[row[again, None] - np.arange(1, min(step, 8) + 1)]
            again = again[(earlier == article[row[again], None]).any(axis=1)]
        liked = rng.random(count) < np.where((tastes == topic[:, None]).any(axis=1), 0.7, 0.35)
        seconds = np.ceil(rng.lognormal(np.where(liked, 4.5, 2.1), 0.5))
        time[row], dwell[row] = now, seconds
        row, now = row + 1, now + (seconds * 1000).astype(np.int64) + rng.integers(1000, 20_000, count)
    return article, time, dwell


def _lists(rng: np.random.Generator, site: _Site, article: np.ndarray, time: np.ndarray, size: int) -> dict:
    """The clicked article among others that are current, from all topics, in random order."""
    shown, clicked = [], []
    step = max(1, 2_000_000 // size)
    for start in range(0, len(time), step):
        chosen, times = article[start : start + step, None], time[start : start + step]
        drawn = site.draw(rng.integers(site.topics, size=len(times) * (size - 1)), np.repeat(times, size - 1))
        rows = np.sort(np.hstack([chosen, drawn.reshape(len(times), size - 1)]), axis=1)
        rows = rng.permuted(np.where(np.diff(rows, prepend=-1) == 0, -1, rows), axis=1)
        kept = rows >= 0
        shown.append(as_lists(rows[kept] + 1, kept.sum(axis=1)))
        clicked.append(as_lists((rows == chosen)[kept], kept.sum(axis=1)))
    return {"shown": pa.chunked_array(shown), "clicked": pa.chunked_array(clicked)}
