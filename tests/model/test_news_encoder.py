"""What the news encoder reads, in training and in serving."""

import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch

from recbole_newsfb import Recommender
from recbole_newsfb.benchmark.advice import advice
from recbole_newsfb.errors import InputError
from recbole_newsfb.fastpath.kernels import QuickKernels
from recbole_newsfb.host.run import configure, run
from tests.articles import NARROW, WORDS, by_topic, write_site
from tests.support import prepared

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
WORD_VECTORS = {word: [place // 8, place % 8, 1] for place, word in enumerate([*WORDS, "unused"])}


@pytest.fixture(scope="module")
def sites(tmp_path_factory):
    root = tmp_path_factory.mktemp("sites")
    lines = (" ".join(map(str, [word, *vector])) for word, vector in WORD_VECTORS.items())
    (root / "words.vec").write_text("\n".join(lines))
    write_site(root / "plain")
    write_site(root / "topics", by_topic)
    write_site(root / "noise", lambda topics: np.random.default_rng(0).normal(size=(len(topics), 8)))
    write_site(root / "words", word_vectors=root / "words.vec")
    return NARROW | {"data_path": str(root)}


def article_vectors(model, dataset, **settings):
    model = prepared(model, dataset, **settings)[0].model.eval()
    return model.item_vectors(torch.arange(1, model.n_items))


@pytest.mark.parametrize("name", ["NRMS", "NAML", "LSTUR", "NPA", "MINER", "CPRS", "CARFeedback", "TCAR"])
def test_a_datasets_vectors_are_read(name, sites):
    given = sites | {"use_similarity": False}
    assert not torch.allclose(article_vectors(name, "topics", **given), article_vectors(name, "noise", **given))


def test_they_are_read_on_recboles_own_splits_too(sites):
    ours, theirs = (prepared("NRMS", "topics", **sites, protocol=protocol) for protocol in ("news", "recbole"))
    ids = ["4", "11", "20"]
    found = [
        trainer.model.articles.content.vectors[train.dataset.token2id("item_id", ids)]
        for trainer, train, *_ in (ours, theirs)
    ]
    torch.testing.assert_close(*found)


def test_so_are_text_and_word_vectors(sites):
    given = sites | {"protocol": "recbole", "use_entities": True, "metrics": ["Hit", "ContentILD"]}
    trainer, train, *_ = prepared("NAML", "words", **given)
    encoder, dataset = trainer.model.articles, train.dataset
    assert list(encoder.views) == ["title", "abstract", "entities", "category", "subcategory"]
    listing = pd.read_csv(Path(sites["data_path"], "words", "words.item"), sep="\t", dtype=str).dropna().iloc[0]
    for field in ("title", "abstract"):
        words = encoder.views[field].words[dataset.token2id("item_id", listing["item_id:token"])]
        expected = [WORD_VECTORS[word] for word in listing[f"{field}:token_seq"].lower().split()]
        assert encoder.word_embedding(words[words > 0]).tolist() == expected


def test_carfeedback_changes_its_defaults_for_impressions_only_with_vectors(sites):
    given = sites | {"protocol": "impression"}
    losses = [
        configure(*who, given).loss_type
        for who in [("CARFeedback", "topics"), ("CARFeedback", "plain"), ("TCAR", "topics")]
    ]
    assert losses == ["NCE", None, None]


def test_without_use_vectors_nrms_is_the_papers(sites):
    given = sites | {"use_vectors": False}
    assert torch.equal(article_vectors("NRMS", "topics", **given), article_vectors("NRMS", "noise", **given))


def test_training_that_only_harms_is_not_chosen(sites):
    given = sites | {"protocol": "impression", "metrics": ["ImpressionAUC"]}
    untrained = run("NRMS", "topics", given | {"epochs": 0})
    spoilt = run("NRMS", "topics", given | {"learning_rate": 5.0, "train_batch_size": 64, "learner": "adagrad"})
    assert spoilt.chosen_epoch == 0
    assert spoilt.result["test"] == untrained.result["test"]
    runs = {"spoilt": spoilt, "as asked": untrained}
    rows = [SimpleNamespace(label=label, results={0: each.result}, comparisons={}) for label, each in runs.items()]
    (line,) = advice(SimpleNamespace(rows=rows))
    assert "untrained" in line and line.endswith(": spoilt.")


def test_words_start_from_pretrained_vectors(sites):
    trainer, train, _, _ = prepared("NAML", "words", **sites)
    table = dict(
        zip(train.dataset.catalogue.tokens("title"), trainer.model.articles.word_embedding.weight, strict=True)
    )
    known = table.keys() & WORD_VECTORS.keys()
    assert len(known) > 40 and "unused" not in table
    assert all(table[word].tolist() == WORD_VECTORS[word] for word in known)
    assert table["[UNK]"].any()
    with pytest.raises(InputError, match="word_size is 5, and the word vectors have 3"):
        prepared("NAML", "words", **sites, word_size=5)


def test_remembered_vectors_follow_the_weights(sites):
    news, items = prepared("NRMS", "plain", **sites)[0].model.articles.eval(), torch.arange(1, 30)
    with torch.no_grad():
        news(items[:9])
        before = news(items)
        news.word_embedding.weight *= 2
        after = news(items)
    assert not torch.allclose(before, after)
    torch.testing.assert_close(after, news(items))


def scores_of_twins(model, articles, **who):
    """Adds a copy of the first article for each of the changes, and scores them all."""
    session, articles = articles["id"][1:3], articles[3:]
    first = articles[(articles["abstract"] != "") & (articles["entities"] != "")].iloc[0]
    twin = first[["title", "abstract", "entities", "category", "subcategory"]].to_dict()
    changes = {"same": {}, "title": {"title": "frost gale"}, "abstract": {"abstract": "novel poet"}}
    changes |= {"entities": {"entities": "Q1" if twin["entities"] != "Q1" else "Q2"}}
    model.add_articles(pd.DataFrame([twin | change | {"article_id": name} for name, change in changes.items()]))
    listed = model.recommend(session, allow=[first["id"], *changes], **who)
    scores = listed.set_index("article_id")["score"]
    return {name for name in changes if scores[name] != pytest.approx(scores[first["id"]], abs=1e-6)}


@pytest.mark.parametrize(
    ("name", "dataset", "settings", "read"),
    [
        ("NAML", "plain", {"use_entities": True}, {"title", "abstract", "entities"}),
        ("NPA", "plain", {}, {"title"}),
        ("MINER", "words", {}, {"title", "abstract"}),
        ("ContentMean", "words", {}, {"title", "abstract"}),
    ],
)
def test_a_new_article_is_read_as_an_old_one(name, dataset, settings, read, sites):
    trainer = run(name, dataset, sites | settings | {"export_dir": "export"})
    articles = trainer.outcome.dataset.catalogue.table
    assert scores_of_twins(Recommender.load("export"), articles, reader="new") == read


@pytest.mark.parametrize("name", ["LSTUR", "NPA"])
def test_a_new_reader_is_served_as_an_unknown_one(name, sites):
    run(name, "plain", sites | {"export_dir": "export", "train_batch_size": 64, "learning_rate": 0.05})
    model = Recommender.load("export")
    new, unknown, known = (model.recommend(["11", "4"], reader=reader)["score"] for reader in ("new", None, "1"))
    assert new.equals(unknown) and not new.equals(known)


@pytest.fixture(scope="module")
def language_model(tmp_path_factory):
    """A folder with a real model's tokeniser and first layer."""
    transformers = pytest.importorskip("transformers")
    folder = tmp_path_factory.mktemp("language_model")
    try:
        transformers.AutoModel.from_pretrained(MODEL, num_hidden_layers=1).save_pretrained(folder)
        transformers.AutoTokenizer.from_pretrained(MODEL).save_pretrained(folder)
    except OSError as error:
        pytest.skip(f"the model cannot be fetched: {error}")
    return folder


def test_a_language_model_is_fine_tuned_and_its_export_stands_alone(language_model, sites):
    folder = shutil.copytree(language_model, "own")
    given = sites | {"language_model": str(folder), "valid_share": 0, "train_batch_size": 256, "export_dir": "export"}
    before = prepared("NRMS", "plain", **given)[0].model.articles.pretrained[0].network.state_dict()
    trainer = run("NRMS", "plain", given)
    after = trainer.model.articles.pretrained[0].network.state_dict()
    assert 0 < max((after[name] - before[name]).abs().max() for name in before) < 1e-4  # at its own, small rate
    shutil.rmtree(folder)
    assert scores_of_twins(Recommender.load("export"), trainer.outcome.dataset.catalogue.table) == {"title"}


def test_reading_again_for_the_backward_pass_keeps_the_gradients(language_model, sites, monkeypatch):
    source = prepared("NRMS", "plain", **sites, language_model=str(language_model))[0].model.articles.pretrained[0]

    def gradient():
        torch.manual_seed(0)
        with QuickKernels():
            loss = source.train()(torch.arange(1, 20))[:, :9].sum()
        return torch.autograd.grad(loss, source.network.embeddings.word_embeddings.weight)[0]

    found = gradient()
    monkeypatch.setattr("recbole_newsfb.model.layers.language_model.checkpoint", lambda read, *args, **_: read(*args))
    assert found.any() and torch.allclose(found, gradient(), atol=1e-6)


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ({"language_model": "."}, "language_model"),
        ({"language_model": MODEL, "protocol": "recbole"}, "own text"),
        ({"language_model": MODEL, "use_titles": False}, "no text"),
        ({"read_words": "sometimes"}, "read_words"),
    ],
)
def test_settings_that_cannot_work_are_refused(wrong, message, sites):
    with pytest.raises(InputError, match=message):
        prepared("NAML", "plain", **sites | {"use_abstracts": False} | wrong)


def test_abstracts_cannot_be_left_out_of_vectors_that_were_made_from_them(sites):
    given = sites | {"use_abstracts": False}
    with pytest.raises(InputError, match="made from them"):
        configure("NAML", "words", given)
    assert not configure("NAML", "words", given | {"use_vectors": False}).use_abstracts
    assert not configure("NAML", "topics", given).use_abstracts


def test_a_frozen_language_model_takes_the_place_of_the_words(sites):
    folder = Path(shutil.copytree(f"{sites['data_path']}/topics", "atomic_files/topics"))
    manifest = folder / "manifest.json"
    manifest.write_text(manifest.read_text().replace('"content": "logged"', '"content": "derived"'))
    for read_words in (None, True):
        model = prepared("NRMS", "topics", **NARROW, read_words=read_words)[0].model
        assert ("title" in model.articles.views) == bool(read_words)
