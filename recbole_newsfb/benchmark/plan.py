"""From a benchmark file to its runs, all checked before the first one starts."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from recbole_newsfb.benchmark.runs import Run
from recbole_newsfb.benchmark.spec import Entry, Spec, listed
from recbole_newsfb.benchmark.tuning import Search, search_for
from recbole_newsfb.errors import InputError
from recbole_newsfb.evaluator.cases import has_cases
from recbole_newsfb.host.checks import WHOLE_LIST, check_read
from recbole_newsfb.host.datasets import find_dataset, our_protocol
from recbole_newsfb.host.run import configure
from recbole_newsfb.model.counting import CountingRecommender
from recbole_newsfb.settings.split import SplitSettings

MOST = 100  # folds or seeds; above it, a count is surely a seed that lacks its brackets
# The settings that make figures incomparable when they differ.
TASK_KEYS = [key for key in SplitSettings.fields() if key not in ("fold", "valid_share")] + ["head_share"]
TASK_KEYS += ["USER_ID_FIELD", "ITEM_ID_FIELD", "TIME_FIELD", "benchmark_filename", "threshold"]
RECBOLE_TASK_KEYS = ["MODEL_TYPE", "eval_args", "benchmark_filename", "val_interval", "rm_dup_inter", "repeatable"]
RECBOLE_TASK_KEYS += ["user_inter_num_interval", "item_inter_num_interval", "threshold", "head_share"]


@dataclass(eq=False)
class Plan:
    """The runs behind one row of the table."""

    label: str
    base: Run  # the first fold and seed, untuned
    folds: list[int]
    seeds: list[int]
    random: bool  # whether the seed matters
    search: Search | None

    def run(self, fold: int, seed: int, tuned: dict[str, Any]) -> Run:
        base = self.base
        return Run(base.model, base.dataset, base.settings | tuned | {"fold": fold, "seed": seed})

    def computes(self, metric: str) -> bool:
        config, (name, _, k) = self.base.config, metric.partition("@")
        name = re.sub(r"^f1_(hit|ndcg)_(ild|unexp)$", "f1", name)
        cuts = [""] if name.startswith(WHOLE_LIST) else map(str, config.topk)
        return name in map(str.lower, config.metrics) and k in cuts

    @cached_property
    def task(self) -> dict[str, Any]:
        """Rows are ranked together only if this is the same for all."""
        config = self.base.config
        keys = RECBOLE_TASK_KEYS if config.protocol == "recbole" else TASK_KEYS
        task = {key: config[key] for key in ("dataset", "protocol", "track", *keys)}
        return task | {"data": self.base.identity["data"], "tested_folds": self.folds}


def make_plans(spec: Spec) -> list[Plan]:
    plans: list[Plan] = []
    for entry in spec.entries:
        try:
            plan = _plan(entry, spec.tune)
            if any(plan.label == other.label and plan.task == other.task for other in plans):
                raise InputError("It is listed twice. Give each a label of its own.")
            if spec.cases_file and not has_cases(plan.base.config):
                raise InputError("Its metrics rank nothing, so there are no lists for cases_file. Remove that.")
        except InputError as error:
            raise InputError(f"{spec.path}, model {entry.label}: {error}") from None
        plans.append(plan)
    for metric in [*spec.compare, *spec.columns]:
        if not any(plan.computes(metric) for plan in plans):
            raise InputError(
                f"{spec.path}: no model computes '{metric}'. Write it as hit@20, and check metrics and topk."
            )
    return plans


def _plan(entry: Entry, tune: dict[str, Any] | None) -> Plan:
    settings = dict(entry.settings)
    folds, fold, seeds, space = (settings.pop(key, None) for key in ("folds", "fold", "seeds", "search"))
    if not settings.get("protocol"):  # RecBole's own splits give each family of models different cases
        settings |= our_protocol(find_dataset(entry.dataset, settings.get("data_path")), settings)
    config = configure(entry.model, entry.dataset, settings)
    searched = space if "search" in entry.own_keys and isinstance(space, dict) else {}
    check_read(config, [*(settings.keys() & entry.own_keys), *searched])

    protocol, count = config.protocol, config.folds or 1
    folds = sorted(_numbers("folds", count if folds is None else folds, first=1))
    chosen = folds if fold is None else sorted(_numbers("fold", listed(fold), first=1))
    if folds[-1] > count and protocol in ("news", "impression"):  # these roll back from the end of the log
        settings["folds"] = count = folds[-1]
    for number in [*folds, *chosen]:
        if not 1 <= number <= count:
            raise InputError(f"There is no fold {number}: protocol '{protocol}' has {count} here. Change folds.")

    seeds = _numbers("seeds", 1 if seeds is None else seeds, first=config.seed)
    for seed in (min(seeds), max(seeds)):
        configure(entry.model, entry.dataset, settings | {"seed": seed})
    counts = issubclass(config.model_class, CountingRecommender) and protocol != "recbole"
    random = not counts or config.history_order == "shuffled"
    seeds = seeds if random else [config.seed]
    # Tuning on a later fold would use the test period of an earlier one.
    base = Run(entry.model, entry.dataset, settings | {"fold": min(folds + chosen), "seed": seeds[0]})
    return Plan(entry.label, base, chosen, seeds, random, search_for(base, tune, space))


def _numbers(key: str, value: Any, first: int) -> list[int]:
    """A list as it stands, or as many numbers as a count says."""
    if type(value) is int and 1 <= value <= MOST:
        return list(range(first, first + value))
    numbers = [int(x) if isinstance(x, str) and x.isdecimal() else x for x in listed(value)]
    if isinstance(value, int) or not numbers or any(type(x) is not int for x in numbers):
        raise InputError(f"{key} cannot be {value!r}. Give a list such as [1, 2], or a count from 1 to {MOST}.")
    return list(dict.fromkeys(numbers))
