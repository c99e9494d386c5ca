"""One pass over the training examples, on the fast path where the model can take it."""

from collections.abc import Iterator
from typing import Any

import torch
from recbole.trainer import Trainer
from torch import Tensor
from tqdm import tqdm

from recbole_newsfb.errors import InputError
from recbole_newsfb.fastpath.factorised import factorise
from recbole_newsfb.fastpath.kernels import QuickKernels
from recbole_newsfb.model.base import contract_of
from recbole_newsfb.settings import Settings
from recbole_newsfb.trainer import distributed
from recbole_newsfb.trainer.muon import Muon
from recbole_newsfb.trainer.softmax import FullSoftmax, SampledSoftmax

FEW_BATCHES = 8


class EpochTrainer(Trainer):
    """The loop over batches. Where a model has its own trainer, that one's `super()._train_epoch` arrives here."""

    config: Settings
    optimizer: torch.optim.Optimizer
    will_catch_up = False

    @property
    def softmax(self) -> str | None:
        """The softmax that the fast path runs, or None where the model's own loss is called."""
        config = self.config
        if not config.under_protocol:
            return None
        takes_it = config.fast_path and config.loss_type in (None, "CE") and factorise(self.model)
        return config.softmax if takes_it and not self.enable_amp else None

    def _build_optimizer(self, **kwargs: Any) -> torch.optim.Optimizer:
        if not self.config.under_protocol:
            return super()._build_optimizer(**kwargs)
        if self.learner == "muon" and not kwargs:
            optimizer: torch.optim.Optimizer = Muon(self.model, self.learning_rate, self.weight_decay)
        else:
            optimizer = super()._build_optimizer(**{"params": self._weight_groups()} | kwargs)
        if isinstance(optimizer, torch.optim.Adam) and self.config.fast_path:
            for group in optimizer.param_groups:
                group["fused"] = all(weight.device.type == self.device.type for weight in group["params"])
        return optimizer

    def _weight_groups(self) -> list[dict[str, Any]]:
        """A layer may have a learning rate of its own, as a pretrained one needs."""
        keys = {
            weight: key
            for layer in self.model.modules()
            if (key := getattr(layer, "rate_setting", None))
            for weight in layer.parameters()
        }
        groups: dict[str, list[Tensor]] = {"learning_rate": []}
        for weight in self.model.parameters():
            groups.setdefault(keys.get(weight, "learning_rate"), []).append(weight)
        usual = {"params": groups.pop("learning_rate")}
        return [usual, *({"params": own, "lr": self.config[key], "rate_setting": key} for key, own in groups.items())]

    def _quick_loss(self, batch: Any) -> Tensor:
        with QuickKernels():
            return self.model.calculate_loss(batch)

    def _train_epoch(self, train_data: Any, epoch_idx: int, loss_func: Any = None, show_progress: bool = False) -> Any:
        if not self.config.under_protocol:
            return super()._train_epoch(train_data, epoch_idx, loss_func, show_progress)
        self.model.train()
        if contract_of(self.model).counters and self.config.recent_share is None:
            train_data.chances = None  # its counts already tell it what is being read now
        if own_loader := contract_of(self.model).training_loader:
            train_data = own_loader(train_data)
        factorised = factorise(self.model)
        if loss_func is None and self.softmax and factorised:
            loss_func = (SampledSoftmax if self.softmax == "sampled" else FullSoftmax)(factorised, train_data)
        quick = self.config.fast_path and self.config.loss_type in ("NCE", "BCE") and not self.enable_amp
        loss_func = loss_func or (self._quick_loss if quick else self.model.calculate_loss)
        scaler = torch.GradScaler(enabled=self.enable_scaler)
        total: Tensor = torch.zeros((), device=self.device)
        batches = tqdm(train_data, f"Epoch {epoch_idx}", leave=False, disable=None if show_progress else True)
        for batch in self._with_falling_rate(batches) if self._rate_falls(len(batches)) else batches:
            self.optimizer.zero_grad()
            with torch.autocast(self.device.type, enabled=self.enable_amp):
                losses = loss_func(batch.to(self.device))
            loss: Any = sum(losses) if isinstance(losses, tuple) else losses
            scaler.scale(loss).backward()
            distributed.average_gradients(self.model)
            if self.clip_grad_norm:
                scaler.unscale_(self.optimizer)
                torch.nn.utils.clip_grad_norm_(self.model.parameters(), **self.clip_grad_norm)
            scaler.step(self.optimizer)
            scaler.update()
            total += loss.detach().sum().to(self.device)
        distributed.share_state(self.model)
        if total.isnan():
            raise InputError("The training loss became NaN. Lower learning_rate, or set clip_grad_norm.")
        return total.item()

    def _rate_falls(self, batches: int) -> bool:
        """Tiny data has no steps to spare, so it leaves the small ones to the epochs that catch up."""
        return self.config.lr_schedule == "falling" and not (batches < FEW_BATCHES and self.will_catch_up)

    def _with_falling_rate(self, batches: tqdm) -> Iterator[Any]:
        """Every epoch ends with small steps, so its weights do not depend on its last few batches."""
        rates = [(group, group["lr"]) for group in self.optimizer.param_groups]
        try:
            for step, batch in enumerate(batches):
                for group, rate in rates:
                    group["lr"] = rate * (1 - step / len(batches))
                yield batch
        finally:
            for group, rate in rates:
                group["lr"] = rate
