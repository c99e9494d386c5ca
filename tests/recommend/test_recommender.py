import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from recbole_newsfb import Recommender, from_frames
from recbole_newsfb.cli.newsfb import main
from recbole_newsfb.convert.times import parse_time
from recbole_newsfb.errors import InputError
from recbole_newsfb.host.run import run
from recbole_newsfb.recommend.articles import SPARE_ROWS
from recbole_newsfb.recommend.sessions import one_session
from recbole_newsfb.recommend.values import moment, timings, unknown_times
from tests.recommend.newsroom import tidy_clicks

MINUTE, DAY = pd.Timedelta("1min"), pd.Timedelta("1D")


def clicks_on(articles, time, first_session=0):
    sessions = [f"s{first_session + number}" for number in range(len(articles))]
    return pd.DataFrame({"session_id": sessions, "article_id": articles, "time": time})


def ids(table):
    return table["article_id"].tolist()


@pytest.fixture
def neural(load):
    return load("CARFeedback", track="live")


@pytest.fixture
def popular(without_table):
    return Recommender.load(without_table("live"))


def test_a_list_has_k_unread_articles_best_first(neural):
    table = neural.recommend(["11", "42"], k=7)
    assert table.columns.tolist() == ["article_id", "score"]
    assert len(set(ids(table)) - {"11", "42"}) == 7
    assert table["score"].is_monotonic_decreasing
    assert_frame_equal(neural.recommend([11, "no such article", 42.0], k=7), table)
    assert len(neural.recommend(["11", "42"], at="2099-01-01", k=10**9)) == sum(n in neural for n in range(99)) - 2


def test_allow_and_deny(neural):
    best = ids(neural.recommend(["11"], k=6))
    assert ids(neural.recommend(["11"], k=4, deny=best[:2])) == best[2:]
    assert ids(neural.recommend(["11"], allow={best[4], best[1], best[0], "11", "?"}, deny=best[:1])) == best[1:5:3]
    assert neural.recommend(["11"], allow=[]).empty


def test_an_allow_list_takes_the_place_of_a_shortlist(load):
    model = load("CARTrend", shortlist_size=20)
    outside = ids(model.recommend(["11"], k=40))[-5:]
    assert model.recommend(["11"], allow=outside)["score"].nunique() == 5


def test_diversity_and_long_tail(exported, load, neural):
    dataset = exported("CARFeedback", track="live")[0].outcome.dataset
    articles = dataset.catalogue.table.assign(clicks=dataset.item_counts).set_index("id")
    plain, varied = (
        articles.loc[ids(neural.recommend(["11"], k=5, **strength))] for strength in [{}, {"diversity": 9}]
    )
    assert varied["category"].nunique() == 5 > plain["category"].nunique()
    pop, head = load("Pop", catch_up=False), set(articles.nlargest(10, "clicks").index)
    assert set(ids(pop.recommend(k=3))) <= head
    assert not set(ids(pop.recommend(k=3, long_tail=9))) & head


def test_a_session_with_nothing_known_gets_what_is_read_now(neural):
    neural.observe(clicks_on(["3"] * 50 + ["5"] * 40, neural.latest + MINUTE))
    assert ids(neural.recommend([], k=2)) == ids(neural.recommend(["no such article"], k=2)) == ["3", "5"]
    assert ids(neural.recommend([], k=1, deny=["3"])) == ["5"]


@pytest.mark.parametrize("name", ["CARTrend", "DUMN"])
def test_a_batch_equals_its_sessions_one_by_one(load, monkeypatch, name):
    monkeypatch.setattr("recbole_newsfb.recommend.recommender.SESSIONS_AT_ONCE", 3)
    model = load(name, track="live")
    sessions = {"b": ["11", "42"], "a": ["?"], "007": ["5", "?", "6", "7"], "c": ["11", "42"], "d": ["9"]}
    rows = [
        {"session_id": name, "article_id": article, "time": model.latest - (9 - step) * MINUTE, "device": "Phone"}
        for name, articles in sessions.items()
        for step, article in enumerate(articles)
    ]
    clicks = pd.DataFrame(rows).assign(shown=[[str(20 + row), "30"] for row in range(len(rows))])
    for table, timed in [(clicks[::-1], True), (clicks.drop(columns="time"), False)]:
        lists = model.recommend_many(table, k=5)
        assert lists["rank"].tolist() == [1, 2, 3, 4, 5] * 5
        for session, own in clicks.groupby("session_id"):
            times = own["time"] if timed else None
            one = model.recommend(
                own["article_id"], k=5, times=times, context={"device": "phone"}, shown=own["shown"].sum()
            )
            many = lists[lists["session_id"] == session].reset_index()[one.columns]
            assert_frame_equal(many, one, rtol=1e-4)
    assert model.recommend_many(clicks[:0]).empty


@pytest.mark.parametrize("name", ["RecentPop", "CARTrend", "STAN", "Markov"])
def test_a_request_far_ahead_or_behind_changes_no_later_answer(load, name):
    models = load(name, track="live"), load(name, track="live")
    for shift in (400 * DAY, -3 * DAY):
        assert np.isfinite(models[0].recommend(["11"], at=models[0].latest + shift)["score"]).all()
    assert_frame_equal(*(model.recommend(["11"]) for model in models))
    for model in models:
        model.observe(clicks_on(["3", "4", "3"], model.latest + MINUTE))
    assert_frame_equal(*(model.recommend(["11"]) for model in models))


@pytest.mark.parametrize("track", ["live", "frozen"])
def test_observed_clicks_count_and_unknown_articles_join(without_table, track):
    model = Recommender.load(without_table(track))
    now = model.latest + DAY
    model.observe(clicks_on(["new"] * 3 + ["5"] * 2, now))
    assert model.recommend(["11"], k=2).to_numpy().tolist() == [["new", 3], ["5", 2]]
    assert "new" not in ids(model.recommend(["11"], at=now - MINUTE, k=200))
    model.observe(clicks_on([f"n{number}" for number in range(SPARE_ROWS + 5)] + ["n7"] * 3, now + MINUTE, 9))
    assert model.recommend(["11"], k=3).to_numpy().tolist() == [["n7", 4], ["new", 3], ["5", 2]]
    assert "" not in ids(model.recommend(["11"], k=10**4))


def test_late_clicks(popular, caplog):
    now = popular.latest + DAY
    popular.observe(clicks_on(["5", "11"], now, 9))
    popular.recommend(["11"])
    popular.observe(clicks_on(["6", "6", "7", "7", "7"], [now - 10 * MINUTE] * 2 + [now - DAY] * 3))
    assert popular.recommend(["11"], k=2).to_numpy().tolist() == [["6", 2], ["5", 1]]
    assert "Left out 3 clicks" in caplog.text


def test_the_stream_is_not_kept(popular):
    for day in range(1, 4):
        popular.observe(clicks_on(["5"] * 3000, popular.latest + np.arange(3000) * MINUTE, 3000 * day))
        assert len(popular._served.counters.uncounted().time) == 3
        assert len(popular._served.snapshot.sessions.rows()) < 300


def test_an_added_article_is_scored_by_its_metadata_once_out(exported, load):
    trainer, _ = exported("CARFeedback", track="live")
    model, fold = load("CARFeedback", track="live"), trainer.outcome.dataset.fold
    old = fold.catalogue.table.iloc[5]
    before = model.recommend(["11"], k=200)
    twin = {"published": old["published"], "title": old["title"], "words": old["words"], "category": old["category"]}
    rows = [twin, twin | {"category": old["category"].upper()}, twin | {"title": "Other words"}, {}]
    new = pd.DataFrame([*rows, {"published": fold.period.end}]).assign(article_id=[*"abcde"])
    for row in range(len(new)):
        model.add_articles(new[row : row + 1].dropna(axis=1))
    scores = model.recommend(["11"], k=200).set_index("article_id")["score"]
    assert scores["a"] == pytest.approx(scores["b"], abs=1e-6)
    assert scores["a"] != pytest.approx(scores["c"], abs=1e-6)
    assert "d" in scores and "e" not in scores
    assert "e" in ids(model.recommend(["11"], at=fold.period.end, k=200))
    np.testing.assert_allclose(scores[ids(before)], before["score"], atol=1e-5)
    model.add_articles(pd.DataFrame({"article_id": ["c"], "title": [old["title"]]}))
    assert np.ptp(model.recommend(["11"], allow=["a", "c"])["score"].to_numpy()) < 1e-6


def test_threads(without_table):
    model, alone = (Recommender.load(without_table("live")) for _ in range(2))
    now = model.latest + DAY
    parts = [clicks_on([f"n{number}"] * (number + 1), now, 100 * number) for number in range(24)]

    def work(part):
        model.observe(part)
        return len(model.recommend(["11"], k=3))

    with ThreadPoolExecutor(6) as pool:
        assert set(pool.map(work, parts)) == {3}
    alone.observe(pd.concat(parts))
    assert_frame_equal(model.recommend(["11"], k=24), alone.recommend(["11"], k=24))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: model.recommend("11"), "Give a list"),
        (lambda model: model.recommend(["11"], k=0), "k cannot be"),
        (lambda model: model.recommend(["11"], at="soon"), "not a time"),
        (lambda model: model.recommend(["11"], at="2020-01-01", times=["2020-01-02"]), "before a click"),
        (lambda model: model.recommend(["11"], times=[]), "0 values for 1 clicks"),
        (lambda model: model.recommend(["11"], reading_times=[-3]), "Give seconds"),
        (lambda model: model.recommend(["11"], context={"devise": "phone"}), "Did you mean 'device'"),
        (lambda model: model.recommend(["11"], reading_times=30), "Give a list"),
        (lambda model: model.recommend(["11"], context="phone"), "Give a dict"),
        (lambda model: model.recommend(["11"], reader=["a", "b"]), "Give one id"),
        (lambda model: model.add_articles([{"article_id": "a"}]), "Give a pandas DataFrame"),
        (lambda model: model.observe("none.csv"), "does not exist"),
        (lambda model: model.recommend(["11"], diversity=-1), "diversity cannot be"),
        (lambda model: model.observe([("s", "5", 2e9)]), "Give a pandas DataFrame"),
        (lambda model: model.observe(pd.DataFrame({"article_id": [5], "time": [2e9]})), "session_id.*yours.$"),
        (lambda model: model.add_articles(pd.DataFrame({"article_id": ["a"]}), np.ones((1, 3))), "without content"),
    ],
)
def test_mistakes_are_named_and_change_nothing(popular, call, message):
    before = popular.recommend(["11"])
    with pytest.raises(InputError, match=message):
        call(popular)
    assert_frame_equal(popular.recommend(["11"]), before)


def test_the_command(without_table, popular, tmp_path, capsys):
    saved = str(without_table("live"))
    clicks_on(["=1+1"] * 2 + ["5"], popular.latest + DAY).to_csv("today.csv", sep=";", index=False)
    main(["recommend", saved, "--observe", "today.csv", "--save", "newer", "--session", "11, 32,?", "-k", "2"])
    printed = capsys.readouterr()
    assert printed.out.splitlines() == ["article_id,score", "=1+1,2", "5,1"]
    assert "unknown: ?" in printed.err
    assert "=1+1" in Recommender.load("newer")
    (tmp_path / "sessions.csv").write_text("Session ID,Article ID\na,5\nb,=1+1\n")
    main(["recommend", "newer", "--sessions", "sessions.csv", "-k", "1", "--out", "lists.csv"])
    assert (tmp_path / "lists.csv").read_text().splitlines()[1:] == ["a,1,'=1+1,2", "b,1,5,1"]
    main(["recommend", "newer", "--session=11", "--allow=5,6", "--allow=7", "--deny=5", "--deny=6", "--out=a.parquet"])
    assert pd.read_parquet("a.parquet")["article_id"].tolist() == ["7"]
    for flags, message in [
        (["--save=newer", "--deny=5"], "Give --session"),
        (["--session=11", "--out=newer/model.json"], "would change newer"),
        (["--save=newer", "--observe=a.csv", "--observe=today.csv"], "--observe: is given twice"),
    ]:
        with pytest.raises(SystemExit) as stop:
            main(["recommend", "newer", *flags])
        assert message in f"{stop.value} {capsys.readouterr().err}"
    with pytest.raises(SystemExit, match="error: nowhere does not exist"):
        main(["recommend", "nowhere", "--session", "11"])


@pytest.mark.parametrize(
    "value",
    [
        *(1507118400, 1507118400.123, 1507118400123, np.int64(1507118400123456), "1507118400", "4 Oct 2017 09:00"),
        *("2017-10-04T12:00Z", "2017-10-04 12:00:00.123+02:00", "2017-10-04", "2017-10-29 02:30", "2017-03-26 02:30"),
        *(pd.Timestamp("2017-10-04 12:00:00.999"), pd.Timestamp("2017-10-04 12:00:00.001", tz="Asia/Tokyo")),
    ],
)
def test_a_time_means_what_it_does_in_a_file(value):
    assert moment(value, "Europe/Oslo") == parse_time(value, "Europe/Oslo")


def test_reading_times_come_from_gaps_as_in_convert(popular):
    items, times = np.array([5, 0, 6, 7, 7, 8, 5, 9]), np.array([0, 4, 9, 9, 12, 20, 30, 0]) * 1000 + 2 * 10**12
    times[-1:] = unknown_times(1)
    served, nobody = popular._served, np.array([[""], [""]], object)
    clicks = one_session(items, times, None, np.zeros((1, 0)), nobody, served.snapshot, served.articles).clicks
    assert clicks.item[1:].tolist() == [5, 6, 7, 8, 9]
    np.testing.assert_equal(clicks.dwell[1:], [4, np.nan, 11, 10, np.nan])


@pytest.mark.parametrize("method", ["matrix", "word-vectors"])
def test_content_vectors_of_added_articles(data_path, tmp_path, method):
    folder = Path(shutil.copytree(f"{data_path}/small", "data/small"))
    np.save(folder / "content.npy", np.random.default_rng(0).normal(size=(90, 2)).astype(np.float32))
    (tmp_path / "words.vec").write_text("up 0 1\nright 1 0\n")
    content = {"method": method, "model": str(tmp_path / "words.vec")}
    manifest = json.loads((folder / "manifest.json").read_text())
    (folder / "manifest.json").write_text(json.dumps(manifest | {"content": content}))
    run("CAR", "small", {"data_path": "data", "epochs": 1, "export_dir": "export", "metrics": ["Hit"]})
    model = Recommender.load("export")
    model.add_articles(pd.DataFrame({"article_id": ["a", "b"]}), vectors=[[0, 1], [0, 0]])
    model.add_articles(pd.DataFrame({"article_id": ["c"], "title": ["Up"]}))
    scores = model.recommend(["11"], allow=["a", "b", "c"]).set_index("article_id")["score"]
    assert scores["a"] != pytest.approx(scores["b"])
    assert scores["c"] == pytest.approx(scores["a" if method == "word-vectors" else "b"])
    with pytest.raises(InputError, match=r"shape \(1, 2\)"):
        model.add_articles(pd.DataFrame({"article_id": ["d"]}), vectors=[[1, 2, 3]])
    assert "d" not in model


def test_a_model_trained_on_impressions_ranks_an_allow_list(load):
    assert sorted(ids(load("NRMS", protocol="impression").recommend(["11"], allow=["3", "4"]))) == ["3", "4"]


def test_dwell_is_in_the_unit_of_the_column_that_was_converted():
    from_frames(tidy_clicks().assign(ms=5000), name="mine", columns={"dwell": "ms"}, dwell_in_ms=True)
    run("RecentPop", "mine", {"click_memory": 4096, "metrics": ["Hit"], "export_dir": "export"})
    model = Recommender.load("export")
    model.observe(clicks_on(["5"], model.latest, 1000).assign(ms=7000))
    model.observe(clicks_on(["5"], model.latest, 1001).assign(dwell=8))
    model.observe(clicks_on(["5"], model.latest, 1002).assign(ms=pd.Timedelta("9s")))
    model.observe(clicks_on(["5"], model.latest, 1003).assign(dwell=pd.Timedelta("10.5s")))
    assert model._served.counters.uncounted().dwell[-4:].tolist() == [7, 8, 9, 10.5]


def test_reading_times_may_be_durations():
    durations = pd.Series(pd.to_timedelta([30, None], "s"))
    for given in (durations, durations.to_numpy(), [30, pd.NA]):
        np.testing.assert_equal(timings("", 2, None, given, "UTC")[1], [30, np.nan])


def test_a_column_that_is_not_read_is_named_once(popular, caplog):
    for _ in range(2):
        popular.add_articles(pd.DataFrame({"article_id": ["later"], "goes live": ["2030-01-01"]}))
    assert caplog.text.count("articles are not read: 'goes live'") == 1
