import random

import pyarrow as pa
import pytest

from recbole_newsfb.convert import delimited
from recbole_newsfb.convert.distinct import dense_ranks
from recbole_newsfb.data.log import Vocabulary
from tests.convert.fixtures import FILES
from tests.convert.results import converted


def made_up_ids(seed):
    """They share beginnings of every length, and many recur."""
    draw = random.Random(seed)
    ids = ["session-" * draw.randrange(4) + "".join(draw.choices("ab\0ø", k=draw.randrange(10))) for _ in range(150)]
    return draw.choices(ids, k=draw.randrange(1, 400))


@pytest.mark.parametrize("seed", range(10))
def test_ranks_are_those_of_a_plain_sort(seed):
    ids = made_up_ids(seed)
    ranks, firsts = dense_ranks(pa.array(["sliced off", *ids])[1:])
    distinct = sorted(set(ids), key=str.encode)
    assert ranks.tolist() == [distinct.index(raw) for raw in ids]
    assert firsts.tolist() == [ids.index(raw) for raw in distinct]


def test_runs_are_numbered_as_any_other_column():
    plain, quick = Vocabulary(), Vocabulary()
    for ids in ([], [None], sorted(made_up_ids(0), key=len), [None, *made_up_ids(1)]):
        column = pa.chunked_array([ids[:50], ids[50:]], pa.string())
        assert quick.of_runs(column).tolist() == plain(column).tolist()
        assert quick.tokens.equals(plain.tokens)


def test_a_file_of_many_blocks_gives_the_same_dataset(tmp_path, monkeypatch):
    whole = converted("log", FILES["log"](), tmp_path / "whole").data()
    monkeypatch.setattr(delimited, "_BLOCK", 4096)
    assert converted("log", FILES["log"](), tmp_path / "blocks").data() == whole
