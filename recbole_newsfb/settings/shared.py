"""Settings that are described elsewhere, and are here for their types and limits."""

from typing import Any

from recbole_newsfb.settings.fields import INHERITED, Section, Setting
from recbole_newsfb.settings.split import check_time_zone


class RecBoleKeys(Section):
    """RecBole's own keys that we read, check or give another default. RecBole's manual describes them."""

    seed = Setting[int](INHERITED, least=0, most=2**32 - 1)
    reproducibility = Setting[bool](INHERITED)
    show_progress = Setting[bool](INHERITED)
    shuffle = Setting[bool](INHERITED)
    learning_rate = Setting(0.003, least=0.0)
    train_batch_size = Setting(512, least=1)
    eval_batch_size = Setting[int](INHERITED, least=1)
    train_neg_sample_args = Setting[dict[str, Any]](INHERITED)
    metric_decimal_place = Setting[int](INHERITED)
    repeatable = Setting(True)
    eval_args = Setting[dict[str, Any]]({"mode": "full"})
    USER_ID_FIELD = Setting("user_id")
    ITEM_ID_FIELD = Setting[str](INHERITED)
    TIME_FIELD = Setting[str](INHERITED)
    LIST_SUFFIX = Setting[str](INHERITED)
    NEG_PREFIX = Setting[str](INHERITED)
    ITEM_LIST_LENGTH_FIELD = Setting[str](INHERITED)


class ModelKeys(Section):
    """The limits of models' own keys. Their defaults and meanings differ by model, so each model's YAML has those."""

    embedding_size = Setting[int](INHERITED, least=1)
    hidden_size = Setting[int](INHERITED, least=2)
    n_heads = Setting[int](INHERITED, least=1)
    dropout_prob = Setting[float](INHERITED, least=0.0, most=1)
    id_dropout_prob = Setting[float](INHERITED, least=0.0, most=1)
    click_memory = Setting[int](INHERITED, least=1, most=2**28)
    # TCAR
    publish_time_zone = Setting[str | None](INHERITED, check=lambda key, zone: check_time_zone(key, zone or "UTC"))
    # CARTrend
    shortlist_size = Setting[int](INHERITED, least=1, most=10_000)
    rivals = Setting[int](INHERITED, least=1, most=1000)
    max_examples = Setting[int](INHERITED, least=1)
    max_clicks = Setting[int](INHERITED, least=1)
    rehearsals = Setting[int](INHERITED, least=0, most=100)
    average_steps = Setting[int](INHERITED, least=1)
    luck_penalty = Setting[float](INHERITED, least=0.0)
    # Models that read text
    word_size = Setting[int | None](INHERITED, least=1)
    word_attention_size = Setting[int | None](INHERITED, least=1)
    attention_size = Setting[int](INHERITED, least=1)
    category_size = Setting[int](INHERITED, least=1)
    language_model_rate = Setting[float](INHERITED, least=0.0)
    long_term = Setting[str](INHERITED, choices=("ini", "con"))
    reader_dropout_prob = Setting[float](INHERITED, least=0.0, most=1)
    reader_size = Setting[int](INHERITED, least=1)
    interests = Setting[int](INHERITED, least=1)
    disagreement_weight = Setting[float](INHERITED, least=0.0)
    # TempRec
    recent_clicks = Setting[int](INHERITED, least=1)
    # DUMN
    feedback_histories = Setting[str](INHERITED, choices=("all", "implicit", "clicks", "merged"))
    feedback_fusion = Setting[str](INHERITED, choices=("gate", "concat", "cross", "ffn", "attention"))
    triplet_mining = Setting[str](INHERITED, choices=("hardest", "random"))
    memory_slots = Setting[int](INHERITED, least=1)
    memory_size = Setting[int](INHERITED, least=1)
    memory_temperature = Setting[float](INHERITED, least=0.001)
    reader_scale = Setting[float](INHERITED, least=0.0)
    context_size = Setting[int](INHERITED, least=1)  # and DIN
    like_seconds = Setting[float](INHERITED, least=0.0)
    dislike_seconds = Setting[float](INHERITED, least=0.0)


class Derived(Section):
    """What a Config works out for itself. Users do not set these."""

    MODEL_TYPE = Setting[Any](INHERITED, "RecBole's ModelType")
    MODEL_INPUT_TYPE = Setting[Any](INHERITED, "RecBole's InputType")
    valid_metric_bigger = Setting[bool](INHERITED, "Whether a higher valid_metric is better")
    device = Setting[Any](INHERITED, "The torch device")
    process = Setting[int](INHERITED, "This process's rank in distributed training, from 0")
    processes = Setting[int](INHERITED, "How many processes train together")
    needs_protocol = Setting[bool | None](INHERITED, "From a model's YAML: it cannot take RecBole's own splits")
    for_shops = Setting[dict | None](
        INHERITED, "From a model's YAML: its defaults where the catalogue turns over slowly"
    )
    data_stamp = Setting[str](INHERITED, "Differs wherever a saved dataset or loader would be out of date")
    for_serving = Setting[bool | None](INHERITED, "Whether this run, or the one that it goes on from, makes an export")
    caught_up = Setting[bool | None](INHERITED, "In a checkpoint: whether the model has learned the validation period")
