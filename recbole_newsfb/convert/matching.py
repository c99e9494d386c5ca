"""Finding the article that an id means, however it was spelt on its way."""

import re
from collections import defaultdict
from collections.abc import Collection

import pyarrow as pa
import pyarrow.compute as pc

from recbole_newsfb.convert.events import as_lists


class Matcher:
    """An id that is not known may be a known one with spaces around it, with `.0` after it, or as a longer URL.

    >>> match = Matcher({"11", "/a", "/view?id=5"})
    >>> [match(raw) for raw in ("11.0", "/a?utm_source=x#top", "/view?ref=mail&id=5", "/view?id=6")]
    ['11', '/a', '/view?id=5', '/view?id=6']
    """

    def __init__(self, known: Collection[str], urls: bool = True) -> None:
        self.known, self.urls = known, urls
        # No list of tracking parameters is ever complete. Those that matter are the ones that known URLs have.
        self.parameters: dict[str, set[str]] = defaultdict(set)
        queried = [raw for raw in known if "?" in raw and "#" not in raw] if urls else []
        for page, query in map(_parts, queried):
            self.parameters[page].update(name for name, _ in query)
        self.by_plain_url = {self._plain(raw): raw for raw in sorted(queried, reverse=True)}

    def __call__(self, raw: str) -> str:
        """The known id, or else `raw`."""
        if raw in self.known:
            return raw
        plain = re.sub(r"^(\d+)\.0+$", r"\1", raw.strip())
        if self.urls and "/" in plain:
            plain = self._plain(plain)
            plain = self.by_plain_url.get(plain, plain)
        return plain if plain in self.known else raw

    def rows(self, rows: pa.Table) -> pa.Table:
        """The rows of `tables.coded_clicks`, with their articles spelt as they are known."""
        for place, name in enumerate(rows.column_names):
            if name == "article_id":
                rows = rows.set_column(place, name, self._column(rows[name].combine_chunks()))
            elif name == "shown":
                lists = rows[name].combine_chunks()
                lengths = pc.list_value_length(lists).fill_null(0).to_numpy()
                rows = rows.set_column(place, name, as_lists(self._column(lists.flatten()), lengths))
        return rows

    def _column(self, ids: pa.DictionaryArray) -> pa.DictionaryArray:
        written = ids.dictionary.to_numpy(zero_copy_only=False).tolist()
        meant = [raw if raw in self.known else self(raw) for raw in written]
        return ids if meant == written else pa.array(meant, pa.string()).dictionary_encode().take(ids.indices)

    def _plain(self, url: str) -> str:
        page, query = _parts(url)
        kept = sorted(f"{name}={value}" for name, value in query if name in self.parameters.get(page, ()))
        return f"{page}?{'&'.join(kept)}" if kept else page


def _parts(url: str) -> tuple[str, list[tuple[str, str]]]:
    page, _, query = url.partition("#")[0].partition("?")
    return page, [part.partition("=")[::2] for part in query.split("&") if part]
