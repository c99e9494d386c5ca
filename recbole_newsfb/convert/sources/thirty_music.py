"""30Music, Turrin et al. 2015: listening sessions, loved tracks and track names, in Idomaar files."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath
from urllib.parse import unquote_plus

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recbole_newsfb.convert.inputs import Inputs, Member
from recbole_newsfb.convert.lines import parse_blocks
from recbole_newsfb.convert.log import Log
from recbole_newsfb.convert.options import Options
from recbole_newsfb.convert.times import check_epoch

SESSIONS, LOVES, TRACKS = "sessions.idomaar", "love.idomaar", "tracks.idomaar"
# Type, id, time, properties and links. Tabs or spaces stand between the two JSON values.
_LINE = re.compile(rb"\S+\s+(\d+)\s+(-?\d+)\s+(\{.*?\})\s+(\{.*)")


class Link(msgspec.Struct, gc=False):
    id: int
    playstart: float | None = None  # seconds into the session
    playtime: float | None = None


class Links(msgspec.Struct, gc=False):
    subjects: list[Link]
    objects: list[Link]


_DECODER = msgspec.json.Decoder(Links)


def read(inputs: Inputs, options: Options) -> Log:
    files = inputs.read(_choose, _parse)
    if not files.get(SESSIONS):
        raise inputs.missing(SESSIONS, "Give ThirtyMusic.tar.gz, or the folder that it unpacks to.")
    log = Log(files[SESSIONS], files.get(TRACKS))
    if loves := files.get(LOVES):
        # Most have no time. Any guess within the log could tell a model what will be played.
        log.repaired["untimed_love_stamped_after_the_log"] = loves["time"].null_count
        times = loves["time"].fill_null(pc.max(log.clicks["time"]).as_py() + 1000)
        log.feedback = loves.drop_columns("time").append_column("time", times)
    return log


def _choose(path: PurePosixPath) -> str | None:
    return path.name if path.name in (SESSIONS, LOVES, TRACKS) else None


def _parse(member: Member) -> pa.Table | None:
    parse = {SESSIONS: _plays, LOVES: _loves, TRACKS: _tracks}[member.name]
    blocks = list(parse_blocks(member, parse, "type, id, time and two JSON objects", clicks=member.name == SESSIONS))
    return pa.concat_tables(blocks) if blocks else None


def _records(block: bytes) -> Iterator[tuple[int, int, bytes, bytes]]:
    for line in block.split(b"\n"):
        if found := _LINE.match(line):
            yield int(found[1]), int(found[2]), found[3], found[4]
        elif line.strip():
            raise ValueError("a field is missing")


def _events(block: bytes) -> tuple[dict[str, np.ndarray], list[Link]]:
    """For each linked track: its record's id, time and user, its place there, and the link itself."""
    heads, counts, tracks = [], [], []
    for number, time, _, text in _records(block):
        links = _DECODER.decode(text)
        if not links.subjects:
            raise ValueError("it names no user")
        heads.append((number, time, links.subjects[0].id))
        counts.append(len(links.objects))
        tracks += links.objects
    rows = np.repeat(np.array(heads, np.int64).reshape(-1, 3), counts, axis=0)
    columns = {name: rows[:, place].copy() for place, name in enumerate(("session_id", "time", "reader_id"))}
    columns["article_id"] = np.array([track.id for track in tracks], np.int64)
    columns["order"] = (np.arange(len(rows)) - np.repeat(np.cumsum(counts) - counts, counts)).astype(np.int32)
    return columns, tracks


def _plays(block: bytes) -> pa.Table:
    columns, tracks = _events(block)
    seconds = columns["time"] + np.array([track.playstart or 0 for track in tracks])
    check_epoch(pa.array(seconds), per_second=1)
    played = np.array([track.playtime for track in tracks], float)
    dwell = pa.array(played.astype(np.float32), mask=~(played >= 0))  # -1 or null: unknown
    return pa.table(columns | {"time": np.round(seconds * 1000).astype(np.int64), "dwell": dwell})


def _loves(block: bytes) -> pa.Table:
    columns, tracks = _events(block)
    seconds = pa.array(columns["time"], mask=columns["time"] <= 0)
    check_epoch(seconds, per_second=1)
    loves = {"time": pc.multiply(seconds, 1000), "liked": np.ones(len(tracks), bool)}
    return pa.table({name: columns[name] for name in ("reader_id", "article_id")} | loves)


def _tracks(block: bytes) -> pa.Table:
    """A track's title is its artist and name, which come URL-encoded; its category is its first artist."""
    ids, titles, artists = [], [], []
    for number, _, properties, links in _records(block):
        name = re.search(rb'"name":\s*"([^"]+)"', properties)
        artist = re.search(rb'"artists":\s*\[[^\]]*?"id":\s*(\d+)', links)
        ids.append(number)
        titles.append(name and unquote_plus(name[1].decode(errors="replace").replace("/_/", " - ")))
        artists.append(artist and int(artist[1]))
    schema = pa.schema({"article_id": pa.int64(), "category": pa.int64(), "title": pa.string()})
    return pa.table([ids, artists, titles], schema=schema)
