"""Percent-encoding of whatever RecBole's pandas reader would misread in an id or a title."""

import re
from collections.abc import Callable
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.compute as pc

# Cells that pandas.read_csv turns into NaN.
_MISSING = {
    *("#N/A", "#N/A N/A", "#NA", "-1.#IND", "-1.#QNAN", "-NaN", "-nan", "1.#IND", "1.#QNAN"),
    *("<NA>", "N/A", "NA", "NULL", "NaN", "None", "n/a", "nan", "null"),
}
_BREAKS = '%"\x00-\x1f\x7f\x85\u2028\u2029\ufeff'
_SPACES = " \xa0\u1680\u2000-\u200a\u202f\u205f\u3000"


def escape(values: pa.Array, keep_spaces: bool = False) -> pa.Array:
    """Spell strings for an atomic file. Titles keep their spaces, which separate RecBole's tokens.

    >>> escape(pa.array(["007", "NA", 'a "b"'])).to_pylist()
    ['007', '%4EA', 'a%20%22b%22']
    """
    unsafe = f"[{_BREAKS}{'' if keep_spaces else _SPACES}]|\\[PAD\\]"
    pattern = re.compile(unsafe)

    def spell(text: str) -> str:
        start = 1 if text in _MISSING else 0
        return _percent(text[:start]) + pattern.sub(lambda found: _percent(found[0]), text[start:])

    missing = pc.is_in(values, pa.array(sorted(_MISSING), values.type))
    return _rewrite(values, pc.or_(pc.match_substring_regex(values, unsafe), missing), spell)


def unescape(values: pa.Array) -> pa.Array:
    """The raw strings back."""
    return _rewrite(values, pc.match_substring(values, "%"), unquote)


def _percent(text: str) -> str:
    return "".join(f"%{byte:02X}" for byte in text.encode())


def _rewrite(values: pa.Array, chosen: pa.Array, change: Callable[[str], str]) -> pa.Array:
    if not pc.any(chosen).as_py():
        return values
    if isinstance(values, pa.ChunkedArray):
        return pa.chunked_array([_rewrite(values.combine_chunks(), chosen.combine_chunks(), change)])
    chosen = chosen.fill_null(False)
    changed = [change(text) for text in values.filter(chosen).to_pylist()]
    return pc.replace_with_mask(values, chosen, pa.array(changed, values.type))
