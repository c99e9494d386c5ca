"""The examples in docs/extending.md run."""

import re
import runpy
from pathlib import Path

import pytest

from recbole_newsfb import Recommender
from recbole_newsfb.host.run import run

PAGE = Path(__file__).parents[1] / "docs" / "extending.md"


def test_the_model_and_the_metric(small, capsys, caplog):
    Path("models").mkdir()
    for name, text in re.findall(r"```\w+\n# (\S+)\n(.*?)```", PAGE.read_text(), re.DOTALL):
        Path(name).write_text(text.replace('"demo", {', f'"small", {small} | {{'))
    trainer = run("MeanOfClicks", "small", small | {"model_dir": "models", "export_dir": "mean"})
    assert trainer.softmax and trainer.model.embedding.embedding_dim == 16
    assert len(Recommender.load("mean", "models").recommend(["11", "42"])) == 10
    runpy.run_path("novelty.py")
    assert "'tailfirst': 0.0}" in capsys.readouterr().out

    Path("models/MeanOfClicks.yaml").unlink()
    with pytest.raises(TypeError):
        run("MeanOfClicks", "small", small | {"model_dir": "models"})
    assert "reads 'embedding_size', which has no value. Give it a default in" in caplog.text
