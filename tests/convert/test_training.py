"""From each publisher's packaging to a trained model, with no hand-written config."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from recbole_newsfb import from_frames
from recbole_newsfb.cli import newsfb, run_recbole
from recbole_newsfb.convert.configs import dataset_config
from recbole_newsfb.convert.layout import read_manifest
from recbole_newsfb.errors import InputError
from recbole_newsfb.host.run import run
from tests.convert.fixtures import SOURCES, log_articles

# RecBole does not start on today's NumPy without these aliases.
STOCK = """
import sys, numpy as np
np.float_, np.complex_, np.unicode_ = np.float64, np.complex128, np.str_
from recbole.config import Config
from recbole.data import create_dataset
root, *names = sys.argv[1:]
del sys.argv[1:]
for name in names:
    data = create_dataset(Config("BPR", name, [f"{root}/{name}/{name}.yaml"], {"data_path": root}))
    print(data.user_num - 1, data.inter_num)
assert "recbole_newsfb" not in sys.modules
"""
RUNS = [(source, name, "CARFeedback") for source in SOURCES for name in dataset_config(source)["protocols"]]
RUNS += [(source, "news", "GRU4Rec") for source in SOURCES]


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("converted")
    for source, download in SOURCES.items():
        raw = tmp_path_factory.mktemp("download")
        articles = ["--articles", str(log_articles(raw))] if source == "log" else []
        newsfb.main(["convert", source, str(download(raw)), "--out", str(root), *articles])
    return root


@pytest.mark.parametrize(("source", "protocol", "model"), RUNS)
def test_each_source_trains_under_each_of_its_protocols(root, tmp_path, source, protocol, model):
    settings = {"model": model, "dataset": source, "protocol": protocol, "data_path": root, "epochs": 1}
    settings |= {"result_file": tmp_path / "result.json"}
    run_recbole.main([f"--{key}={value}" for key, value in settings.items()])
    result = json.loads((tmp_path / "result.json").read_text())
    assert result["cases"] >= 20
    assert 0 < result["test"]["ndcg@10" if protocol == "impression" else "ndcg@20"] < 1


def test_stock_recbole_loads_each_result(root):
    stock = subprocess.run([sys.executable, "-c", STOCK, root, *SOURCES], capture_output=True, text=True)
    expected = ["{sessions} {clicks}".format(**read_manifest(root / source)) for source in SOURCES]
    assert stock.stdout.splitlines() == expected, stock.stderr


@pytest.mark.parametrize("size", [1, 2])
def test_lists_without_a_click_count_in_the_pooled_metrics_alone(size):
    """Pop puts a, which has more clicks, above b."""

    def rows(articles, clicked):
        number = np.arange(len(articles))
        columns = {"session_id": number // 4, "impression_id": number // size, "article_id": list(articles)}
        return pd.DataFrame(columns | {"clicked": list(clicked)})

    train = rows("acac" * 9 + "abcb", "1110" * 10)
    from_frames(name="mine", train=train, valid=train, test=rows("abab" * 2, "1001" + "1000"))
    result = run("Pop", "mine", {"protocol": "impression"}).result
    # Clicked are a, a and b, and unclicked a, a and b three times. Of the 15 pairs, 6 are right and 7 tie.
    assert (result["cases"], result["test"]["pooledauc"]) == (8 // size, round(9.5 / 15, 4))
    if size == 1:
        assert list(result["test"]) == ["pooledauc"] and not result["slices"]
        for metric, cause in [("NDCG", "one article"), ("ReaderAUC", "no reader"), ("PooledLogLoss", "probabilities")]:
            with pytest.raises(InputError, match=cause):
                run("Pop", "mine", {"protocol": "impression", "metrics": [metric]})
    else:
        assert (result["test"]["impressionauc"], result["test"]["impressionmrr"]) == (0.6667, 0.8333)
        assert result["test"]["ndcg@5"] == round((2 + 1 / np.log2(3)) / 3, 4)
