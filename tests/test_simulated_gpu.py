"""Tensors stay on the right devices through training, ranking, export and serving. No real GPU takes part."""

import os

import pytest
import torch

from recbole_newsfb import Recommender
from recbole_newsfb.evaluator.lists import top
from recbole_newsfb.host import install
from recbole_newsfb.host.run import configure, run, train_and_test
from recbole_newsfb.trainer.snapshot import can_serve
from tests.simulated_gpu import GPU, PlacementError, SimulatedGPU
from tests.support import OUR_MODELS, narrow

install()
from recbole_newsfb.host.build import load_data_and_model  # noqa: E402
from recbole_newsfb.model.sequential_recommender.tailnet import TailNet  # noqa: E402

COMMON = ["GRU4Rec", "SASRec", "NARM", "STAMP", "SRGNN", "BERT4Rec", "DIN"]
COMMON += ["BPR", "LightGCN", "ItemKNN", "MultiVAE", "DeepFM"]
MODELS = [*OUR_MODELS, *COMMON, *os.environ.get("MORE_MODELS", "").split()]
LIVE = {"track": "live", "update_period": "12h", "update_epochs": 1}

pytestmark = pytest.mark.filterwarnings("ignore:.*(cuDNN|CUDA)")


@pytest.fixture(autouse=True)
def gpu(monkeypatch):
    monkeypatch.setattr("recbole_newsfb.host.config.NewsConfig._gpus", lambda config: [0])
    monkeypatch.setattr("torch.cuda.set_device", lambda device: None)
    with SimulatedGPU():
        yield


@pytest.fixture
def quick(small):
    return small | {"MAX_ITEM_LIST_LENGTH": 5, "checkpoint_dir": "saved", "sample_cases": 20}


@pytest.mark.parametrize("name", MODELS)
def test_from_training_to_serving(name, quick):
    config = configure(name, "tiny", quick | narrow(name) | LIVE)
    config.export_dir = "export" if can_serve(config.model_class) else None
    trainer = train_and_test(config, saved=True)
    assert config.device == GPU and all(weight.is_cuda for weight in trainer.model.parameters())
    assert trainer.result["cases"] == 20
    if config.export_dir:
        assert len(Recommender.load("export").recommend(["11"], k=3)) == 3


@pytest.mark.parametrize("name", MODELS)
def test_impressions(name, quick):
    settings = quick | narrow(name) | {"protocol": "impression", "valid_share": 0}
    assert 0 < run(name, "tiny", settings).result["test"]["impressionauc"] < 1


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("GRU4Rec", LIVE | {"freshness": True}),
        ("GRU4Rec", {"softmax": "full", "diversity": 0.5, "long_tail": 0.5, "cases_file": "cases.csv"}),
        ("GRU4Rec", {"fast_path": False, "metrics": ["Hit", "GAUC"]}),
        ("STAMP", {"tail_preference": True, "tail_proportion": True, "learner": "muon", "softmax": "sampled"}),
        ("DUMN", {"freshness": True}),
        ("CARTrend", {}),
        ("CARFeedback", {"protocol": "recbole", "sample_cases": None}),
    ],
)
def test_other_settings(name, settings, quick, monkeypatch):
    # Otherwise only a large model would be offered the CPU's kernels.
    for least in ("products.LEAST_PRODUCT", "kernels.LEAST_TABLE", "kernels.LEAST_TANH"):
        monkeypatch.setattr(f"recbole_newsfb.fastpath.{least}", 0)
    assert run(name, "tiny", quick | narrow(name) | settings).result["test"]


def test_the_top_of_a_large_catalogue():
    assert top(torch.arange(3000.0, device=GPU)[None], 2)[1].tolist() == [[2999, 2998]]


def test_a_checkpoint_resumes_and_also_loads_where_there_is_no_gpu(quick, monkeypatch):
    first = train_and_test(configure("GRU4Rec", "tiny", quick), saved=True)
    for gpus in (0, 1):
        monkeypatch.setattr("torch.cuda.device_count", lambda gpus=gpus: gpus)
        assert load_data_and_model(first.saved_model_file)[1].item_embedding.weight.is_cuda == bool(gpus)
    again = run("GRU4Rec", "tiny", quick | {"resume": first.saved_model_file, "epochs": 2})
    assert len(again.result["seconds"]["epochs"]) == 1


@pytest.mark.parametrize(
    "fault",
    [
        lambda query: query + torch.ones(query.shape[1]),
        lambda query: torch.ones(9)[query.argmax(dim=1) % 9],
        lambda query: query.detach().numpy(),
        lambda query: query.tensor_split(query.new_ones(1, dtype=torch.long)),
        lambda query: torch.zeros(()).add_(query.sum()),
    ],
)
def test_a_planted_fault_is_found(fault, quick):
    class Faulty(TailNet):
        def encode(self, interaction):
            query = super().encode(interaction)
            fault(query)
            return query

    with pytest.raises(PlacementError):
        run(Faulty, "tiny", quick)
