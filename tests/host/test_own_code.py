"""Users' own models, trainers and datasets, written as RecBole's guide has them."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

import recbole_newsfb
from recbole_newsfb.data.dataset import NewsDataset
from recbole_newsfb.errors import InputError
from recbole_newsfb.host.run import configure, prepare, run

recbole_newsfb.register()
from recbole.data import create_dataset, data_preparation  # noqa: E402
from recbole.data.dataset import SequentialDataset  # noqa: E402
from recbole.model import general_recommender, sequential_recommender  # noqa: E402
from recbole.quick_start import run_recbole  # noqa: E402
from recbole.trainer import Trainer  # noqa: E402
from recbole.utils import get_model  # noqa: E402

PACKAGE = Path(recbole_newsfb.__file__).parent
NOTEBOOK = """
from recbole.model.sequential_recommender import GRU4Rec

class Mine(GRU4Rec):
    def __init__(self, config, dataset):
        super().__init__(config, dataset)
        self.flavour = config["flavour"]
"""
IMPORTS_FIRST = """
import sys
from recbole.config import Config
from recbole.data import create_dataset, data_preparation
from recbole.trainer import Trainer
from recbole.utils import get_model
import recbole_newsfb

stock = Config
recbole_newsfb.Recommender.load("export").recommend(["11"])
assert Config is stock and "recbole.quick_start" not in sys.modules, "loading an export has registered"
recbole_newsfb.register()
config = Config("Pop", "small", config_dict={"data_path": sys.argv.pop()})
train, valid, test = data_preparation(config, create_dataset(config))
trainer = Trainer(config, get_model("Pop")(config, train.dataset))
trainer.fit(train, valid)
print(trainer.evaluate(test)["hit@20"])
"""


class Counting(Trainer):
    def __init__(self, config, model, teacher=None):
        super().__init__(config, model)
        self.teacher, self.calls = teacher, 0

    def evaluate(self, *args, **options):
        self.calls += 1
        return super().evaluate(*args, **options)


@pytest.mark.parametrize("protocol", ["news", "impression", "recbole"])
def test_a_trainer_takes_its_own_argument_and_its_evaluate_runs(protocol, small):
    settings = small | {"protocol": protocol, "MAX_ITEM_LIST_LENGTH": 5}
    usual, train, valid, test = prepare(configure("GRU4Rec", "small", settings))
    mine = Counting(usual.config, usual.model, teacher="another model")
    mine.fit(train, valid, verbose=False, saved=False)
    figures = mine.evaluate(test, load_best_model=False)
    assert (type(mine), mine.teacher, mine.calls) == (Counting, "another model", 2)
    assert figures == run("GRU4Rec", "small", settings).result["test"]


def test_a_trainers_own_loop_over_batches_also_catches_up(small):
    class OwnLoop(Trainer):
        def _train_epoch(self, train_data, epoch_idx, loss_func=None, show_progress=False):
            sizes.append(len(train_data.dataset))
            return 0.0

    sizes = []
    usual, train, valid, _ = prepare(configure("GRU4Rec", "small", small))
    OwnLoop(usual.config, usual.model).fit(train, valid, verbose=False, saved=False)
    assert sizes[0] == len(train.dataset) < sizes[-1]


def test_a_step_that_a_protocol_never_calls_is_refused(small):
    usual, *_ = prepare(configure("Pop", "small", small))
    with pytest.raises(InputError, match="never calls Mine._full_sort_batch_eval"):
        type("Mine", (Trainer,), {"_full_sort_batch_eval": None})(usual.config, usual.model)


def test_a_model_from_a_notebook_trains_with_its_own_keys(small):
    cell = {"__name__": "a notebook"}
    exec(NOTEBOOK, cell)
    trainer = run(cell["Mine"], "small", small | {"flavour": "mint"})
    assert (type(trainer.model), trainer.model.flavour) == (cell["Mine"], "mint")
    assert (
        run_recbole(cell["Mine"], "small", config_dict=dict(small), saved=False)["test_result"]
        == trainer.result["test"]
    )
    with pytest.raises(InputError, match="Did you mean 'epochs'"):
        configure(cell["Mine"], "small", small | {"epoch": 2})


@pytest.mark.parametrize("base", ["BERT4Rec", "S3Rec", "RecVAE"])
def test_an_empty_subclass_is_its_base(base, small):
    family = "general" if hasattr(general_recommender, base) else "sequential"
    Path("mine.py").write_text(f"from recbole.model.{family}_recommender import {base}\nclass Mine({base}): ...")
    settings = small | {"MAX_ITEM_LIST_LENGTH": 5, "pretrain_epochs": 1, "catch_up": False, "fast_path": False}
    assert (
        run("Mine", "small", settings | {"model_dir": "."}).result["test"]
        == run(base, "small", settings).result["test"]
    )


def test_a_subclass_made_before_register_is_refused(small):
    early = type("Early", (sequential_recommender.BERT4Rec.__base__,), {})
    with pytest.raises(InputError, match=r"Call recbole_newsfb.register\(\) before"):
        configure(early, "small", small)


def test_a_dataset_is_of_the_class_asked_for(small, monkeypatch):
    class Ours(NewsDataset): ...

    class Theirs(SequentialDataset): ...

    config = configure("GRU4Rec", "small", small)
    assert type(data_preparation(config, Ours(config))[0].dataset) is Ours
    with pytest.raises(InputError, match="cannot split a Theirs. Subclass"):
        data_preparation(config, Theirs(config))
    monkeypatch.setattr("recbole.data.dataset.GRU4RecDataset", Ours, raising=False)
    assert type(create_dataset(config)) is Ours


def test_a_wrapper_is_never_left_out(small):
    config = configure("STAMP", "small", small | {"tail_preference": True})
    dataset = data_preparation(config, create_dataset(config))[0].dataset
    with pytest.raises(InputError, match="build_model"):
        Trainer(config, get_model("STAMP")(config, dataset))
    assert type(Trainer(config, recbole_newsfb.build_model(config, dataset)).model.base) is get_model("STAMP")


def test_a_script_may_import_recbole_first_and_an_export_does_not_register(small):
    expected = run("Pop", "small", small | {"export_dir": "export"}).result["test"]["hit@20"]
    done = subprocess.run([sys.executable, "-c", IMPORTS_FIRST, small["data_path"]], capture_output=True, text=True)
    assert done.stdout.split() == [str(expected)], done.stderr


@pytest.mark.parametrize("wanted", [False, True])
def test_tensorboard_writes_only_if_wanted(wanted, small):
    run_recbole("Pop", "small", config_dict=small | {"log_tensorboard": wanted})
    assert Path("log_tensorboard").exists() == wanted


def test_no_source_file_uses_mocks_frames_or_new():
    tricks = re.compile(r"unittest\.mock|_getframe|currentframe|inspect\.stack|__new__")
    assert not [path for path in PACKAGE.rglob("*.py") if tricks.search(path.read_text(encoding="utf-8"))]
