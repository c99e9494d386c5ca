"""Time an export on one core, by replaying the clicks that came after its cut.

run_recbole --model=CARTrend --dataset=globo --track=live --export_dir=saved/globo --export_at=cut
python benchmarks/serving_speed.py saved/globo atomic_files/globo
"""

import argparse
import json
import os
from pathlib import Path
from time import perf_counter

os.environ["OMP_NUM_THREADS"] = "1"

import numpy as np  # noqa: E402
import pandas as pd  # noqa: E402
import psutil  # noqa: E402
import pyarrow as pa  # noqa: E402

from recbole_newsfb import Recommender  # noqa: E402
from recbole_newsfb.data.log import load_log  # noqa: E402


def later_clicks(folder: Path, after: pd.Timestamp, most: int) -> pd.DataFrame:
    """As a newsroom's log has them: raw ids and datetimes, in time order."""
    log = load_log(folder)
    clicks = log.clicks[log.clicks.time > after.value // 10**6]
    clicks = clicks[np.argsort(clicks.time, kind="stable")[:most]]
    columns = {
        "session_id": log.sessions.raw(clicks.session),
        "reader_id": log.readers.raw(clicks.reader),
        "article_id": log.articles["id"].to_numpy()[clicks.item],
        "time": pd.to_datetime(clicks.time, unit="ms", utc=True),
    }
    context = {name: values.raw(clicks.context[:, n]) for n, (name, values) in enumerate(log.contexts.items())}
    return pd.DataFrame(columns | context)


def one_by_one(model: Recommender, clicks: pd.DataFrame, requests: int, k: int) -> dict[str, float]:
    """Each request follows the clicks before it, and gives every detail that it can."""
    context, seconds, told = list(clicks.columns[4:]), [], 0
    rows = clicks.groupby("session_id").indices
    for row in np.unique(np.linspace(1, len(clicks) - 1, requests + 5).astype(int)):
        model.observe(clicks[told:row])
        told, last = row, clicks.iloc[row].to_dict()
        own = rows[last["session_id"]]
        session = clicks.iloc[own[own <= row]]
        ids, times = session["article_id"].tolist(), session["time"].tolist()
        details = {"context": {name: last[name] for name in context}, "reader": last["reader_id"], "times": times}
        start = perf_counter()
        model.recommend(ids, last["time"], k, session_id=last["session_id"], **details)
        seconds.append(perf_counter() - start)
    median, slow = np.percentile(seconds[5:], [50, 99]) * 1000  # the first calls load compiled code
    return {"median_ms": median, "p99_ms": slow}


def in_a_batch(model: Recommender, clicks: pd.DataFrame, sessions: int, k: int) -> dict[str, float]:
    chosen = clicks["session_id"].unique()[-sessions:]
    clicks = clicks[clicks["session_id"].isin(chosen)]
    start = perf_counter()
    model.recommend_many(clicks, k=k)
    return {"batch_sessions_per_second": len(chosen) / (perf_counter() - start)}


def streaming(model: Recommender, clicks: pd.DataFrame, passes: int, step: int) -> dict[str, object]:
    """The stream again and again, each time later and with new sessions and readers."""
    seconds, memory = 0.0, []
    for turn in range(passes):
        shift = model.latest - clicks["time"].iloc[0] + pd.Timedelta("1s")
        for first in range(0, len(clicks), step):
            part = clicks[first : first + step]
            part = part.assign(time=part["time"] + shift, **{n: part[n] + f"/{turn}" for n in clicks.columns[:2]})
            start = perf_counter()
            model.observe(part)
            seconds += perf_counter() - start
        memory.append(psutil.Process().memory_info().rss >> 20)
    return {"observed_clicks_per_second": passes * len(clicks) / seconds, "megabytes_after_each_pass": memory}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("export", type=Path, help="made with --export_at=cut")
    parser.add_argument("dataset", type=Path, help="the folder that it was trained on")
    parser.add_argument("--clicks", type=int, default=300_000, help="the most that are replayed")
    parser.add_argument("--requests", type=int, default=2000)
    parser.add_argument("--sessions", type=int, default=10_000, help="in the batch")
    parser.add_argument("--step", type=int, default=10_000, help="clicks in each call of observe")
    parser.add_argument("--passes", type=int, default=10)
    parser.add_argument("-k", type=int, default=20)
    args = parser.parse_args()
    pa.set_cpu_count(1)
    start = perf_counter()
    model = Recommender.load(args.export)
    figures: dict[str, object] = {"load_seconds": perf_counter() - start}
    clicks = later_clicks(args.dataset, model.latest, args.clicks)
    figures |= {"clicks": len(clicks), **one_by_one(model, clicks, args.requests, args.k)}
    figures |= in_a_batch(model, clicks, args.sessions, args.k) | streaming(model, clicks, args.passes, args.step)
    print(json.dumps({name: round(x, 2) if isinstance(x, float) else x for name, x in figures.items()}))


if __name__ == "__main__":
    main()
