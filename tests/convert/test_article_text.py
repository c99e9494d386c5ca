"""Abstracts and entities, from a table of articles to a model's features and to serving."""

import pandas as pd
import pytest

from recbole_newsfb import Recommender, from_frames
from recbole_newsfb.convert.tables import read_articles
from recbole_newsfb.host.run import run
from tests.recommend.newsroom import tidy_clicks
from tests.ring import ARTICLES, HEADER, ring, write
from tests.support import prepared


def spelt(catalogue, feature, article):
    row = catalogue.feature(feature)[catalogue.table["id"].tolist().index(article)]
    return [catalogue.tokens(feature)[number] for number in row if number]


@pytest.mark.parametrize(
    ("cell", "entities"),
    [
        (["São Paulo", "Oslo", "Oslo"], "São_Paulo Oslo"),
        ('["S\\u00e3o Paulo", "Smith, J."]', "São_Paulo Smith,_J."),
        ("['São Paulo', \"O'Hare\"]", "São_Paulo O'Hare"),
        ("Smith, J. | Oslo", "Smith,_J. Oslo"),
        ("{São Paulo,Oslo}", "São_Paulo Oslo"),
        ("São Paulo", "São_Paulo"),
        ("Q1 Q22", "Q1 Q22"),
    ],
)
def test_entities_in_many_spellings(cell, entities):
    table = read_articles(pd.DataFrame({"article_id": [1, 2], "entities": [cell, None]}))
    assert table["entities"].to_pylist() == [entities, None]


def test_they_reach_the_export_and_new_articles():
    articles = pd.DataFrame({"article_id": range(40), "title": "Storm", "abstract": 'No "ferry" today'})
    from_frames(tidy_clicks(), articles.assign(entities="North Sea|Oslo"), "site")
    run("Pop", "site", {"export_dir": "export", "metrics": ["Hit"]})
    model = Recommender.load("export")
    model.add_articles(pd.DataFrame({"article_id": ["new"], "abstract": "storm damage", "entities": "Bergen|Oslo"}))
    catalogue = model._served.articles.catalogue
    assert spelt(catalogue, "abstract", "3") == ["no", "ferry", "today"]
    assert spelt(catalogue, "entities", "3") == ["North_Sea", "Oslo"]
    assert spelt(catalogue, "abstract", "new") == ["storm", "[UNK]"]
    assert spelt(catalogue, "entities", "new") == ["Oslo"]


def test_a_hand_written_item_file_has_them_too():
    write("inter", HEADER, ring())
    rows = [(f"a{k}", "late,ferry,today", "North Sea,Oslo") for k in range(ARTICLES)]
    write("item", "item_id:token abstract:token_seq entities:token_seq", rows)
    settings = {"protocol": "news", "seq_separator": ",", "seq_len": {"abstract": 2}, "topk": 5}
    catalogue = prepared("Pop", "d", **settings)[1].dataset.catalogue
    assert spelt(catalogue, "abstract", "a1") == ["late", "ferry"]
    assert spelt(catalogue, "entities", "a1") == ["North_Sea", "Oslo"]
