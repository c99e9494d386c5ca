from pathlib import Path

import optuna
import pytest
import yaml
from recbole.quick_start import objective_function
from recbole.trainer import HyperTuning

from recbole_newsfb.benchmark.plan import make_plans
from recbole_newsfb.benchmark.spec import read_spec
from recbole_newsfb.benchmark.tuning import _suggest
from recbole_newsfb.errors import InputError
from recbole_newsfb.trainer.protocol import ProtocolTrainer


@pytest.fixture
def search(write):
    return lambda **content: make_plans(read_spec(write(**{"models": ["STAMP"], **content}), {}))[0].search


def test_trials_see_only_the_first_folds_validation_and_the_best_is_tested(bench, monkeypatch):
    seen, evaluate = [], ProtocolTrainer.evaluate

    def spy(trainer, data, *args, **options):
        tested = data.dataset.requests.time.max() >= data.dataset.fold.period.cut
        seen.append((bool(tested), trainer.config["catch_up"], trainer.config["fold"]))
        return evaluate(trainer, data, *args, **options)

    monkeypatch.setattr(ProtocolTrainer, "evaluate", spy)
    table = bench(models=["STAMP"], tune=5, folds=2, epochs=2, search={"learning_rate": [1e30, 0.0, 0.05]})
    assert [each.trial for each in bench.executed] == [True] * 3 + [False] * 2
    assert {step for step in seen if not step[1]} == {(False, False, 1)}
    assert table.loc["STAMP", "tuned"] == "learning_rate=0.05"
    assert [each.settings["learning_rate"] for each in bench.executed[3:]] == [0.05, 0.05]


def test_a_search_closes_in_and_replays_the_same(search):
    found = search(tune=20, search={"learning_rate": {"low": 1e-4, "high": 1.0, "log": True}})
    result_of = lambda run: {"score": -abs(run.config["learning_rate"] - 0.01)}  # noqa: E731
    trials = found.trials(result_of)
    assert len(trials) == 20 and trials == found.trials(result_of)
    assert 0.005 < found.best(trials).values["learning_rate"] < 0.02
    assert found.trials(lambda run: None) is None
    with pytest.raises(InputError, match="every trial"):
        found.best(found.trials(lambda run: {"score": None}))


def test_rounds_hold_the_trials_of_one_at_a_time(search):
    space = {"learning_rate": {"low": 1e-4, "high": 1.0, "log": True}, "embedding_size": [8, 16]}
    result_of = lambda run: {"score": -abs(run.settings["learning_rate"] - 0.01)}  # noqa: E731
    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=0, n_startup_trials=3))
    expected = []
    for _ in range(6):
        asked = study.ask()
        expected.append({key: _suggest(asked, key, choices) for key, choices in space.items()})
        study.tell(asked, -abs(expected[-1]["learning_rate"] - 0.01))
    assert [trial.values for trial in search(tune=6, search=space).trials(result_of)] == expected


def test_what_needs_no_earlier_score_is_one_round(search):
    def sizes(**content):
        return [len(batch) for batch in search(**content).rounds()]

    assert sizes(tune=6) == [4, 1, 1]
    assert sizes(tune={"trials": 9, "at_once": 3}) == [4, 3, 2]
    assert sizes(tune=9, search={"embedding_size": [4, 8, 16, 32, 64]}) == [5]
    assert sizes(tune=1) == [1]


def test_a_smaller_loss_is_better(search):
    options = {"protocol": "impression", "metrics": ["PooledLogLoss"], "models": ["FM"]}
    found = search(tune=3, search={"embedding_size": [16, 8, 32]}, **options)
    assert found.best(found.trials(lambda run: {"score": run.config["embedding_size"]})).values == {"embedding_size": 8}


def test_shipped_ranges_start_from_the_defaults_and_keep_what_the_user_fixed(search):
    found = search(tune={"trials": 3, "epochs": 7}, embedding_size=8)
    trials = found.trials(lambda run: {"score": run.config["epochs"]})
    assert [list(trial.values) for trial in trials] == [[], ["learning_rate"], ["learning_rate"]]
    assert (found.best(trials).values, trials[0].score) == ({}, 7)
    assert search(tune=3, models=["Pop"]) is None and search(tune=0) is None


@pytest.mark.parametrize("algo", ["exhaustive", "bayes"])
def test_recboles_hypertuning_takes_our_models(small, algo):
    fixed = {"model": "CARFeedback", "dataset": "small", "log_tensorboard": False, "metrics": ["Hit"], **small}
    Path("fixed.yaml").write_text(yaml.safe_dump(fixed))
    Path("hyper.test").write_text("learning_rate choice [0.01,1e-3]\n")
    files = {"params_file": "hyper.test", "fixed_config_file_list": ["fixed.yaml"]}
    tuning = HyperTuning(objective_function, algo=algo, max_evals=2, **files)
    tuning.run()
    tuning.export_result("hyper.result")
    assert len(tuning.score_list) == 2 and tuning.best_score == max(tuning.score_list)
    assert algo == "bayes" or set(tuning.params2result) == {"learning_rate:0.01", "learning_rate:0.001"}


def test_a_params_file_is_never_run():
    Path("hyper.test").write_text("learning_rate choice open('made','w')\n")
    with pytest.raises(InputError, match="Write a list"):
        HyperTuning(objective_function, params_file="hyper.test")
    assert not Path("made").exists()
