"""TensorBoard's writer, opened on first use. RecBole has no switch for the folder that it makes."""

from functools import cached_property
from logging import Logger
from typing import Any

from recbole.utils import get_tensorboard


class Board:
    enabled = True

    def __init__(self, logger: Logger) -> None:
        self.logger = logger

    @cached_property
    def writer(self) -> Any:
        return get_tensorboard(self.logger)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self.writer, name) if self.enabled else lambda *args, **options: None
