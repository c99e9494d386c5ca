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


@pytest.mark.parametrize(
    ("settings", "passes"),
    [({}, 1), ({"epochs": 5, "valid_share": 0.5}, 3), ({"catch_up_epochs": 2}, 2), ({"epochs": 0}, 0)],
)
def test_catching_up_goes_over_all_the_data(settings, passes, small):
    # With a rate of 0 every epoch ties, and the last is chosen.
    trainer, train, valid, _ = prepared("GRU4Rec", **small | settings | {"learning_rate": 0.0})
    sizes, train_epoch = [], trainer._train_epoch
    trainer._train_epoch = lambda loader, *rest, **named: (
        sizes.append(loader.size) or train_epoch(loader, *rest, **named)
    )
    trainer.fit(train, valid, verbose=False, saved=False)
    fold = train.dataset.fold
    everything = int((fold.examples.target_time < fold.period.cut).sum())
    assert sizes == [train.size] * trainer.epochs + [everything] * passes


@pytest.mark.parametrize(("schedule", "shares"), [("falling", [1, 0.75, 0.5, 0.25]), ("constant", [1] * 4)])
def test_the_rate_falls_within_each_epoch(schedule, shares, small):
    trainer, train, _, _ = prepared("GRU4Rec", **small | {"epochs": 2, "valid_share": 0, "lr_schedule": schedule})
    train.step, rates = -(-train.size // 4), []
    trainer.optimizer.register_step_pre_hook(lambda optimizer, *_: rates.append(optimizer.param_groups[0]["lr"]))
    trainer.fit(train, None, verbose=False, saved=False)
    assert rates == pytest.approx([trainer.learning_rate * share for share in shares] * 2)


@pytest.mark.parametrize(("batches", "first_falls"), [(4, False), (8, True)])
def test_tiny_data_keeps_its_rate_until_it_catches_up(batches, first_falls, small):
    trainer, train, valid, _ = prepared("GRU4Rec", **small | {"epochs": 1})
    train.step, rates = train.size // batches + 1, []
    trainer.optimizer.register_step_pre_hook(lambda optimizer, *_: rates.append(optimizer.param_groups[0]["lr"]))
    trainer.fit(train, valid, verbose=False, saved=False)
    assert (rates[batches - 1] < rates[0]) == first_falls
    assert rates[-1] < rates[batches] == trainer.learning_rate


def test_in_an_update_layers_take_their_share_of_a_step_and_embeddings_all_of_it(small):
    def moves(share):
        settings = {"track": "live", "update_epochs": 1, "update_batch_size": 10**6, "update_layer_share": share}
        trainer, train, _, _ = prepared("GRU4Rec", **small | settings)
        weights = trainer.model.item_embedding.weight, trainer.model.dense.weight
        before = [weight.detach().clone() for weight in weights]
        trainer._update(train.dataset)
        return [weight.detach() - old for weight, old in zip(weights, before, strict=True)]

    (ids, layer), (damped_ids, damped_layer) = moves(1), moves(0.25)
    assert layer.abs().max() > 1e-3
    torch.testing.assert_close((damped_ids, damped_layer), (ids, layer / 4))


@pytest.mark.parametrize(("scores", "epoch", "improving"), [([1, 2, 3], 3, True), ([1, 3, 2], 2, False)])
def test_the_result_names_its_epoch_and_says_if_it_was_still_improving(
    scores, epoch, improving, small, monkeypatch, caplog
):
    trainer, train, valid, test = prepared("GRU4Rec", **small | {"epochs": 3})
    planned = iter(scores)
    monkeypatch.setattr("recbole.trainer.trainer.calculate_valid_score", lambda *_: next(planned))
    trainer.fit(train, valid, verbose=False, saved=False)
    trainer.evaluate(test)
    assert (trainer.result["epoch"], trainer.result["still_improving"]) == (epoch, improving)
    assert ("still improving" in caplog.text) == improving


def test_frozen_validation_is_as_long_as_the_test_but_leaves_half_the_examples(small):
    def validation(**settings):
        _, train, valid, _ = prepared("Pop", **small | settings)
        fold = train.dataset.fold
        return (fold.period.cut - fold.valid_cut) / 3_600_000, len(valid.dataset) / (train.size + len(valid.dataset))

    assert validation(test_period="1d")[0] == pytest.approx(24, abs=1)
    assert validation(test_period="2d", train_period="3d")[1] == pytest.approx(0.5, abs=0.02)
    assert validation(test_period="1d", track="live")[1] == pytest.approx(0.1, abs=0.01)


def test_after_long_epochs_a_gain_within_the_noise_ends_training(small, monkeypatch):
    monkeypatch.setattr("recbole_newsfb.trainer.protocol.LONG_EPOCH", 100)
    trainer, train, valid, _ = prepared("GRU4Rec", **small | {"epochs": 9})
    planned = iter([0.01, 0.011, 0.3, 0.306, 0.31, 0.9])  # a slow start is no noise, but the last 0.004 is
    monkeypatch.setattr("recbole.trainer.trainer.calculate_valid_score", lambda *_: next(planned))
    score, _ = trainer.fit(train, valid, verbose=False, saved=False)
    assert (trainer.chosen_epoch, score, list(planned)) == (5, 0.31, [0.9])


@pytest.mark.parametrize(("settings", "softmax"), [({}, "sampled"), ({"softmax": "full"}, "full")])
def test_on_news_recboles_models_learn_nothing_of_articles_yet_to_come(settings, softmax, small):
    trainer, train, valid, _ = prepared("GRU4Rec", **small | settings, catch_up=False)
    ids = trainer.model.item_embedding.weight
    before, later = ids.detach().clone(), train.dataset.catalogue.available_at > train.dataset.known_until
    trainer.fit(train, valid, verbose=False, saved=False)
    moved = (ids != before).any(dim=1).numpy()
    assert trainer.softmax == softmax
    assert moved[1:].any()
    assert later[1:].any()
    assert not (moved & later)[1:].any()
