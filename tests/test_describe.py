import json
from pathlib import Path

import numpy as np
import pytest

import recbole_newsfb
from recbole_newsfb.cli import newsfb, run_recbole
from tests.convert.results import converted

HOUR, T = 3600, 1_709_510_400


def figures_of(folder):
    recbole_newsfb.register()
    from recbole_newsfb.describe.statistics import DatasetStatistics

    return DatasetStatistics(Path(folder))


def test_figures_worked_out_by_hand(tmp_path):
    rows = [(1, "a", 1), (1, "b", 2), (1, "c", 3), (2, "a", 4), (2, "b", 5), (3, "a", 6), (3, "d", 7)]
    files = {
        "clicks.csv": "session_id,article_id,time\n" + "".join(f"{s},{a},{T + h * HOUR}\n" for s, a, h in rows),
        "articles.csv": f"article_id,category,published\na,x,{T}\nb,x,{T + HOUR}\nc,y,\n",
    }
    stats = figures_of(converted("log", files, tmp_path, trust_clicks=True).folder)
    assert stats.session_lengths.tolist() == [3, 2, 2]
    assert stats.ages.tolist() == [1, 1, 4, 4, 6]
    assert stats.top_share(0.25) == 3 / 7
    assert stats.gini == pytest.approx(14 / (2 * 4 * 7))  # all absolute differences of 3, 2, 1, 1
    # a-b, b-c, a-b; and of the 11 pairs of clicks on different known articles, 6 are a with b.
    assert stats.same_category == pytest.approx((2 / 3, 6 / 11))
    assert stats.negative_overlap is None


def test_it_says_how_many_articles_really_have_each_detail(tmp_path, capsys):
    np.savez(tmp_path / "vectors.npz", ids=["a", "b", "z"], vectors=[[1, 0], [0, 0], [0, 1]])
    files = {
        "clicks.csv": "session_id,article_id,time\n" + "".join(f"1,{a},{T + n}\n" for n, a in enumerate("abcd")),
        "articles.csv": "article_id,category,title\na,x,One\nb,x, \nc,y,\nz,,Unread\n",
    }
    folder = converted("log", files, tmp_path, vectors=tmp_path / "vectors.npz", trust_clicks=True).folder
    counts = {"a title": (1, 2), "a category": (3, 3), "a publish time": (0, 0), "a vector": (1, 2)}
    assert figures_of(folder).coverage == counts
    newsfb.main(["describe", "data", "--data_path", str(folder.parent)])
    assert "with a title: 1 clicked (25.0%), 2 listed" in capsys.readouterr().out


def test_overlap_when_the_skips_are_half_of_what_can_be_drawn(tmp_path):
    rows = [f"{n},{a},{T + n * HOUR + step},x y\n" for n in range(40) for step, a in enumerate("ab")]
    files = {
        "clicks.csv": "session_id,article_id,time,shown\n" + "".join(rows),
        "articles.csv": "article_id,published\n" + "".join(f"{article},{T}\n" for article in "abxyz"),
    }
    assert figures_of(converted("log", files, tmp_path).folder).negative_overlap == {"window": 0.5, "uniform": 0.5}


def test_the_cold_share_is_that_of_a_run(data_path):
    run_recbole.main(["--model=Pop", "--dataset=small", f"--data_path={data_path}", "--result_file=r.json"])
    result, split = json.loads(Path("r.json").read_text()), figures_of(f"{data_path}/small").splits[0]
    assert (split.cases, round(split.cold_share, 4)) == (result["cases"], result["cold_share"])


def test_the_command_prints_and_plots(data_path, tmp_path, capsys):
    newsfb.main(["describe", "small", "--data_path", data_path, "--plots", str(tmp_path / "plots")])
    text = capsys.readouterr().out
    for words in ("made-up data", "one click session", "news, fold 1", "by chance", "from a window of 300"):
        assert words in text
    assert [file.read_bytes()[:4] for file in (tmp_path / "plots").iterdir()] == [b"\x89PNG"] * 6
    with pytest.raises(SystemExit, match="Did you mean 'small'"):
        newsfb.main(["describe", "smal", "--data_path", data_path])
