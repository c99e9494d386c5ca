"""The examples in docs/extending.md run."""

import re
import runpy
from pathlib import Path

import pytest

from recbole_newsfb import Recommender
from recbole_newsfb.data.catalogue import FEATURES
from recbole_newsfb.errors import InputError
from recbole_newsfb.host.run import run
from recbole_newsfb.model.base import BATCH_FIELDS, Contract
from recbole_newsfb.model.news_recommender import article_feature
from recbole_newsfb.model.sequential_recommender.tailnet import TailNet
from tests.support import prepared

PAGE = Path(__file__).parents[1] / "docs" / "extending.md"


def test_the_examples(small, capsys, caplog):
    Path("models").mkdir()
    for name, text in re.findall(r"```\w+\n# (\S+)\n(.*?)```", PAGE.read_text(), re.DOTALL):
        text = text.replace('"demo", config_dict={', f'"small", config_dict={small} | {{')
        Path(name).write_text(text.replace('"demo", {', f'"small", {small} | {{'))
    trainer = run("MeanOfClicks", "small", small | {"model_dir": "models", "export_dir": "mean"})
    assert trainer.softmax and trainer.model.embedding.embedding_dim == 16
    assert len(Recommender.load("mean", "models").recommend(["11", "42"])) == 10
    assert run("TitleReader", "small", small | {"model_dir": "models", "export_dir": "titles"}).softmax
    reader = Recommender.load("titles", "models")
    long, short = (reader.recommend(["11", "42"], reading_times=times) for times in ([300, 5], [5, 300]))
    assert not long.equals(short)
    with pytest.raises(InputError, match="TitleReader needs reading_time_list, which RecBole's own splits"):
        run("TitleReader", "small", small | {"model_dir": "models", "protocol": "recbole"})
    runpy.run_path("loud.py")
    assert capsys.readouterr().out.count("evaluated:") == 2
    runpy.run_path("novelty.py")
    assert "'tailfirst': 0.0}" in capsys.readouterr().out

    Path("models/MeanOfClicks.yaml").unlink()
    with pytest.raises(TypeError):
        run("MeanOfClicks", "small", small | {"model_dir": "models"})
    assert "reads 'embedding_size', which has no value. Give it a default in" in caplog.text


@pytest.mark.parametrize(
    ("heading", "names"), [("Article feature", FEATURES), ("Batch field", BATCH_FIELDS), ("Declare", Contract._fields)]
)
def test_the_tables_are_complete(heading, names):
    rows = PAGE.read_text(encoding="utf-8").partition(f"| {heading} |")[2].partition("\n\n")[0].splitlines()[2:]
    assert {name for row in rows for name in re.findall(r"`(\w+)`", row.split("|")[1])} == set(names)


def test_every_feature_and_field_can_be_read_and_a_slip_is_named(small):
    settings = small | {"like_seconds": 60, "dislike_seconds": 5}
    dataset = prepared(type("All", (TailNet,), {"inputs": BATCH_FIELDS}), **settings)[1].dataset
    assert set(BATCH_FIELDS) <= set(dataset[:3].columns)
    for name in set(FEATURES) - {"subcategory", "abstract", "entities"}:  # the made-up data has none
        assert len(article_feature(dataset, name)) == dataset.item_num
    assert article_feature(dataset, "title").max() == dataset.num("title") - 1
    with pytest.raises(InputError, match="Did you mean 'title'"):
        article_feature(dataset, "titles")
    for inputs, message in [
        (("reading_times",), "Did you mean 'reading_time_list'"),
        ("request_time", "must be a tuple"),
        (("like_list",), "needs like_seconds"),
    ]:
        with pytest.raises(InputError, match=message):
            prepared(type("Slip", (TailNet,), {"inputs": inputs}), **small)
