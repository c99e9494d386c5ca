"""A run as plain data, which any process on any machine can carry out."""

import gc
import traceback
from dataclasses import dataclass
from typing import Any

import torch

from recbole_newsfb.benchmark.runs import Record, Run
from recbole_newsfb.benchmark.spec import listed
from recbole_newsfb.errors import InputError
from recbole_newsfb.trainer.board import wandb_run


@dataclass(frozen=True)
class Failure:
    reason: str  # in a line
    details: str

    @classmethod
    def of(cls, error: BaseException) -> "Failure":
        plain = isinstance(error, InputError | ChildProcessError)
        reason = str(error) if plain else f"{type(error).__name__}: {error}"
        return cls(" ".join(reason.split())[:300], "".join(traceback.format_exception(error)))


@dataclass(frozen=True)
class Job:
    label: str  # the model's
    name: str  # as in "fold 1, seed 2020"
    model: str
    dataset: str
    settings: dict[str, Any]
    trial: bool
    fingerprint: dict[str, str]

    @classmethod
    def of(cls, run: Run, label: str, name: str) -> "Job":
        return cls(label, name, run.model, run.dataset, run.settings, run.trial, run.fingerprint)

    def attempt(self, worker: int | None = None) -> Record | Failure:
        """`worker` is the number of this process among the workers of its machine."""
        try:
            local = {} if worker is None else {"show_progress": False} | gpu_of(worker, self.settings)
            run = Run(self.model, self.dataset, self.settings | local, self.trial)
            if changed := [part for part, value in run.fingerprint.items() if value != self.fingerprint[part]]:
                raise InputError(
                    f"The run found another version of {' and of '.join(changed)} than the command began with. "
                    "Edit nothing meanwhile, and give every worker the same."
                )
            with wandb_run(run.config, f"{self.label}, {self.name}", self.label, "trial" if self.trial else "test"):
                return run.execute()
        except Exception as error:
            return Failure.of(error)
        finally:
            gc.collect()  # trainers hold cycles, and with them whole models


def gpu_of(worker: int, settings: dict[str, Any]) -> dict[str, Any]:
    """Workers take the GPUs in turn: those of `gpu_id`, or else all that they see."""
    gpus = listed(settings["gpu_id"]) if "gpu_id" in settings else range(torch.cuda.device_count())
    return {"gpu_id": int(gpus[worker % len(gpus)])} if gpus else {}
