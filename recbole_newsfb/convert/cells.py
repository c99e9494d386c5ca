"""Columns as people write them, turned into ids, numbers, labels and lists."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from itertools import chain

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recbole_newsfb.convert.events import as_lists
from recbole_newsfb.errors import InputError

CODED = pa.dictionary(pa.int32(), pa.string())  # strings that repeat
_UNKNOWN_WORDS = ("", "-", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "\\n")
_UNKNOWN = pa.array(_UNKNOWN_WORDS)
_QUOTED = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"""
# What databases, analytics tools and scripts write where they have no session, reader or impression.
# NA and 0 may be real ids, so identity.py judges them by their rows.
_NO_ID = r"n/a|<na>|nan|nat|null|nil|none|not.?set|undefined|unknown|missing|anonymous|guest|object object"
_PLACEHOLDER = rf"(?i)^[[:punct:] ]*({_NO_ID})?[[:punct:] ]*$|^(\\N|-1(\.0)?|0{{8}}(-?0{{4}}){{3}}-?0{{12}})$"
_EMPTY = pa.scalar("")
_YES, _NO = ["1", "true", "t", "yes", "y"], ["0", "false", "f", "no", "n"]


class BadCell(InputError):
    """Some values are wrong. Whoever knows the file adds its name, and the line of `row`, which is the first."""

    def __init__(self, values: pa.Array, rows: Iterable[int], problem: str) -> None:
        self.others: Iterator[int] = iter(rows)  # looked for only if someone asks
        self.row = int(next(self.others))
        value = values[self.row].as_py()
        super().__init__(problem if value is None else f"{str(value)[:60]!r} {problem}")


def refuse(values: pa.Array, bad: pa.Array | np.ndarray, problem: str) -> None:
    """Raise for the values that `bad` marks."""
    marks = bad if isinstance(bad, pa.Array) else pa.array(bad)
    if marks.true_count:
        raise BadCell(values, pc.indices_nonzero(marks).to_numpy(), problem)


def cast(values: pa.Array, kind: pa.DataType, problem: str) -> pa.Array:
    """Arrow's cast, which does not say which rows it failed on."""

    def failures(start: int, stop: int) -> Iterator[int]:
        try:
            values[start:stop].cast(kind)
        except pa.ArrowInvalid:
            middle = (start + stop) // 2
            yield from [start] if middle == start else chain(failures(start, middle), failures(middle, stop))

    try:
        return values.cast(kind)
    except pa.ArrowInvalid:
        raise BadCell(values, failures(0, len(values)), problem) from None


def blank(values: pa.Array, where: pa.Array) -> pa.Array:
    return pc.if_else(where, pa.scalar(None, values.type), values) if where.true_count else values


def known_text(values: pa.Array) -> pa.Array:
    """Trimmed text, with null for the usual ways to write "unknown". Not for ids: NA is a good id."""
    text = pc.utf8_trim_whitespace(values.cast(pa.large_string()))
    return blank(text, pc.is_in(pc.ascii_lower(text), _UNKNOWN))


def parse_ids(values: pa.Array, typed: bool = False, placeholders: bool = False) -> pa.DictionaryArray:
    """Strings, exactly as written, except that a column of 7.0 and 12.0 means 7 and 12.

    In `typed` text such as CSV, spaces around an id are a slip if the same id also occurs without them.
    With `placeholders`, words such as NULL and (not set) are no ids.
    """
    if pa.types.is_floating(values.type):
        values = blank(values, pc.is_nan(values))
        refuse(values, pc.greater(pc.abs(values), 2.0**53), "has lost digits. Store ids as text.")
        values = cast(values, pa.int64(), "is not an id. Store ids as text or whole numbers.")
    text = values if values.type == CODED else cast(values, pa.large_string(), "is not UTF-8 text.")
    coded = text.dictionary_encode()
    ids = written = coded.dictionary.cast(pa.string())
    if typed and not (trimmed := pc.utf8_trim_whitespace(ids)).equals(ids):
        ids = pc.if_else(pc.or_(pc.is_in(trimmed, ids), pc.equal(trimmed, "")), trimmed, ids)
    ids = blank(ids, pc.match_substring_regex(ids, _PLACEHOLDER) if placeholders else pc.equal(ids, _EMPTY))
    if b"." in bytes(ids.buffers()[2] or b""):  # most ids have none, and a pattern takes long to compile
        if pc.all(pc.match_substring_regex(ids, r"^\d+\.0$")).as_py():
            ids = pc.utf8_slice_codeunits(ids, 0, -2)
        rounded = pc.match_substring_regex(ids, r"^\d\.\d+E\+\d\d$").take(coded.indices)
        refuse(values, rounded, "is an id that a spreadsheet has rounded. Export the column as text.")
    if ids.equals(written):
        return pa.DictionaryArray.from_arrays(coded.indices, ids)
    return ids.dictionary_encode().take(coded.indices)


def parse_numbers(values: pa.Array, whole: bool = False) -> pa.Array:
    """Float64, zero or more. Decimal commas and thousands separators are read unless they are ambiguous."""
    problem = "is not a number. Write it like 1234.5, or leave it empty."
    if not (pa.types.is_integer(values.type) or pa.types.is_floating(values.type)):
        values = known_text(values)
        if whole or pc.any(pc.match_substring(values, ",")).as_py():
            if not whole:
                either = pc.match_substring_regex(values, r"^[1-9]\d{0,2}[.,]\d{3}$")
                refuse(values, either, "may have a thousands separator. Write the column like 1234.5.")
            grouped = pc.match_substring_regex(values, r"^[1-9]\d{0,2}([.,\p{Zs}]\d{3})+([.,]\d\d?)?$")
            values = pc.if_else(grouped, pc.replace_substring_regex(values, r"\D(\d{3})", r"\1"), values)
            values = pc.replace_substring_regex(values, r"^(\d+),(\d+)$", r"\1.\2")
    numbers = cast(values, pa.float64(), problem)
    refuse(values, pc.greater(numbers, 1e12), problem)
    refuse(values, pc.less(numbers, 0), "is negative. Leave unknown values empty.")
    return blank(numbers, pc.is_nan(numbers))


def parse_flags(values: pa.Array) -> pa.Array:
    """Booleans, from 1 and 0, true and false, or yes and no. Unknown ones stay null."""
    coded = cast(values, pa.large_string(), "is not UTF-8 text.").dictionary_encode()
    words = pc.replace_substring_regex(pc.ascii_lower(known_text(coded.dictionary)), r"^([01])[.,]0+$", r"\1")
    places = pc.index_in(words, pa.array(_YES + _NO, words.type))
    refuse(values, pc.and_(words.is_valid(), places.is_null()).take(coded.indices), "is neither 1 nor 0.")
    return pc.less(places, len(_YES)).take(coded.indices)


def parse_text(values: pa.Array) -> pa.Array:
    """Free text, with accents composed and plain spaces."""
    return _each_distinct(
        cast(values, pa.large_string(), "is not UTF-8 text.").dictionary_encode(),
        lambda texts, _: [unicodedata.normalize("NFC", t).replace("\xa0", " ").strip() for t in texts],
    )


def parse_entities(values: pa.Array) -> pa.Array:
    """Lists of names, from real lists or from text, as `join_entities` spells them.

    Each cell is read by itself, so an article that comes alone in serving gets the entities that it had in training.
    """
    if is_list(values.type):
        lists = values.cast(pa.large_list(pa.string())).to_pylist()
    else:
        lists = [_names(text or "") for text in cast(values, pa.large_string(), "is not UTF-8 text.").to_pylist()]
    return pa.array(map(join_entities, lists), pa.string())


def join_entities(names: Iterable[str | None] | None) -> str | None:
    """Each name once, between spaces.

    >>> join_entities(["New York", "Q42", "", "Q42"])
    'New_York Q42'
    """
    tokens = ("_".join(unicodedata.normalize("NFC", name or "").split()) for name in names or ())
    return " ".join(dict.fromkeys(filter(None, tokens))) or None


def _names(text: str) -> list[str]:
    text = text.strip()
    if text.lower() in _UNKNOWN_WORDS:
        return []
    if text[0] + text[-1] in ("[]", "{}"):
        text = text[1:-1].strip()
        if re.fullmatch(rf"(({_QUOTED})[,\s]*)+", text):  # as JSON, Python and numpy print lists
            return [_unquoted(name) for name in re.findall(_QUOTED, text)]
    if mark := next((mark for mark in "|;," if mark in text), None):
        return text.split(mark)
    return text.split() if re.fullmatch(r"(Q?\d+\s+)+Q?\d+", text) else [text]


def _unquoted(name: str) -> str:
    try:
        return msgspec.json.decode(name, type=str)
    except ValueError:
        return name[1:-1].replace("\\'", "'")


def parse_labels(values: pa.Array) -> pa.Array:
    """Categories. Spellings that differ only in case, width or a final stop become the commonest one."""

    def unify(texts: list[str], counts: np.ndarray) -> list[str]:
        spellings = [unicodedata.normalize("NFKC", text).strip() for text in texts]
        uses: Counter[str] = Counter()
        for spelling, count in zip(spellings, counts, strict=True):
            uses[spelling] += count
        rising = sorted(uses, key=lambda spelling: (uses[spelling], -len(spelling), spelling))
        commonest = {label_key(spelling): spelling for spelling in rising}
        return [commonest[label_key(spelling)] for spelling in spellings]

    return _each_distinct(parse_ids(values), unify)


@lru_cache(maxsize=4096)
def label_key(label: str) -> str:
    """What the spellings of one label share."""
    return unicodedata.normalize("NFKC", label).strip().casefold().rstrip(".")


def parse_lists(values: pa.Array, known_ids: pa.Array) -> pa.ListArray:
    """Lists of ids, from real lists or from text: `a b`, `a,b`, `a|b`, `[1, 2]`, `["a", "b"]` or `{a,b}`."""
    if not is_list(values.type):
        values = _split(known_text(values), known_ids)
    rows = pc.list_parent_indices(values).to_numpy()
    try:
        ids = parse_ids(values.flatten())
    except BadCell as error:
        error.row, error.others = int(rows[error.row]), map(rows.item, error.others)
        raise
    kept = ids.is_valid().to_numpy(zero_copy_only=False)
    return as_lists(ids.filter(kept), np.bincount(rows[kept], minlength=len(values)))


def is_list(kind: pa.DataType) -> bool:
    return pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind)


def _split(text: pa.Array, known_ids: pa.Array) -> pa.Array:
    if pc.any(pc.match_substring_regex(text, r'^\[\s*"')).as_py():
        lists, bad = [], []
        for row, cell in enumerate(text.to_pylist()):
            try:
                lists.append([str(x) for x in msgspec.json.decode(cell or "[]", type=list[str | int])])
            except ValueError:
                bad.append(row)
        if bad:
            raise BadCell(text, bad, "is not a JSON list of ids, as other rows are.")
        return pa.array(lists, pa.list_(pa.string()))
    text = pc.replace_substring_regex(text, r"^\[(.*)\]$|^\{(.*)\}$", r"\1\2")
    free = [mark for mark in "|;, " if not pc.any(pc.match_substring(known_ids, mark)).as_py()]
    mark = next((mark for mark in free if pc.any(pc.match_substring(text, mark)).as_py()), "\n")
    lists = pc.split_pattern(text.fill_null(""), mark)
    ids = pc.replace_substring_regex(pc.utf8_trim_whitespace(lists.flatten()), r"^'(.*)'$", r"\1")
    return as_lists(ids, pc.list_value_length(lists).to_numpy())


def _each_distinct(coded: pa.DictionaryArray, change: Callable[[list[str], np.ndarray], list[str]]) -> pa.Array:
    known = coded.indices.drop_null() if coded.null_count else coded.indices
    texts = coded.dictionary.to_pylist()
    changed = change(texts, np.bincount(known.to_numpy(), minlength=len(texts)))
    if changed == texts and all(texts):
        return coded.cast(CODED) if coded.type != CODED else coded
    return pa.array([text or None for text in changed], pa.string()).dictionary_encode().take(coded.indices)
