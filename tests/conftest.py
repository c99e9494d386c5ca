import os

import pytest

from recbole_newsfb.convert.simulate import write_demo

os.environ.setdefault("OMP_NUM_THREADS", "1")  # tests run side by side, on small data


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    """RecBole writes logs and checkpoints to the working folder, and reads the command line."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.argv", ["pytest"])


@pytest.fixture(scope="session")
def data_path(tmp_path_factory):
    """Holds `small`, a made-up dataset with every signal."""
    folder = tmp_path_factory.mktemp("atomic_files")
    write_demo(folder / "small", sessions=900, articles=90)
    return str(folder)


@pytest.fixture(scope="session")
def small(data_path):
    """Settings for a quick run on it."""
    return {"data_path": data_path, "epochs": 1, "train_batch_size": 512}
