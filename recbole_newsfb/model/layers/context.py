"""A request's device, region and so on, for the models that read it beside the clicks."""

from typing import Any

from torch import Tensor, nn


class ContextEmbedding(nn.Module):
    """A vector for each field. An unknown value's is zero."""

    def __init__(self, config: Any, dataset: Any, size: int) -> None:
        super().__init__()
        fields = getattr(dataset, "contexts", {}).values() if size and config["use_context"] else ()
        self.tables = nn.ModuleList(nn.Embedding(len(values), size, padding_idx=0) for values in fields)
        self.size = sum(weight.shape[1] for weight in self.parameters())

    def forward(self, interaction: Any) -> list[Tensor]:
        """[B, size] for each field."""
        return [table(interaction["context"][:, field]) for field, table in enumerate(self.tables)]
