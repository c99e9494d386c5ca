"""SPop, Markov and the neighbour methods against their equations."""

from collections import Counter
from itertools import pairwise
from math import exp, log, sqrt

import numpy as np
import pandas as pd
import pytest
import torch
from recbole.data.interaction import Interaction

from recbole_newsfb.data.columns import NEVER
from recbole_newsfb.errors import InputError
from recbole_newsfb.host.run import run
from tests.model.test_ring import stream
from tests.support import DAY, prepared, write_log

HOUR = 3_600_000
STAN = {"sample_size": 12, "neighbours": 7, "position_scale": 2.0, "distance_scale": 1.5, "time_scale": "5h"}
STAN |= {"decay_floor": 0.05}
VSKNN = {"sample_size": 12, "neighbours": 5, "position_power": 2.0, "match_power": 1.0, "idf_weight": 0.5}
SETTINGS = {
    "Markov": {"half_life": "3h", "decay_floor": 0.01},
    "SessionItemKNN": {"alpha": 0.25, "shrink": 2.0},
    "CBCF": {"content_weight": 0.3},
    "STAN": STAN,
    "VSTAN": STAN | {"match_scale": 0.8, "idf_weight": 0.5},
    "VSKNN": VSKNN,
}
SPLIT = {"test_period": "1d", "metrics": ["Hit"], "topk": 3}


def random_log(seed=0):
    """Sessions that overlap in time and repeat articles, some of which lack a category or a vector."""
    random, rows = np.random.default_rng(seed), []
    for session, start in enumerate(np.sort(random.integers(3 * DAY, size=150))):
        times = start + random.integers(3000, size=random.integers(1, 8)).cumsum()
        rows += [(session, int(random.integers(15)), time) for time in times]
    articles = pd.DataFrame({"item_id": range(15), "category": random.choice(["", "a", "b", "c"], 15)})
    name = write_log("made", rows, articles, category="logged", content="logged")
    np.save(f"atomic_files/{name}/content.npy", random.normal(size=(15, 3)) * (random.random((15, 1)) < 0.7))
    return name


def plain(name, clicks, prefix, own, catalogue):
    """Scores by item, from the (time, item, session) clicks that the request may see."""
    sessions, scores = {}, Counter()
    for number, (time, item, session) in enumerate(clicks):
        sessions.setdefault(session, []).append((number, time, item))
    having = Counter(item for visits in sessions.values() for item in {visit[2] for visit in visits})
    others = [visits for session, visits in sessions.items() if session != own and len(visits) > 1]
    latest, place, length = clicks[-1][0], {item: p for p, item in enumerate(prefix, 1)}, len(prefix)

    def together(i, j):
        return sum({i, j} <= {visit[2] for visit in visits} for visits in others)

    if name == "Markov":
        for (*_, i), (_, time, j) in (step for visits in others for step in pairwise(visits)):
            scores[j] += (i == prefix[-1]) * max(2 ** ((time - latest) / (3 * HOUR)), 0.01)
        return scores
    if name == "SessionItemKNN":
        i = prefix[-1]
        return {j: (i != j) * together(i, j) / (having[i] + 2) ** 0.25 / (having[j] + 2) ** 0.75 for j in having}
    if name == "CBCF":
        joined = np.hstack([catalogue.feature("content"), np.eye(4)[catalogue.feature("category")][:, 1:]])
        joined /= np.linalg.norm(joined, axis=1, keepdims=True).clip(1e-9)
        for i in place:
            for j in range(1, len(joined)):
                scores[j] += 0.3 * joined[i] @ joined[j] + 0.7 * together(i, j) / sqrt(having[i] * having[j] or 1)
        return scores

    found = []
    for visits in others:
        position = {item: p for p, (*_, item) in enumerate(visits)}
        if shared := sorted(position.keys() & place.keys(), key=position.get):
            if name == "VSKNN":
                similarity = sum((place[i] / length) ** 2 / len(place) for i in reversed(shared))
            else:
                similarity = sum(exp((place[i] - length) / 2) for i in shared) / sqrt(len(place) * len(position))
                similarity *= max(exp((visits[-1][1] - latest) / (5 * HOUR)), 0.05)
            found.append((visits[position[shared[-1]]][0], similarity, position, shared))
    sample = sorted(found, key=lambda n: -n[0])[:12]
    for _, similarity, position, shared in sorted(sample, key=lambda n: -n[1])[: SETTINGS[name]["neighbours"]]:
        behind = length - max(place[i] for i in shared)
        for j, p in position.items():
            near, rare = exp(-abs(p - position[shared[-1]]) / 1.5), 1 + 0.5 * log(len(sessions) / having[j])
            factors = {"STAN": near, "VSTAN": near * exp(-behind / 0.8) * rare, "VSKNN": rare / (behind + 1)}
            scores[j] += similarity * factors[name]
    return scores


@pytest.mark.parametrize("track", ["live", "frozen"])
@pytest.mark.parametrize("name", SETTINGS)
def test_scores_follow_the_equations_on_the_clicks_that_the_track_allows(name, track):
    settings = SETTINGS[name] | SPLIT | {"track": track, "popularity_weight": 0, "click_memory": 4}
    trainer, *_, test = prepared(name, random_log(), **settings)
    dataset, model = test.dataset, trainer.model
    everything = dataset.fold.stream(-NEVER, NEVER)
    model.counters = model.counters.emptied()
    model.counters.observe(dataset.fold.stream(-NEVER, dataset.horizon))
    batch = dataset.gather(dataset.requests[::3])
    scores = model.full_sort_predict(batch)
    assert len(scores) > 30
    assert scores.count_nonzero() > 3 * len(scores)
    for row, now in enumerate(batch["request_time"].tolist()):
        stop = now if track == "live" else dataset.fold.period.cut
        clicks = [click for click in zip(*everything[:3], strict=True) if click[0] < stop]
        prefix = [item for item in batch["item_id_list"][row].tolist() if item]
        expected = plain(name, clicks, prefix, int(batch["session_key"][row]), dataset.catalogue)
        np.testing.assert_allclose(scores[row], [expected.get(j, 0) for j in range(16)], rtol=1e-4, atol=1e-6)


def scores_after(name, sessions, prefix, at=10 * HOUR, own=0, **settings):
    """Scores of items 1 to 5, having seen some sessions: (the time of all its clicks, items), keyed from 1."""
    model = prepared(name, random_log(), **SPLIT | {"popularity_weight": 0} | settings)[0].model
    model.counters = model.counters.emptied()
    model.counters.observe(stream([(t, i, key, 0) for key, (t, items) in enumerate(sessions, 1) for i in items]))
    fields = {"item_id_list": [prefix], "request_time": [at], "session_key": [own]}
    return model.full_sort_predict(Interaction({k: torch.tensor(v) for k, v in fields.items()}))[0, 1:6].tolist()


SESSIONS = [(0, [1, 2, 3]), (HOUR, [2, 4]), (2 * HOUR, [2, 3])]
BY_HAND = {"position_scale": 1 / log(2), "distance_scale": 1 / log(2), "time_scale": None}
FIRST, OTHER = 1.5 / sqrt(6), 1 / 2  # STAN's similarities: (1/2 + 1) / sqrt(2 * 3), and 1 / sqrt(2 * 2)


@pytest.mark.parametrize(
    ("name", "settings", "expected"),
    [
        ("Markov", {"half_life": "1h"}, [0, 0, 1 / 4 + 1, 1 / 2, 0]),
        ("Markov", {"half_life": None}, [0, 0, 2, 1, 0]),
        ("Markov", {"half_life": None, "own": 3}, [0, 0, 1, 1, 0]),
        ("Markov", {"half_life": None, "at": HOUR}, [0, 0, 1, 0, 0]),
        ("SessionItemKNN", {"alpha": 0.5, "shrink": 1}, [1 / sqrt(4 * 2), 0, 2 / sqrt(4 * 3), 1 / sqrt(4 * 2), 0]),
        ("CBCF", {"content_weight": 0}, [1 + 3**-0.5, 3**-0.5 + 1, 2**-0.5 + 2 / sqrt(6), 3**-0.5, 0]),
        ("STAN", BY_HAND, [FIRST / 2, FIRST + 2 * OTHER, FIRST / 2 + OTHER / 2, OTHER / 2, 0]),
        ("STAN", BY_HAND | {"neighbours": 2}, [FIRST / 2, FIRST + OTHER, FIRST / 2 + OTHER / 2, 0, 0]),
        ("STAN", BY_HAND | {"sample_size": 1, "own": 3}, [0, OTHER, 0, OTHER / 2, 0]),
        ("VSTAN", BY_HAND | {"sample_size": 1, "idf_weight": 1}, [0, OTHER, OTHER / 2 * (1 + log(3 / 2)), 0, 0]),
        ("VSKNN", {"position_power": 1, "idf_weight": 0}, [3 / 4, 3 / 4 + 1, 3 / 4 + 1 / 2, 1 / 2, 0]),
    ],
)
def test_values_worked_out_by_hand(name, settings, expected):
    assert scores_after(name, SESSIONS, [1, 2], **settings) == pytest.approx(expected)


@pytest.mark.parametrize("name", SETTINGS)
def test_recent_popularity_orders_the_articles_without_a_score_below_the_rest(name):
    sessions = [(0, [1, 2]), (0, [4]), (0, [4]), (9 * HOUR, [3])]
    settings = {"popularity_weight": 1e-4, "content_weight": 0}
    _, scored, recent, earlier, unclicked = scores_after(name, sessions, [1], **settings)
    assert scored > recent > earlier > unclicked == 0


@pytest.mark.parametrize("name", ["Markov", "STAN", "VSTAN"])
def test_clicks_from_a_year_ago_still_outrank_popularity(name):
    year = 365 * 24 * HOUR
    sessions = [(0, [1, 2]), (0, [1, 2]), (0, [1, 3]), (year, [4, 5])]
    _, twice, once, popular, _ = scores_after(name, sessions, [1], at=2 * year, popularity_weight=1e-4)
    assert twice > once > popular > 0


def test_spop_puts_the_sessions_own_clicks_before_popularity():
    trainer, train, *_ = prepared("SPop", random_log(), **SPLIT)
    counts = train.dataset.item_counts
    scores = trainer.model.full_sort_predict(Interaction({"item_id_list": torch.tensor([[3, 5, 3, 0]])}))[0]
    np.testing.assert_allclose(scores, np.bincount([3, 5, 3], minlength=16) + counts / (counts.max() + 1), rtol=1e-6)


def test_cbcf_says_once_that_it_has_no_content(caplog):
    name = write_log("bare", [(s, (s + step) % 9, s * 3000 + step) for s in range(90) for step in range(3)])
    assert run("CBCF", name, SPLIT).result["test"]["hit@3"] == 1
    assert caplog.text.count("CBCF runs without content vectors, categories") == 1


@pytest.mark.parametrize("setting", [{"neighbours": 0}, {"position_scale": 0}, {"decay_floor": 2}, {"time_scale": 80}])
def test_a_setting_out_of_range_is_refused(setting):
    with pytest.raises(InputError, match=next(iter(setting))):
        prepared("STAN", random_log(), **SPLIT | setting)


@pytest.mark.parametrize(("new_each_day", "time_scale"), [(0, None), (10, "2h")])
def test_the_defaults_follow_the_turnover_and_the_users_settings_win(new_each_day, time_scale):
    random = np.random.default_rng(0)
    clicks = [
        (session, random.integers(20) + new_each_day * (session // 100), 864 * session + step)
        for session in range(500)
        for step in range(3)
    ]
    config = prepared("STAN", write_log("site", clicks), topk=[5], sample_size=40)[0].config
    assert (config["time_scale"], config["sample_size"]) == (time_scale, 40)
