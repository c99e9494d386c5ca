"""One run: what identifies it, and carrying it out."""

import hashlib
import json
import os
import platform
import sys
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import pandas as pd
import torch

import recbole_newsfb
from recbole_newsfb.benchmark.own_code import class_files, forget_edited, imported_files
from recbole_newsfb.data.log import folder_digest
from recbole_newsfb.errors import InputError
from recbole_newsfb.evaluator.cases import has_cases
from recbole_newsfb.files import digest
from recbole_newsfb.host import run as host

if TYPE_CHECKING:
    from recbole_newsfb.host.config import NewsConfig

# Where things are kept, what is printed and which processor works do not make a run another.
INCIDENTAL = {"data_path", "model_dir", "checkpoint_dir", "show_progress", "state", "log_tensorboard", "protocols"}
INCIDENTAL |= {"dataset_save_path", "dataloaders_save_path", "device", "gpu_id", "use_gpu", "log_wandb"}
# The parts that decide a figure, as this process found them.
PARTS = ("convert", "data", "model", "fastpath", "evaluator", "trainer", "host", "settings")
PACKAGE = Path(recbole_newsfb.__file__).parent
CODE = digest(sorted(path for part in PARTS for path in (PACKAGE / part).rglob("*.py")))[:8]


@dataclass(frozen=True)
class Record:
    """What a run leaves: the content of a result_file and, if it has them, its figures for each case and its lists."""

    result: dict[str, Any]
    cases: pd.DataFrame | None = None
    lists: bytes | None = None  # a cases_file
    readers: pd.DataFrame | None = None  # for the metrics that span lists


@dataclass
class Run:
    model: str
    dataset: str
    settings: dict[str, Any]
    trial: bool = False  # a trial is scored on validation data, and never sees the test
    config: "NewsConfig" = field(init=False, repr=False)

    def __post_init__(self) -> None:
        forget_edited()
        self.config = host.configure(self.model, self.dataset, self.settings)
        self.identity: dict[str, Any] = {
            "trial": self.trial,
            "data": folder_digest(self.config.folder),
            "files": [digest([path]) for path in self._own_files()],
            "settings": {
                key: value
                for key, value in self.config.final_config_dict.items()
                if key not in INCIDENTAL and value is not None
            },
        }

    @cached_property
    def name(self) -> str:
        """Of the run, whichever version of this package makes it."""
        return f"{self.model}-{'trial-' * self.trial}{_hash(self.identity)}"

    @property
    def key(self) -> str:
        return f"{self.name}-{CODE}"

    @property
    def fingerprint(self) -> dict[str, str]:
        """The key in parts, by the words that tell a user which of them differs."""
        parts = {"the data": "data", "your own files": "files", "the defaults": "settings"}
        return {"recbole_newsfb": CODE} | {words: _hash(self.identity[part]) for words, part in parts.items()}

    def execute(self) -> Record:
        settings = {"show_progress": sys.stderr.isatty(), **self.settings}
        record = self._validate(settings) if self.trial else self._test(settings)
        if Run(self.model, self.dataset, self.settings, self.trial).key != self.key:
            raise InputError("The data, or the model's code or defaults, changed during the run. Run it again.")
        return record

    def _test(self, settings: dict[str, Any]) -> Record:
        with TemporaryDirectory() as folder:
            file = Path(folder, "cases.parquet")
            wanted = {"cases_file": str(file)} if has_cases(self.config) else {}
            trainer = host.run(self.model, self.dataset, settings | wanted)
            lists = file.read_bytes() if file.exists() else None
        if not getattr(trainer, "result", {}).get("test"):
            raise InputError("The test set has no labels to score. Choose another dataset or protocol.")
        device = self.config.device
        hardware = f"{platform.system()} {platform.machine()}, {torch.get_num_threads()} of {os.cpu_count()} threads"
        hardware += f", {torch.cuda.get_device_name(device)}" if device.type == "cuda" else ", no GPU"
        result = trainer.result | {"settings": self.settings, "hardware": hardware, "data_hash": self.identity["data"]}
        result["versions"]["recbole_newsfb"] += f"+{CODE}"
        outcome = getattr(trainer, "outcome", None)
        return Record(result, outcome and outcome.cases, lists, outcome and outcome.readers)

    def _validate(self, settings: dict[str, Any]) -> Record:
        trainer, train, valid, _ = host.prepare(host.configure(self.model, self.dataset, settings))
        try:
            score, _ = trainer.fit(train, valid, verbose=False, saved=False, show_progress=settings["show_progress"])
        except InputError as error:  # such as a loss of NaN: these settings lose, and the search goes on
            return Record({"score": None, "error": str(error), "settings": self.settings})
        return Record({"score": float(score), "settings": self.settings})

    @cached_property
    def own_code(self) -> list[Path]:
        """The files that define the model and its bases, if it is the user's own."""
        return class_files(self.config.model_class)

    def _own_files(self) -> list[Path]:
        """The user's code, and any file that a setting names, such as pretrained weights."""
        named = [x for _, x in sorted(self.settings.items()) if isinstance(x, str) and os.path.isfile(x)]  # noqa: PTH113
        if (folder := self.settings.get("language_model")) and Path(folder).is_dir():
            named += sorted(str(path) for path in Path(folder).iterdir() if path.is_file())
        return [*map(Path, named), *self.own_code, *imported_files(self.config.model_class)]


def _hash(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()[:20]
