"""Cross-entropy over a catalogue, whole or sampled."""

from typing import NamedTuple

import numpy as np
import torch
from recbole.data.interaction import Interaction
from torch import Tensor
from torch.nn import functional as F

from recbole_newsfb.data.loader import NewsLoader
from recbole_newsfb.fastpath.factorised import Factorised
from recbole_newsfb.fastpath.kernels import QuickKernels
from recbole_newsfb.limits import check_memory
from recbole_newsfb.trainer.cross_entropy import ChunkedCrossEntropy

PAIR_BYTES = 64  # what freshness holds for each logit until the backward pass


class SoftmaxColumns(NamedTuple):
    """The articles of a batch's softmax."""

    items: Tensor | None  # in rising order; None is the whole catalogue
    targets: Tensor  # [B] each target's column
    bias: Tensor | None  # added to the logits of all but the target
    visible: Tensor | None  # [B] how many of the first columns each row sees; None is all


class FullSoftmax:
    """The model's own loss."""

    def __init__(self, model: Factorised, loader: NewsLoader) -> None:
        self.model, self.target = model, loader.dataset.iid_field

    def __call__(self, batch: Interaction) -> Tensor:
        with (kernels := QuickKernels()):
            queries = self.model.encode(batch)
        loss = self.cross_entropy(queries, batch, kernels)
        with kernels:
            return loss + self.model.extra_loss(queries, batch)

    def columns(self, batch: Interaction) -> SoftmaxColumns:
        return SoftmaxColumns(None, batch[self.target], None, batch["last_available"] + 1 if self.model.ours else None)

    def cross_entropy(self, queries: Tensor, batch: Interaction, kernels: QuickKernels) -> Tensor:
        """Only the model's code runs inside `kernels`, which slows every other call a little."""
        items, targets, bias, visible = self.columns(batch)
        if not self.model.freshness:
            with kernels:
                vectors = kernels.shared(self.model.vectors(items))
            return ChunkedCrossEntropy.apply(queries, vectors, targets, bias, visible)
        # Freshness is no inner product, so these logits are held whole.
        if items is None:
            items = torch.arange(int(torch.maximum(batch["last_available"], targets).max()) + 1, device=targets.device)
            check_memory(
                PAIR_BYTES * len(items) * len(targets), "Freshness in a full softmax", "Use --softmax=sampled."
            )
        hidden = torch.arange(len(items), device=targets.device) >= visible[:, None]  # type: ignore[index]
        offsets = torch.where(hidden, -torch.inf, 0.0 if bias is None else bias).scatter_(1, targets[:, None], 0.0)
        with kernels:
            return F.cross_entropy(self.model.model.logits(queries, items, batch) + offsets, targets)


class SampledSoftmax(FullSoftmax):
    """An estimate of the softmax over the articles that were available at each request.

    All rows share their negatives: the batch's targets, and uniform draws from the articles available by the end of
    training. Each counts 1 / (its chance of being among them) times, which leaves the sum unbiased.
    """

    def __init__(self, model: Factorised, loader: NewsLoader) -> None:
        super().__init__(model, loader)
        dataset = loader.dataset
        self.draws = dataset.config.softmax_samples
        self.last_available = max(1, int(dataset.catalogue.last_available_at(dataset.requests.time.max())))
        shares = np.bincount(dataset.requests.target, loader.chances, dataset.item_num)
        shares = (shares / shares.sum()).clip(max=1 - 1e-9)
        self.log_unclicked = torch.tensor(np.log1p(-shares), device=dataset.config.device)

    def columns(self, batch: Interaction) -> SoftmaxColumns:
        targets = batch[self.target]
        drawn = torch.randint(1, self.last_available + 1, (self.draws,), device=targets.device)
        items, places = torch.cat([targets, drawn]).unique(return_inverse=True)
        log_undrawn = self.draws * np.log1p(-1 / max(self.last_available, 1 + 1e-9))
        log_absent = (len(targets) - 1) * self.log_unclicked[items] + log_undrawn
        bias = -(-log_absent.expm1()).log().float()
        visible = torch.searchsorted(items, batch["last_available"], right=True)
        return SoftmaxColumns(items, places[: len(targets)], bias, visible)
