"""Fitting and testing under a protocol: early stopping, catching up, and the replay of the live track."""

import copy
import math
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from recbole.trainer import Trainer
from recbole.utils import ModelType
from tqdm import tqdm

from recbole_newsfb.data.columns import NEVER, Columns
from recbole_newsfb.data.dataset import NewsDataset
from recbole_newsfb.data.loader import NewsLoader, training_loader
from recbole_newsfb.data.times import duration
from recbole_newsfb.evaluator.outcome import Outcome
from recbole_newsfb.evaluator.ranking import Ranking, rank_cases
from recbole_newsfb.fastpath.wrapping import rebuild_model
from recbole_newsfb.model.base import contract_of
from recbole_newsfb.settings import Settings
from recbole_newsfb.trainer import distributed
from recbole_newsfb.trainer.checkpoint import forget_scores

LONG_EPOCH = 100_000  # examples; after so many, an epoch without a gain is not noise
MOST_NOISE, CLEAR_GAIN = 0.005, 0.03  # a gain of so much, or of this share of the score, always counts


class ProtocolTrainer(Trainer):
    """Runs the protocol around a model's own trainer, if any. `outcome` holds the latest evaluation, case by case."""

    outcome: Outcome
    chosen_epoch: int | None = None  # counted from 1
    still_improving = False
    noise = 0.0  # after a long epoch, the greatest standard error that validation's hit rate can have
    fitted = resumed = False
    best: tuple[float, int, dict] | None = None  # score, epochs and state
    before_catching_up: dict | None = None  # the state that validation chose, while a checkpoint needs it
    config: Settings
    optimizer: torch.optim.Optimizer

    def __init__(self, config: Settings, model: Any) -> None:
        super().__init__(config, model)
        if not config.under_protocol:
            return
        self.learns = config.MODEL_TYPE != ModelType.TRADITIONAL
        self.epochs_done = 0
        # RecVAE's trainer has two optimizers, and ends each epoch, and so each checkpoint, with the decoder's.
        self.optimizer = getattr(self, "optimizer_decoder", self.optimizer)
        distributed.check_alike(config.final_config_dict)
        distributed.share_state(model)
        if self.learns and config.softmax == "sampled" and self.softmax is None:
            self.logger.warning(f"{config.model} cannot take softmax: sampled, and keeps its own loss.")

    def fit(
        self,
        train_data: Any,
        valid_data: Any = None,
        verbose: bool = True,
        saved: bool = True,
        show_progress: bool = False,
        callback_fn: Any = None,
    ) -> Any:
        if not self.config.under_protocol:
            return super().fit(train_data, valid_data, verbose, saved, show_progress, callback_fn)
        saved = saved and self.config.process == 0
        if self.config.stopping_step is None:
            self.stopping_step = 2
            if valid_data and train_data.size >= LONG_EPOCH:
                self.stopping_step, self.noise = 0, min(MOST_NOISE, 0.5 / len(valid_data.dataset) ** 0.5)
        if not self.resumed:
            self._pretrain(train_data, show_progress)
            if valid_data and self.config["eval_step"] > 0 and contract_of(self.model).ranks_untrained:
                self.best_valid_score, self.best_valid_result = self._valid_epoch(valid_data, show_progress)
        trained = train_data.dataset
        self.will_catch_up = self.config.catch_up and trained.known_until < trained.fold.period.cut
        super().fit(train_data, valid_data, verbose, saved, show_progress, callback_fn)
        self.will_catch_up, epochs = False, self.epochs_done
        if self.best:
            gain, epochs, state = self.best
            self.best_valid_score = gain if self.valid_metric_bigger else -gain
            self._restore(state)
        self.chosen_epoch = epochs if self.learns else None
        self.still_improving = self.best is not None and 1 < epochs == self.epochs
        if self.still_improving:
            self.logger.warning(f"Validation was still improving at epoch {epochs}, the last. Raise epochs.")
        config = self.config
        if self.config.catch_up:
            self.before_catching_up = self._state() if saved else None
            self._catch_up(trained, epochs, show_progress)
            # Whoever loads the checkpoint must build the model on the same data.
            config = config.changed(caught_up=True)
        if saved:
            self.config, config = config, self.config
            self._save_checkpoint(epochs - 1, verbose=verbose)
            self.config = config
        self.fitted, self.before_catching_up = True, None
        return self.best_valid_score, self.best_valid_result

    def evaluate(
        self,
        eval_data: Any,
        load_best_model: bool = True,
        model_file: Any = None,
        show_progress: bool = False,
    ) -> Any:
        if not self.config.under_protocol:
            return super().evaluate(eval_data, load_best_model, model_file, show_progress)
        if not eval_data:
            return None
        dataset = eval_data.dataset
        hidden = None if show_progress else True
        with tqdm(desc="Ranking", total=len(dataset) // self.config.processes, leave=False, disable=hidden) as bar:
            parts = distributed.gather(list(self._replay(dataset, bar)))
        self.outcome = Outcome(dataset, Columns.joined(parts))
        self.wandblogger.log_eval_metrics(self.outcome.metrics, head="eval")
        return self.outcome.metrics

    def _train_epoch(self, train_data: Any, epoch_idx: int, *args: Any, **options: Any) -> Any:
        self.epochs_done = epoch_idx + 1
        if self.config.under_protocol and not self.learns:
            return 0.0
        with self._sparing_later_ids(train_data.dataset) if self.config.under_protocol else nullcontext():
            return super()._train_epoch(train_data, epoch_idx, *args, **options)

    @contextmanager
    def _sparing_later_ids(self, dataset: NewsDataset) -> Iterator[None]:
        """Undo what an epoch does to the ids of articles that have not come out yet.

        RecBole's full softmax has them as negatives, and Adam drives them all far off in one direction. A session
        that holds one, as most on a news site will, then gets a senseless list.
        """
        masked = self.softmax == "sampled" or contract_of(self.model).masks_unavailable
        harmed = self.config.loss_type == "CE" and not masked and not dataset.catalogue_lasts()
        later = slice(1 + int(dataset.catalogue.last_available_at(np.array(dataset.known_until))), dataset.item_num)
        tables = [layer.weight.data for layer in self.model.modules() if isinstance(layer, torch.nn.Embedding)]
        sizes = (dataset.item_num, dataset.item_num + 1)  # BERT4Rec has a row for its mask
        kept = [(table[later], table[later].clone()) for table in tables if harmed and len(table) in sizes]
        yield
        for rows, before in kept:
            rows.copy_(before)

    def _generate_train_loss_output(self, epoch_idx: int, *args: Any) -> str:
        """RecBole calls this after each epoch, also where a subclass has replaced `_train_epoch`."""
        self.epochs_done = epoch_idx + 1
        return super()._generate_train_loss_output(epoch_idx, *args)

    def _valid_epoch(self, valid_data: Any, show_progress: bool = False) -> Any:
        score, result = super()._valid_epoch(valid_data, show_progress)
        if self.config.under_protocol and self.learns:
            sign = 1 if self.valid_metric_bigger else -1
            needed = self.best[0] + min(self.noise, CLEAR_GAIN * abs(self.best[0])) if self.best else -np.inf
            self.best_valid_score = sign * needed  # RecBole's loop stops when a score falls short of this
            if not self.best or sign * score >= self.best[0]:  # a small gain ends training, but is kept
                self.best, self.best_valid_result = (sign * score, self.epochs_done, self._state()), result
        return score, result

    def _pretrain(self, train_data: Any, show_progress: bool) -> None:
        """Take a model that learns in stages through all but the last."""
        for stage, following in pairwise(contract_of(self.model).stages):
            self.model.enter(stage)
            for epoch in range(self.config.pretrain_epochs):
                loss = super()._train_epoch(train_data, epoch, show_progress=show_progress)
                self.logger.info(f"{stage} epoch {epoch}: loss {loss:.4f}")
            self.optimizer.state.clear()
            self.model.enter(following)

    def _catch_up(self, trained: NewsDataset, epochs: int, show_progress: bool) -> None:
        """Train on, with the validation period added. The passes are the best epoch times that period's share."""
        cut = trained.fold.period.cut
        if trained.known_until < cut:
            everything = trained.training(-NEVER, cut)
            self._rebuild(everything)
            passes = self.config.catch_up_epochs or math.ceil(epochs * (1 - len(trained) / len(everything)))
            self._learn(training_loader(self.config, everything), passes, show_progress)

    def _rebuild(self, dataset: NewsDataset) -> None:
        """Bring up to date whatever the model built from its dataset, keeping its weights and the optimizer's."""
        fresh = rebuild_model(self.model, self.config, dataset).to(self.device)
        fresh.load_state_dict(self.model.state_dict() if self.learns else fresh.state_dict())
        for name, weight in self.model.named_parameters(remove_duplicate=False) if self.learns else []:
            owner, _, attribute = name.rpartition(".")
            setattr(fresh.get_submodule(owner), attribute, weight)
        self.model.__dict__.update(vars(fresh))

    def _learn(self, loader: NewsLoader, epochs: int, show_progress: bool = False) -> None:
        with torch.enable_grad():
            for _ in range(epochs if self.learns and len(loader.dataset) > 1 else 0):
                self._train_epoch(loader, self.epochs_done, show_progress=show_progress)

    def _update(self, examples: NewsDataset) -> None:
        """Learn the clicks since the last update of the live track."""
        config = self.config
        loader = training_loader(config.changed(recent_share=0), examples)
        loader.step = max(2, loader.step * config.update_batch_size // config.train_batch_size)
        with self._damping(config.update_layer_share) if config.update_layer_share < 1 else nullcontext():
            self._learn(loader, config.update_epochs)

    @contextmanager
    def _damping(self, share: float) -> Iterator[None]:
        """All weights but the embeddings keep only a share of each step. A few minutes' clicks would unsettle them."""
        tables = {layer.weight for layer in self.model.modules() if isinstance(layer, torch.nn.Embedding)}
        weights = [(weight.data, weight.data.clone()) for weight in self.model.parameters() if weight not in tables]

        def damp(*_: Any) -> None:
            for weight, before in weights:
                weight.copy_(before.lerp_(weight, share))

        with self.optimizer.register_step_post_hook(damp):
            yield

    def _replay(self, dataset: NewsDataset, progress: tqdm) -> Iterator[Ranking]:
        """Rank the cases in time order, letting the model know what its track allows."""
        config, times = self.config, dataset.requests.time
        live, start = config.track == "live", dataset.known_until
        mine = np.arange(len(dataset))[config.process :: config.processes]
        if not (live and self.learns and config.update_period):
            with self._feeding_counters(dataset):
                yield from rank_cases(self.model, dataset, mine, progress)
            return
        period = duration("update_period", config.update_period)
        turns = np.maximum(times - start, 0) // period
        with self._undoing_updates(), self._feeding_counters(dataset):
            learned = start
            for turn in np.unique(turns):
                now = start + turn * period
                if config.MODEL_TYPE == ModelType.GENERAL or contract_of(self.model).built_from_clicks:
                    self._rebuild(dataset.training(-NEVER, now))
                self._update(dataset.training(learned, now))
                learned = now
                yield from rank_cases(self.model, dataset, mine[turns[mine] == turn], progress)

    @contextmanager
    def _feeding_counters(self, dataset: NewsDataset) -> Iterator[None]:
        """Models that count clicks get those that the track allows, and are put back to the cut afterwards."""
        counters = contract_of(self.model).counters
        if counters is None:
            yield
            return
        # On the live track each click waits until a later request comes.
        self.model.counters = counters.following(dataset, dataset.horizon)
        try:
            yield
        finally:
            self.model.counters = counters

    @contextmanager
    def _undoing_updates(self) -> Iterator[None]:
        """Undo the live updates afterwards, so that training and later tests start from where they were."""
        state, epochs, built = self._state(), self.epochs_done, dict(vars(self.model))
        try:
            with torch.random.fork_rng():
                torch.manual_seed(self.config.seed + self.config.process)
                yield
        finally:
            self.model.__dict__.update(built)
            self._restore(state)
            self.epochs_done = epochs

    def _state(self) -> dict:
        state = {"state_dict": self.model.state_dict(), "optimizer": self.optimizer.state_dict()}
        if encoder := getattr(self, "optimizer_encoder", None):
            state["optimizer_encoder"] = encoder.state_dict()
        return copy.deepcopy(state)

    def _restore(self, state: dict) -> None:
        self.model.load_state_dict(state["state_dict"])
        for name in state.keys() & {"optimizer", "optimizer_encoder"}:
            getattr(self, name).load_state_dict(copy.deepcopy(state[name]))
        forget_scores(self.model)
