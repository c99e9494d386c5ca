"""The classes that stand in for RecBole's trainers. Under protocol `recbole` they train and test as RecBole's do."""

from typing import Any

from recbole.trainer import trainer as recboles

from recbole_newsfb.errors import InputError
from recbole_newsfb.fastpath.wrapping import check_wrapped
from recbole_newsfb.host.adapters import check_adapted
from recbole_newsfb.host.config import NewsConfig, check_config
from recbole_newsfb.trainer.epochs import EpochTrainer
from recbole_newsfb.trainer.results import RecordingTrainer
from recbole_newsfb.trainer.resuming import ResumingTrainer

# Steps of RecBole's evaluation. A protocol ranks by other means, and would never call a subclass's version.
UNCALLED = ("_full_sort_batch_eval", "_neg_sample_batch_eval", "_spilt_predict")


class NewsTrainer(RecordingTrainer, ResumingTrainer, EpochTrainer):
    """What `recbole.trainer.Trainer` means after `register`. Subclass it as you would RecBole's."""

    def __init__(self, config: NewsConfig, model: Any) -> None:
        check_config(config)
        check_wrapped(model, config)
        if config.under_protocol:
            check_adapted(type(model))
            for name in UNCALLED:
                if getattr(type(self), name) is not getattr(recboles.Trainer, name):
                    raise InputError(
                        f"Protocol '{config.protocol}' never calls {type(self).__name__}.{name}. "
                        "Override evaluate instead, or use --protocol=recbole."
                    )
        super().__init__(config, model)


def _around(theirs: type) -> type:
    """A model's own trainer goes above our loop over batches, and below the protocol."""
    return type(theirs.__name__, (NewsTrainer, theirs, EpochTrainer), {"__module__": "recbole.trainer"})


_OF_MODELS = [kind for kind in vars(recboles).values() if isinstance(kind, type) and recboles.Trainer in kind.mro()[1:]]
TRAINERS: dict[type, type] = {recboles.Trainer: NewsTrainer} | {kind: _around(kind) for kind in _OF_MODELS}
