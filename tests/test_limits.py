import gzip
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest

from recbole_newsfb.convert.pipeline import convert
from recbole_newsfb.data.log import load_log
from recbole_newsfb.errors import InputError
from recbole_newsfb.limits import MAX_LIST, MAX_SESSION
from tests.support import write_log


def converted(rows, **more):
    pd.DataFrame(rows, columns=["session_id", "article_id", "time"]).assign(**more).to_csv("log.csv", index=False)
    return convert("log", [Path("log.csv")], Path("out/log"))


def session(name, length):
    return [(name, f"a{step}", 1_700_000_000 + step) for step in range(length)]


def test_a_robots_session_is_dropped_and_counted():
    manifest = converted(session("robot", MAX_SESSION + 1) + session("keen", MAX_SESSION))
    assert (manifest["clicks"], manifest["dropped"]) == (MAX_SESSION, {"over_long_session": MAX_SESSION + 1})


def test_such_a_session_in_an_atomic_file_is_refused():
    write_log("robot", session("robot", MAX_SESSION + 1))
    with pytest.raises(InputError, match="10,001 clicks of one session in .*robot.inter are over the limit"):
        load_log("atomic_files/robot")


def test_a_shown_list_past_the_limit_is_refused():
    with pytest.raises(InputError, match="articles in one shown list are over the limit"):
        converted(session("s", 2), shown=" ".join(f"a{number}" for number in range(MAX_LIST + 1)))
    assert not Path("out/log").exists()


@pytest.mark.parametrize("name", ["big.csv", "big.csv.gz"])
def test_a_file_that_would_not_fit_in_memory_is_refused(name, monkeypatch):
    data = b"session_id,article_id,time\n" + b"s,a,1700000000\n" * 3_000_000
    Path(name).write_bytes(gzip.compress(data, 1) if name.endswith("gz") else data)
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=50e6))
    with pytest.raises(InputError, match="Reading .*big.csv needs about .* Split it"):
        convert("log", [Path(name)], Path("out/log"))


def test_times_in_milliseconds_in_an_atomic_file_are_refused():
    write_log("fast", [("s", "a", 1.7e12), ("s", "b", 1.8e12)])
    with pytest.raises(InputError, match="timestamp 1.7e.12 is not a time. Give seconds"):
        load_log("atomic_files/fast")
