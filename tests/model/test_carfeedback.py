import logging

import pytest
import torch
from torch.nn import functional as F

from recbole_newsfb.host.run import run
from tests.support import prepared, write_log


def by_the_equations(model, batch, row):
    """The scores and the negative loss of one example, a click at a time."""
    length, theta = int(batch["item_length"][row]), model.calendar.weight
    items = batch["item_id_list"][row, :length]
    everything = torch.arange(model.n_items)
    content = model.content(everything)
    vectors = torch.cat([model.item_embedding.weight, content], dim=1)
    published = theta[model.publish_rows].flatten(1)
    xs, first, second, third = [], [], [], []
    for place, item in enumerate(items):
        position = model.position_embedding.weight[length - 1 - place]
        x = torch.cat([model.item_embedding.weight[item] + position, content[item]])
        seconds = batch["reading_time_list"][row, place]
        g = model.reading_time.weight[0 if seconds < 0 else 1 + min(int(seconds.clamp(min=1).log2()), 10)]
        weekday, hour = batch["click_calendar_list"][row, place]
        k = torch.cat([theta[12 + 31 + weekday], theta[12 + 31 + 7 + hour]])
        xs.append(x)
        first.append(model.content_score(torch.sigmoid(model.attend_content(x) + model.attend_reading_time(g))))
        second.append(x @ model.click_query(k))
        third.append(
            model.publish_score(torch.sigmoid(model.attend_publish(torch.cat([published[item], content[item]]))))
        )
    h_c = (torch.cat(first).softmax(0) + torch.stack(second).softmax(0)) @ torch.stack(xs)
    h_p = torch.cat(third).softmax(0) @ published[items]
    negatives = batch["negative_items"][row]
    return vectors @ h_c + published @ h_p, F.softplus(vectors[negatives[negatives > 0]] @ h_c - 1).sum()


def test_it_follows_the_papers_equations(small):
    additions = dict.fromkeys(["output_layers", "use_article_age", "use_context"], False)
    trainer, train, _, _ = prepared("CARFeedback", **small, **additions)
    model, batch = trainer.model.eval(), train.collate_fn(torch.arange(300, 330).numpy())
    for weight in model.parameters():
        torch.nn.init.normal_(weight, std=0.2)
    scores, negative = map(torch.stack, zip(*(by_the_equations(model, batch, row) for row in range(30)), strict=True))
    torch.testing.assert_close(model.full_sort_predict(batch), scores, atol=1e-4, rtol=1e-4)
    del batch["last_available"]
    torch.testing.assert_close(
        model.calculate_loss(batch), F.cross_entropy(scores, batch["item_id"]) + 0.01 * negative.mean()
    )


@pytest.mark.parametrize(
    ("switch", "field"), [("use_reading_time", "reading_time_list"), ("use_click_time", "click_calendar_list")]
)
@pytest.mark.parametrize("on", [True, False])
def test_a_switch_decides_whether_its_signal_counts(switch, field, on, small):
    trainer, _, _, test = prepared("CARFeedback", **small, **{switch: on})
    model, batch = trainer.model.eval(), test.dataset[:]
    before = model.full_sort_predict(batch)
    batch[field][:, 0] = 3
    assert torch.equal(model.full_sort_predict(batch), before) != on


def test_absent_signals_are_named_once(caplog):
    clicks = [
        (session, f"a{(session + place) % 30}", 1000 * session + place) for session in range(200) for place in range(3)
    ]
    with caplog.at_level(logging.WARNING):
        run("CARFeedback", write_log("bare", clicks), {"epochs": 1})
    assert caplog.messages == ["CARFeedback runs without content, reading times, publish times: the dataset has none."]


@pytest.mark.parametrize("seed", [2020, 1, 2])
def test_it_learns_a_plain_rule_whatever_the_seed(seed):
    """Made up: each article is always followed by the next. From tiny ids, training could stop on a plateau."""
    clicks = [(s, f"a{(17 * s + place) % 40}", 900 * s + 100 * place) for s in range(300) for place in range(4)]
    settings = {"epochs": 12, "learning_rate": 0.02, "train_batch_size": 128, "embedding_size": 16, "topk": 1}
    assert run("CARFeedback", write_log("ring", clicks), settings | {"seed": seed}).result["test"]["hit@1"] > 0.9


@pytest.mark.parametrize(("name", "reads_it"), [("CARFeedback", True), ("CAR", False), ("TCAR", False)])
def test_only_carfeedback_learns_from_the_context(name, reads_it, small):
    trainer, train, valid, test = prepared(name, **small)
    trainer.fit(train, valid, verbose=False, saved=False)
    model, batch = trainer.model.eval(), test.dataset[:20]
    known = model.encode(batch)
    batch["context"] = torch.zeros_like(batch["context"])
    assert torch.equal(model.encode(batch), known) != reads_it
