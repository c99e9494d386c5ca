"""Cross-entropy over a catalogue, whole or sampled, without ever holding a batch's logits."""

from typing import Any, NamedTuple

import numpy as np
import torch
from recbole.data.interaction import Interaction
from torch import Tensor
from torch.nn import functional as F

from recbole_newsfb.data.loader import NewsLoader
from recbole_newsfb.fastpath.factorised import Factorised
from recbole_newsfb.fastpath.kernels import QuickKernels, product
from recbole_newsfb.limits import check_memory

CPU_LOGITS = 1 << 21  # at once: few enough to stay in cache
GPU_LOGITS = 1 << 28
LEAST_ROWS = 128
SORTED_ROWS = 256  # at once, where rows see different columns
PAIR_BYTES = 64  # what freshness holds for each logit until the backward pass
COLUMNS = 64  # chunks are a multiple of this wide, as oneDNN compiles a kernel for each new shape
FEW_COLUMNS = 4096  # a sample, whose size changes with each batch


class ChunkedCrossEntropy(torch.autograd.Function):
    """The mean of -log softmax(queries @ vectors.T + bias)[target], with its gradients found in the same pass.

    A row sees only the first `visible` columns and its target, and the target gets no bias.
    """

    @staticmethod
    def forward(
        ctx: Any,
        queries: Tensor,
        vectors: Tensor,
        targets: Tensor,
        bias: Tensor | None,
        visible: Tensor | None,
    ) -> Tensor:
        size = len(vectors)
        if size < FEW_COLUMNS:
            vectors, bias = (
                F.pad(vectors, (0, 0, 0, -size % COLUMNS)),
                bias if bias is None else F.pad(bias, (0, -size % COLUMNS)),
            )
        step = max(LEAST_ROWS, (CPU_LOGITS if queries.is_cpu else GPU_LOGITS) // size // LEAST_ROWS * LEAST_ROWS)
        if visible is None:
            visible = torch.full_like(targets, size)
        elif queries.is_cpu:
            step = min(step, SORTED_ROWS)
        # Rows that see about as far go together, and the columns that none of them sees are never computed.
        visible, order = visible.sort(stable=True)
        query_grads, vector_grads = torch.empty_like(queries), vectors.new_zeros(vectors.T.shape)
        total = queries.new_zeros(())
        for rows, seen in zip(order.split(step), visible.split(step), strict=True):
            query, target = queries[rows], targets[rows, None]
            first_hidden, last = torch.stack([seen[0], torch.maximum(seen[-1] - 1, target.max())]).tolist()
            width = min(len(vectors), (last // COLUMNS + 1) * COLUMNS)
            logits = product(query, vectors[:width].T, None if bias is None else bias[:width])
            own = logits.gather(1, target) - (0 if bias is None else bias[target])
            if first_hidden < width:
                hidden = torch.arange(first_hidden, width, device=seen.device) >= seen[:, None]
                logits[:, first_hidden:].masked_fill_(hidden, -torch.inf)
            chances = torch.softmax(logits.scatter_(1, target, own), dim=1, out=logits)
            right = chances.gather(1, target)
            total -= right.clamp(min=1e-38).log().sum()
            errors = chances.scatter_(1, target, right - 1)
            query_grads[rows] = product(errors, vectors[:width])
            vector_grads[:, :width] += product(query.T, errors)
        ctx.save_for_backward(query_grads, vector_grads[:, :size])
        return total / len(queries)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple:  # type: ignore[override]
        query_grads, vector_grads = ctx.saved_tensors
        scale = grad / len(query_grads)
        return query_grads * scale, vector_grads.T.contiguous() * scale, None, None, None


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
        with QuickKernels():
            queries = self.model.encode(batch)
            return self.cross_entropy(queries, batch) + self.model.extra_loss(queries, batch)

    def columns(self, batch: Interaction) -> SoftmaxColumns:
        return SoftmaxColumns(None, batch[self.target], None, batch["last_available"] + 1 if self.model.ours else None)

    def cross_entropy(self, queries: Tensor, batch: Interaction) -> Tensor:
        items, targets, bias, visible = self.columns(batch)
        if not self.model.freshness:
            return ChunkedCrossEntropy.apply(queries, self.model.vectors(items), targets, bias, visible)
        # Freshness is no inner product, so these logits are held whole.
        if items is None:
            items = torch.arange(int(torch.maximum(batch["last_available"], targets).max()) + 1, device=targets.device)
            check_memory(
                PAIR_BYTES * len(items) * len(targets), "Freshness in a full softmax", "Use --softmax=sampled."
            )
        hidden = torch.arange(len(items), device=targets.device) >= visible[:, None]  # type: ignore[index]
        offsets = torch.where(hidden, -torch.inf, 0.0 if bias is None else bias).scatter_(1, targets[:, None], 0.0)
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
