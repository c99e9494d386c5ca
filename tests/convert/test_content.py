import gzip
from io import BytesIO

import numpy as np
import pandas as pd
import pytest

from recbole_newsfb.convert.content import encode_titles
from recbole_newsfb.errors import InputError
from tests.convert.fixtures import unpack
from tests.convert.results import converted

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
FILES = {
    "clicks.csv": "session_id,article_id,time\n" + "".join(f"s,{a},170954640{n}\n" for n, a in enumerate("abcd")),
    "articles.csv": "article_id,title\nc,Bank lifts rates\na,Striker scores goal!\nb,Football final ends\n",
}


def content(tmp_path, **options):
    result = converted("log", FILES, tmp_path, trust_clicks=True, **options)
    return np.load(result.folder / "content.npy"), result.manifest


def saved(save, *arrays, **named):
    buffer = BytesIO()
    save(buffer, *arrays, **named)
    return buffer.getvalue()


@pytest.mark.parametrize("header", ["4 2\n", ""])
def test_word_vectors_are_averaged(tmp_path, header):
    text = header + "striker 1 0 \ngoal 0 2 \nBank 4 4 \nbank 9 9 \nrates cut 7 7\n"
    path = unpack({"words.vec.gz": gzip.compress(text.encode())}, tmp_path) / "words.vec.gz"
    matrix, manifest = content(tmp_path, word_vectors=path)
    assert matrix.dtype == np.float32 and matrix.tolist() == [[0.5, 1], [0, 0], [4, 4], [0, 0]]
    assert manifest["signals"]["content"] == "derived"
    assert encode_titles(["Goal", None], manifest["content"]).tolist() == [[0, 2], [0, 0]]


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("m.npy", saved(np.save, [[3], [1], [2]])),
        ("m.npz", saved(np.savez, ids=list("bazc"), vectors=[[2], [1], [9], [3]])),
        ("m.parquet", pd.DataFrame({"article_id": list("cba"), "vector": [[3.0], [2], [1]]}).to_parquet()),
    ],
)
def test_a_matrix_follows_its_ids(tmp_path, name, data):
    matrix, _ = content(tmp_path, vectors=unpack({name: data}, tmp_path) / name)
    assert matrix.tolist() == [[1], [2], [3], [0]]


@pytest.mark.parametrize(
    ("option", "name", "data", "message"),
    [
        ("vectors", "m.npy", saved(np.save, [[1], [2]]), "for 3 articles"),
        ("vectors", "m.npy", saved(np.save, [[1], [np.nan], [2]]), "article a gets NaN"),
        ("vectors", "m.npy", saved(np.save, np.array([{}], object)), "save it with"),
        ("vectors", "m.npz", saved(np.savez, ids=[1], vectors=[[1]]), "for no article"),
        ("word_vectors", "w.bin", b"2 3\ngoal \x00\x80\xff\n", "line 2: expected a word"),
    ],
)
def test_wrong_vectors_are_explained(tmp_path, option, name, data, message):
    with pytest.raises(InputError, match=message):
        content(tmp_path, **{option: unpack({name: data}, tmp_path) / name})


def test_a_real_sentence_encoder(tmp_path):
    pytest.importorskip("sentence_transformers")
    try:
        matrix, manifest = content(tmp_path, encoder=MODEL)
    except InputError as error:
        pytest.skip(f"the model cannot be fetched: {error}")
    striker, football, bank, untitled = matrix
    assert striker @ football > striker @ bank + 0.1 and not untitled.any()
    assert manifest["content"] == {"method": "sentence-transformers", "model": MODEL, "dimensions": 384}
    assert np.allclose(encode_titles(["Bank lifts rates"], manifest["content"]), bank, atol=1e-5)
