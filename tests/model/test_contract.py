"""What every model of ours must do."""

import copy
from pathlib import Path

import pytest
import torch

from recbole_newsfb.evaluator.scoring import Scorer
from recbole_newsfb.host.run import run
from tests.convert.fixtures import SOURCES
from tests.support import OUR_MODELS, narrow, prepared


@pytest.fixture(params=OUR_MODELS)
def name(request):
    return request.param


def test_scores_agree_with_each_other_and_survive_a_checkpoint(name, small):
    from recbole.quick_start import load_data_and_model

    trainer, train, valid, test = prepared(name, "tiny", **small)
    trainer.fit(train, valid, verbose=False)
    model, dataset = trainer.model.eval(), test.dataset
    batch = dataset[:12]
    with torch.no_grad():
        scores = model.full_sort_predict(copy.deepcopy(batch)).view(12, -1)
        assert scores.shape == (12, dataset.item_num)
        assert scores[:, 1:].isfinite().all()
        torch.testing.assert_close(model.predict(batch), scores[range(12), batch["item_id"]], atol=1e-4, rtol=1e-4)
        alone = model.full_sort_predict(dataset[[11]]).view(-1)
        torch.testing.assert_close(alone[1:], scores[11, 1:], atol=1e-4, rtol=1e-4)
        for rows, fast in Scorer(model, dataset).catalogue(dataset.gather(dataset.requests[:12])):
            torch.testing.assert_close(fast[:, 1:], scores[rows, 1:], atol=1e-4, rtol=1e-4)
        loaded = load_data_and_model(trainer.saved_model_file)[1].eval()
        torch.testing.assert_close(loaded.full_sort_predict(dataset[:12]).view(12, -1), scores)


def test_it_ranks_impressions_with_empty_sessions_and_repeats_itself(name, small):
    first, again = (run(name, "tiny", small | narrow(name) | {"protocol": "impression"}) for _ in range(2))
    assert (first.outcome.requests.length == 0).any()
    assert 0.2 < first.result["test"]["impressionauc"] < 1
    assert first.result["test"] == again.result["test"]


def test_it_runs_on_ml_100k(name):
    """On its first lines, to be quick. They hold users, items, ratings and times, and nothing else."""
    import recbole

    source = Path(recbole.__file__).parent / "dataset_example/ml-100k/ml-100k.inter"
    header, *lines = source.read_text().splitlines()
    Path("atomic_files/ml").mkdir(parents=True)
    Path("atomic_files/ml/ml.inter").write_text("\n".join([header, *lines[:1200]]))
    columns = {"inter": ["user_id", "item_id", "rating", "timestamp"]}
    settings = {"epochs": 1, "load_col": columns, "MAX_ITEM_LIST_LENGTH": 5, "threshold": {"rating": 4}}
    result = run(name, "ml", settings | narrow(name)).result
    assert result["cases"] > 20
    assert all(0 <= value <= 10 for value in result["test"].values())


@pytest.mark.parametrize("source", SOURCES)
def test_every_model_runs_on_a_converted_fixture(source, tmp_path):
    from recbole_newsfb.cli.newsfb import main

    (tmp_path / "raw").mkdir()
    main(["convert", source, str(SOURCES[source](tmp_path / "raw"))])
    settings = {"epochs": 1, "valid_share": 0, "MAX_ITEM_LIST_LENGTH": 5, "metrics": ["Hit"]}
    cases = {run(name, source, settings | narrow(name)).result["cases"] for name in OUR_MODELS}
    assert len(cases) == 1
