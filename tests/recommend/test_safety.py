"""What a newsroom's traffic can do to a served model, and must not."""

import re
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import torch

from recbole_newsfb import Recommender, from_frames
from recbole_newsfb.cli.newsfb import main
from recbole_newsfb.errors import InputError
from recbole_newsfb.host.run import run
from tests.recommend.newsroom import DAY, HOUR, MINUTE, T0, crowd, latest, tidy_clicks

END = int(tidy_clicks()["time"].max())
OTHERS = {"/story": T0, "/view?id=5": T0, "soon": END + 2 * HOUR, "draft": None}
ARTICLES = pd.DataFrame({"article_id": [*map(str, range(40)), *OTHERS], "published": [T0] * 40 + [*OTHERS.values()]})
SETTINGS = {"track": "live", "click_memory": 4096, "metrics": ["Hit"], "topk": [5]}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """The dataset has a busy home page and previews of unpublished articles."""
    root, clicks = tmp_path_factory.mktemp("site"), tidy_clicks()
    strays = [
        clicks[::step].assign(article_id=page, time=clicks["time"] - 1)
        for step, page in enumerate(["/", "soon", "draft"], 4)
    ]
    from_frames(pd.concat([clicks, *strays]), ARTICLES, name="site", out=root)
    train(root, root / "export")
    return root


def train(site, folder):
    run("RecentPop", "site", SETTINGS | {"data_path": str(site), "export_dir": str(folder)})


@pytest.fixture
def model(site):
    return Recommender.load(shutil.copytree(site / "export", "export"))


def counts(model, **options):
    """The clicks of the last hour, for every article that can be listed."""
    return dict(model.recommend(k=999, **options).to_numpy())


def test_the_table_decides_in_training(site, caplog):
    assert set(counts(Recommender.load(site / "export"))) == {*map(str, range(40)), "/story", "/view?id=5"}
    run("Pop", "site", {"data_path": str(site), "metrics": ["Hit"], "valid_share": 0.3})
    assert "300 clicks are on pages that the table of articles lacks" in caplog.text and "'/'" in caplog.text


def test_an_export_knows_the_whole_log_and_what_is_scheduled(model):
    assert latest(model) == END and sum(counts(model).values()) == 19  # four sessions, and three clicks
    assert "soon" in counts(model, at=END + 2 * HOUR) and "draft" not in counts(model, at="2099-01-01")


def test_clicks_list_nothing_that_the_table_does_not(model):
    model.add_articles(pd.DataFrame({"article_id": ["budget"], "published": [END + DAY]}))
    model.add_articles(pd.DataFrame({"article_id": ["unfinished"], "published": [None]}))
    pages = ["/login", "budget", "soon", "draft", "unfinished"]
    assert model.observe(pd.concat(crowd(page, END) for page in pages)) == {
        "before_publication": 12,
        "unlisted_article": 3,
    }
    model.add_articles(pd.DataFrame({"article_id": ["draft"], "category": ["sport"]}))
    assert not set(pages) & set(counts(model, allow=pages))
    assert counts(model, at=END + DAY)["budget"] == 0


def test_a_publish_time_can_move_either_way(model):
    model.add_articles(pd.DataFrame({"article_id": ["5", "6", "draft"], "published": [END + DAY, None, END]}))
    assert counts(model, allow=["5", "6", "draft"]) == {"draft": 0}


def test_a_stated_time_beats_a_click_also_without_a_table():
    from_frames(tidy_clicks(), name="site", out=".")
    train(".", "export")
    model = Recommender.load("export")
    model.withdraw(["gone"])
    model.add_articles(pd.DataFrame({"article_id": ["budget"], "published": [END + DAY]}))
    model.observe(pd.concat(crowd(page, END) for page in ("budget", "new", "gone")))
    assert counts(model, allow=["budget", "new", "gone"]) == {"new": 3}


def test_urls_match_whatever_their_tracking(model):
    spellings = ["/story?utm_source=a", "/story#top", "/view?fbclid=1&id=5", "/view?id=6", "/view"]
    assert model.observe(pd.concat(crowd(page, END) for page in spellings)) == {"unlisted_article": 6}
    assert counts(model, allow=spellings) == {"/story": 6, "/view?id=5": 3}
    assert "/story" not in set(model.recommend(["/story?x=1"], k=99)["article_id"])


@pytest.mark.parametrize(
    "ids",
    [
        *([11.0], ["11.0"], [" 11"], np.array([11], np.float32), pd.Series([11, None]), {11}, torch.tensor([11])),
        *(pd.DataFrame({"score": [1], "Article ID": [11]}), pd.DataFrame({"id": [11]}), pa.array([11])),
        *({"article_id": [11]}, [b"11"]),
    ],
)
def test_ids_are_understood_however_they_come(model, ids):
    assert set(counts(model)) - set(counts(model, deny=ids)) == set(counts(model, allow=ids)) == {"11"}
    model.withdraw(ids)
    assert model.withdrawn == ["11"]


@pytest.mark.parametrize("ids", [[["11"]], np.ones((2, 2)), pd.DataFrame({"a": [1], "b": [2]}), "11", 11, [True]])
def test_or_else_refused(model, ids):
    with pytest.raises(InputError, match="deny .*Give"):
        model.recommend(deny=ids)


def test_a_withdrawal_lasts(site, model):
    other = Recommender.load("export")
    model.withdraw(["11", "not yet"])
    model.save("export")
    other.save("export")
    train(site, "export")
    main(["recommend", "export", "--withdraw", "12", "--save", "export"])
    for each in (model, other, Recommender.load("export")):
        each.add_articles(pd.DataFrame({"article_id": ["11", "not yet"], "published": T0}))
        each.observe(crowd("11", END))
        assert not counts(each, allow=["11", "not yet"]) and "11" not in counts(each)
    assert "12" not in counts(each)


@pytest.mark.parametrize("ahead", [20 * MINUTE, 2 * HOUR, 23 * HOUR, 400 * DAY])
@pytest.mark.parametrize("alone", [True, False])
def test_one_wrong_clock_changes_nothing(site, model, ahead, alone):
    clean = Recommender.load(site / "export")
    wrong = crowd(list("12345"), END + HOUR + ahead, 5, "wrong").assign(session_id="wrong")
    for each in (model, clean):
        each.observe(crowd("7", END + HOUR - MINUTE, 9))
    for minute in range(3):
        real = crowd("8", END + HOUR + minute * MINUTE, 9)
        for batch in [wrong, real] if alone else [pd.concat([wrong, real])]:
            model.observe(batch)
            assert "soon" not in counts(model)
            assert "soon" not in set(model.recommend(["1"], k=99, times=wrong["time"][:1])["article_id"])
            assert "soon" not in set(model.recommend_many(pd.concat([real, wrong]), k=99)["article_id"])
            model.recommend(["1"], at=END + 2 * HOUR + ahead, times=wrong["time"][:1])
        clean.observe(real)
        model.save("export")
        model = Recommender.load("export")
        assert model.latest == clean.latest and counts(model) == counts(clean)


def test_wrong_clocks_in_the_log_do_not_set_an_exports():
    from_frames(
        pd.concat([tidy_clicks(), crowd(["1", "2"], END + 2 * HOUR, 2, "x").assign(session_id="x")]),
        name="site",
        out=".",
    )
    train(".", "export")
    assert latest(Recommender.load("export")) == END


def test_the_first_click_after_a_quiet_night_is_not_lost(model):
    morning = END + 8 * HOUR
    assert model.observe(crowd("5", morning, 1)) == {}
    assert latest(model) == END and counts(model, at=morning + 1)["5"] == 1
    model.observe(crowd("5", morning + MINUTE, 1))
    assert latest(model) == morning + MINUTE and counts(model)["5"] == 2


def test_a_request_counts_no_held_click_that_comes_after_it(site):
    run("Markov", "site", SETTINGS | {"data_path": str(site), "export_dir": "export"})
    model = Recommender.load("export")
    model.observe(crowd(["/story", "/view?id=5"], END, 2).assign(session_id="s", time=[END + HOUR, END + DAY]))
    lists = counts(model, at=END + HOUR + 1)
    assert lists["/story"] == pytest.approx(1) and lists["/view?id=5"] == 0 and sum(lists.values()) > 3


def test_on_a_live_site_the_machines_clock_judges(model):
    now = time.time_ns() // 10**6
    model.observe(crowd("5", now - 50 * MINUTE))
    assert model.observe(pd.concat([crowd("6", now, 1), crowd("7", now + 3 * HOUR, 50)])) == {"wrong_clock": 50}
    assert latest(model) == now


def test_reloads_retries_and_strangers(model):
    batch = pd.concat([crowd("/story", END, 30).assign(session_id="robot"), crowd("/view?id=5", END, 6)])
    assert model.observe(batch) == {"reload": 29}
    model.save("export")
    model = Recommender.load("export")
    assert model.observe(batch) == {"repeated_row": 36}
    assert model.observe(crowd("/story", END + MINUTE, 2).assign(session_id="1", reader_id=["a", "b"])) == {}
    assert model.observe(crowd("/story", END - MINUTE, 1).assign(session_id="robot")) == {"reread": 1}
    assert counts(model, allow=["/story", "/view?id=5"]) == {"/story": 3, "/view?id=5": 6}
    shared = crowd(["1", "2", "3"], END, 3, "x").assign(session_id=["s", "s", None], reader_id=list("abc"))
    assert model.recommend_many(shared, k=1)["session_id"].tolist() == ["a/s", "b/s", "c"]


def test_a_click_that_came_before_its_article_counts_when_sent_again(model):
    assert model.observe(crowd("new", END)) == {"unlisted_article": 3}
    model.add_articles(pd.DataFrame({"article_id": ["new"], "published": END}))
    assert model.observe(crowd("new", END)) == {} and counts(model)["new"] == 3


@pytest.mark.parametrize("spelling", ["%Y-%m-%dT%H:%M:%SZ", "%d.%m.%Y %H:%M:%S", None])
@pytest.mark.parametrize(
    "fault",
    [
        *({"time": "soon"}, {"time": None}, {"time": 12}, {"time": "2023-13-45T10:00:00Z"}, {"article_id": None}),
        *({"dwell": -4}, {"dwell": "long"}, {"liked": "maybe"}, {"article_id": "1.23457E+15"}),
    ],
)
def test_bad_rows_are_counted_and_the_rest_taken(model, fault, spelling, caplog):
    good = crowd("/story", END, 5).assign(dwell=3, liked=0)
    if spelling:
        good["time"] = pd.to_datetime(good["time"], unit="ms").dt.strftime(spelling)
    rows = pd.DataFrame(
        [row | fault if n in (0, 3) else row for n, row in enumerate(good.to_dict("records"))], dtype=object
    )
    assert model.observe(rows) == {"bad_row": 2} and counts(model)["/story"] == 3
    assert "Left out 2 bad rows. clicks, row 1:" in caplog.text
    assert model.recommend_many(rows, k=1)["session_id"].nunique() == 3


@pytest.mark.parametrize("line", [b"a,b\n", b'a,"b,1\n', b"a,\xff,1\n", b"a,b,c,d\n"])
@pytest.mark.parametrize("kind", ["csv", "jsonl"])
def test_bad_lines_of_a_file_too(model, line, kind):
    rows = crowd("/story", END, 4)
    text = rows.to_csv(index=False) if kind == "csv" else rows.to_json(orient="records", lines=True)
    lines = text.encode().splitlines(keepends=True)
    Path("batch").write_bytes(b"".join([*lines[:2], line, *lines[2:]]))
    assert model.observe("batch") == {"bad_row": 1} and counts(model)["/story"] == 4


def test_a_table_without_one_good_row_is_refused(model):
    with pytest.raises(InputError, match="row 1: time 'noon' is not a time"):
        model.observe(crowd("5", END, 20).assign(time="noon"))
    assert model.observe(crowd("5", END).assign(session_id="NULL")) == {"no_session_or_reader": 3}
    assert model.observe(crowd("5", END - DAY)) == {"late": 3}
    assert model.observe(crowd("5", END, 2).assign(time=[END - DAY, END], shown=["5 6", None])) == {"late": 1}


def test_saving_never_undoes_a_training(site, model):
    train(site, "export")
    before = Path("export/export.json").read_text()
    with pytest.raises(InputError, match="holds a newer training"):
        model.save("export")
    assert Path("export/export.json").read_text() == before
    model.save("elsewhere")
    Recommender.load("export").save("elsewhere")


def test_loading_sees_one_whole_export_while_others_save(model):
    def work(turn):
        if turn % 2:
            return latest(Recommender.load("export")) >= END
        model.observe(crowd("5", END + turn))
        return model.save("export") is None

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(work, range(40)))


def test_the_daily_round_of_the_docs():
    """Clicks come before, during and after the training. Each worker must count each one once."""
    page = (Path(__file__).parents[2] / "docs/daily-round.md").read_text()
    commands, *programs = (code for _, code in re.findall(r"```(sh|python)\n(.*?)```", page, re.DOTALL))
    Path("clicks").mkdir()
    ARTICLES.to_csv("articles.csv", index=False)

    def log(rows):
        rows.to_csv(f"clicks/{len(list(Path('clicks').iterdir()))}.csv", index=False)
        return rows

    def night():
        convert, training = (line.split() for line in commands.splitlines())
        main(convert[1:])
        flags = dict(flag[2:].split("=") for flag in training[1:])
        run("RecentPop", flags["dataset"], SETTINGS | {"export_dir": flags["export_dir"]})

    def clicks_since(moment):
        rows = pd.concat(map(pd.read_csv, Path("clicks").iterdir()))
        return rows[rows["time"] >= moment.value // 10**6]

    log(tidy_clicks())
    night()
    scope = {"clicks_since": clicks_since, "all_articles": lambda: pd.read_csv("articles.csv")}
    for program in programs:
        exec(program, scope)
    workers = [scope["Worker"](), scope["Worker"]()]

    def send(rows):
        for worker in workers:
            worker.on_clicks(rows)

    send(log(crowd("/story", END + MINUTE, 4)))
    night()
    new = pd.DataFrame({"article_id": ["new"], "published": [END]})
    pd.concat([ARTICLES, new]).to_csv("articles.csv", index=False)
    for worker in workers:
        worker.on_articles(new)
        worker.on_withdrawal(["11"])
    during = log(pd.concat([crowd("new", END + 2 * MINUTE, 5), crowd("/story", END, 1)]))
    send(during)
    workers[0].hand_over()
    send(during)
    send(log(crowd("new", END + 3 * MINUTE, 2)))
    workers[1].hand_over()
    for model in (*(worker.model for worker in workers), scope["Worker"]().model):
        assert counts(model, allow=["new", "/story", "11"]) == {"new": 7, "/story": 5}
    assert workers[0].on_request("s", ["new"], END + HOUR)[0] == "/story"
