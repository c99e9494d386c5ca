"""`run`, the table of cases, and RecBole's own tools for looking at a model."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

import recbole_newsfb
from recbole_newsfb.errors import InputError
from tests.ring import HEADER, QUICK, convert, ring, write
from tests.support import names, prepared


@pytest.mark.parametrize("converted", [True, False])
def test_the_cases_are_in_raw_ids_and_give_the_figures(converted):
    convert(ring()) if converted else write("inter", HEADER, ring())
    result = recbole_newsfb.run("Pop", "d", topk=5, metric_decimal_place=9, cases_file="cases.parquet")
    cases = result.cases
    assert list(cases) == ["session_id", "time", "read", "target", "rank", "listed"]
    *earlier, (session, target, _) = ring()[-4:]
    last = cases.iloc[-1]
    assert (last.session_id, last.read, last.target) == (session, [item for _, item, _ in earlier], target)
    assert last.time == pd.Timestamp(earlier[-1][2], unit="s", tz="UTC")
    assert 0 < result.test["hit@5"] == pytest.approx((cases["rank"] <= 5).mean())
    assert result.test["mrr@5"] == pytest.approx((1 / cases["rank"]).fillna(0).mean())
    assert all(case.target in case.listed[: int(case.rank)] for case in cases.dropna().itertuples())
    assert [list(ids) for ids in pd.read_parquet("cases.parquet")["listed"]] == cases["listed"].tolist()
    assert "Pop on d, protocol news" in repr(result)
    assert {path.name for path in Path().iterdir()} == {"atomic_files", "cases.parquet"}


def test_an_impressions_case_has_its_best_ranked_click(small):
    Path("mine.yaml").write_text("topk: 3\nprotocol: impression")
    result = recbole_newsfb.run("Pop", "small", "mine.yaml", topk=5, cases_file="cases.csv", **small)
    hits = pd.read_csv("cases.csv", dtype={"target": str}).dropna(subset="rank")
    assert len(result.cases) == result.details["cases"]
    assert len(hits) == result.trainer.outcome.cases["hit@5"].sum()
    assert all(json.loads(case.listed)[int(case.rank) - 1] == case.target for case in hits.itertuples())
    with pytest.raises(InputError, match="Pop has no setting 'n_heads'"):
        recbole_newsfb.run("Pop", "small", n_heads=2, **small)


@pytest.mark.parametrize("model", ["GRU4Rec", "BPR"])
def test_full_sort_topk_gives_a_sessions_lists(model):
    convert(ring())
    result = recbole_newsfb.run(model, "d", epochs=1, topk=3)
    from recbole.utils.case_study import full_sort_topk

    test = prepared(model, "d", topk=3)[3]
    users = test.dataset.token2id(test.dataset.uid_field, ["s149", "s147"])
    assert list(test.dataset.id2token(test.dataset.uid_field, users)) == ["s149", "s147"]
    expected = result.cases.set_index("session_id").loc[["s149", "s147"], "listed"]
    assert names(test.dataset, full_sort_topk(users, result.model, test, 3)[1]) == expected.tolist()
    with pytest.raises(InputError, match="token2id"):
        full_sort_topk([1], result.model, test, 3)


@pytest.mark.parametrize("model", ["CARFeedback", "DUMN", "Markov"])
def test_a_batch_of_ids_alone_is_scored(model):
    from recbole.data.interaction import Interaction

    convert(ring())
    trainer, train, valid, _ = prepared(model, "d", **QUICK | {"epochs": 8, "stopping_step": 8})
    trainer.fit(train, valid, verbose=False, saved=False)
    items = torch.tensor([[*train.dataset.token2id("item_id", ["a7", "a8"]), 0]])
    batch = Interaction({"item_id_list": items, "item_length": torch.tensor([2])})
    scores = trainer.model.eval().full_sort_predict(batch).scatter(1, items, -torch.inf)
    assert names(train.dataset, scores.argmax(dim=1)) == ["a9"]


def test_a_batch_of_ids_and_a_time_scores_as_the_loaders_does(small):
    """After one click, whose time is the request's."""
    from recbole.data.interaction import Interaction

    trainer, train, valid, test = prepared("CARFeedback", **small, use_reading_time=False, use_context=False)
    trainer.fit(train, valid, verbose=False, saved=False)
    whole = test.dataset.gather(test.dataset.requests[test.dataset.requests.length == 1])
    bare = Interaction({name: whole[name] for name in ("item_id_list", "item_length", "request_time")})
    assert torch.equal(trainer.model.eval().full_sort_predict(bare), trainer.model.full_sort_predict(whole))


def test_numpys_numbers_are_settings_and_a_path_or_a_frame_is_no_dataset():
    convert(ring())
    assert recbole_newsfb.run("Pop", "d", topk=np.int64(2), seed=np.int64(3)).details["seed"] == 3
    for arguments, message in [
        ([pd.DataFrame(ring())], "from_frames makes one"),
        (["atomic_files/d"], "Give d, with data_path atomic_files"),
        (["d", {"topk": 2}], "as keywords"),
    ]:
        with pytest.raises(InputError, match=message):
            recbole_newsfb.run("Pop", *arguments)
