"""A request's device, region and so on, for the click models that read lists."""

from typing import Any

from torch import Tensor, nn


class ContextEmbedding(nn.Module):
    """A vector of `context_size` for each field, side by side. An unknown value's is zero."""

    def __init__(self, config: Any, dataset: Any) -> None:
        super().__init__()
        size = config["context_size"] if config["use_context"] else 0
        fields = getattr(dataset, "contexts", {}).values() if size else ()
        self.tables = nn.ModuleList(nn.Embedding(len(values), size, padding_idx=0) for values in fields)
        self.size = sum(weight.shape[1] for weight in self.parameters())

    def forward(self, interaction: Any) -> list[Tensor]:
        """[B, context_size] for each field."""
        return [table(interaction["context"][:, field]) for field, table in enumerate(self.tables)]
