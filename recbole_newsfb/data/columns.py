"""The column stores that the rest of the package passes around. Times are int64 epoch milliseconds."""

from dataclasses import dataclass, fields, replace
from typing import NamedTuple, TypeVar

import numpy as np

NEVER = np.iinfo(np.int64).max // 2  # an unknown time: later than any other, and safe to subtract from
MOST_CONTEXT_FIELDS = 5  # as many as the counting models can keep with a click

T = TypeVar("T", bound="Columns")


class Ragged(NamedTuple):
    """Lists of unequal length: list i is values[offsets[i]:offsets[i + 1]]."""

    values: np.ndarray
    offsets: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray, lengths: np.ndarray) -> "Ragged":
        return cls(values, np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)]))

    @classmethod
    def spans(cls, starts: np.ndarray, lengths: np.ndarray) -> "Ragged":
        """The ranges start, start + 1, ... of the given lengths.

        >>> Ragged.spans(np.array([7, 2]), np.array([2, 3])).values.tolist()
        [7, 8, 2, 3, 4]
        """
        offsets = cls.of(starts, lengths).offsets
        return cls(np.repeat(starts - offsets[:-1], lengths) + np.arange(offsets[-1]), offsets)

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.offsets)

    @property
    def owners(self) -> np.ndarray:
        """For each value, the number of its list."""
        return np.repeat(np.arange(len(self.offsets) - 1), self.lengths)

    def take(self, lists: np.ndarray) -> "Ragged":
        """The chosen lists, where -1 chooses an empty one."""
        starts = self.offsets[lists]
        spans = Ragged.spans(starts, np.where(lists < 0, 0, self.offsets[lists + 1] - starts))
        return Ragged(self.values[spans.values], spans.offsets)

    def where(self, keep: np.ndarray) -> "Ragged":
        return Ragged(self.values[keep], Ragged.of(keep, keep).offsets[self.offsets])

    def padded(self) -> np.ndarray:
        """[lists, longest], with zeros on the right."""
        lengths = self.lengths
        table = np.zeros((len(lengths), lengths.max(initial=1)), self.values.dtype)
        table[np.arange(table.shape[1]) < lengths[:, None]] = self.values
        return table


@dataclass(frozen=True)
class Columns:
    """Parallel arrays that are indexed together."""

    time: np.ndarray

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self: T, rows: np.ndarray | slice) -> T:
        columns = {field.name: getattr(self, field.name) for field in fields(self)}
        if isinstance(rows, np.ndarray) and rows.dtype == bool:
            if rows.all():
                return self
            rows = np.flatnonzero(rows)
        return replace(self, **{name: column[rows] for name, column in columns.items()})

    @staticmethod
    def joined(parts: list[T]) -> T:
        names = [field.name for field in fields(parts[0])]
        return replace(parts[0], **{n: np.concatenate([getattr(part, n) for part in parts]) for n in names})


@dataclass(frozen=True)
class Visits(Columns):
    """The columns that clicks and requests share: who, when and in what context."""

    session: np.ndarray  # number of the session
    reader: np.ndarray  # number of the reader; 0 is unknown
    context: np.ndarray  # [rows, fields] numbers of the device, region and so on; 0 is unknown
    impression: np.ndarray  # number of the list shown; -1 is none


@dataclass(frozen=True)
class Clicks(Visits):
    item: np.ndarray  # from 1
    dwell: np.ndarray  # float32 seconds on this article; NaN is unknown


@dataclass(frozen=True)
class Requests(Visits):
    """Cases or training examples: the session so far is clicks[end - length : end]."""

    end: np.ndarray
    length: np.ndarray
    target: np.ndarray  # the item clicked next; 0 where a whole impression is the case
    target_time: np.ndarray  # when the target was clicked


@dataclass(frozen=True)
class ItemEvents(Columns):
    """Clicks, likes or dislikes outside the sessions."""

    session: np.ndarray
    reader: np.ndarray
    item: np.ndarray
    value: np.ndarray  # seconds read for a click; 1 for a like and 0 for a dislike


class Stream(NamedTuple):
    """Clicks in time order, as the models that count them take them.

    Counters that ask for it also get a row for each list shown. Its item is 0, and `skipped` has the whole list.
    """

    time: np.ndarray
    item: np.ndarray
    session: np.ndarray  # key_of the raw id
    reader: np.ndarray  # key_of the raw id; 0 is unknown
    context: np.ndarray
    dwell: np.ndarray  # NaN is unknown; negative means "the gap to the session's next click"
    skipped: np.ndarray  # click i passed over skipped[skip_offsets[i] : skip_offsets[i + 1]]
    skip_offsets: np.ndarray

    @classmethod
    def of_lists(cls, time: np.ndarray, reader: np.ndarray, context: np.ndarray, shown: Ragged) -> "Stream":
        nothing, dwell = np.zeros(len(time), np.int32), np.full(len(time), np.nan, np.float32)
        return cls(time, nothing, nothing, reader, context, dwell, *shown)

    def rows(self, start: int, stop: int) -> "Stream":
        offsets = self.skip_offsets[start : stop + 1]
        skipped = self.skipped[offsets[0] : offsets[-1]], offsets - offsets[0] if offsets[0] else offsets
        return Stream._make([*(column[start:stop] for column in self[:-2]), *skipped])

    def take(self, rows: np.ndarray) -> "Stream":
        return Stream._make([*(column[rows] for column in self[:-2]), *Ragged(*self[-2:]).take(rows)])

    def merged(self, other: "Stream") -> "Stream":
        """The clicks of both in time order; at equal times, ours first."""
        columns = [np.concatenate(pair) for pair in zip(self[:-1], other[:-1], strict=True)]
        offsets = np.append(self.skip_offsets, other.skip_offsets[1:] + self.skip_offsets[-1])
        return Stream._make([*columns, offsets]).take(np.argsort(columns[0], kind="stable"))
