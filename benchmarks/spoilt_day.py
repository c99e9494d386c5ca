"""Replay the day after an export's cut twice: as it was logged, and with some of its rows spoilt.

run_recbole --model=STAN --dataset=globo-meta --track=live --export_dir=saved/cut --export_at=cut
python benchmarks/spoilt_day.py saved/cut atomic_files/globo-meta

The dataset needs a table of articles with publish times. Both replays get the same requests and withdrawals.
"""

import argparse
import json
import logging
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
from tqdm import tqdm

from recbole_newsfb import Recommender
from recbole_newsfb.data.columns import Columns
from recbole_newsfb.data.log import ClickLog, load_log
from recbole_newsfb.units import DAY, HOUR, MINUTE

WITHDRAWN_RANKS = [4, 19, 49]  # among the day's most clicked articles


def day_after(log: ClickLog, start: int) -> pd.DataFrame:
    parts = [clicks[(clicks.time > start) & (clicks.time <= start + DAY)] for clicks in (log.clicks, log.singles)]
    clicks = Columns.joined([log.named(parts[0]), parts[1]])
    ids = log.articles["id"].to_numpy()[clicks.item]
    rows = pd.DataFrame({"session_id": clicks.session, "reader_id": clicks.reader, "article_id": ids})
    return rows.assign(time=clicks.time).sort_values("time", kind="stable", ignore_index=True)


def spoil(day: pd.DataFrame, share: float, withdrawn: list[str], rng: np.random.Generator) -> pd.DataFrame:
    """Each spoilt row keeps its label, and so its place in the order of arrival."""
    faults = [
        lambda rows: rows.assign(article_id="embargoed"),
        lambda rows: rows.assign(article_id="draft"),
        lambda rows: rows.assign(article_id="/login"),
        lambda rows: rows.assign(article_id=rng.choice(withdrawn, len(rows))),
        lambda rows: rows.assign(article_id=rows["article_id"] + ".0"),
        lambda rows: rows.assign(article_id=None),
        lambda rows: rows.assign(time=rows["time"] + 23 * HOUR),
        lambda rows: rows.assign(time=rows["time"] + rng.integers(MINUTE, 3 * HOUR, len(rows))),
        lambda rows: rows.assign(time=rows["time"] - rng.integers(MINUTE, 2 * DAY, len(rows))),
        lambda rows: rows.assign(time="Invalid Date"),
        lambda rows: rows.assign(session_id="1"),  # strangers share it
        lambda rows: rows.assign(session_id="NULL", reader_id="(not set)"),
        lambda rows: pd.concat(rows.assign(time=rows["time"] + reload) for reload in range(30)),
    ]
    chosen = rng.permutation(len(day))[: round(share * len(day))]
    spoilt = [fault(day.iloc[rows]) for fault, rows in zip(faults, np.array_split(chosen, len(faults)), strict=True)]
    return pd.concat([day.drop(chosen), *spoilt]).sort_index(kind="stable")


def replay(model: Recommender, day: pd.DataFrame, sent: pd.DataFrame, cases: pd.DataFrame, hostile: float) -> tuple:
    """The list for each case, and what `observe` left out. `hostile` is the share of calls that come with a bad one."""
    rng, lists, dropped, told = np.random.default_rng(0), [], Counter(), 0
    sessions, articles = day.groupby("session_id").indices, sent["article_id"].groupby(level=0).first()
    for row, case in tqdm(cases.iterrows(), total=len(cases), leave=False, disable=None):
        due = sent.index.searchsorted(day["time"].searchsorted(case["time"]))
        batch, told = sent[told:due].infer_objects(), due
        dropped.update(model.observe(batch))
        own = sessions[case["session_id"]]
        read = articles.to_numpy()[own[own <= row]]
        if rng.random() < hostile:  # the batch is sent again, and a request comes from a wrong clock
            dropped.update(model.observe(batch))
            model.recommend(read, case["time"] + 23 * HOUR)
        who = {"session_id": case["session_id"], "reader": case["reader_id"]}
        lists.append(model.recommend(read, case["time"], 20, **who)["article_id"].tolist())
    return lists, dict(dropped)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("export", type=Path, help="made with --export_at=cut")
    parser.add_argument("dataset", type=Path, help="the folder that it was trained on")
    parser.add_argument("--share", type=float, default=0.01, help="of the rows that are spoilt")
    parser.add_argument("--requests", type=int, default=3000)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    logging.disable(logging.WARNING)
    log, rng = load_log(args.dataset), np.random.default_rng(args.seed)
    start = Recommender.load(args.export).latest.value // 10**6
    day = day_after(log, start)
    cases = day.assign(target=day.groupby("session_id")["article_id"].shift(-1)).dropna()
    cases = cases.sample(min(args.requests, len(cases)), random_state=args.seed).sort_index()
    withdrawn = day["article_id"].value_counts().index[WITHDRAWN_RANKS].tolist()
    published = log.articles.set_index("id")["published"].drop(withdrawn).to_dict()
    for name, share in (("clean", 0), ("spoilt", args.share)):
        model = Recommender.load(args.export)
        model.add_articles(pd.DataFrame({"article_id": ["embargoed", "draft"], "published": [start + 3 * DAY, None]}))
        model.withdraw(withdrawn)
        lists, dropped = replay(model, day, spoil(day, share, withdrawn, rng) if share else day, cases, share)
        hits = [target in listed for target, listed in zip(cases["target"], lists, strict=True)]
        forbidden = [
            any(published.get(article, np.inf) > time for article in listed)
            for time, listed in zip(cases["time"], lists, strict=True)
        ]
        figures = {"hit@20": round(np.mean(hits), 4), "lists_with_a_forbidden_article": sum(forbidden)}
        print(json.dumps({"replay": name, "rows": len(day), "requests": len(cases), **figures, "dropped": dropped}))


if __name__ == "__main__":
    main()
