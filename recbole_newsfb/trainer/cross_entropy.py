"""A softmax's cross-entropy and its gradients, found block by block, so that a batch's logits are never held."""

import math
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from recbole_newsfb.fastpath.products import product

CPU_LOGITS = 1 << 21  # at once: few enough to stay in cache
GPU_LOGITS = 1 << 28
LEAST_ROWS, MOST_ROWS = 128, 512  # at once on a CPU
MANY_COLUMNS = 1 << 16  # beyond this, a CPU is quicker to compute the logits twice than to keep whole rows of them
FEW_COLUMNS = 4096  # a sample, whose size changes with each batch
COLUMNS = 64  # blocks are a multiple of this wide, as oneDNN compiles a kernel for each new shape
BITS = 1 / math.log(2)  # logits are in base 2, since torch's exp2 takes a fourth of the time of its exp
HIDDEN = -1e30


class ChunkedCrossEntropy(torch.autograd.Function):
    """The mean of -log softmax(queries @ vectors.T + bias)[target], with its gradients found in the same pass.

    A row sees only the first `visible` columns and its target, and the target gets no bias.
    """

    @staticmethod
    def forward(
        ctx: Any, queries: Tensor, vectors: Tensor, targets: Tensor, bias: Tensor | None, visible: Tensor | None
    ) -> Tensor:
        if visible is None:
            visible = torch.full_like(targets, len(vectors))
        # Rows that see about as far go together, and the columns that none of them sees are never computed.
        visible, order = visible.sort(stable=True)
        queries, targets = queries.index_select(0, order), targets.index_select(0, order)
        of_targets, count = vectors.index_select(0, targets), len(queries)
        own = (queries * of_targets).sum(dim=1, keepdim=True) * BITS
        others = _OtherColumns(queries, vectors, targets, bias, visible, log_sums=own.clone())
        one_pass = len(others.blocks) == 1
        for block in [] if one_pass else others.blocks:
            for _ in others.chances(block, adding=True):
                pass
        query_grads, vector_grads = torch.zeros_like(queries), vectors.new_empty(vectors.shape)
        for block in others.blocks:
            block_grads = vectors.new_zeros(others.vectors[block].T.shape)
            for rows, seen, weights, scale in others.chances(block, adding=one_pass):
                scale /= count
                query_grads[rows].addcmul_(product(weights, seen), scale)
                block_grads[:, : len(seen)].add_(product((queries[rows] * scale).T, weights))
            vector_grads[block] = block_grads.T[: len(vectors) - block.start]
        losses = (others.log_sums - own) / BITS
        errors = (-losses).expm1() / count  # each target's chance, less 1
        query_grads.addcmul_(of_targets, errors)
        vector_grads.index_add_(0, targets, queries * errors)
        ctx.save_for_backward(torch.empty_like(query_grads).index_copy_(0, order, query_grads), vector_grads)
        return losses.mean()

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple:  # type: ignore[override]
        grads = ctx.saved_tensors if grad == 1 else [saved * grad for saved in ctx.saved_tensors]
        return *grads, None, None, None


class _OtherColumns:
    """The columns that each row sees besides its target. `log_sums` holds the [B, 1] logs of the denominators."""

    def __init__(
        self, queries: Tensor, vectors: Tensor, targets: Tensor, bias: Tensor | None, visible: Tensor, log_sums: Tensor
    ) -> None:
        size = width = len(vectors)
        if size < FEW_COLUMNS:
            width += -size % COLUMNS
            vectors = F.pad(vectors, (0, 0, 0, width - size))
            bias = None if bias is None else F.pad(bias, (0, width - size))
        if not queries.is_cpu:
            step = max(LEAST_ROWS, GPU_LOGITS // size)
        elif size > MANY_COLUMNS:
            step, width = MOST_ROWS, CPU_LOGITS // MOST_ROWS
        else:
            step = min(MOST_ROWS, max(LEAST_ROWS, CPU_LOGITS // size // LEAST_ROWS * LEAST_ROWS))
        self.queries, self.vectors, self.bias = queries * BITS, vectors, None if bias is None else bias * BITS
        self.targets, self.visible, self.log_sums = targets[:, None], visible[:, None], log_sums
        self.blocks = [slice(start, start + width) for start in range(0, size, width)]
        reaches, chunks = visible.tolist(), (slice(start, start + step) for start in range(0, len(queries), step))
        self.chunks = [(rows, reaches[rows][0], reaches[rows][-1]) for rows in chunks]

    def chances(self, block: slice, adding: bool) -> Iterator[tuple[slice, Tensor, Tensor, Tensor]]:
        """Some rows, the block's vectors that they see, and their chances as [rows, seen] weights times a scale.

        `adding` first adds the block to the denominators. The chances are right once all blocks are in those.
        """
        for rows, nearest, furthest in self.chunks:
            if furthest > block.start:
                columns = slice(block.start, min(block.stop, furthest + -furthest % COLUMNS))
                logits = self._logits(rows, columns, max(nearest, block.start))
                top, log_sums = logits.amax(dim=1, keepdim=True), self.log_sums[rows]
                weights = logits.sub_(top).exp2_()
                if adding:
                    torch.logaddexp2(log_sums, weights.sum(dim=1, keepdim=True).log2_().add_(top), out=log_sums)
                yield rows, self.vectors[columns], weights, top.sub_(log_sums).exp2_()

    def _logits(self, rows: slice, columns: slice, first_hidden: int) -> Tensor:
        logits = product(self.queries[rows], self.vectors[columns].T, None if self.bias is None else self.bias[columns])
        doubtful = logits[:, first_hidden - columns.start :]
        if doubtful.shape[1]:  # by arithmetic, which is several times quicker than masked_fill
            counted = torch.arange(1, doubtful.shape[1] + 1, dtype=torch.float32, device=logits.device)
            doubtful.add_((counted - (self.visible[rows] - first_hidden).float()).relu_(), alpha=HIDDEN)
        places = self.targets[rows] - columns.start
        within = places.clamp(0, logits.shape[1] - 1)
        return logits.scatter_add_(1, within, (within == places).to(logits.dtype) * HIDDEN)
