"""A model's defaults for some data or track give way to the user's settings, and a run tells which it took."""

from pathlib import Path

import numpy as np
import pytest

from recbole_newsfb.benchmark.plan import Plan
from recbole_newsfb.benchmark.report import _details
from recbole_newsfb.benchmark.results import Row
from recbole_newsfb.benchmark.runs import Run
from recbole_newsfb.cli.newsfb import main
from recbole_newsfb.host.run import configure
from tests.support import prepared, write_log

QUICK = {"topk": [5], "metrics": ["Hit"]}


@pytest.fixture
def shop():
    random = np.random.default_rng(0)
    return write_log("shop", [(s, random.integers(20), 864 * s + step) for s in range(500) for step in range(3)])


def subclass(base, family, defaults):
    name = f"My{base}"
    Path("models").mkdir()
    Path(f"models/{name.lower()}.py").write_text(
        f"from recbole_newsfb.model.{family}.{base.lower()} import {base}\nclass {name}({base}): pass\n"
    )
    Path(f"models/{name}.yaml").write_text(defaults)
    return name


def test_a_benchmark_tells_a_given_value_from_the_default_for_news_that_it_equals(shop):
    runs = [Run("Markov", shop, QUICK | given) for given in ({}, {"half_life": "30min"})]
    assert runs[0].key != runs[1].key
    results = [run.execute().result for run in runs]
    assert [result["fitted_settings"] for result in results] == [{"half_life": None}, {}]
    for run, result, half_life in zip(runs, results, ["None", "30min"], strict=True):
        row = Row(Plan("Markov", run, [1], [2020], False, None), results={(1, 2020): result})
        assert f" half_life={half_life}," in _details(row)["settings"]


def test_the_command_shows_both_defaults_of_a_key_that_is_not_given(shop, capsys):
    main(["settings", "--model=STAN", f"--dataset={shop}", "--sample_size=40"])
    lines = {line.partition(":")[0]: line for line in capsys.readouterr().out.splitlines()}
    assert lines["distance_scale"].startswith("distance_scale: 0.7") and "Becomes 1.5" in lines["distance_scale"]
    assert "Becomes" not in lines["sample_size"]


def test_a_subclass_keeps_its_own_value_in_a_shop(shop):
    model = subclass("STAN", "sequential_recommender", "sample_size: 40")
    config = prepared(model, shop, model_dir="models", **QUICK)[0].config
    assert (config["sample_size"], config["distance_scale"]) == (40, 1.5)


def test_a_subclass_keeps_its_own_value_on_every_track(shop):
    model = subclass("CARTrend", "sequential_recommender", "hidden_size: 7")
    config, base = configure(model, shop, {"model_dir": "models"}), configure("CARTrend", shop, {})
    assert (config["hidden_size"], config["luck_penalty"]) == (7, base["luck_penalty"])
