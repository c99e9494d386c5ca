"""Cross-entropy over a catalogue, whole or sampled, without ever holding a batch's logits."""

from typing import Any

import numpy as np
import torch
from recbole.data.interaction import Interaction
from torch import Tensor

from recbole_newsfb.data.dataset import NewsDataset
from recbole_newsfb.model.factorised import Factorised
from recbole_newsfb.model.kernels import QuickKernels, product

CPU_LOGITS = 1 << 21  # at once: few enough to stay in cache
GPU_LOGITS = 1 << 28
LEAST_ROWS = 128
SORTED_ROWS = 256  # at once, where rows see different columns
COLUMNS = 128  # chunks are a multiple of this wide, as oneDNN compiles a kernel for each new shape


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
            width = min(size, (last // COLUMNS + 1) * COLUMNS)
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
        ctx.save_for_backward(query_grads, vector_grads)
        return total / len(queries)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple:  # type: ignore[override]
        query_grads, vector_grads = ctx.saved_tensors
        scale = grad / len(query_grads)
        return query_grads * scale, vector_grads.T.contiguous() * scale, None, None, None


class FullSoftmax:
    """The model's own loss."""

    def __init__(self, model: Factorised, dataset: NewsDataset) -> None:
        self.model, self.target = model, dataset.iid_field

    def __call__(self, batch: Interaction) -> Tensor:
        with QuickKernels():
            queries = self.model.encode(batch)
            return self.cross_entropy(queries, batch) + self.model.extra_loss(queries, batch)

    def cross_entropy(self, queries: Tensor, batch: Interaction) -> Tensor:
        visible = batch["last_out"] + 1 if self.model.ours else None
        return ChunkedCrossEntropy.apply(queries, self.model.vectors(), batch[self.target], None, visible)


class SampledSoftmax(FullSoftmax):
    """An estimate of the softmax over the articles that were out at each request.

    All rows share their negatives: the batch's targets, and uniform draws from the articles out by the end of
    training. Each counts 1 / (its chance of being among them) times, which leaves the sum unbiased.
    """

    def __init__(self, model: Factorised, dataset: NewsDataset) -> None:
        super().__init__(model, dataset)
        self.draws = dataset.config["softmax_samples"]
        self.last_out = max(1, int(dataset.catalogue.out_by(dataset.requests.time.max())))
        shares = np.bincount(dataset.requests.target, minlength=dataset.item_num) / len(dataset)
        self.log_unclicked = torch.tensor(np.log1p(-shares.clip(max=1 - 1e-9)), device=dataset.config["device"])

    def cross_entropy(self, queries: Tensor, batch: Interaction) -> Tensor:
        targets = batch[self.target]
        drawn = torch.randint(1, self.last_out + 1, (self.draws,), device=targets.device)
        items, places = torch.cat([targets, drawn]).unique(return_inverse=True)
        log_undrawn = self.draws * np.log1p(-1 / max(self.last_out, 1 + 1e-9))
        log_absent = (len(targets) - 1) * self.log_unclicked[items] + log_undrawn
        bias = -(-log_absent.expm1()).log().float()
        visible = torch.searchsorted(items, batch["last_out"], right=True)
        return ChunkedCrossEntropy.apply(queries, self.model.vectors(items), places[: len(targets)], bias, visible)
