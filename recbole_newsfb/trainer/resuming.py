"""Saving checkpoints, testing them, and going on from one."""

from pathlib import Path
from types import SimpleNamespace
from typing import Any
from uuid import uuid4

from recbole_newsfb.data.columns import NEVER
from recbole_newsfb.data.dataset import NewsDataset
from recbole_newsfb.data.times import format_time
from recbole_newsfb.errors import InputError
from recbole_newsfb.settings import Settings
from recbole_newsfb.trainer.checkpoint import (
    Origin,
    data_key,
    load_weights,
    read_checkpoint,
    splits_at_random,
    write_checkpoint,
)
from recbole_newsfb.trainer.protocol import ProtocolTrainer

# With other values, a run may prefer weights that the checkpoint's own run would not, and so writes a new file.
CHOOSING_KEYS = ("valid_metric", "track", "catch_up", "catch_up_epochs")


class ResumingTrainer(ProtocolTrainer):
    """On the same data, a resumed run starts from the checkpoint's best epoch, and only a better one replaces it.

    On other data it starts from those weights at epoch 0, and writes a new checkpoint.
    """

    saved_model_file: str
    best_valid_score: float

    def __init__(self, config: Settings, model: Any) -> None:
        super().__init__(config, model)
        # RecBole names checkpoints by the second, so that runs side by side overwrite each other's.
        self.saved_model_file = self.saved_model_file.replace(".pth", f"-{uuid4().hex[:6]}.pth")
        self.data = data_key(config)
        self.continued: dict[str, Any] | None = None  # the checkpoint that is the best so far

    def resume_checkpoint(self, resume_file: str | Path) -> None:
        config, checkpoint = self.config, read_checkpoint(resume_file)
        if config.caught_up:
            raise InputError(f"This Config trains on its validation data. Make a new one, with resume={resume_file}.")
        self.resumed, saved = True, checkpoint["config"]
        if not self._load(checkpoint | self._state_to_resume(checkpoint)):
            self._check_unseen("validation")
            self.logger.info(f"{resume_file} is of other data. Training starts from its weights, at epoch 0.")
            return
        self.continued, self.start_epoch = checkpoint, checkpoint["epoch"] + 1
        if config.under_protocol:
            self.best = (-float("inf"), self.start_epoch, self._state())
        for group in self.optimizer.param_groups:
            keys = {"lr": group.get("rate_setting", "learning_rate"), "weight_decay": "weight_decay"}
            group.update({name: config[key] for name, key in keys.items() if config[key] != saved[key]})
        if checkpoint["origin"] and all(config[key] == saved[key] for key in CHOOSING_KEYS):
            self.saved_model_file = str(resume_file)
        self.logger.info(f"Resuming {resume_file} at epoch {self.start_epoch}")

    def fit(
        self,
        train_data: Any,
        valid_data: Any = None,
        verbose: bool = True,
        saved: bool = True,
        show_progress: bool = False,
        callback_fn: Any = None,
    ) -> Any:
        self._align(train_data.dataset)
        self.config.training_data = train_data.dataset
        if self.config.resume and not self.resumed:
            self.resume_checkpoint(self.config.resume)
        if self.continued:
            self.epochs_done = self.start_epoch
            if valid_data and self.config["eval_step"] > 0:
                self._validate_resumed(valid_data, show_progress)
            else:  # the last epoch stands
                self.best = None
            if saved and not Path(self.saved_model_file).exists():
                self._write(self.start_epoch - 1, self.saved_model_file)
        try:
            return super().fit(train_data, valid_data, verbose, saved, show_progress, callback_fn)
        finally:
            self.continued = None

    def evaluate(
        self, eval_data: Any, load_best_model: bool = True, model_file: Any = None, show_progress: bool = False
    ) -> Any:
        if not eval_data:
            return None
        config, dataset, caught_up = self.config, eval_data.dataset, False
        if model_file or (load_best_model and not self.fitted):
            checkpoint = read_checkpoint(model_file or self.saved_model_file)
            self._load(checkpoint)
            caught_up = checkpoint["config"]["caught_up"]
        self._align(dataset)
        self._check_unseen("test")
        if caught_up:
            self._rebuild(dataset.training(-NEVER, dataset.fold.period.cut))
        if not config.under_protocol and config.training_data is not None:  # RecBole does so only in fit
            self.eval_collector.data_collect(SimpleNamespace(dataset=config.training_data))
        return super().evaluate(eval_data, False, None, show_progress)

    def _save_checkpoint(self, epoch: int, verbose: bool = True, **options: Any) -> None:
        # When no epoch is left to train, RecBole saves as epoch -1.
        if not (self.continued and epoch < 0):
            self._write(epoch, options.get("saved_model_file", self.saved_model_file))

    def _catch_up(self, trained: NewsDataset, epochs: int, show_progress: bool) -> None:
        """If no epoch has beaten a finished checkpoint, that is the result."""
        saved = self.continued and self.continued["config"]
        finished = saved and saved.caught_up and saved.catch_up_epochs == self.config.catch_up_epochs
        if self.continued and finished and epochs == self.start_epoch:
            self._load(self.continued)
            self._rebuild(trained.training(-NEVER, trained.fold.period.cut))
        else:
            super()._catch_up(trained, epochs, show_progress)

    def _write(self, epoch: int, path: str | Path) -> None:
        if self.config["local_rank"] == 0:
            checkpoint = {
                "config": self.config.changed(resume=None),
                "epoch": epoch,
                "cur_step": self.cur_step,
                "best_valid_score": self.best_valid_score,
                "state_dict": self.model.state_dict(),
                "other_parameter": self.model.other_parameter(),
                "optimizer": self.optimizer.state_dict(),
                "before_catching_up": self.before_catching_up,
            }
            write_checkpoint(checkpoint, Origin.of(self.config, self.data), path)

    def _load(self, checkpoint: dict[str, Any]) -> bool:
        """Whether it is of this data. If not, the optimizer starts afresh."""
        weights = list(self.model.parameters())
        same = load_weights(self.model, self.config, checkpoint, self.data)
        if list(map(id, weights)) != list(map(id, self.model.parameters())):
            self.optimizer = self._build_optimizer()
        if same and checkpoint["config"]["learner"] == self.config.learner:
            self.optimizer.load_state_dict(checkpoint["optimizer"])
        else:
            self.optimizer.state.clear()
        return same

    def _state_to_resume(self, checkpoint: dict[str, Any]) -> dict[str, Any]:
        """The state from before catching up, wherever the later one has learned some of this run's validation."""
        origin, earlier = checkpoint["origin"], checkpoint.get("before_catching_up")
        dataset = self.config.training_data
        if not (earlier and isinstance(dataset, NewsDataset)):
            return {}
        if origin.data != self.data and (origin.learned_until or -NEVER) <= dataset.fold.valid_cut:
            return {}
        return earlier | {"origin": origin._replace(learned_until=origin.validated_from)}

    def _validate_resumed(self, valid_data: Any, show_progress: bool) -> None:
        """The score to beat. The checkpoint's own may be of another metric."""
        assert self.continued
        resumed = self.best
        self.best_valid_score, self.best_valid_result = self._valid_epoch(valid_data, show_progress)
        if resumed and self.best:  # with the checkpoint's own learning rate
            self.best = (self.best[0], *resumed[1:])
        elif self.saved_model_file == str(self.continued["path"]):  # sampled negatives may have scored it lower now
            better = max if self.valid_metric_bigger else min
            self.best_valid_score = better(self.best_valid_score, self.continued["best_valid_score"])

    def _align(self, dataset: Any) -> None:
        """Loaders that were made before a checkpoint was loaded number their features as it does."""
        if vocabularies := getattr(self.config.training_data, "adopted", None):
            dataset.adopt(vocabularies)

    def _check_unseen(self, part: str) -> None:
        """Weights from other data must not have learned the rows that they are about to be measured on."""
        origin, dataset = getattr(self.model, "foreign_origin", None), self.config.training_data
        if origin and splits_at_random(self.config):
            raise InputError(
                f"The checkpoint is of another random split, and so has learned some of this {part} set. "
                "Give its data, seed and eval_args, or train again."
            )
        if origin and origin.learned_until and "times" not in dataset.fold.log.manifest:
            start = dataset.fold.period.cut if part == "test" else dataset.fold.valid_cut
            if origin.learned_until > start:
                raise InputError(
                    f"The checkpoint has learned the clicks up to {format_time(origin.learned_until)}, and this "
                    f"{part} begins at {format_time(start)}. Choose a later fold or test_start, or train again."
                )
