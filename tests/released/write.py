"""Write the archive that test_released_files.py opens: a dataset, a benchmark store and exports, all made up.

Run it once for each release, with that release installed: python tests/released/write.py
"""

import json
import os
import shutil
import tempfile
from pathlib import Path

import pandas as pd

import recbole_newsfb
from recbole_newsfb.cli.newsfb import main
from recbole_newsfb.convert.simulate import write_demo
from recbole_newsfb.host.run import run

QUICK = {"epochs": 2, "train_batch_size": 128, "metrics": ["Hit"], "update_period": None}
EXPORTS = {
    "CARFeedback": {"embedding_size": 8, "content_embedding_size": 4, "time_embedding_size": 4},
    "CARTrend": {"track": "live", "hidden_size": 16, "click_memory": 2048, "export_at": "end"},
    "STAN": {"track": "live", "click_memory": 2048},
    "TempRec": {"embedding_size": 8, "attention_size": 4},
    "DUMN": {"embedding_size": 8, "memory_slots": 4, "memory_size": 4, "controller_size": 4, "mlp_hidden_size": [8]},
    "GRU4Rec": {"embedding_size": 8, "hidden_size": 8},
}
BENCHMARK = """\
dataset: tiny
epochs: 1
metrics: [Hit, NDCG]
models: [Pop, STAN, GRU4Rec, CARFeedback]
"""


def answers(model):
    """Some lists of an export, before and after it learns of new articles and clicks."""
    now = model.latest + pd.Timedelta(minutes=10)
    minutes = [now - pd.Timedelta(minutes=n) for n in (5, 3, 1)]
    context = {"device": "phone", "region": "north"}
    lists = [
        model.recommend([]),
        model.recommend(["11"]),
        model.recommend(["3", "25", "30"], now, times=minutes, reading_times=[200, 5, None], context=context),
        model.recommend(["30"], now, history=["4", "9"], history_reading_times=[10, 300], shown=["7", "8"]),
    ]
    model.add_articles(pd.DataFrame([{"article_id": "new", "published": now, "category": "sport", "title": "derby"}]))
    later = [now + pd.Timedelta(minutes=n) for n in range(1, 7)]
    model.observe(pd.DataFrame({"session_id": list("aabbcc"), "article_id": ["11", "new"] * 3, "time": later}))
    lists.append(model.recommend(["11"], later[-1] + pd.Timedelta(minutes=5)))
    return [dict(zip(each["article_id"], each["score"], strict=True)) for each in lists]


def write():
    write_demo(Path("atomic_files/tiny"), sessions=300, articles=40, days=4, shown=5)
    for name, settings in EXPORTS.items():
        run(name, "tiny", QUICK | settings | {"export_dir": f"exports/{name}"})
    lists = {name: answers(recbole_newsfb.Recommender.load(f"exports/{name}")) for name in EXPORTS}
    Path("lists.json").write_text(json.dumps(lists))
    Path("bench.yaml").write_text(BENCHMARK)
    main(["benchmark", "bench.yaml"])
    shutil.move("results/bench/results.csv", "results.csv")
    for folder in ("results/bench", "results/runs/locks"):
        shutil.rmtree(folder)


if __name__ == "__main__":
    archive = Path(__file__).resolve().with_name(recbole_newsfb.__version__)
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        write()
        shutil.make_archive(str(archive), "xztar")
        os.chdir(archive.parent)
