"""The settings of training."""

from recbole_newsfb.settings.fields import INHERITED, Section, Setting
from recbole_newsfb.settings.split import RECBOLE


class TrainingSettings(Section):
    """Training"""

    epochs = Setting(30, "The most passes over the training examples", least=0)
    stopping_step = Setting[int | None](
        None,
        "Training stops after `stopping_step` + 1 epochs without a gain",
        shown="0 from 100,000 training examples, else 2",
    )
    lr_schedule = Setting(
        "falling",
        "Whether the learning rate falls to 0 within each epoch",
        choices=("falling", "constant"),
        unused_by=RECBOLE,
    )
    recent_share = Setting[float | None](
        None,
        "The share of an epoch's draws that favour the latest examples. 0 takes each example once",
        least=0.0,
        most=1,
        under={"impression": 0.0},
        unused_by=RECBOLE,
        shown="Twice the catalogue's turnover, up to 0.9; 0 for a model that counts clicks, and under `impression`",
    )
    catch_up = Setting(
        True, "After early stopping, learn from all the training data, validation included", unused_by=RECBOLE
    )
    catch_up_epochs = Setting[int | None](
        None,
        "Passes in doing so",
        least=1,
        shown="The best epoch times validation's share, rounded up",
        unused_by=RECBOLE,
    )
    learner = Setting[str](
        INHERITED,
        "RecBole's optimizers, or Muon for the linear layers with Adam for the rest",
        choices=("adam", "adamw", "sgd", "adagrad", "rmsprop", "sparse_adam", "muon"),
        shown="`adam`; `muon` for CARTrend",
    )
    loss_type = Setting[str | None](
        INHERITED,
        "Our inner-product models also take `NCE` or `BCE`, against `negative_count` negatives",
        shown="The model's",
    )
    softmax = Setting(
        "full",
        "Over the whole catalogue or a sample: see [speed](speed.md)",
        choices=("full", "sampled"),
        unused_by=RECBOLE,
        everywhere=True,
        shown="`sampled`; for RecBole's models without `freshness`, `full` on a shop's data and under `impression`",
    )
    softmax_samples = Setting(512, "Uniform draws that join the batch's targets", least=1, unused_by=RECBOLE)
    fast_path = Setting(True, "`False` calls the model's own loss and scoring", unused_by=RECBOLE)
    negatives = Setting(
        "uniform",
        "The [sampler](models.md#the-negative-sampler)'s source",
        choices=("skipped", "window", "uniform", "popularity"),
        under={"impression": "skipped"},
        unused_by=RECBOLE,
        shown="`uniform`; `skipped` for CARFeedback and under `impression`",
    )
    negative_window = Setting(
        300, "How many articles, published around the target, the `window` holds", least=1, unused_by=RECBOLE
    )
    negative_count = Setting(
        0, "Negatives in each example's `negative_items`", least=0, shown="The model's, else 0", unused_by=RECBOLE
    )
    update_period = Setting[str | None](
        "1h", "Time between updates of the weights on the live track. `~` is never", unused_by=RECBOLE
    )
    update_epochs = Setting(3, "Passes over the new clicks in each update", least=0, unused_by=RECBOLE)
    update_batch_size = Setting(256, "The size of an update's batches", least=1, unused_by=RECBOLE)
    update_layer_share = Setting(
        1.0,
        "The share of an update's steps that layers take. Embeddings take them whole",
        least=0.0,
        most=1,
        unused_by=RECBOLE,
    )
    freshness = Setting[bool | None](
        False,
        "Adds [a term](models.md#freshness) for an article's age and recent clicks",
        unused_by=RECBOLE,
        shown="`False`; on for CARFeedback",
    )
    freshness_metadata = Setting(True, "Whether that term differs by category and length", unused_by=RECBOLE)
    freshness_clicks = Setting(True, "Whether it counts recent clicks", unused_by=RECBOLE)
    freshness_half_life = Setting(
        "30min", "The shortest half-life of those counts", unused_by=RECBOLE, shown="`30min`; `5min` on the live track"
    )
    tail_preference = Setting(
        False, "Adds TailNet's [mechanism](papers.md) to a model on the fast path", everywhere=True
    )
    batches = Setting(
        "requests",
        "What a batch holds: `users` is for [autoencoders](zoo.md)",
        choices=("requests", "users"),
        unused_by=RECBOLE,
    )
    pairs_per_user = Setting[int | None](
        None,
        "For [some of RecBole's models](zoo.md): how many of a user's commonest items to keep",
        least=1,
        unused_by=RECBOLE,
    )
    pretrain_epochs = Setting[int](
        INHERITED, "For [models that learn in stages](zoo.md): passes in each but the last", least=0
    )
