import sys
from pathlib import Path

import pytest

from recbole_newsfb.benchmark.runs import Run

MODEL = """
import numpy
{statement}
from recbole.model.sequential_recommender import GRU4Rec

class Mine(GRU4Rec):
    def size(self):
        return parts.size()
"""


@pytest.fixture(autouse=True)
def no_trace(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    for name in [name for name in sys.modules if name.startswith("my_")]:
        del sys.modules[name]


@pytest.mark.parametrize(
    "statement",
    [
        "from my_lab import parts",
        "import my_lab.parts as parts",
        "import importlib; parts = importlib.import_module('my_lab.parts')",
    ],
)
def test_an_edit_to_an_imported_module_makes_a_new_run_with_the_new_code(statement, small):
    Path("models/my_lab").mkdir(parents=True)
    Path("models/mine.py").write_text(MODEL.format(statement=statement))
    Path("models/my_lab/__init__.py").touch()
    Path("models/my_lab/parts.py").write_text("def size():\n    from .sizes import SIZE\n    return SIZE\n")
    Path("models/my_lab/sizes.py").write_text("SIZE = 1\n")

    def planned():
        run = Run("Mine", "small", small | {"model_dir": "models"})
        return run.key, run.config.model_class.size(None)

    key, _ = planned()
    Path("models/my_notes.py").write_text("# nothing imports this\n")
    assert planned() == (key, 1)
    Path("models/my_lab/sizes.py").write_text("SIZE = 22\n")
    new_key, size = planned()
    assert (new_key != key, size) == (True, 22)


def test_each_model_dir_has_its_own_helpers(small):
    for size in (1, 2):
        Path(f"v{size}").mkdir()
        Path(f"v{size}/mine.py").write_text(MODEL.format(statement="import my_parts as parts"))
        Path(f"v{size}/my_parts.py").write_text(f"def size():\n    return {size}\n")
    runs = [Run("Mine", "small", small | {"model_dir": folder}) for folder in ("v1", "v2", "v1")]
    assert [run.config.model_class.size(None) for run in runs] == [1, 2, 1]
    assert runs[0].key == runs[2].key != runs[1].key
