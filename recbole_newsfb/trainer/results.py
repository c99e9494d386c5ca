"""Timing a run, and writing its result."""

import json
import platform
from functools import cache
from importlib import metadata
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd
from recbole.trainer import Trainer

from recbole_newsfb import __version__
from recbole_newsfb.convert.layout import caveat
from recbole_newsfb.data.columns import NEVER
from recbole_newsfb.data.fold import Fold
from recbole_newsfb.errors import InputError
from recbole_newsfb.evaluator.cases import CaseCollector, cases_table, has_cases, write_cases
from recbole_newsfb.evaluator.submission import write_submission
from recbole_newsfb.files import whole_file
from recbole_newsfb.model.base import contract_of
from recbole_newsfb.settings import Settings
from recbole_newsfb.trainer.board import open_wandb
from recbole_newsfb.trainer.export import check_export, export

RESULT_FORMAT = 1
version = cache(metadata.version)  # it parses a package's whole description


class RecordingTrainer(Trainer):
    """Times a run, and writes its result and export. After a test, `result` holds what `result_file` gets."""

    config: Settings

    def __init__(self, config: Settings, model: Any) -> None:
        self.seconds: dict[str, Any] = {"load": perf_counter() - config.started, "epochs": []}
        self.curve: dict[int, dict[str, float]] = {}  # by epoch: the loss, and the validation score
        if config.cases_file and not has_cases(config):
            raise InputError("Under protocol 'recbole', cases_file needs ranking metrics and one process. Remove it.")
        open_wandb(config)
        super().__init__(config, model)
        self.tensorboard.enabled = config.log_tensorboard is not False
        self.eval_collector = CaseCollector(config)
        self.fitting = False

    def fit(self, train_data: Any, *args: Any, **options: Any) -> Any:
        if self.config.export_dir:
            check_export(self.model, train_data.dataset)
        start, self.fitting = perf_counter(), True
        try:
            return super().fit(train_data, *args, **options)
        finally:
            self.seconds["fit"], self.fitting = perf_counter() - start, False

    def evaluate(self, eval_data: Any, *args: Any, **options: Any) -> Any:
        start = perf_counter()
        self.eval_collector.batches = [] if self.config.cases_file and not self.fitting else None
        metrics = super().evaluate(eval_data, *args, **options)
        if not self.fitting and metrics is not None:
            self.seconds["test"] = perf_counter() - start
            self.result = self._result(eval_data, metrics)
            if self.config.process == 0:
                self._publish(eval_data)
        return metrics

    def _generate_train_loss_output(self, epoch_idx: int, s_time: float, e_time: float, losses: Any) -> str:
        """RecBole calls this once for each whole epoch, with its times."""
        self.seconds["epochs"].append(e_time - s_time)
        self.curve[epoch_idx + 1] = {"loss": float(np.sum(losses or 0))}
        return super()._generate_train_loss_output(epoch_idx, s_time, e_time, losses)

    def _valid_epoch(self, valid_data: Any, show_progress: bool = False) -> Any:
        score, result = super()._valid_epoch(valid_data, show_progress)
        if self.curve:  # a resumed run validates once before it trains
            self.curve[max(self.curve)]["valid"] = float(score)
        return score, result

    def _result(self, eval_data: Any, metrics: dict[str, float]) -> dict[str, Any]:
        config, outcome = self.config, self.outcome if self.config.under_protocol else None
        result = {
            "format_version": RESULT_FORMAT,
            **{key: config[key] for key in ("model", "dataset", "protocol", "track", "fold", "seed")},
            "test": {name: float(value) for name, value in metrics.items()},
            "valid": {name: float(value) for name, value in (self.best_valid_result or {}).items()},
            "epoch": getattr(self, "chosen_epoch", None),
            "still_improving": getattr(self, "still_improving", False),
            "curve": [{"epoch": epoch, **point} for epoch, point in self.curve.items()],
            "learned": contract_of(self.model).learned_values(),
            "softmax": self.softmax,
            "seconds": self.seconds,
            "settings": config.external_config_dict,
            "fitted_settings": {key: config[key] for key in config.for_shops or ()},
            "versions": {
                "recbole_newsfb": __version__,
                "python": platform.python_version(),
                **{name: version(name) for name in ("recbole", "torch", "numpy", "pandas")},
            },
        }
        if outcome is None:
            dataset = eval_data.dataset
            sizes = {"sessions": dataset.user_num - 1, "articles": dataset.item_num - 1}
            return result | {"cases": eval_data.sample_size, "sizes": sizes, "cold_share": None, "data_hash": None}
        log, labelled = outcome.dataset.fold.log, bool(metrics)
        return result | {
            "cases": len(outcome.all),
            "candidates": outcome.dataset.item_num - 1,
            "sizes": _sizes(outcome.dataset.fold),
            "cold_share": round(outcome.cases["cold"].mean(), 4) if labelled else None,
            "slices": outcome.slices() if labelled else {},
            "data_hash": log.digest,
            "made_up": log.manifest.get("made_up", False),
            "caveat": caveat(log.manifest, config).strip(" ()"),
        }

    def _publish(self, eval_data: Any) -> None:
        config = self.config
        self.logger.info(summary(self.result))
        if config.result_file:
            with whole_file(config.result_file) as draft:
                draft.write_text(json.dumps(self.result, indent=2, default=str) + "\n", encoding="utf-8")
        if config.cases_file:
            table = (
                cases_table(self.outcome)
                if config.under_protocol
                else self.eval_collector.take_cases(eval_data.dataset)
            )
            write_cases([table], config.cases_file)
        if config.export_dir:
            export(self.model, self.outcome.dataset)
            self.logger.info(f"Exported the model to {config.export_dir}")
        if config.protocol == "impression" and (config.prediction_file or not self.result["test"]):
            path = write_submission(self.outcome, config.prediction_file)
            self.logger.info(f"Wrote the ranks of each impression to {path}")


def _sizes(fold: Fold) -> dict[str, int]:
    """Training here includes validation."""
    examples, counts = fold.examples_between(-NEVER, fold.period.cut), fold.counts_before(fold.period.cut)[1:]
    return {
        "training_sessions": len(pd.unique(examples.session)),
        "training_clicks": int(counts.sum()),
        "training_articles": int(np.count_nonzero(counts)),
        "training_examples": len(examples),
        "test_sessions": len(pd.unique(fold.test_cases.session)),
    }


def summary(result: dict[str, Any]) -> str:
    """A result in a few lines, with its protocol and track."""

    def formatted(values: dict[str, float]) -> str:
        return "  ".join(f"{name} {value:.4f}" for name, value in values.items() if name != "cases")

    remark = f" ({result['caveat']})" if result.get("caveat") else ""
    lines = [
        f"{result['model']} on {result['dataset']}{remark}, "
        f"protocol {result['protocol']}, fold {result['fold']}, {result['track']} track, {result['cases']:,} cases",
        f"  {formatted(result['test']) or 'the test set has no labels'}",
    ]
    for name, part in result.get("slices", {}).items():
        if name in ("cold", "warm") and part["cases"]:
            lines.append(f"  {name} targets ({part['cases']:,}): {formatted(part)}")
    if result["epoch"] is not None:
        remark = ", the last, with validation still improving" if result["still_improving"] else ""
        lines.append(f"  epoch {result['epoch']}{remark}" if result["epoch"] else "  epoch 0: the untrained model")
    if result["learned"]:
        lines.append(f"  learned: {formatted(result['learned'])}")
    return "\n".join(lines)
