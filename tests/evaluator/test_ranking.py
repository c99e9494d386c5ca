import numpy as np
import pytest
import torch

from recbole_newsfb.errors import InputError
from recbole_newsfb.evaluator import scoring
from recbole_newsfb.evaluator.lists import top
from recbole_newsfb.host.run import run
from tests.support import prepared


@pytest.mark.parametrize("size", [7, 3000, 40_001])
def test_top_agrees_with_topk(size):
    scores = torch.randn(9, size, generator=torch.Generator().manual_seed(size))
    values, items = top(scores, 5)
    assert torch.equal(values, scores.topk(5).values)
    assert torch.equal(items, scores.topk(5).indices)


@pytest.mark.parametrize("model", ["Pop", "GRU4Rec", "CARFeedback"])
def test_ranks_agree_with_counting_over_the_models_own_scores(model, small):
    trainer = run(model, "small", small | {"metrics": ["Hit", "GAUC"]})
    dataset, hits = trainer.outcome.dataset, trainer.outcome.ranking.hits
    requests, read = dataset.requests, dataset.read(dataset.requests).padded()
    with torch.no_grad():
        scores = trainer.model.eval().full_sort_predict(dataset[:]).numpy()
    aucs = []
    for case, target in enumerate(requests.target):
        allowed = np.setdiff1d(np.flatnonzero(dataset.catalogue.available_at <= requests.time[case]), read[case])
        rank = (scores[case, allowed] >= scores[case, target]).sum() if target in allowed else 99
        assert np.flatnonzero(hits[case]).tolist() == [rank - 1] * int(rank <= 20)
        rivals = scores[case, allowed[allowed != target]]
        wins = (rivals < scores[case, target]).mean() + (rivals == scores[case, target]).mean() / 2
        aucs.append(wins * (target in allowed))
    assert trainer.result["test"]["gauc"] == pytest.approx(np.mean(aucs), abs=1e-3)


@pytest.mark.parametrize("settings", [{}, {"freshness": True}])
def test_a_large_catalogue_is_scored_in_blocks_with_the_same_lists(settings, small, monkeypatch):
    trainer, _, _, test = prepared("GRU4Rec", **small | settings)
    lists = []
    for scores in (1 << 21, 1):
        monkeypatch.setattr(scoring, "CPU_SCORES", scores)
        monkeypatch.setattr(scoring, "COLUMNS", 50)
        trainer.evaluate(test, load_best_model=False)
        lists.append(trainer.outcome.all.items)
    assert (lists[0] == lists[1]).mean() > 0.999  # rounding may swap two neighbours


def test_a_constant_score_hits_nothing_and_nan_is_an_error(small):
    trainer, _, _, test = prepared("Pop", **small)
    trainer.model.counts.fill_(1)
    assert trainer.evaluate(test, load_best_model=False)["hit@20"] == 0
    trainer.model.counts[3] = torch.nan
    with pytest.raises(InputError, match="NaN"):
        trainer.evaluate(test, load_best_model=False)


@pytest.mark.parametrize(("strength", "metric"), [("diversity", "ild@5"), ("long_tail", "tail@5")])
def test_a_strength_raises_its_metric(strength, metric, small):
    plain, tiny, some, full = (
        run("CAR", "small", small | {"topk": 5, strength: x}).result["test"] for x in (0, 1e-7, 0.3, 2)
    )
    assert tiny == plain
    assert plain[metric] < some[metric] <= full[metric]
    assert full[metric] > 0.99
