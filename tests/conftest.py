import gc
import os

import pytest

from recbole_newsfb.convert.simulate import write_demo

os.environ.setdefault("OMP_NUM_THREADS", "1")  # tests run side by side, on small data

# They start in this order, so that one worker compiles numba's kernels while the other needs none.
LONGEST = ["test_cartrend.py", "test_zoo.py", "test_distributed.py"]


def pytest_collection_modifyitems(items):
    items.sort(key=lambda test: LONGEST.index(test.path.name) if test.path.name in LONGEST else len(LONGEST))


@pytest.fixture(scope="module", autouse=True)
def frozen_libraries():
    """The garbage collector would spend a tenth of the time on the libraries' objects, which never die."""
    gc.collect()
    gc.freeze()


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    """RecBole writes logs and checkpoints to the working folder, and reads the command line."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.argv", ["pytest"])


@pytest.fixture(scope="session")
def data_path(tmp_path_factory):
    """Holds `small`, a made-up dataset with every signal, and `tiny`, for tests that run many models."""
    folder = tmp_path_factory.mktemp("atomic_files")
    write_demo(folder / "small", sessions=900, articles=90)
    write_demo(folder / "tiny", sessions=200, articles=40)
    return str(folder)


@pytest.fixture(scope="session")
def small(data_path):
    """Settings for a quick run on it."""
    return {"data_path": data_path, "epochs": 1, "train_batch_size": 512}
