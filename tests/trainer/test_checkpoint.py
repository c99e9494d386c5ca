"""A checkpoint knows its articles, data and model, and training goes on from it properly."""

import json
import sys
from pathlib import Path

import pandas as pd
import pytest
import torch

from recbole_newsfb.cli.run_recbole import main
from recbole_newsfb.errors import InputError
from recbole_newsfb.host import install
from recbole_newsfb.units import HOUR
from tests.ring import ARTICLES, HEADER, QUICK, START, convert, ring, write
from tests.support import prepared

install()
from recbole_newsfb.host.build import build_trainer, load_data_and_model  # noqa: E402

SETTINGS = QUICK | {"checkpoint_dir": "saved", "stopping_step": 50}


def trained(model="GRU4Rec", **settings):
    trainer, train, valid, test = prepared(model, "d", **SETTINGS | settings)
    trainer.fit(train, valid, verbose=False)
    trainer.evaluate(test)
    return trainer


def scores(model, dataset):
    """For one session, by raw id."""
    from recbole.data.interaction import Interaction

    known = [f"a{k}" for k in range(ARTICLES)]
    batch = {"item_id_list": torch.tensor([[*dataset.token2id("item_id", known[3:5]), 0, 0, 0]])}
    batch |= {"item_length": torch.tensor([2]), "request_time": torch.tensor([(START + 10**6) * 1000])}
    batch[dataset.uid_field] = batch["item_id_list"][:, 1]
    with torch.no_grad():
        return model.eval().full_sort_predict(Interaction(batch)).view(-1)[dataset.token2id("item_id", known)]


@pytest.mark.parametrize("more", [{"catch_up": False}, {}, {"protocol": "recbole"}], ids=str)
def test_worse_epochs_never_replace_the_best(more):
    convert(ring())
    more = more | {"metrics": ["MRR"], "topk": 10}
    first = trained(**more)
    for epochs in (8, 5):  # with epochs left to train, and with none
        second = trained(**more, epochs=epochs, resume=first.saved_model_file, learning_rate=5.0)
        assert second.saved_model_file == first.saved_model_file
        assert len(second.seconds["epochs"]) == epochs - second.start_epoch < epochs
        assert second.result["valid"] == first.result["valid"] and second.result["test"] == first.result["test"]
        _, model, dataset, *_ = load_data_and_model(first.saved_model_file)
        assert torch.equal(scores(model, dataset), scores(first.model, dataset))


def test_an_exported_run_learns_alike_once_it_is_loaded_or_resumed():
    """For an export, freshness expects no live updates. And hand-written files take a protocol for it."""
    write("inter", HEADER, ring())
    first = trained(epochs=1, export_dir="export")
    assert trained(epochs=1, resume=first.saved_model_file).config.protocol == "news"

    first = trained(epochs=1, export_dir="export", track="live", freshness=True, update_period="3h")
    times = first.outcome.dataset.requests.time
    loaders = [
        load_data_and_model(first.saved_model_file)[3],
        prepared("GRU4Rec", "d", resume=first.saved_model_file)[1],
    ]
    for loader in loaders:
        assert (times - loader.known_until(times)).max() > 3.5 * HOUR


def test_testing_a_loaded_checkpoint_writes_over_no_results():
    convert(ring())
    first = trained(epochs=1, result_file="result.json", export_dir="export")
    files = [Path("result.json"), Path("export/model.json")]
    before = [path.read_bytes() for path in files]
    config, model, *_, test = load_data_and_model(first.saved_model_file)
    assert build_trainer(config, model).evaluate(test, load_best_model=False) == first.result["test"]
    assert [path.read_bytes() for path in files] == before


def test_without_validation_the_last_epoch_stands():
    convert(ring())
    first = trained(epochs=1, learning_rate=0.003, valid_share=0)
    second = trained(resume=first.saved_model_file, valid_share=0)
    assert second.result["epoch"] == 5 and second.result["test"]["hit@1"] > 0.8 > first.result["test"]["hit@1"]


def test_the_command_resumes_with_the_checkpoints_settings_and_gains():
    convert(ring())
    first = trained(epochs=1, learning_rate=0.003)
    main([f"--resume={first.saved_model_file}", "--epochs=6", "--learning_rate=0.03", "--result_file=result.json"])
    result = json.loads(Path("result.json").read_text())
    assert (result["model"], result["settings"]["hidden_size"], len(result["seconds"]["epochs"])) == ("GRU4Rec", 16, 5)
    assert result["test"]["hit@1"] > 0.9 > first.result["test"]["hit@1"]


def articles(new, reverse=False):
    """All are published within a minute, so that their order changes their numbers and not their ages."""
    ids = [f"a{k}" for k in range(ARTICLES + 2 * new)]
    titles = [f"story{k} of kind{k % 3}" for k in range(len(ids))]
    table = pd.DataFrame({"article_id": ids, "category": [f"c{k % 5}" for k in range(len(ids))], "title": titles})
    return table.assign(published=START - 30 + table.index * (-1 if reverse else 1) / 10)


@pytest.mark.parametrize(
    ("model", "settings"),
    [
        ("GRU4Rec", {"hidden_size": ARTICLES + 1, "embedding_size": ARTICLES + 1}),  # as many as there are items
        ("GRU4Rec", {"freshness": True}),
        ("GRU4RecF", {}),
        ("CARFeedback", {}),
        ("NRMS", {}),
        ("BPR", {}),
    ],
)
@pytest.mark.parametrize("new", [0, 1])
def test_scores_follow_their_articles_when_the_log_is_converted_again(model, settings, new):
    convert(ring(), articles(0))
    first = trained(model, **settings, epochs=1)
    expected = scores(first.model, first.config.training_data)
    convert(ring(), articles(new, reverse=True))
    _, loaded, dataset, *_ = load_data_and_model(first.saved_model_file)
    assert list(dataset.id2token("item_id", [1, 2, 3])) != list(
        first.config.training_data.id2token("item_id", [1, 2, 3])
    )
    torch.testing.assert_close(scores(loaded, dataset), expected)
    other, _, _, test = prepared(model, "d", **SETTINGS | settings)
    other.evaluate(test, model_file=first.saved_model_file)
    torch.testing.assert_close(scores(other.model, test.dataset), expected)


@pytest.mark.parametrize("model", ["GRU4Rec", "BERT4Rec"])
def test_recboles_own_split_follows_its_articles_too(model):
    write("inter", HEADER, ring())
    first = trained(model, epochs=0)
    expected = first.model.item_embedding.weight
    write("inter", HEADER, ring(seed=1, articles=ARTICLES + 3))
    _, loaded, dataset, *_ = load_data_and_model(first.saved_model_file)
    rows = dataset.token2id("item_id", first.config.training_data.field2id_token["item_id"]).tolist()
    assert torch.equal(loaded.item_embedding.weight[rows + [-1] * (model == "BERT4Rec")], expected)


@pytest.mark.parametrize("model", ["GRU4Rec", "CARFeedback"])
def test_training_goes_on_with_new_articles_and_leaves_the_old_checkpoint(model):
    convert(ring(), articles(0))
    first = trained(model)
    before = Path(first.saved_model_file).read_bytes()
    convert(ring() + ring(first=150, sessions=300, articles=ARTICLES + 2), articles(1))
    second = trained(model, resume=first.saved_model_file)
    assert second.result["candidates"] == ARTICLES + 2 and second.result["test"]["hit@1"] > 0.9
    assert Path(first.saved_model_file).read_bytes() == before
    _, loaded, dataset, *_ = load_data_and_model(second.saved_model_file)
    torch.testing.assert_close(scores(loaded, dataset), scores(second.model, dataset))


@pytest.mark.parametrize(
    ("model", "settings", "message"),
    [
        ("SASRec", {"n_heads": 4}, "trained with n_heads=2"),
        ("SASRec", {"MAX_ITEM_LIST_LENGTH": 9}, r"position_embedding.weight is \(5, 16\)"),
        ("SASRec", {"folds": 3}, "has learned the clicks up to"),
        ("SASRec", {"protocol": "recbole"}, "same protocol"),
        ("NARM", {}, "holds SASRec"),
    ],
)
def test_another_model_or_a_test_that_was_learned_is_refused(model, settings, message):
    convert(ring())
    path = trained("SASRec", epochs=0).saved_model_file
    trainer, _, _, test = prepared(model, "d", **SETTINGS | settings)
    with pytest.raises(InputError, match=message):
        trainer.evaluate(test, model_file=path)
    with pytest.raises(InputError, match=message):
        trainer.resume_checkpoint(path)


def test_another_random_split_is_refused():
    write("inter", HEADER, ring())
    path = trained("BPR", epochs=1).saved_model_file
    trainer, _, _, test = prepared("BPR", "d", **SETTINGS, seed=1)
    with pytest.raises(InputError, match="another random split"):
        trainer.evaluate(test, model_file=path)


def test_a_model_from_model_dir_loads_where_it_was_never_imported():
    convert(ring())
    Path("models").mkdir()
    Path("models/kept.py").write_text("from recbole.model.sequential_recommender import NARM\nclass Kept(NARM): ...\n")
    path = trained("Kept", model_dir="models", epochs=0).saved_model_file
    del sys.modules["newsfb_model_kept"]
    assert type(load_data_and_model(path)[1]).__name__ == "Kept"
    Path(path).write_bytes(Path(path).read_bytes()[:999])
    with pytest.raises(InputError, match="damaged"):
        load_data_and_model(path)
