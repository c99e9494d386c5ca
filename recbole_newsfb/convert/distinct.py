"""Numbering millions of distinct ids. Hashing or comparing so many strings misses the cache at every step."""

import numpy as np
import pyarrow as pa

WORD = 8  # bytes


def dense_ranks(ids: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """Each string's place among the distinct ones in the order of their bytes, and the first row of each of those.

    They are sorted as whole numbers, eight bytes at a time. None may be null.

    >>> [column.tolist() for column in dense_ranks(pa.array(["session-b", "s", "session-a", "session-b"]))]
    [[2, 0, 1, 2], [1, 2, 0]]
    """
    if not len(ids):
        return np.zeros(0, np.int32), np.zeros(0, np.int64)
    ids = ids.cast(pa.large_string())
    _, offsets, text = ids.buffers()
    offsets = np.frombuffer(offsets, np.int64)[ids.offset :][: len(ids) + 1]
    # UTF-8 has no byte 255. With 1 added, the 0 that pads a word comes before every byte.
    padded = np.zeros(offsets[-1] + WORD, np.uint8)
    np.add(np.frombuffer(text or b"", np.uint8, offsets[-1]), 1, out=padded[:-WORD])
    words = np.ndarray(len(padded) - WORD + 1, ">u8", padded, strides=(1,))
    masks = np.array([2**64 - 2 ** (8 * (WORD - size)) for size in range(WORD + 1)], np.uint64)

    def word(starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
        return words[np.minimum(starts, ends)] & masks[(ends - starts).clip(0, WORD)]

    keys = word(offsets[:-1], offsets[1:])
    order = keys.argsort()
    keys.sort()
    first = np.append(True, keys[1:] != keys[:-1])
    places = np.arange(len(ids))  # in `order`, of the strings that the words so far do not tell apart
    for depth in range(WORD, np.diff(offsets).max(), WORD):
        alone = first[places] & np.append(first[places[1:]], True)
        ended = keys.astype(np.uint8) == 0
        places = places[~alone & ~ended]
        if not len(places):
            break
        rows = order[places]
        keys = word(offsets[rows] + depth, offsets[rows + 1])
        if ((keys[1:] != keys[:-1]) & ~first[places[1:]]).any():
            within = np.lexsort((keys, first[places].cumsum()))
            order[places], keys = rows[within], keys[within]
            first[places[1:]] |= keys[1:] != keys[:-1]
    ranks = np.empty(len(ids), np.int32)
    ranks[order] = first.cumsum(dtype=np.int32) - 1
    return ranks, np.minimum.reduceat(order, np.flatnonzero(first))


def unified(column: pa.ChunkedArray) -> pa.Array:
    """Chunks of text as one array. If they are dictionary-encoded, it has one dictionary."""
    if column.num_chunks < 2 or not pa.types.is_dictionary(column.type):
        return column.combine_chunks()
    ids = pa.concat_arrays([chunk.dictionary.cast(pa.large_string()) for chunk in column.chunks])
    ranks, firsts = dense_ranks(ids)
    starts = np.cumsum([0, *(len(chunk.dictionary) for chunk in column.chunks)])
    codes = [pa.array(ranks[start:]).take(chunk.indices) for start, chunk in zip(starts, column.chunks, strict=False)]
    return pa.DictionaryArray.from_arrays(pa.concat_arrays(codes), ids.take(firsts).cast(pa.string()), safe=False)
