"""Content vectors: the publisher's or the user's matrix, or text encoded by a model or by word vectors."""

import re
import zipfile
from collections.abc import Iterable, Sequence
from functools import lru_cache
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recbole_newsfb.convert.cells import is_list, parse_ids
from recbole_newsfb.convert.inputs import Inputs, Member
from recbole_newsfb.convert.lines import open_parquet
from recbole_newsfb.convert.log import Vectors
from recbole_newsfb.convert.options import Options
from recbole_newsfb.errors import InputError

ENCODER, WORD_VECTORS = "sentence-transformers", "word-vectors"
WORD_COLUMNS = ["word", "vector"]
# How models split a text. Scripts that are written without spaces give a word for each character.
WORD = re.compile(r"[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]|[^\s\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff!-/:-@]+")
# The words that are averaged. Beside letters: the combining marks of Latin and Indic scripts, which \w leaves out.
_AVERAGED = re.compile(r"[\w\u0300-\u036f\u0900-\u0963\u0966-\u0dff]+")


def text_method(options: Options) -> dict[str, Any] | None:
    """How titles are to be encoded, as the manifest records it. A wrong model name fails here, early."""
    if options.encoder:
        model = str(Path(options.encoder).resolve()) if Path(options.encoder).is_dir() else options.encoder
        _sentence_model(model)
        return {"method": ENCODER, "model": model}
    if options.word_vectors:
        return {"method": WORD_VECTORS, "model": str(options.word_vectors.resolve())}
    return None


def content_of(articles: pa.Table, given: Vectors | None, options: Options) -> Vectors | None:
    """One float32 row for each article; zero where unknown."""
    ids = articles["article_id"].combine_chunks()
    if method := text_method(options):
        content = _encoded(articles, method)
    elif given:
        rows = pc.index_in(ids, given.ids.cast(pa.string())).fill_null(-1).to_numpy()
        content = Vectors(ids, given.matrix[rows].astype(np.float32, copy=False), given.about)
        content.matrix[rows < 0] = 0
    else:
        return None
    origin = content.about.get("model") or content.about["file"]
    broken = np.flatnonzero(~np.isfinite(content.matrix).all(axis=1))
    if len(broken):
        raise InputError(f"{origin}: article {ids[broken[0]]} gets NaN or infinity. Mend or remove its vector.")
    if not content.matrix.any():
        raise InputError(f"{origin} has a vector for no article. Check its ids, or its language.")
    return content


def _encoded(articles: pa.Table, method: dict[str, Any]) -> Vectors:
    fields = [name for name in ("title", "abstract") if name in articles.column_names]
    if not fields:
        raise InputError("This data has no titles to encode. Leave out --encoder and --word-vectors.")
    about = method if fields == encoded_fields(method) else method | {"fields": fields}
    ids, texts = articles["article_id"].combine_chunks(), article_texts(*(articles[f].to_pylist() for f in fields))
    if method["method"] == ENCODER:
        return Vectors(ids, encode_titles(texts, method), about)
    vectors, size = _vectors_for(texts, Path(method["model"]))
    return Vectors(ids, _mean_word_vectors(texts, vectors, size), about, _word_table(texts, vectors, size))


def encoded_fields(content: dict[str, Any]) -> list[str]:
    """The columns that a manifest's `content` was made from."""
    return content.get("fields", ["title"])


def article_texts(*columns: Iterable[str | None]) -> list[str]:
    """Each article's title and abstract as one text.

    >>> article_texts(["Storm", None, ""], ["Ferries wait.", "No title.", None])
    ['Storm\\nFerries wait.', 'No title.', '']
    """
    return ["\n".join(filter(None, parts)) for parts in zip(*columns, strict=True)]


def encode_titles(titles: Sequence[str | None], content: dict[str, Any]) -> np.ndarray:
    """float32 [titles, d], made as a manifest's `content` says; zero for a missing title."""
    texts = [title or "" for title in titles]
    if content["method"] == WORD_VECTORS:
        return _mean_word_vectors(texts, *_vectors_for(texts, Path(content["model"])))
    if content["method"] != ENCODER:
        raise InputError("This dataset's content vectors came as a matrix, so titles cannot be encoded to match.")
    matrix = _sentence_model(content["model"]).encode(
        texts or [""], batch_size=64, normalize_embeddings=True, show_progress_bar=len(texts) > 1000
    )[: len(texts)]
    return np.where(np.array(texts, object)[:, None] == "", 0, matrix).astype(np.float32)


@lru_cache(maxsize=1)
def _sentence_model(name: str) -> Any:
    try:
        from sentence_transformers import SentenceTransformer
    except ImportError:
        raise InputError("--encoder needs an extra: pip install 'recbole_newsfb[text]'") from None
    try:
        return SentenceTransformer(name)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot load the encoder '{name}': {first_line(error)} Check its name or folder.") from None


def first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0]


def _mean_word_vectors(texts: list[str], vectors: dict[str, np.ndarray], size: int) -> np.ndarray:
    """The mean over a text's known words, as written or else in lower case."""
    matrix = np.zeros((len(texts), size), np.float32)
    for row, text in enumerate(texts):
        known = [vectors.get(word, vectors.get(word.lower())) for word in _AVERAGED.findall(text)]
        if known := [vector for vector in known if vector is not None]:
            matrix[row] = np.mean(known, axis=0)
    return matrix


def _word_table(texts: list[str], vectors: dict[str, np.ndarray], size: int) -> pa.Table:
    """For models to start their words from. They read in lower case; failing that form, the first as written counts."""
    table: dict[str, np.ndarray] = {}
    for word in dict.fromkeys(word for text in texts for word in WORD.findall(text)):
        if (vector := vectors.get(word.lower(), vectors.get(word))) is not None and np.isfinite(vector).all():
            table.setdefault(word.lower(), vector)
    numbers = np.array(list(table.values()), np.float32).ravel()
    return pa.table([pa.array([*table], pa.string()), pa.FixedSizeListArray.from_arrays(numbers, size)], WORD_COLUMNS)


def _vectors_for(texts: list[str], path: Path) -> tuple[dict[str, np.ndarray], int]:
    """The vectors of the texts' words, and their size."""
    words = {word for text in texts for pattern in (WORD, _AVERAGED) for word in pattern.findall(text)}
    needed = {form.encode() for word in words for form in (word, word.lower())}
    files = Inputs([path]).read(lambda file: file.name, lambda member: _word_vectors(member, needed))
    if len(files) != 1:
        raise InputError(f"{path} holds {len(files)} files. Unpack it, and give the one with the vectors.")
    vectors, size = files.popitem()[1]
    if not size:
        raise InputError(f"{path} holds no word vectors. Give a file with a word and its numbers on each line.")
    return vectors, size


def _word_vectors(member: Member, needed: set[bytes]) -> tuple[dict[str, np.ndarray], int]:
    """Only the needed words are parsed, so a file of millions takes seconds and little memory."""
    vectors, size = {}, 0
    for number, line in enumerate(member.stream, 1):
        if number == 1 and (header := re.fullmatch(rb"\d+ (\d+)\s*", line)):
            size = int(header[1])
            continue
        word, _, rest = line.partition(b" ")
        if line.strip() and (word in needed or number <= 2):
            size = size or len(rest.split())
            try:
                vector = np.array(rest.split()[-size:], np.float32).reshape(size or -2)
            except ValueError:
                raise InputError(
                    f"{member.path}, line {number}: expected a word and its numbers. "
                    "Give the text form of the vectors (.vec or .txt), not the binary one."
                ) from None
            if len(rest.split()) == size:  # otherwise the entry is a phrase
                vectors[word.decode(errors="replace")] = vector
    return vectors, size


def read_vectors(inputs: Inputs, path: Path, table_ids: pa.Array | None) -> Vectors:
    """The user's matrix: .npz with `ids` and `vectors`, Parquet with an id and a list column, or .npy."""
    files = inputs.read(
        lambda file: file.name if file.suffix.lower() in (".npy", ".npz", ".parquet") else None,
        lambda member: _matrix(member, table_ids),
        [path],
    )
    if len(files) != 1:
        raise InputError(f"--vectors takes one .npz, .npy or .parquet file, and {path} holds {len(files)}.")
    name, (ids, matrix) = files.popitem()
    if matrix.ndim != 2 or matrix.dtype.kind not in "fiu" or len(matrix) != len(ids) or not matrix.size:
        raise InputError(
            f"{path} holds {matrix.dtype} of shape {matrix.shape} for {len(ids)} articles. "
            "Give one row of numbers for each."
        )
    ids = parse_ids(ids).dictionary_decode()
    if len(ids.unique()) < len(ids):
        raise InputError(f"{path} has several vectors for one article. Keep one for each.")
    return Vectors(ids, matrix, {"method": "matrix", "file": name})


def _matrix(member: Member, table_ids: pa.Array | None) -> tuple[pa.Array, np.ndarray]:
    data, label = member.whole(), str(member.path)
    if member.path.suffix.lower() == ".parquet":
        with open_parquet(data, label) as file:
            table = file.read()
        lists = [column for column in table.columns if is_list(column.type)]
        sizes = pc.list_value_length(lists[0]).unique().to_pylist() if len(lists) == 1 else []
        if "article_id" not in table.column_names or len(sizes) != 1 or not sizes[0]:
            raise InputError(f"{label} needs a column article_id, and one column of lists of equal length.")
        return table["article_id"].combine_chunks(), pc.list_flatten(lists[0]).to_numpy().reshape(-1, sizes[0])
    try:
        loaded = np.load(BytesIO(data), allow_pickle=False)
        if not isinstance(loaded, np.ndarray):
            return pa.array(loaded["ids"].tolist()), loaded["vectors"]
    except (ValueError, KeyError, EOFError, TypeError, zipfile.BadZipFile):
        raise InputError(f"{label}: save it with numpy.savez(file, ids=[...], vectors=matrix).") from None
    if table_ids is None:
        raise InputError(
            f"{label} has no ids, and its rows can only follow those of --articles. "
            "Save it with numpy.savez(file, ids=[...], vectors=matrix)."
        )
    return table_ids, loaded
