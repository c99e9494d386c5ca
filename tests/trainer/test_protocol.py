import pytest
import torch

from recbole_newsfb.host.run import run
from tests.support import prepared

QUICK = {"learning_rate": 0.02, "topk": 5, "test_period": "2d"}


def test_training_returns_to_its_best_epoch(small):
    trainer, train, valid, _ = prepared(
        "GRU4Rec", **small | QUICK | {"epochs": 30, "catch_up": False, "train_batch_size": 128}
    )
    scores = []
    trainer.fit(train, valid, verbose=False, saved=False, callback_fn=lambda epoch, score: scores.append(score))
    assert scores[-1] < max(scores) == trainer.evaluate(valid, load_best_model=False)["hit@5"]


def test_catching_up_learns_the_validation_period(small):
    figures = {}
    for catch_up in (False, True):
        trainer, train, valid, _ = prepared(
            "GRU4Rec", **small | QUICK | {"epochs": 4, "catch_up": catch_up, "train_batch_size": 64}
        )
        trainer.fit(train, valid, verbose=False, saved=False)
        figures[catch_up] = trainer.evaluate(valid, load_best_model=False)["hit@5"]
    assert figures[True] > figures[False] + 0.1


def test_live_updates_help_and_are_undone(small):
    settings = small | QUICK | {"track": "live", "update_period": "3h"}
    trainer, train, valid, test = prepared("GRU4Rec", **settings)
    trainer.fit(train, valid, verbose=False, saved=False)
    weights = trainer.model.item_embedding.weight.clone()
    updated = trainer.evaluate(test)
    assert torch.equal(trainer.model.item_embedding.weight, weights)
    assert trainer.evaluate(test) == updated
    assert updated["hit@5"] > 1.3 * run("GRU4Rec", "small", settings | {"update_period": None}).result["test"]["hit@5"]


@pytest.mark.parametrize(("settings", "passes"), [({}, 3), ({"catch_up_epochs": 1}, 1), ({"epochs": 0}, 0)])
def test_catching_up_makes_three_passes_after_one_epoch(settings, passes, small):
    trainer, train, valid, _ = prepared("GRU4Rec", **small | settings | {"train_batch_size": 100_000})
    steps = []
    trainer.optimizer.register_step_post_hook(lambda *_: steps.append(1))
    trainer.fit(train, valid, verbose=False, saved=False)
    assert len(steps) == trainer.epochs + passes
