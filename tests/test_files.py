import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from recbole_newsfb.files import read_folder, whole_file, whole_folder


def write(folder, text):
    with whole_folder(folder) as draft:
        for name in "ab":
            (draft / name).write_text(text)


def held(folder):
    return {file.name: file.read_text() for file in folder.iterdir()}


def test_a_file_appears_only_when_whole(tmp_path):
    path = tmp_path / "new" / "table.csv"
    with whole_file(path) as draft:
        draft.write_text("one")
        assert draft.suffix == ".csv" and not path.exists()
    with pytest.raises(KeyboardInterrupt), whole_file(path) as draft:
        draft.write_text("tw")
        raise KeyboardInterrupt
    assert held(path.parent) == {"table.csv": "one"}


def test_a_folder_is_replaced_whole(tmp_path):
    folder = tmp_path / "out" / "data"
    write(folder, "old")
    (folder / "stale").touch()
    write(folder, "new")
    with pytest.raises(OSError, match="disk"), whole_folder(folder) as draft:
        (draft / "a").write_text("half")
        raise OSError("disk full")
    assert held(folder) == {"a": "new", "b": "new"}
    assert list(folder.parent.iterdir()) == [folder]


def test_the_old_folder_comes_back_if_the_swap_is_interrupted(tmp_path, monkeypatch):
    write(tmp_path / "data", "old")
    rename, calls = Path.rename, []

    def interrupted(path, target):
        calls.append(path)
        if len(calls) == 2:
            raise KeyboardInterrupt
        return rename(path, target)

    monkeypatch.setattr(Path, "rename", interrupted)
    with pytest.raises(KeyboardInterrupt):
        write(tmp_path / "data", "new")
    assert held(tmp_path / "data") == {"a": "old", "b": "old"}


def test_a_kill_leaves_the_old_folder_and_the_next_run_tidies_up(tmp_path):
    folder = tmp_path / "out" / "data"
    write(folder, "old")
    script = (
        "import os, signal, sys; from recbole_newsfb.files import whole_folder\n"
        "with whole_folder(sys.argv[1]): os.kill(os.getpid(), signal.SIGKILL)"
    )
    assert subprocess.run([sys.executable, "-c", script, folder]).returncode == -signal.SIGKILL
    assert held(folder)["a"] == "old" and len(list(folder.parent.iterdir())) == 2
    write(folder, "new")
    assert list(folder.parent.iterdir()) == [folder]


def test_writers_at_once_leave_one_whole_result(tmp_path):
    folder = tmp_path / "out" / "data"
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda number: write(folder, str(number)), range(64)))
    assert held(folder)["a"] == held(folder)["b"]
    assert list(folder.parent.iterdir()) == [folder]


@pytest.mark.parametrize("moment", ["between the files", "while the folder is aside"])
def test_a_reader_gets_one_version_of_a_folder_that_is_replaced(tmp_path, monkeypatch, moment):
    folder, opened = tmp_path / "data", Path.open
    write(folder, "old")

    def open_after_a_write(path, *args, **options):
        if path == folder / "b":
            monkeypatch.setattr(Path, "open", opened)
            write(folder, "new")
        return opened(path, *args, **options)

    if moment == "between the files":
        monkeypatch.setattr(Path, "open", open_after_a_write)
    else:
        folder.rename(tmp_path / ".data.host.1.abcdef01.tmp")
        monkeypatch.setattr("time.sleep", lambda seconds: write(folder, "new"))
    assert read_folder(folder, "abc") == {"a": b"new", "b": b"new"}


def test_a_file_is_not_replaced_by_a_folder(tmp_path):
    (tmp_path / "data").write_text("mine")
    with pytest.raises(OSError, match="is a file"):
        write(tmp_path / "data", "new")
    assert (tmp_path / "data").read_text() == "mine"


def test_a_read_only_folder_is_named(monkeypatch):
    monkeypatch.setattr("os.access", lambda path, mode: False)  # permissions would not bind root
    with pytest.raises(PermissionError, match="cannot write to .*locked. Choose"):
        write(Path("locked/out"), "text")
