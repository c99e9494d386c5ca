"""Each mechanism learns an effect that its ablation has no way to learn. This proves wiring only.

DUMN's last layers see all that its mechanisms see, and learn most of these effects alone. So they are made linear here.
"""

import torch
from recbole.data.interaction import Interaction

from tests.support import prepared

ROWS = 64
LINEAR = {"mlp_hidden_size": [], "embedding_size": 16, "memory_slots": 8, "memory_size": 8, "controller_size": 16}
PLAIN = {"use_triplet_loss": False, "use_context": False, "feedback_histories": "clicks"}


def drawn(count, *shape):
    """Articles from 1 to `count`."""
    return torch.randint(1, count + 1, (ROWS, *shape))


def rows(label, **given):
    """A batch in which all else is unknown or empty."""
    unknown = torch.zeros(ROWS, dtype=torch.long)
    fields = dict.fromkeys(["session_id", "last_item", "context"], unknown) | {"item_id": unknown + 1}
    fields |= dict.fromkeys(["item_id_list", "unclick_list", "like_list", "dislike_list"], unknown[:, None])
    return Interaction(fields | given | {"label": label.float().flatten()})


def trained(name, small, plant, steps, **settings):
    model = prepared(name, **small, **settings)[0].model
    optimizer = torch.optim.Adam(model.parameters(), 0.02, fused=True)
    for _ in range(steps):
        optimizer.zero_grad()
        model.calculate_loss(plant()).backward()
        optimizer.step()
    return model.eval()


def accuracy(small, plant, steps, test=None, **settings):
    model = trained("DUMN", small, plant, steps, **LINEAR | PLAIN | settings)
    batches = [(test or plant)() for _ in range(4)]
    return float(torch.cat([(model.predict(batch) > 0.5) == batch["label"] for batch in batches]).float().mean())


def test_purification_cancels_a_click_that_was_disliked(small):
    def plant():
        click, dislike = drawn(2, 1), drawn(2, 1)
        return rows(click != dislike, item_id_list=click, dislike_list=dislike)

    settings = {"feedback_histories": "all", "use_memory": False}
    assert accuracy(small, plant, 40, **settings) > 0.95
    assert accuracy(small, plant, 40, **settings, use_purification=False) < 0.85
    assert accuracy(small, plant, 40, **settings | {"mlp_hidden_size": [64, 32]}, use_purification=False) > 0.95


def test_the_memory_lets_a_click_mean_something_else_to_each_user(small):
    def plant():
        click, last = drawn(2, 1), drawn(2)
        return rows(click[:, 0] != last, item_id_list=click, last_item=last)

    assert accuracy(small, plant, 40) > 0.95
    assert accuracy(small, plant, 40, use_memory=False) < 0.85
    assert accuracy(small, plant, 40, use_memory=False, mlp_hidden_size=[64, 32]) > 0.95


def test_the_gate_finds_a_balanced_history(small):
    """One head's reading lies on a line between the two articles, whose middle no linear layer can pick."""

    def plant():
        clicks = drawn(2, 5)
        return rows((clicks.sum(dim=1) - 7.5).abs() < 1, item_id_list=clicks)

    settings = {"n_heads": 1, "memory_slots": 1}
    assert any(accuracy(small, plant, 100, **settings, seed=seed) > 0.95 for seed in (2020, 2, 3))  # some get stuck
    assert accuracy(small, plant, 100, **settings, feedback_fusion="concat") < 0.9


def test_the_triplet_loss_learns_topics_from_histories_alone(small):
    """A user clicks the odd or the even articles, and skips the others. Only the first 20 have labels."""

    def plant(first=0):
        topic, item = drawn(2, 1) - 1, first + drawn(20)
        clicks, skips = 2 * drawn(20, 3) - topic, 2 * drawn(20, 3) - 1 + topic
        return rows(item % 2, item_id=item, item_id_list=clicks, unclick_list=skips)

    settings = {"test": lambda: plant(20), "feedback_histories": "implicit", "triplet_margin": 1.0}
    with_it, without = (accuracy(small, plant, 50, **settings, use_triplet_loss=on) for on in (True, False))
    assert with_it > without + 0.15


def test_carfeedbacks_negative_loss_puts_skipped_articles_below_those_never_shown(small):
    """Four topics have 20 articles each. Their sessions click the first three, and skip the last ten."""

    def plant():
        before, ones = 20 * (drawn(4, 1) - 1), torch.ones(ROWS, dtype=torch.long)
        fields = {"item_id_list": before + drawn(3, 1), "item_length": ones, "item_id": before[:, 0] + drawn(3)}
        fields |= {"negative_items": before + 10 + drawn(10, 20), "never_shown": before + 3 + drawn(7, 20)}
        return Interaction(fields | {"request_time": ones})

    def share_in_order(**settings):
        ids_alone = dict.fromkeys(["use_reading_time", "use_click_time", "use_publish_time", "use_context"], False)
        model = trained("CARFeedback", small, plant, 40, **ids_alone, content_embedding_size=0, **settings)
        scores = model.full_sort_predict(batch := plant())
        return (scores.gather(1, batch["never_shown"]) > scores.gather(1, batch["negative_items"])).float().mean()

    assert share_in_order() > share_in_order(use_negative_loss=False) + 0.1
