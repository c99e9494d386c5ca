from math import log2

import numpy as np
import pandas as pd
import pytest
import torch

from recbole_newsfb.host.run import run
from recbole_newsfb.model.sequential_recommender.cprs import levels
from tests.support import prepared, write_log

SPLIT = {"test_period": "1d", "metrics": ["Hit"], "topk": 3}


def pool(layer, x):
    return layer.query(layer.hidden(x).tanh())[:, 0].softmax(0) @ x


def by_the_equations(model, words, row):
    """The scores of one example, and its second head's error if the target's speed is known."""
    items = row["item_id_list"][: row["item_length"]]
    seconds = row["reading_time_list"].tolist()
    speeds = {place: words[item] / (seconds[place] + 1) for place, item in enumerate(items) if seconds[place] >= 0}

    def level(speed):
        return min(max(log2(np.mean(list(speeds.values())) / speed) + 6, 0), 13)

    e = model.speed(torch.tensor([int(level(speeds[p])) if p in speeds else 14 for p in range(len(items))]))
    bodies = model.bodies(torch.arange(model.n_items))
    read = pool(model.body_pool, bodies[items]) + (bodies[items] * e).sum(1).softmax(0) @ bodies[items]
    u = pool(model.view_pool, torch.stack([pool(model.title_pool, model.titles(items)), read]))
    target, spent = row["item_id"], float(row["target_reading_time"])
    guess = model.reader_head(u) @ model.article_head(bodies[target])
    return bodies @ u, abs(guess - level(words[target] / (spent + 1)) / 13) if speeds and spent >= 0 else None


@torch.no_grad()
def test_it_follows_the_equations(small):
    trainer, train, *_ = prepared("CPRS", **small)
    model, batch = trainer.model.eval(), train.collate_fn(np.arange(300, 340))
    for weight in model.parameters():
        weight.normal_(std=0.2)
    batch["reading_time_list"][::3, 0], batch["target_reading_time"][::5] = -1, -1
    words = train.dataset.catalogue.table["words"].to_numpy()
    rows = [{name: values[row] for name, values in batch.interaction.items()} for row in range(40)]
    scores, errors = zip(*(by_the_equations(model, words, row) for row in rows), strict=True)
    torch.testing.assert_close(model.full_sort_predict(batch), torch.stack(scores), atol=1e-4, rtol=1e-4)
    errors = [float(error) for error in errors if error is not None]
    assert 5 < len(errors) < 40
    assert float(model.extra_loss(model.encode(batch), batch)) == pytest.approx(0.4 * np.mean(errors), rel=1e-4)


def test_levels_of_speed_by_hand():
    speeds = torch.tensor([[4, 1, 16, 1e-9, 1e9, torch.nan]])
    found = levels(speeds, torch.tensor([[2, 6, torch.nan]]))
    torch.testing.assert_close(found, torch.tensor([[6, 8, 4, 13, 0, torch.nan]]), equal_nan=True)


def clicks():
    rows = [(s, (s + step) % 9, s * 3000 + step * 10) for s in range(90) for step in range(3)]
    return pd.DataFrame(rows, columns=["session_id", "item_id", "timestamp"])


def test_a_targets_reading_time_is_unknown_until_it_is_over():
    name = write_log("timed", clicks().assign(dwell=[1, 2, 10_000] * 90), dwell="logged")
    train = prepared("CPRS", name, **SPLIT)[1]
    requests, cut = train.dataset.requests, train.dataset.known_until
    late = (requests.length == 2) & (requests.target_time + 10_000_000 >= cut)
    expected = np.where(late, -1, np.where(requests.length == 1, 2, 10_000))
    assert late.any()
    assert train.collate_fn(np.arange(len(requests)))["target_reading_time"].tolist() == expected.tolist()


def test_it_learns_from_ids_alone_and_says_so_once(caplog):
    settings = SPLIT | {"epochs": 8, "stopping_step": 8, "learning_rate": 0.01, "train_batch_size": 32}
    assert run("CPRS", write_log("bare", clicks()), settings).result["test"]["hit@3"] > 0.9
    assert caplog.text.count("CPRS runs without titles, content, reading times, word counts") == 1
