"""Made-up downloads in each publisher's packaging, as untidy as the real ones, and big enough to train on.

`SOURCES[name](folder)` writes one and returns the path to give to `newsfb convert`.
`FILES[name]()` gives the same download unpacked, as {path: bytes}.
"""

import gzip
import hashlib
import io
import json
import pickle
import tarfile
import zipfile
from functools import cache
from urllib.parse import quote_plus

import numpy as np
import pandas as pd
import py7zr

from recbole_newsfb.convert.simulate import START, simulate


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return buffer.getvalue()


def tarred(files):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, data in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))
    return gzip.compress(buffer.getvalue(), 1, mtime=0)


def seven_zipped(files):
    buffer = io.BytesIO()
    with py7zr.SevenZipFile(buffer, "w", filters=[{"id": py7zr.FILTER_LZMA2, "preset": 1}]) as archive:
        for name, data in files.items():
            archive.writestr(data, name)
    return buffer.getvalue()


def unpack(files, folder):
    """Write {path: bytes or text} under folder, and return the folder."""
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data if isinstance(data, bytes) else data.encode())
    return folder


def _site(start, days, sessions=700, articles=160):
    """Simulated clicks, each with its list, and articles, moved to begin at `start`."""
    log = simulate(1, sessions, articles, days, length=3.5, shown=8, readers=sessions // 5)
    clicks, articles = log.clicks.to_pandas(), log.articles.to_pandas()
    shift = pd.Timestamp(start).value // 10**6 - START
    clicks["shown"] = log.impressions["shown"].to_pylist()
    return clicks.assign(time=clicks.time + shift), articles.assign(published=articles.published + shift)


def _lines(lines):
    return "".join(f"{line}\n" for line in lines).encode()


def _shuffled(rows):
    return rows.sample(frac=1, random_state=0)


def _iso(ms):
    return f"{np.datetime64(int(ms), 'ms')}Z"


def globo_files():
    clicks, articles = _site("2017-10-01T02:37:03", 16, sessions=1000, articles=240)
    clicks = clicks[clicks.duplicated("session_id", keep=False)]
    last = ~clicks.duplicated("session_id", keep="last")
    time = clicks.time.mask(last, clicks.time.shift(fill_value=0) + 30_000)
    start = time.groupby(clicks.session_id).transform("min")
    rows = pd.DataFrame(
        {
            "user_id": clicks.reader_id - 1,
            "session_id": start * 1000 + clicks.session_id,
            "session_start": start,
            "session_size": time.groupby(clicks.session_id).transform("size"),
            "click_article_id": clicks.article_id - 1,
            "click_timestamp": time,
            "click_environment": 4,
            "click_deviceGroup": clicks.device.cat.codes + 1,
            "click_os": 17,
            "click_country": 1,
            "click_region": clicks.region.cat.codes + 1,
            "click_referrer_type": clicks.referrer.cat.codes + 1,
        }
    )
    hours = dict(list(rows.groupby((start - start.min()) // 86_400_000 * 24))) | {100: rows[:0]}
    files = {f"clicks/clicks_hour_{hour:03}.csv": part.to_csv(index=False).encode() for hour, part in hours.items()}
    topic = articles.category.astype("category").cat.codes
    metadata = {
        "article_id": articles.article_id - 1,
        "category_id": topic,
        "created_at_ts": articles.published - 3 * 3_600_000,
        "publisher_id": 0,
        "words_count": articles.words,
    }
    noise = np.random.default_rng(0).normal(0, 0.2, (len(topic), 8))
    return files | {
        "clicks_sample.csv": files["clicks/clicks_hour_000.csv"],
        "articles_metadata.csv": pd.DataFrame(metadata).to_csv(index=False).encode(),
        "articles_embeddings.pickle": pickle.dumps((np.eye(8)[topic] + noise).astype(np.float32), 3),
    }


def adressa_files():
    clicks, articles = _site("2016-12-31T23:00:07", 20, sessions=1200, articles=300)
    articles = {row.article_id: row for row in articles.itertuples()}
    events = []
    for row in clicks.assign(first=~clicks.duplicated("session_id")).itertuples():
        article = articles[row.article_id]
        url = f"http://www.adressa.no/{article.category}/by/2017/01/01/Sak-{row.article_id}.ece"
        front = {"eventId": row.Index, "time": row.time // 1000 - 1, "userId": f"cx:{row.reader_id}:x"}
        front |= {"url": "http://adressa.no", "sessionStart": row.first, "sessionStop": False}
        front |= {"deviceType": row.device, "os": "Android", "region": row.region, "country": "no"}
        view = front | {
            "profile": [{"item": "0", "groups": [{"count": 1, "group": "concept", "weight": 0.5}]}],
            "id": hashlib.sha1(str(row.article_id).encode()).hexdigest(),
            "time": row.time // 1000,
            "sessionStart": False,
            "url": url.lower().replace("www.", ""),
            "canonicalUrl": url,
            "title": f'"{article.title}" på Røros' + (" (oppdatert)" if row.Index % 9 == 0 else ""),
            "author": ["a", "b"] if row.article_id % 2 else "a",
            "referrerHostClass": row.referrer,
        }
        if row.article_id % 11:
            view["publishtime"] = _iso(article.published + (row.article_id % 13 == 0) * 90 * 86_400_000)
        if row.article_id % 3:
            view["category1"] = f"{article.category}|by"
        if row.Index % 2:
            view["activeTime"] = int(row.dwell)
        events += [front, view] + [view | {"time": view["time"] + 1}] * (row.Index % 10 == 1)
    days = {}
    for event in sorted(events, key=lambda event: event["time"]):
        day = str(np.datetime64(event["time"] + 3600, "s"))[:10].replace("-", "")
        days.setdefault(f"three_month/{day}", []).append(json.dumps(event))
    return {name: _lines(lines) for name, lines in days.items()}


def mind_files():
    clicks, articles = _site("2019-11-09", 7, sessions=800)
    rng = np.random.default_rng(0)
    rows = {"MINDsmall_train": [], "MINDsmall_dev": []}
    sessions = _shuffled(
        clicks.groupby("session_id").agg({"time": "max", "reader_id": "first", "article_id": list, "shown": "last"})
    )
    for row in sessions.itertuples():
        time = pd.Timestamp(row.time, unit="ms")
        lines = rows["MINDsmall_train" if time.day < 15 else "MINDsmall_dev"]
        clock = f"{time.month}/{time.day}/{time.year} {(time.hour - 1) % 12 + 1}:{time:%M:%S} {'AP'[time.hour // 12]}M"
        history = " ".join(f"N{1 + row.reader_id * step % 7}" for step in range(row.reader_id % 9))
        shown = rng.permutation(sorted({*row.shown, *row.article_id}))
        labels = " ".join(f"N{article}-{int(article in row.article_id)}" for article in shown)
        lines.append(f"{len(lines) + 1}\tU{row.reader_id}\t{clock}\t{history}\t{labels}")
    quotes = {1: '"', 2: '"Quoted" '}
    news = [
        f"N{a.article_id}\t{a.category}\t{a.category}{a.article_id % 2}\t{quotes.get(a.article_id % 9, '')}{a.title}"
        f'\t\thttps://example.com/{a.article_id}\t[{{"Label": "x"}}]\t[]'
        for a in articles.itertuples()
    ]
    files = {f"{split}/behaviors.tsv": _lines(lines) for split, lines in rows.items()}
    files |= {f"{split}/entity_embedding.vec": b"Q1\t0.1\t0.2\t\n" for split in rows}
    return files | {
        "MINDsmall_train/news.tsv": _lines(news[:-20]),
        "MINDsmall_dev/news.tsv": _lines(news[10:-2]),
    }


def _catalogue(start):
    """Items that do not age, and that sessions repeat."""
    clicks, _ = _site(start, 6, sessions=900, articles=600)
    items = clicks.article_id % 70
    again = (clicks.index % 5 == 0) & clicks.duplicated("session_id")
    return clicks.assign(article_id=items.mask(again, items.shift(fill_value=0)))


def yoochoose_files():
    clicks = _shuffled(_catalogue("2014-09-24"))
    events = [(r, f"{r.session_id},{_iso(r.time)},{214_500_000 + r.article_id}") for r in clicks.itertuples()]
    lines = [f"{start},{['0', 'S', r.article_id % 12 + 1, 2053060736][r.Index % 4]}" for r, start in events]
    return {
        "yoochoose-clicks.dat": _lines(lines),
        "yoochoose-buys.dat": _lines(f"{start},1046,1" for r, start in events if r.dwell > 200),
        "yoochoose-test.dat": _lines(f"9{line}" for line in lines[:20]),
        "dataset-README.txt": b"Made up.\n",
    }


def thirty_music_files():
    clicks = _catalogue("2015-01-14")
    sessions = []
    for session, rows in clicks.groupby("session_id"):
        start, user = rows.time.min() // 1000, {"type": "user", "id": int(rows.reader_id.min())}
        tracks = [
            {"type": "track", "id": r.article_id, "playstart": r.time // 1000 - int(start)}
            | {"playtime": int(r.dwell) if r.Index % 7 else -1, "playratio": None, "action": "play"}
            for r in rows.itertuples()
        ]
        links = json.dumps({"subjects": [user], "objects": tracks}, separators=(",", ":"))
        sessions.append(f'event.session\t{session}\t{start}\t{{"numtracks":{len(rows)},"playtime":400}} {links}')
    loves = [
        f'preference\t{r.Index}\t-1\t{{"value": "love"}}   '
        f'{{"subjects":[{{"type":"user","id":{r.reader_id}}}], "objects":[{{"type":"track","id":{r.article_id}}}]}}'
        for r in clicks[clicks.dwell > 200].itertuples()
    ]
    tracks = [
        f'track\t{n}\t-1\t{{"duration":-1,"MBID":null,"name":"Band+{n % 9}/_/{quote_plus(f"Søng & {n}")}"}}'
        f'\t{{"artists":[{{"type":"person","id":{n % 9}}}],"albums":[],"tags":[]}}'
        for n in [*range(75), 3, 4]
    ]
    return {
        "relations/sessions.idomaar": _lines(sessions[::-1]),
        "relations/love.idomaar": _lines(loves),
        "entities/tracks.idomaar": _lines(tracks),
        "entities/playlist.idomaar": b'playlist\t0\t1\t{"Title":"not "JSON""}\t{}\n',
    }


def ebnerd_files():
    clicks, articles = _site("2023-05-15T07:00", 9, sessions=800)
    clicks["when"] = pd.to_datetime(clicks.time // 1000, unit="s").astype("datetime64[us]")
    files = {}
    for split, start, end in (
        ("train", "2023-05-18T07", "2023-05-22T07"),
        ("validation", "2023-05-22T07", "2024"),
    ):
        rows = _shuffled(clicks[clicks.when.between(start, end, "left")])
        behaviors = {
            "impression_id": rows.index.astype("uint32"),
            "article_id": pd.array([None] * len(rows), "Int32"),
            "impression_time": rows.when,
            "read_time": np.float32(5),
            "device_type": rows.device.cat.codes,
            "article_ids_inview": rows.shown.map(np.int32),
            "article_ids_clicked": [np.int32([a] * (1 + (a % 17 == 0))) for a in rows.article_id],
            "user_id": rows.reader_id.astype("uint32"),
            "session_id": rows.session_id.rank(method="dense").astype("uint32"),
            "next_read_time": rows.dwell.mask(rows.index % 20 == 0),
        }
        earlier = clicks[clicks.when < start].sort_values("when")
        history = earlier.assign(when=earlier.when + pd.Timedelta("1s")).groupby("reader_id")
        history = history[["when", "article_id", "dwell"]].agg(list).reset_index()
        history.columns = ["user_id", "impression_time_fixed", "article_id_fixed", "read_time_fixed"]
        files[f"{split}/behaviors.parquet"] = pd.DataFrame(behaviors).to_parquet(index=False)
        files[f"{split}/history.parquet"] = history.to_parquet()
    table = {
        "article_id": articles.article_id.astype("int32"),
        "title": articles.title,
        "body": ["ord " * words for words in articles.words],
        "published_time": pd.to_datetime(articles.published // 1000, unit="s").astype("datetime64[us]"),
        "category_str": articles.category,
        "subcategory": [np.int16([n % 5] * (n % 2)) for n in articles.article_id],
        "total_pageviews": 1000,
    }
    return files | {"articles.parquet": pd.DataFrame(table).to_parquet()}


def log_files():
    clicks, _ = _site("2024-03-04", 8)
    clicks = clicks.assign(time=clicks.time.map(_iso), shown=[" ".join(map(str, ids)) for ids in clicks.shown])
    return {"clicks.csv": _shuffled(clicks).drop(columns="impression").to_csv(index=False).encode()}


def log_articles(folder):
    """The table of articles that goes with the log, for --articles."""
    _, articles = _site("2024-03-04", 8)
    text = articles.assign(published=articles.published.map(_iso)).to_csv(index=False)
    return unpack({"articles.csv": text}, folder) / "articles.csv"


FILES = {
    "globo": cache(globo_files),
    "adressa": cache(adressa_files),
    "mind": cache(mind_files),
    "yoochoose": cache(yoochoose_files),
    "30music": cache(thirty_music_files),
    "ebnerd": cache(ebnerd_files),
    "log": cache(log_files),
}


def _packed(source, name, pack):
    return lambda folder: unpack({name: pack(FILES[source]())}, folder) / name


def _as_kaggle(files):
    clicks = {name: data for name, data in files.items() if name.startswith("clicks/")}
    return zipped({name: files[name] for name in files if name not in clicks} | {"clicks.zip": zipped(clicks)})


def _mind(folder):
    splits = {}
    for name, data in FILES["mind"]().items():
        splits.setdefault(name.split("/")[0] + ".zip", {})[name.split("/")[1]] = data
    return unpack({name: zipped(files) for name, files in splits.items()}, folder / "mind-download")


SOURCES = {
    "globo": _packed("globo", "archive.zip", _as_kaggle),
    "adressa": _packed("adressa", "three_month.tar.gz", tarred),
    "mind": _mind,
    "yoochoose": _packed("yoochoose", "yoochoose-data.7z", seven_zipped),
    "30music": _packed("30music", "ThirtyMusic.tar.gz", tarred),
    "ebnerd": _packed("ebnerd", "ebnerd_demo.zip", zipped),
    "log": _packed("log", "clicks.csv", lambda files: files["clicks.csv"]),
}
