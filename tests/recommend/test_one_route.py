"""From one raw, untidy file, serving and the evaluator come to the same list for every case."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from recbole_newsfb import Recommender, from_frames
from recbole_newsfb.cli.newsfb import main
from recbole_newsfb.data.columns import NEVER
from recbole_newsfb.host.run import run
from tests.recommend.conftest import QUICK
from tests.recommend.newsroom import COLUMNS, HOUR, T0, articles_of, tidy_clicks, untidy_clicks
from tests.support import names, prepared


def write_csv(rows, path):
    times = pd.to_datetime(rows["When"], unit="ms", utc=True).dt.tz_convert("Europe/Oslo").dt.tz_localize(None)
    text = rows.assign(When=times).sample(frac=1, random_state=0).to_csv(sep=";", index=False)
    Path(path).write_text(f"Exported clicks\n\n{text}\n")
    return path


@pytest.mark.parametrize(
    ("seed", "name", "without", "flags"),
    [
        (0, "CARTrend", ["dwell"], []),
        (1, "CARTrend", [], ["--sessions=span", "--minutes=20"]),
        (2, "STAN", ["Visit"], []),
        (3, "STAN", ["dwell"], ["--keep-repeats"]),
        (4, "CARFeedback", ["dwell", "User"], ["--sessions=idle"]),
    ],
)
def test_every_case(seed, name, without, flags):
    rng = np.random.default_rng(seed)
    articles = articles_of(rng)
    raw = untidy_clicks(rng, articles).drop(columns=without)
    articles.to_csv("articles.csv", index=False)
    flags = flags + [f"--column={ours}={theirs}" for ours, theirs in COLUMNS.items() if theirs in raw]
    main(["convert", "log", write_csv(raw, "all.csv"), "--articles=articles.csv", "--time-zone=Europe/Oslo", *flags])
    settings = {"track": "live", "epochs": 1, "topk": [10], "test_period": "10h", "export_dir": "export"}
    outcome = run(name, "log", QUICK | settings).outcome
    model, requests, fold = Recommender.load("export"), outcome.dataset.requests, outcome.dataset.fold
    owners = raw[raw.columns.intersection(["Visit", "User"])].sum(axis=1)
    told, compared = fold.period.cut, []
    for case, (at, next_click) in enumerate(zip(requests.time, requests.target_time, strict=True)):
        # Each batch repeats the hour before it, as a sender does who is not sure what has arrived.
        model.observe(write_csv(raw[(raw["When"] >= told - HOUR) & (raw["When"] < at)], "batch.csv"))
        told = at
        own = raw[(owners == owners[raw["When"] == at].iloc[0]) & (raw["When"] < next_click)]
        served = model.recommend_many(own, at, k=50)
        expected = [raw_id for raw_id in names(outcome.dataset, outcome.all.items[case]) if raw_id != "[PAD]"]
        scores = served.set_index("article_id")["score"]
        # Articles whose scores are equal, up to rounding, may change places.
        np.testing.assert_allclose(scores[expected], scores[:10], rtol=1e-5, atol=1e-6)
        compared.append(scores[:10].nunique())
    assert len(compared) > 40 and np.mean(compared) > 5


def test_sessions_of_one_click_are_in_the_stream_under_news_alone():
    alone = pd.DataFrame({"session_id": ["x", "y"], "article_id": ["3", "lonely"], "time": [T0 + 5, T0 + 6]})
    from_frames(pd.concat([tidy_clicks(), alone]), name="mine")
    protocols = {"news": {}, "paper": {}}
    news, paper = (prepared("Pop", "mine", protocol=name, protocols=protocols)[3].dataset for name in protocols)
    assert names(news, news.known_clicks().item[1:3]) == ["3", "lonely"]
    assert len(news.fold.stream(0, NEVER).time) == 1202 and len(paper.fold.stream(0, NEVER).time) == 1200
    assert len(news.fold.examples) == len(paper.fold.examples) == 900
    assert "lonely" not in paper.field2token_id["item_id"]


def test_a_row_for_each_article_shown_is_served_as_it_is_converted():
    clicks = (
        tidy_clicks().rename_axis("impression_id").reset_index().assign(clicked=1, liked=lambda rows: rows.index % 2)
    )
    skipped = clicks.assign(article_id=(clicks["article_id"].astype(int) + 9) % 40, clicked=0, liked=0)
    rows = pd.concat([clicks, skipped.astype({"article_id": str})]).assign(reader_id=lambda rows: rows["session_id"])
    from_frames(rows, name="mine")
    settings = {"epochs": 1, "topk": [10], "export_dir": "export", "history": "session", "freshness": False}
    outcome = run("DUMN", "mine", QUICK | settings).outcome
    model, requests = Recommender.load("export"), outcome.dataset.requests
    for case in range(0, len(requests), 5):
        at = requests.time[case]
        own = rows[(rows["session_id"] == rows["session_id"][rows["time"] == at].iloc[0]) & (rows["time"] <= at)]
        assert model.recommend_many(own, at)["article_id"].tolist() == names(outcome.dataset, outcome.all.items[case])
    later = rows[rows["time"] >= outcome.dataset.fold.period.cut]
    assert model.observe(later) == {"not_clicked": len(later) // 2}
    assert model.observe(later[later["clicked"] == 0][-1:]) == {"not_clicked": 1}
