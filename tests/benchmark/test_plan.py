import shutil
from pathlib import Path

import pytest
import yaml

from recbole_newsfb.benchmark.plan import make_plans
from recbole_newsfb.benchmark.spec import read_spec
from recbole_newsfb.benchmark.tuning import RANGES
from recbole_newsfb.errors import InputError

ROOT = Path(__file__).parents[2]


@pytest.fixture
def plans(write):
    return lambda overrides=None, **content: make_plans(read_spec(write(**content), overrides or {}))


@pytest.mark.parametrize(
    "models",
    [
        "\n- GRU4Rec: {learning_rate: 1e-2}",
        "\n- GRU4Rec:\n    learning_rate: 0.01",
        "\n- GRU4Rec:\n  learning_rate: 0.01",
        "\n- {model: GRU4Rec, learning_rate: 0.01}",
        "\n- name: GRU4Rec\n  settings: {learning_rate: 0.01}",
        "\n  GRU4Rec: {learning_rate: 0.01}",
        "GRU4Rec\nlearning_rate: 0.01",
    ],
)
def test_spellings_of_a_model(models):
    Path("a.yaml").write_text(f"dataset: demo\nmodels: {models}\n")
    (entry,) = read_spec(Path("a.yaml"), {}).entries
    assert (entry.model, entry.label, entry.settings) == ("GRU4Rec", "GRU4Rec", {"learning_rate": 0.01})


def test_labels_tell_variants_apart(write):
    models = ["STAMP", {"STAMP": {"epochs": 2}}, {"mine": {"model": "STAMP"}}, {"model": "Pop", "name": "count"}]
    labels = [entry.label for entry in read_spec(write(models=models), {}).entries]
    assert labels == ["STAMP", "STAMP (epochs=2)", "mine", "count"]


def test_the_command_line_beats_the_model_which_beats_the_file(plans):
    models = ["STAMP", {"GRU4Rec": {"epochs": 2, "learning_rate": 0.5, "seed": 7}}]
    first, second = plans({"learning_rate": "0.1"}, models=models, epochs=3, seeds=2)
    assert [plan.base.config["epochs"] for plan in (first, second)] == [3, 2]
    assert second.base.config["learning_rate"] == 0.1
    assert (first.seeds, second.seeds) == ([2020, 2021], [7])


def test_folds_roll_under_news_and_counting_models_run_once(plans):
    (plan,) = plans(models=["Pop"], folds=3, seeds=[1, 2])
    assert (plan.folds, plan.base.config["folds"], len(plan.seeds)) == ([1, 2, 3], 3, 1)
    (plan,) = plans({"fold": "2"}, models=["Pop"], folds=3)
    assert (plan.folds, plan.base.config["folds"]) == ([2], 3)


def test_fewer_folds_leave_the_papers_periods_alone(plans, stand_ins):
    options = {"models": ["Pop"], "dataset": "globo", "data_path": stand_ins, "protocol": "paper"}
    (some,), (every,) = plans(folds=2, **options), plans(**options)
    assert (some.folds, every.folds) == ([1, 2], [1, 2, 3, 4])
    assert some.run(2, 1, {}).key == every.run(2, 1, {}).key
    with pytest.raises(InputError, match="no fold 5"):
        plans(folds=5, **options)


def test_plain_atomic_data_gives_all_models_one_task(plans):
    general, sequential = plans(models=["BPR", "GRU4Rec"], dataset="ml-100k", sample_cases=50)
    assert general.task == sequential.task and general.task["protocol"] == "news"
    general, sequential = plans(models=["BPR", "GRU4Rec"], dataset="ml-100k", protocol="recbole")
    assert general.task != sequential.task


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"models": []}, "no models"),
        ({"models": [{"SASRec": {"embedding_size": 32}}]}, "SASRec has no setting 'embedding_size'"),
        ({"models": [{"GRU4Rec": {"search": {"n_heads": [1, 2]}}}], "tune": 2}, "no setting 'n_heads'"),
        ({"models": ["Pop", "SASRek"]}, "Did you mean 'SASRec'"),
        ({"models": ["Pop", "Pop"]}, "listed twice"),
        ({"models": [{"STAMP": 3}]}, "cannot read"),
        ({"models": ["Pop", {"STAMP": {"learning_rat": 1}}]}, "model STAMP: There is no setting 'learning_rat'"),
        ({"models": [{"STAMP": {"tune": 3}}]}, "all models alike"),
        ({"model": "Pop"}, "Did you mean 'models'"),
        ({"dataset": None}, "no dataset"),
        ({"seeds": 2020}, "seeds cannot be"),
        ({"seeds": [1, -1]}, "seed cannot be"),
        ({"folds": 0}, "folds cannot be"),
        ({"result_file": "a.json"}, "single run"),
        ({"baselines": ["Stamp"]}, "Did you mean 'STAMP'"),
        ({"compare": ["hit@10"]}, "no model computes 'hit@10'"),
        ({"published": {"STAMP": {"hit@20": 0.1}}}, "published block"),
        ({"search": {"learning_rate": [0.1]}}, "needs a budget"),
        ({"cases_file": "a.json"}, "ends in .parquet or .csv"),
        ({"tune": {"trials": 2, "at_once": 0}}, "at_once cannot be"),
        ({"tune": True}, "number of trials"),
        ({"tune": 2, "search": {"test_period": ["1d"]}}, "sets the task"),
        ({"tune": 2, "search": {"learning_rate": {"low": 0, "high": 1, "log": True}}}, "search cannot take"),
        ({"tune": 2, "search": {"learning_rat": [0.1]}}, "no setting 'learning_rat'"),
        ({"tune": 2, "valid_share": 0}, "needs validation data"),
    ],
)
def test_mistakes_are_named_before_any_run(plans, content, message):
    with pytest.raises(InputError, match=f"bench.yaml.*{message}"):
        plans(**{"models": ["STAMP"], **content})


@pytest.fixture(scope="module")
def stand_ins(data_path, tmp_path_factory):
    """The small dataset under the name, and with the protocols, of each real one."""
    root = tmp_path_factory.mktemp("stand_ins")
    configs = ROOT / "dataset_configs"
    sources = {config.stem: config.stem for config in configs.glob("*.yaml")}
    sources |= {"globo-meta": "globo", "mind-sample": "mind", "kuairand": "log", "yoochoose-1-64": "given"}
    for name, source in sources.items():
        folder = root / name
        folder.mkdir()
        for file in Path(data_path, "small").iterdir():
            shutil.copy(file, folder / file.name.replace("small", folder.name))
        own = folder / f"{name}.yaml"
        settings = yaml.safe_load((configs / f"{source}.yaml").read_text())
        own.write_text(yaml.safe_dump(yaml.safe_load(own.read_text()) | settings))
    return str(root)


@pytest.mark.parametrize("path", sorted((ROOT / "benchmarks").glob("*.yaml")), ids=lambda path: path.stem)
def test_shipped_files_are_valid(path, stand_ins):
    spec = read_spec(path, {"data_path": stand_ins})
    plans = make_plans(spec)
    assert len({(plan.base.key, *plan.seeds) for plan in plans}) == len(spec.entries), "two rows are the same run"
    for block in spec.published:
        assert all(plans[0].computes(name) for row in block["figures"].values() for name in row)


def test_shipped_ranges_name_their_models_own_settings(plans, data_path):
    names = [name for name in RANGES if name != "any_learner"]
    for plan in plans(models=names, tune=5):
        assert plan.search.space == RANGES[plan.label]
        assert set(plan.search.space) <= set(plan.base.config.internal_config_dict)
