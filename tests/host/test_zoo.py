"""Every sequential, general and context-aware model of RecBole's does the same task."""

from collections import Counter
from functools import cache
from importlib.util import find_spec
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch
from recbole.data.interaction import Interaction

from recbole_newsfb.cli.newsfb import main
from recbole_newsfb.convert.simulate import write_demo
from recbole_newsfb.errors import InputError
from recbole_newsfb.host import install
from recbole_newsfb.host.run import configure, prepare, run, train_and_test

install()
from recbole_newsfb.host.listing import model_table  # noqa: E402

FAMILIES = ("sequential", "general", "context-aware")
CANNOT_RUN = {"GRU4RecKG", "KSR"} | (set() if find_spec("faiss") else {"NCL"})
ZOO = [row[0] for row in model_table() if row[1] == "RecBole" and row[2] in FAMILIES and row[0] not in CANNOT_RUN]
WITH_FEATURES = ["FDSA", "GRU4RecF", "S3Rec", "SASRecF"]


@pytest.fixture(scope="module")
def quick(tmp_path_factory):
    """Settings for `tiny`, and for `bare`: its clicks and nothing else."""
    folder = tmp_path_factory.mktemp("zoo")
    write_demo(folder / "tiny", sessions=200, articles=40)
    clicks = pd.read_csv(folder / "tiny" / "tiny.inter", sep="\t").iloc[:, :3]
    clicks.columns = ["session_id", "article_id", "time"]
    clicks.assign(time=clicks["time"] + 1.7e9).to_csv(folder / "clicks.csv", index=False)
    main(["convert", "log", str(folder / "clicks.csv"), "--name", "bare", "--out", str(folder)])
    return {"data_path": str(folder), "epochs": 1, "pretrain_epochs": 1, "MAX_ITEM_LIST_LENGTH": 6}


@pytest.fixture(scope="module")
def same_task(quick):
    @cache
    def of_pop(dataset, protocol):
        return run("Pop", dataset, {**quick, "protocol": protocol}).outcome

    def check(name, dataset, protocol, saved=False, **settings):
        settings |= quick | {"protocol": protocol, "checkpoint_dir": "saved"}
        trainer = train_and_test(configure(name, dataset, settings), saved)
        outcome, expected = trainer.outcome, of_pop(dataset, protocol)
        asked = [column for column in expected.cases if "@" not in column and column not in expected.metrics]
        asked = [column for column in asked if column not in ("rank", "auc", "mrr")]
        pd.testing.assert_frame_equal(outcome.cases[asked], expected.cases[asked])
        # Lists are equally full, so the candidates are as many.
        assert np.array_equal(outcome.all.items > 0, expected.all.items > 0)
        assert outcome.metrics.keys() - {"pooledlogloss"} == expected.metrics.keys()  # Pop gives no probabilities
        assert np.isfinite(list(outcome.metrics.values())).all()
        return trainer

    return check


@pytest.mark.parametrize("name", ZOO)
def test_next_click_and_the_same_figures_from_a_checkpoint(name, same_task, quick):
    trainer = same_task(name, "tiny", "news", saved=True)
    if name not in ("Random", "NNCF", "ADMMSLIM"):  # these draw to rank
        again, _, _, test = prepare(configure(name, "tiny", quick))
        assert again.evaluate(test, model_file=trainer.saved_model_file) == trainer.outcome.metrics


@pytest.mark.parametrize("name", ZOO)
def test_impressions(name, same_task):
    same_task(name, "tiny", "impression", catch_up=False)


@pytest.mark.parametrize("name", [name for name in ZOO if name not in WITH_FEATURES])
def test_live_on_clicks_alone(name, same_task):
    same_task(name, "bare", "news", track="live", update_period="12h", update_epochs=1, catch_up=False)


@pytest.mark.parametrize(
    ("name", "dataset", "cause"),
    [
        *[(name, "bare", "needs categories") for name in WITH_FEATURES],
        *[(name, "tiny", "needs a knowledge graph") for name in ("GRU4RecKG", "KSR", "KGAT")],
        ("KSR", "ml-100k", "ml-100k.ent"),
    ],
)
def test_says_what_is_missing(name, dataset, cause, quick):
    with pytest.raises(InputError, match=cause):
        run(name, dataset, quick)


def test_says_which_package_is_missing(quick, monkeypatch):
    monkeypatch.setattr("recbole_newsfb.host.needs.find_spec", lambda name: None)
    with pytest.raises(InputError, match="faiss"):
        configure("NCL", "tiny", quick)


def test_refuses_what_cannot_fit(quick, monkeypatch):
    run("Pop", "tiny", quick)  # loads the data, which needs memory too
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=10_000))
    with pytest.raises(InputError, match="EASE needs about"):
        run("EASE", "tiny", quick)


def test_pairs_per_user_keeps_the_commonest_once(quick):
    def pairs(limit):
        clicks = prepare(configure("BPR", "tiny", {**quick, "pairs_per_user": limit}))[1].dataset.inter_feat
        return Counter(zip(clicks["session_id"].tolist(), clicks["item_id"].tolist(), strict=True))

    every, kept = pairs(None), pairs(2)
    assert max(every.values()) > 1 == max(kept.values())
    for user in {user for user, _ in every}:
        counts, of_kept = (sorted(every[pair] for pair in some if pair[0] == user) for some in (every, kept))
        assert of_kept == counts[-2:]


@pytest.mark.parametrize("name", ["LightGCN", "DMF", "MultiVAE", "RecVAE"])
def test_a_live_test_leaves_no_trace(name, quick):
    trainer, train, valid, test = prepare(configure(name, "tiny", {**quick, "track": "live", "update_period": "12h"}))
    trainer.fit(train, valid, verbose=False, saved=False)
    with torch.no_grad():
        before = trainer.model.eval().full_sort_predict(test.dataset[:]).clone()
        trainer.evaluate(test, load_best_model=False)
        torch.testing.assert_close(trainer.model.eval().full_sort_predict(test.dataset[:]), before)


def test_bert4rec_sees_the_whole_session(quick):
    model = prepare(configure("BERT4Rec", "tiny", quick))[0].model.eval()
    lists = torch.tensor([[7, 0, 0, 0, 0, 0], [1, 2, 3, 4, 5, 0], [1, 2, 3, 4, 5, 6]])
    seen, mask = [], model.mask_token
    model.item_embedding.register_forward_pre_hook(lambda module, inputs: seen.append(inputs[0].tolist()))
    model.full_sort_predict(_batch(lists))
    assert seen[0] == [[7, mask, 0, 0, 0, 0], [1, 2, 3, 4, 5, mask], [2, 3, 4, 5, 6, mask]]
    model.masking.ft_ratio = 1  # always mask the last click, which must be the target
    masking, masked = model.masking, []
    model.masking = lambda *args: masked.append(masking(*args)) or masked[0]
    model.calculate_loss(_batch(lists))
    assert seen[1] == seen[0]
    assert masked[0][model.POS_ITEMS][:, -1].tolist() == [9, 9, 9]


def _batch(lists):
    return Interaction({"item_id_list": lists, "item_length": (lists > 0).sum(dim=1), "item_id": torch.full((3,), 9)})


def test_newsfb_models_lists_theirs_and_ours(capsys):
    main(["models"])
    rows = {line.split()[0]: line.split()[1:] for line in capsys.readouterr().out.splitlines()}
    assert rows["SASRecF"] == ["RecBole", "sequential", "yes", "categories"]
    assert rows["FM"] == ["RecBole", "context-aware", "no"]
    assert rows["CARFeedback"][:3] == ["newsfb", "sequential", "yes"]
    assert len(ZOO) >= 75
