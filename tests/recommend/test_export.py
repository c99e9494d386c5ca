import json
import pickle
import shutil
import sys
from pathlib import Path

import pandas as pd
import pytest

from recbole_newsfb import Recommender
from recbole_newsfb.errors import InputError
from recbole_newsfb.host.run import configure, prepare, run
from recbole_newsfb.trainer.export import FILES, INDEX

OWN_MODEL = """
from recbole_newsfb.model.general_recommender.pop import Pop


class {name}(Pop):
    def __init__(self, config, dataset):
        super().__init__(config, dataset)
        {line}
"""


@pytest.fixture
def copy(exported):
    return Path(shutil.copytree(exported("RecentPop", track="live")[1], "copy"))


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_it_loads_without_the_data_or_pickle(data_path, monkeypatch):
    shutil.copytree(data_path, "data")
    run("GRU4Rec", "small", {"data_path": "data", "epochs": 1, "export_dir": "saved/model"})
    shutil.rmtree("data")
    for name in ("load", "loads", "Unpickler"):
        monkeypatch.setattr(pickle, name, None)
    assert len(Recommender.load("saved/model").recommend(["11"])) == 10


@pytest.mark.parametrize("name", [INDEX, *FILES])
def test_damage_is_named(copy, name):
    data = (copy / name).read_bytes()
    for damaged in (data[: len(data) // 2], b"", b"[]", bytes([data[0] ^ 1]) + data[1:]):
        (copy / name).write_bytes(damaged)
        with pytest.raises(InputError, match=f"{name} is damaged"):
            Recommender.load(copy)
    (copy / name).unlink()
    with pytest.raises(InputError, match=name):
        Recommender.load(copy)


def test_a_newer_format_is_refused(copy):
    (copy / INDEX).write_text(json.dumps({"format_version": 3}))
    with pytest.raises(InputError, match="format 3.*Upgrade"):
        Recommender.load(copy)


def test_a_failed_save_leaves_the_old_export(copy, monkeypatch):
    model, before = Recommender.load(copy), contents(copy)

    def full_disk(descriptor):
        raise OSError("No space left on device")

    monkeypatch.setattr("os.fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        model.save(copy)
    assert contents(copy) == before
    assert sorted(path.name for path in Path().iterdir()) == [".copy.lock", "copy"]


def test_only_an_export_is_replaced(copy):
    model = Recommender.load(copy)
    model.save(copy)
    (copy / "notes.txt").write_text("mine")
    for target in (copy, copy / "notes.txt", "."):
        with pytest.raises(InputError, match="would be lost"):
            model.save(target)
    assert (copy / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize(
    ("model", "settings", "message"),
    [
        ("BPR", {}, "does not read sessions"),
        ("Greedy", {"model_dir": "models"}, "needs its training data"),
        ("GRU4Rec", {"export_dir": "models"}, "greedy.py would be lost"),
        ("GRU4Rec", {"result_file": "out/result.json"}, "also hold result_file"),
    ],
)
def test_refusals_come_before_training(small, model, settings, message):
    Path("models").mkdir()
    Path("models/greedy.py").write_text(OWN_MODEL.format(name="Greedy", line="self.examples = dataset.inter_feat"))
    trainer, train, valid, _ = prepare(configure(model, "small", small | {"export_dir": "out"} | settings))
    with pytest.raises(InputError, match=message):
        trainer.fit(train, valid)
    assert trainer.epochs_done == 0


def test_an_export_never_says_where_code_is(small, monkeypatch):
    Path("unpop.py").write_text(OWN_MODEL.format(name="UnPop", line="self.counts = -self.counts"))
    run("UnPop", "small", small | {"model_dir": ".", "export_dir": "out", "protocol": "news"})
    monkeypatch.delitem(sys.modules, "recbole.model.general_recommender.unpop")
    with pytest.raises(InputError, match="no model 'UnPop'"):
        Recommender.load("out")
    assert Recommender.load("out", model_dir=".").recommend(["11"])["score"].max() <= 0


def test_an_export_at_the_end_is_one_at_the_cut_that_has_observed_the_test_period(small):
    for at in ("cut", "end"):
        dataset = run("RecentPop", "small", small | {"export_dir": at, "export_at": at}).outcome.dataset
    later = dataset.fold.stream(dataset.fold.period.cut, dataset.fold.period.end + 3_600_000)
    ids, early, late = dataset.id2token("item_id", later.item), Recommender.load("cut"), Recommender.load("end")
    assert early.latest < late.latest
    early.observe(pd.DataFrame({"session_id": later.session, "article_id": ids, "time": later.time}))
    assert early.latest == late.latest
    assert early.recommend(ids[:1]).equals(late.recommend(ids[:1]))
