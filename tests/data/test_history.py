from pathlib import Path

import numpy as np
import pytest
import torch

from tests.logs import write_converted
from tests.support import DAY, names, prepared

SPLIT = {"test_start": "2024-03-06", "test_period": "1d", "valid_share": 0, "topk": [2]}  # the cut is at 2 * DAY
# Session, reader, start, and the clicks with their reading times. Clicks are 500 seconds apart.
SESSIONS = [
    ("first", "ann", 0, {"a": 300, "b": 5}),
    ("other", "bob", 50, {"h": 300, "g": 5}),
    ("alone", "ann", DAY, {"c": 60}),
    ("morning", "ann", 2 * DAY + 1000, {"d": 300, "e": 5}),
    ("evening", "ann", 2 * DAY + 9000, {"f": 5, "g": 300, "h": 300}),
    ("new", "eve", 2 * DAY + 20_000, {"a": 60, "b": 60}),
]
ARTICLES = [{"article_id": name, "published": place - DAY} for place, name in enumerate("uvwxyzabcdefgh")]


def clicks(*columns):
    rows = [
        {"session_id": session, "reader_id": reader, "article_id": article, "time": start + 500 * step, "dwell": dwell}
        for session, reader, start, read in SESSIONS
        for step, (article, dwell) in enumerate(read.items())
    ]
    return [{name: row[name] for name in ("session_id", "article_id", "time", *columns)} for row in rows]


def seen(model, field="item_id_list", **settings):
    """A field of the four test cases: after d, after f, after f and g, and the new reader's after a."""
    dataset = prepared(model, "log", **SPLIT, **settings)[3].dataset
    return ["".join(names(dataset, row[row > 0])) for row in dataset[:][field]]


def test_a_history_runs_across_sessions_as_far_as_the_track_allows():
    write_converted("log", clicks("reader_id"), articles=ARTICLES)
    assert seen("GRU4Rec") == ["d", "f", "fg", "a"]
    assert seen("GRU4Rec", history="reader") == ["abcd", "abcf", "abcfg", "a"]
    assert seen("NRMS", track="live") == ["abcd", "abcdef", "abcdefg", "a"]
    assert seen("NRMS", MAX_ITEM_LIST_LENGTH=3) == ["bcd", "bcf", "cfg", "a"]
    assert seen("NRMS", history_order="reversed") == ["dcba", "fcba", "gfcba", "a"]


def test_without_reader_ids_the_history_is_the_session():
    write_converted("log", clicks(), articles=ARTICLES)
    assert seen("NRMS") == ["d", "f", "fg", "a"]


def test_an_article_that_only_later_sessions_bring_out_is_in_no_earlier_history():
    later = {"session_id": "later", "reader_id": "bob"}
    rows = [later | {"article_id": article, "time": 2 * DAY + 50_000 + step} for step, article in enumerate("ca")]
    write_converted("log", clicks("reader_id") + rows)
    assert seen("NRMS")[:3] == ["abcd", "abcf", "abcfg"]  # a session of one click brings it out too
    Path("atomic_files/log/singles.parquet").unlink()
    assert seen("NRMS")[:3] == ["abd", "abf", "abfg"]


def test_shuffling_keeps_the_clicks_with_their_times_and_ignores_the_batch(small):
    plain, shuffled = (
        prepared("CARFeedback", **small, history="reader", history_order=order)[3].dataset
        for order in ("original", "shuffled")
    )

    def pairs(batch):
        return (batch["item_id_list"] * 10_000 + batch["reading_time_list"].long()).sort(descending=True).values

    batch, long = shuffled[:], plain[:]["item_length"] >= 10
    assert torch.equal(pairs(batch), pairs(plain[:]))
    assert torch.equal(batch["item_id_list"] > 0, plain[:]["item_id_list"] > 0)
    assert 0.02 < (batch["item_id_list"] == plain[:]["item_id_list"])[long, :10].float().mean() < 0.15
    assert torch.equal(shuffled[[7, 3]]["item_id_list"], batch["item_id_list"][[7, 3]])


def test_long_reads_are_likes_and_very_short_ones_dislikes():
    write_converted("log", clicks("reader_id", "dwell"), articles=ARTICLES)
    assert seen("DUMN", "like_list") == ["ad", "a", "ag", ""]
    assert seen("DUMN", "dislike_list") == ["b", "bf", "bf", ""]
    assert seen("DUMN", "like_list", like_seconds=60.0) == ["acd", "ac", "acg", "a"]


def test_a_derived_reading_time_waits_for_the_next_click():
    write_converted("log", clicks("reader_id"), derive_dwell=True, articles=ARTICLES)
    assert seen("DUMN", "like_list") == ["a", "a", "af", ""]


def test_explicit_likes_replace_long_reads_and_come_from_before_the_request():
    marks = [("first", "u", 100), ("morning", "v", 2 * DAY + 1200), ("evening", "w", 2 * DAY + 9100)]
    marks += [("evening", "x", 2 * DAY + 9500)]  # at the very time of the last request
    feedback = [{"session_id": s, "reader_id": "ann", "article_id": a, "time": t, "liked": True} for s, a, t in marks]
    write_converted("log", clicks("reader_id", "dwell"), articles=ARTICLES, feedback=feedback)
    assert seen("DUMN", "like_list") == ["u", "u", "uw", ""]
    assert seen("DUMN", "like_list", track="live") == ["u", "uv", "uvw", ""]
    assert seen("DUMN", "like_list", history="session") == ["", "", "w", ""]
    assert seen("DUMN", "dislike_list") == ["b", "bf", "bf", ""]  # the log has no explicit ones


def test_skips_come_from_lists_strictly_before_the_request():
    lists = [
        ("first", 0, "uav", "a"),
        ("morning", 2 * DAY + 1000, "dw", "d"),
        ("evening", 2 * DAY + 9000, "xfh", "fh"),  # h is not clicked until after the last request
        ("evening", 2 * DAY + 9500, "gy", "g"),
    ]
    impressions = [
        {"session_id": s, "reader_id": "ann", "time": t, "shown": list(shown), "clicked": [a in hit for a in shown]}
        for s, t, shown, hit in lists
    ]
    rows = [row | {"impression": -1} for row in clicks("reader_id")]
    write_converted("log", rows, articles=ARTICLES, impressions=impressions)
    assert seen("DUMN", "unclick_list") == ["uv", "uv", "uvxh", ""]
    assert seen("DUMN", "unclick_list", track="live") == ["uv", "uvw", "uvwxh", ""]
    assert seen("DUMN", "unclick_list", MAX_ITEM_LIST_LENGTH=4) == ["uv", "uv", "vxh", ""]


@pytest.mark.parametrize("window", [4, 300])
def test_drawn_unclicks_came_out_just_before_a_click_and_ignore_the_batch(window):
    write_converted("log", clicks("reader_id"), articles=ARTICLES)
    dataset = prepared("DUMN", "log", **SPLIT, negative_window=window)[3].dataset
    batch = dataset[:]
    assert (batch["unclick_list"][:, 0] > 0).all()
    for row, (drawn, read) in enumerate(zip(batch["unclick_list"].numpy(), batch["item_id_list"].numpy(), strict=True)):
        gaps = read[read > 0] - drawn[drawn > 0, None]
        assert ((gaps > 0) & (gaps <= window // 2)).any(axis=1).all()
        assert gaps.all()
        assert np.array_equal(dataset[[row]]["unclick_list"][0], drawn)
