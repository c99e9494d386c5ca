"""Time `newsfb convert` on made-up inputs of the real datasets' size and shape.

  python benchmarks/convert_speed.py FOLDER [yoochoose adressa mind log] [--scale 0.1]

The inputs are made once and stay in FOLDER (about 6 GB at full size). Needs Linux.
"""

import argparse
import hashlib
import json
import os
import shutil
import subprocess
import sys
import tarfile
import time
import zipfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from recbole_newsfb.convert.events import as_lists
from recbole_newsfb.files import whole_folder

RNG = np.random.default_rng(0)
STEP = 200_000
RUN = "from recbole_newsfb.cli.newsfb import main; main()"


def skewed(count: int, size: int) -> np.ndarray:
    return (count * RNG.random(size) ** 3).astype(np.int64)


def joined(*parts: object) -> pa.Array:
    texts = (part if isinstance(part, str) else pa.array(part).cast(pa.string()) for part in parts)
    return pc.binary_join_element_wise(*texts, "")


def write_rows(file: object, columns: list, delimiter: str = ",") -> None:
    options = pyarrow.csv.WriteOptions(include_header=False, delimiter=delimiter, quoting_style="none")
    pyarrow.csv.write_csv(pa.table(columns, [str(n) for n in range(len(columns))]), file, options)


def visits(clicks: int, days: int) -> tuple[np.ndarray, pa.Array]:
    """Session numbers and ISO times, in no order: 3.6 clicks a session."""
    sessions = RNG.integers(int(clicks / 3.6), size=min(clicks, STEP))
    ms = 1_396_310_400_000 + sessions * 2_654_435_761 % (days * 86_400_000) + RNG.integers(900_000, size=len(sessions))
    return sessions, joined(pc.replace_substring(pa.array(ms, pa.timestamp("ms")).cast(pa.string()), " ", "T"), "Z")


def yoochoose(folder: Path, clicks: int) -> None:
    ways = pa.array(["0", "0", "0", "S", "S", "1", "2", "7", "12", "2053060736"])
    with (
        (folder / "yoochoose-clicks.dat").open("wb") as file,
        (folder / "yoochoose-buys.dat").open("wb") as buys,
    ):
        for _ in range(0, clicks, STEP):
            sessions, times = visits(clicks, 183)
            row = [sessions, times, 214_500_000 + skewed(52_000, len(times))]
            write_rows(file, [*row, ways.take(RNG.integers(10, size=len(times)))])
            write_rows(buys, [column[::30] for column in (*row, sessions % 9000, sessions % 3)])


def log(folder: Path, clicks: int) -> None:
    with (folder / "clicks.csv").open("wb") as file:
        file.write(b"session_id,reader_id,time,article_id,dwell\n")
        for _ in range(0, clicks, STEP):
            sessions, times = visits(clicks, 160)
            who = [joined("s", sessions), joined("r", sessions // 3)]
            write_rows(file, [*who, times, joined("a", skewed(500_000, len(times))), skewed(600, len(times))])


def adressa(folder: Path, events: int) -> None:
    """A quarter of the events are article views, each with a profile of 40 entries (3.5 kB)."""
    articles = []
    for n in range(20_000):
        profile = [
            {"item": f"ord{word}", "groups": [{"count": 1, "group": "concept", "weight": word % 128 / 128}]}
            for word in RNG.integers(50_000, size=40).tolist()
        ]
        article = {"id": hashlib.sha1(str(n).encode()).hexdigest(), "title": f"Sak nummer {n} på Røros"}
        article |= {
            "publishtime": "2016-12-31T17:13:57.000Z",
            "category1": "nyheter|by",
            "author": ["a", "b"],
        }
        article |= {
            "canonicalUrl": f"http://www.adressa.no/nyheter/by/2016/12/31/Sak-{n}.ece",
            "profile": profile,
        }
        articles.append(json.dumps(article)[1:-1] + ", ")
    with tarfile.open(folder / "one_week.tar.gz", "w:gz", compresslevel=1) as tar:
        for day in range(7):
            size, path = events // 7, folder / f"2017010{day + 1}"
            users = RNG.integers(events // 15, size=size // 8 + 1).repeat(8)[:size]
            times = 1_483_225_200 + day * 86_400 + users * 7919 % 85_000 + RNG.integers(1400, size=size)
            picks = np.where(RNG.random(size) < 0.26, skewed(len(articles), size), -1)
            with path.open("w") as file:
                for row in np.argsort(times).tolist():
                    file.write(
                        f'{{{articles[picks[row]] if picks[row] >= 0 else ""}"eventId": {row * 7919}, '
                        f'"city": "trondheim", "activeTime": {row % 899 + 1}, "url": "http://adressa.no", '
                        f'"referrerHostClass": "direct", "region": "sor-trondelag", "time": {times[row]}, '
                        f'"userId": "cx:{users[row] * 2_654_435_761:024x}:{users[row]:012x}", "os": "Android", '
                        '"sessionStart": false, "deviceType": "Mobile", "sessionStop": false, "country": "no"}\n'
                    )
            tar.add(path, f"one_week/{path.name}")
            path.unlink()


def mind(folder: Path, impressions: int) -> None:
    """37 articles shown and 1.5 clicked in an impression; 3.5 impressions and 22 earlier clicks for a user."""
    users, ids = int(impressions / 3.5), joined("N", np.arange(104_000))
    lengths = RNG.geometric(1 / 22, users)
    histories = pc.binary_join(as_lists(ids.take(skewed(80_000, lengths.sum())), lengths), " ")
    news = "".join(
        f'N{n}\tc{n % 18}\ts{n % 285}\tA "title" of {n}\t{"text " * 40}\turl\t[]\t[]\n' for n in range(len(ids))
    )
    for split, share, first_day, days in (("train", 0.856, 9, 6), ("dev", 0.144, 15, 1)):
        with zipfile.ZipFile(folder / f"MINDlarge_{split}.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            archive.writestr("news.tsv", news)
            with archive.open("behaviors.tsv", "w", force_zip64=True) as file:
                total = int(impressions * share)
                for start in range(0, total, STEP):
                    size = min(STEP, total - start)
                    lengths, user = 1 + RNG.geometric(1 / 36, size), RNG.integers(users, size=size)
                    clicked = RNG.random(lengths.sum()) < 0.014
                    clicked[np.cumsum(lengths) - 1] = True
                    shown = joined(ids.take(76_000 + skewed(28_000, len(clicked))), "-", clicked.astype(int))
                    day, hour = first_day + RNG.integers(days, size=size), RNG.integers(1, 13, size)
                    minute, second = RNG.integers(10, 60, (2, size))
                    times = joined(
                        "11/",
                        day,
                        "/2019 ",
                        hour,
                        ":",
                        minute,
                        ":",
                        second,
                        " ",
                        RNG.choice(["AM", "PM"], size),
                    )
                    row = [start + 1 + np.arange(size), joined("U", user), times, histories.take(user)]
                    write_rows(file, [*row, pc.binary_join(as_lists(shown, lengths), " ")], "\t")


# Each generator, with the rows of the full size.
INPUTS = {
    "yoochoose": (yoochoose, 33_000_000),
    "adressa": (adressa, 10_000_000),
    "mind": (mind, 2_600_000),
    "log": (log, 30_000_000),
}


def make(source: str, rows: int, folder: Path) -> None:
    with whole_folder(folder) as draft:
        INPUTS[source][0](draft, rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("sources", nargs="*", default=list(INPUTS))
    parser.add_argument("--scale", type=float, default=1.0, help="share of the full size")
    args = parser.parse_args()
    for source in args.sources:
        rows = int(INPUTS[source][1] * args.scale)
        raw, out = args.folder / f"{source}-{rows}", args.folder / "converted"
        if not raw.exists():
            with ProcessPoolExecutor(1) as pool:  # a child's peak memory starts from its parent's
                pool.submit(make, source, rows, raw).result()
        started = time.perf_counter()
        command = [sys.executable, "-c", RUN, "convert", source, str(raw), "--out", str(out)]
        _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
        if status:
            sys.exit(f"{source} failed")
        print(
            f"{source}, {rows:,} rows: {time.perf_counter() - started:.1f} s wall, "
            f"{usage.ru_utime + usage.ru_stime:.1f} s CPU, {usage.ru_maxrss * 1024 / 1e9:.2f} GB",
            flush=True,
        )
        shutil.rmtree(out)


if __name__ == "__main__":
    main()
