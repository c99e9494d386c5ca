import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

from recbole_newsfb import Recommender
from recbole_newsfb.data.catalogue import Catalogue
from recbole_newsfb.data.columns import NEVER, Ragged, Stream
from recbole_newsfb.errors import InputError
from recbole_newsfb.host.run import run
from recbole_newsfb.model.cartrend import features, pairs, pool, taste, trends
from recbole_newsfb.model.cartrend.arrays import Sorter, put, sort_by_score
from recbole_newsfb.model.cartrend.compute import SHARE_SCALE, VOTE_SCALE
from recbole_newsfb.model.cartrend.examples import _check_finite
from recbole_newsfb.model.cartrend.linear import fit_linear
from recbole_newsfb.model.cartrend.replay import Replayer, RequestBatch
from tests.support import prepared, write_log


@pytest.fixture(scope="module")
def described(small):
    """Every article's features, by name, at one late request, and the clicks before it."""
    trainer, _, _, test = prepared("CARTrend", **small, track="live")
    dataset, counters = test.dataset, trainer.model.counters.emptied()
    clicks = dataset.fold.stream(-NEVER, NEVER)
    counters.observe(clicks)
    request = RequestBatch.of(dataset[[len(dataset) - 40]], "item_id_list")
    items = np.arange(1, dataset.item_num, dtype=np.int32)[None]
    selection = features.select({"features": None, "track": "frozen"})
    values = Replayer(counters.site, selection)(counters, request, items).features[0]
    found = pd.DataFrame(values, columns=[column.name for column in selection.of_candidates])
    return found, request, clicks, np.flatnonzero(clicks.time < request.time[0])


def decayed(clicks, past, half_life):
    return 0.5 ** ((clicks.time[past[-1]] - clicks.time[past]) / half_life)


def per_item(items, weights, found):
    return np.bincount(items, weights, len(found) + 1)[1:]


def test_popularity_is_a_decayed_share_of_the_clicks_before_the_request(described):
    found, request, clicks, past = described
    for name, half_life in zip(features.HALF_LIFE, trends.HALF_LIVES[: trends.FOREVER], strict=True):
        weights = decayed(clicks, past, half_life)
        shares = per_item(clicks.item[past], weights, found) / (weights.sum() + 1)
        np.testing.assert_allclose(found[f"click_share.{name}"], SHARE_SCALE * shares, rtol=1e-4, atol=1e-6)
    weights = decayed(clicks, past, trends.HOUR) * (clicks.context[past, 1] == request.context[0, 1])
    shares = per_item(clicks.item[past], weights, found) / (weights.sum() + 10)
    np.testing.assert_allclose(found["context_share.field2.1h"], SHARE_SCALE * shares, rtol=1e-3, atol=1e-6)


def test_transitions_count_what_came_next_in_other_sessions(described):
    found, request, clicks, past = described
    last = request.items[0][request.items[0] > 0][-1]
    weights, votes = decayed(clicks, past, trends.DAY), np.zeros(len(found) + 1)
    for row in past[clicks.item[past] == last]:
        following = past[(clicks.session[past] == clicks.session[row]) & (past > row)]
        votes[clicks.item[following[:1]]] += weights[row]
    assert votes.any()
    expected = 300 * votes[1:] / (votes.sum() + 2)
    np.testing.assert_allclose(found["vote_share.next_1d"], expected, rtol=1e-3, atol=1e-6)


def test_skips_and_the_readers_history_are_counted(described):
    found, request, clicks, past = described
    weights = decayed(clicks, past, 6 * trends.HOUR)
    skipped = Ragged(clicks.skipped, clicks.skip_offsets).take(past)
    rates = per_item(skipped.values, weights[skipped.owners], found) / (per_item(clicks.item[past], weights, found) + 1)
    np.testing.assert_allclose(found["skips_per_click.6h"], rates, rtol=1e-4, atol=1e-6)
    read = clicks.item[past][clicks.reader[past] == request.reader[0]]
    earlier = read[~np.isin(read, request.items)][-pool.HISTORY :]
    assert found["clicks_in_history"].tolist() == per_item(earlier, None, found).tolist()


def test_the_sampled_negatives_represent_the_whole_shortlist(small):
    trainer, train, _, _ = prepared("CARTrend", **small, rivals=7, shortlist_size=30)
    trainer.model.training_loader(train)
    examples, rows = trainer.model.examples, trainer.model.example_rows[-200:]
    assert ((examples.weights * (examples.items > 0)).sum(dim=1)[rows] == 30).all()
    assert all(len(set(row)) == 8 for row in examples.items[rows].tolist())


@pytest.mark.parametrize("track", ["frozen", "live"])
def test_it_beats_popularity_and_hits_articles_that_it_never_trained_on(track, small):
    settings = small | {"track": track, "topk": 5, "test_period": "2d", "epochs": 4, "train_batch_size": 64}
    ours, popular = (run(name, "small", settings).result for name in ("CARTrend", "Pop"))
    assert ours["test"]["hit@5"] > 2 * popular["test"]["hit@5"]
    assert ours["slices"]["cold"]["hit@5"] > 0.1


def test_a_group_left_out_has_no_effect(small):
    trainer = run("CARTrend", "small", small | {"without": ["reader", "taste"]})
    batch, items = trainer.outcome.dataset[:50], torch.arange(1, 60).repeat(50, 1)
    known = trainer.model.score_items(batch, items)
    batch["reader_key"] *= 0
    torch.testing.assert_close(trainer.model.score_items(batch, items), known)  # votes add up in another order
    with pytest.raises(InputError, match="Did you mean 'reader'"):
        prepared("CARTrend", **small, without=["readers"])


def test_a_categorys_share_counts_each_article_by_the_root_of_its_clicks(described, small):
    found, _, clicks, past = described
    category = prepared("CARTrend", **small)[0].model.counters.site.category
    weights, items = decayed(clicks, past, 2 * trends.DAY), clicks.item[past]
    so_far = pd.Series(weights).groupby(items).cumsum().to_numpy() / weights
    damped = np.bincount(category[items], weights / np.sqrt(5 + so_far), category.max() + 1)
    shares = (damped + 0.01) / (damped.sum() + 2)
    np.testing.assert_allclose(found["category_share"], SHARE_SCALE * shares[category[1:]], rtol=1e-4)


def test_a_pair_never_gets_the_count_of_another_in_its_slot():
    table = np.zeros(pairs.SLOTS, pairs.PAIR)
    pairs.add_pair(table, 7, 3, 2.0)
    pairs.add_pair(table, 8, 0, 1.0)
    (ours,), (theirs,) = (np.flatnonzero(table["first"] == first) for first in (7, 8))
    other = int(ours - theirs) % pairs.SLOTS  # so that (8, other) wants the slot of (7, 3)
    counts = []
    for _ in range(3):
        pairs.add_pair(table, 8, other, 1.0)
        counts.append((pairs.pair_count(table, 7, 3), pairs.pair_count(table, 8, other)))
    assert counts == [(1, 0), (0, 1), (0, 2)]


def scored(sessions, session, n_items, tick=0, gap=1, rehearsals=0):
    """Every article's features for a session, after some others whose clicks are `gap` milliseconds apart."""
    items, size = np.concatenate(sessions), sum(map(len, sessions))
    keys, nothing = np.repeat(np.arange(len(sessions)) + 1, list(map(len, sessions))), np.zeros(size, int)
    table = pd.DataFrame({"published": [NEVER] * n_items, "category": ""})
    site = trends.Site.of(Catalogue(table, None, 0, "UTC"), [], False, tick, taste.Learning.of(rehearsals))
    counters = trends.TrendCounters(site, [], 4096, NEVER)
    unknown = nothing, np.zeros((size, 0)), nothing + np.nan, *Ragged.of(nothing[:0], nothing)
    counters.observe(Stream(gap * np.arange(1, size + 1), items, keys, *unknown))
    time = np.array([gap * size + 1])
    request = RequestBatch(time, time, np.array([session]), np.zeros((1, 0), int), nothing[:1])
    selection = features.select({"features": None, "track": "live"})
    values = Replayer(site, selection)(counters, request, np.arange(1, n_items, dtype=np.int32)[None]).features[0]
    return pd.DataFrame(values, range(1, n_items), [column.name for column in selection.of_candidates])


def test_taste_links_articles_that_no_reader_has_read_together():
    """Two camps read articles 1 to 10 and 11 to 20, and nobody reads both 1 and 2."""
    random = np.random.default_rng(0)
    sessions = [1 + 10 * (reader % 2) + random.permutation(10)[:4] for reader in range(600)]
    for rehearsals in (0, 2):
        match = scored([read for read in sessions if not {1, 2} <= set(read)], [1], 21, rehearsals=rehearsals)
        assert match["latest_taste"][2] > match["latest_taste"].loc[11:].max()


def test_lasting_votes_and_repeats_by_hand():
    found = scored([[1, 2, 3], [2, 4, 4], [4, 5]], [1, 2], 6)

    def shares(*votes):
        return pytest.approx(VOTE_SCALE * np.array(votes) / (sum(votes) + 2), rel=1e-5)

    assert found["vote_share.next_ever"].to_numpy() == shares(0, 0, 1, 1, 0)
    assert found["vote_share.next_similar"].to_numpy() == shares(0, 0, 1 / 2, 0, 0)  # only the first also read 1
    assert found["vote_share.around_ever"].to_numpy() == shares(2 / 3, 1 / 2, 1 + 1 / 4, 1 + 1 / 2, 0)
    assert found["vote_share.next_exit"].tolist() == pytest.approx([0, 0, VOTE_SCALE / 3, 0, 0], rel=1e-5)
    assert found["vote_share.two_steps"][5] > 0  # by way of 4
    assert found["exit_share.2d"].tolist() == pytest.approx([0, 0, *[SHARE_SCALE / 4] * 3], rel=1e-5, abs=1e-3)
    assert found["session_recency"].tolist() == [VOTE_SCALE / 2, VOTE_SCALE, 0, 0, 0]
    assert found["repeat_rate"][4] == 30 * (1 + 1) / (3 + 5)


def test_the_click_clock_learns_nothing_from_the_gaps():
    sessions = np.random.default_rng(0).integers(1, 9, (200, 3))
    close, apart = (scored(sessions, [1, 2], 9, tick=1000, gap=gap) for gap in (1, trends.HOUR))
    pd.testing.assert_frame_equal(close, apart)
    pd.testing.assert_frame_equal(close, scored(sessions, [1, 2], 9, gap=1000), rtol=1e-3)


def test_click_rates_compare_clicks_with_chance_in_the_lists_shown(described):
    found, _, clicks, past = described
    weights = decayed(clicks, past, 6 * trends.HOUR)
    skipped = Ragged(clicks.skipped, clicks.skip_offsets).take(past)
    parts = weights / (skipped.lengths + 1)
    expected = per_item(clicks.item[past], parts, found) + per_item(skipped.values, parts[skipped.owners], found)
    rates = (per_item(clicks.item[past], weights, found) + 1) / (expected + 1)
    np.testing.assert_allclose(found["click_rate.6h"], 10 * rates, rtol=1e-4)


def test_content_is_compared_with_what_was_read(described, small):
    found, request, _, _ = described
    vectors = prepared("CARTrend", **small)[0].model.counters.site.content
    read = vectors[request.items[0][request.items[0] > 0]]
    mean = read.sum(axis=0) / np.linalg.norm(read.sum(axis=0))
    cosines = (np.log(found[["content_like_session", "content_like_closest"]]) - 6) / 5
    expected = np.column_stack([vectors[1:] @ mean, (vectors[1:] @ read.T).max(axis=1).clip(min=0)])
    np.testing.assert_allclose(cosines, expected, atol=1e-4)


def test_the_sort_is_stable_and_best_first():
    sorter, scores = Sorter.empty(60), np.random.default_rng(0).choice([0, 1e-30, 0.3, 0.3001, 7, 2e9], 50)
    for place, score in enumerate(scores):
        put(sorter, place, place, score)
    sort_by_score(sorter, 50)
    assert sorter.items[0, :50].tolist() == np.argsort(-scores, kind="stable").tolist()


def test_the_linear_start_finds_planted_weights():
    values = torch.randn(20_000, 3, 2, generator=(random := torch.Generator().manual_seed(0)))
    chosen = (values @ torch.tensor([1.0, 0.0])).softmax(dim=1).multinomial(1, generator=random)
    values = values.gather(1, ((chosen + torch.arange(3)) % 3)[..., None].expand(-1, -1, 2))
    assert fit_linear(values, torch.zeros(20_000, 3))[0].tolist() == pytest.approx([1, 0], abs=0.07)


def test_no_score_depends_on_the_number_of_threads(small):
    scores, usual = [], torch.get_num_threads()
    for threads in (1, 3):
        torch.set_num_threads(threads)
        trainer = run("CARTrend", "small", small | {"track": "live", "max_examples": 1000})
        scores.append(trainer.model.full_sort_predict(trainer.outcome.dataset[:100]))
        assert torch.get_num_threads() == threads
    torch.set_num_threads(usual)
    assert torch.equal(*scores)


def test_defaults_follow_the_data(small):
    random = np.random.default_rng(0)
    write_log("shop", [(row // 3, random.integers(30), 60 * row) for row in range(900)])
    shop, news = prepared("CARTrend", "shop", protocol="paper")[0].config, prepared("CARTrend", **small)[0].config
    assert (shop["hidden_size"], shop["rehearsals"], news["hidden_size"], news["rehearsals"]) == (96, 4, 48, 0)
    assert "category_share" in news["features"] and "category_share" not in shop["features"]
    assert prepared("CARTrend", **small, hidden_size=10)[0].config["hidden_size"] == 10
    with pytest.raises(InputError, match="linear_start cannot be 'maybe'"):
        prepared("CARTrend", **small, linear_start="maybe")


def test_where_the_cases_are_last_clicks_those_come_first_among_the_examples(small):
    trainer, train, _, _ = prepared("CARTrend", **small, cases="last", max_examples=100)
    examples, chosen = train.dataset.requests, trainer.model.training_loader(train).dataset.requests
    assert set(chosen.end) <= set(pd.Series(examples.end).groupby(examples.session).max())


def test_random_effects_are_learned_for_unseen_articles_and_change_no_score(small):
    trainer = run("CARTrend", "small", small)
    batch, items = trainer.outcome.dataset[:50], torch.arange(1, 60).repeat(50, 1)
    scores = trainer.model.score_items(batch, items)
    assert trainer.model.luck.any()
    trainer.model.luck.data.zero_()
    assert torch.equal(trainer.model.score_items(batch, items), scores)


def test_only_the_latest_training_clicks_are_counted(small):
    trainer, train, _, _ = prepared("CARTrend", **small, max_clicks=500)
    known = train.dataset.known_clicks().time
    assert trainer.model.counters.waiting.time.tolist() == known[-500:].tolist()
    assert trainer.model.training_loader(train).dataset.requests.target_time.min() >= known[-500]


def test_fresh_shares_divide_clicks_among_the_newest_articles_by_age(described, small):
    found, request, _, _ = described
    site = prepared("CARTrend", **small)[0].model.counters.site
    hours, category = (request.time[0] - site.published[1:]) / trends.HOUR, site.category[1:]
    weights = (hours >= 0) / (1 + (hours / 4) ** 2)
    assert weights.any()
    np.testing.assert_allclose(found["fresh_share.4h"], SHARE_SCALE * weights / (weights.sum() + 1), rtol=1e-4)
    of_category = weights / (np.bincount(category, weights)[category] + 0.3)
    np.testing.assert_allclose(found["fresh_by_last"], of_category * found["category_follows_last"], rtol=1e-4)


def test_a_categorys_appeal_and_the_crowd_before_an_article(described, small):
    found, request, clicks, past = described
    site = prepared("CARTrend", **small)[0].model.counters.site
    published, category, now = site.published[1:], site.category[1:], clicks.time[past[-1]]
    counts = per_item(clicks.item[past], None, found)
    first = pd.Series(clicks.time[past]).groupby(clicks.item[past]).min().reindex(found.index + 1).to_numpy()
    weights = ((now - published) / (3 * trends.HOUR)).clip(0, 1) * (first < published + 12 * trends.HOUR)
    logs = np.log1p(50 * counts / np.average(counts, weights=weights))
    own = np.bincount(category, weights * logs) / np.average(logs, weights=weights)
    appeal = (own + 2) / (np.bincount(category, weights) + 2)
    np.testing.assert_allclose(found["category_appeal"], appeal[category], rtol=1e-3)
    gaps = published[:, None] - published
    crowds = ((gaps > 0) & (gaps < trends.HOUR)).sum(axis=1) * (published <= request.time[0])
    assert crowds.any() and found["published_just_before"].tolist() == crowds.tolist()


def test_features_have_distinct_names_and_the_live_track_keeps_the_first_releases():
    names = [name for row in features.CANDIDATE_FEATURES + features.REQUEST_FEATURES for name in row.column_names()]
    assert sorted(features.select({"features": None, "track": "frozen"}).names) == sorted(names)
    released = features.select({}).names
    assert len(released) == 101 and set(released) <= set(features.select({"features": None, "track": "live"}).names)


def test_an_export_lists_its_features_and_reads_only_those(small):
    chosen = ["publish_age", "staleness", "fresh_share.4h", "click_share.1h"]
    model = run("CARTrend", "small", small | {"features": chosen, "export_dir": "few"}).model
    listed = json.loads(Path("few/model.json").read_text())["settings"]["features"]
    assert listed == ["fresh_share.4h", "click_share.1h", "publish_age", "staleness"]
    assert model.examples.features.shape[2] == 3
    assert len(Recommender.load("few").recommend(["11"])) == 10
    with pytest.raises(InputError, match="Did you mean 'staleness'"):
        prepared("CARTrend", **small, features=["stalenes"])


def test_a_selection_gets_the_same_values_in_any_order(described, small):
    found, request, clicks, _ = described
    counters = prepared("CARTrend", **small, track="live")[0].model.counters.emptied()
    counters.observe(clicks)
    names = np.random.default_rng(0).permutation(found.columns)[:40].tolist()
    selection = features.select({"features": [*names, "staleness"]})
    items = np.arange(1, len(found) + 1, dtype=np.int32)[None]
    values = Replayer(counters.site, selection)(counters, request, items).features[0]
    np.testing.assert_array_equal(values, found[selection.names[:-1]])


def test_a_feature_that_is_negative_is_named():
    columns = features.select({"features": None, "track": "live"}).of_candidates
    values = torch.ones(2, 3, len(columns))
    _check_finite(values.log1p(), columns)
    values[1, 2, 4] = -5
    with pytest.raises(InputError, match=f"feature {columns[4].name} is negative"):
        _check_finite(values.log1p(), columns)
