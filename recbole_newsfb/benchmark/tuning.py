"""Choosing a model's settings on validation data.

Each trial is a stored run, and the sampler is seeded. So a search is resumed by replaying it from the start.
"""

import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from recbole_newsfb.benchmark.runs import Run
from recbole_newsfb.errors import InputError
from recbole_newsfb.settings.reading import read_settings
from recbole_newsfb.settings.split import SplitSettings

RANGES = read_settings(Path(__file__).with_name("ranges.yaml"))
NOT_TUNABLE = {*SplitSettings.fields(), "track", "seed", "dataset", "data_path", "head_share", "catch_up"}
NOT_TUNABLE |= {"metrics", "topk", "valid_metric", "eval_args", "model"}


@dataclass
class Trial:
    values: dict[str, Any]
    score: float | None = None  # None if training broke down


@dataclass
class Search:
    base: Run  # a trial with nothing tuned
    space: dict[str, Any]  # for each key a list of choices, or a range: low, high and optionally log
    budget: int
    from_defaults: bool  # whether the first trial is the untuned model
    at_once: int  # trials that are drawn together, once the random ones are over

    @property
    def grid(self) -> list[dict[str, int]] | None:
        """Every combination, as places in the lists, if the budget covers them all."""
        if not all(isinstance(choices, list) for choices in self.space.values()):
            return None
        if math.prod(map(len, self.space.values())) + self.from_defaults > self.budget:
            return None
        places = itertools.product(*(range(len(choices)) for choices in self.space.values()))
        return [dict(zip(self.space, combination, strict=True)) for combination in places]

    def __len__(self) -> int:
        return self.budget if self.grid is None else len(self.grid) + self.from_defaults

    def run(self, values: dict[str, Any]) -> Run:
        return Run(self.base.model, self.base.dataset, self.base.settings | values, trial=True)

    def rounds(self) -> Iterator[list[Trial]]:
        """The trials, in batches that can run side by side. Fill in a batch's scores before taking the next.

        The batches follow from the file alone, so the number of workers changes no trial.
        """
        import optuna

        optuna.logging.set_verbosity(optuna.logging.WARNING)
        at_random = min(10, max(3, self.budget // 3))
        sampler = optuna.samplers.TPESampler(seed=0, n_startup_trials=at_random)
        study = optuna.create_study(direction="maximize", sampler=sampler)
        for places in self.grid or []:
            study.enqueue_trial(places)
        count = len(self) - self.from_defaults
        first = count if self.grid else min(at_random, count)
        untuned = [Trial({})] * self.from_defaults
        for size in [first, *(min(self.at_once, count - start) for start in range(first, count, self.at_once))]:
            asked = [study.ask() for _ in range(size)]
            batch = [Trial({key: _suggest(each, key, x) for key, x in self.space.items()}) for each in asked]
            yield untuned + batch
            untuned = []
            for each, trial in zip(asked, batch, strict=True):
                study.tell(each, self._gain(trial))

    def trials(self, result_of: Callable[[Run], dict[str, Any] | None]) -> list[Trial] | None:
        """All the trials in order, or None as soon as one has no result."""
        trials = []
        for trial in itertools.chain.from_iterable(self.rounds()):
            if (result := result_of(self.run(trial.values))) is None:
                return None
            trial.score = result["score"]
            trials.append(trial)
        return trials

    def best(self, trials: list[Trial]) -> Trial:
        """The earliest of the best."""
        best = max(trials, key=self._gain)
        if self._gain(best) == -math.inf:
            raise InputError("Training broke down in every trial. Narrow the ranges under search.")
        return best

    def _gain(self, trial: Trial) -> float:
        if trial.score is None or not math.isfinite(trial.score):
            return -math.inf
        return trial.score if self.base.config.valid_metric_bigger else -trial.score


def search_for(base: Run, tune: dict[str, Any] | None, space: Any) -> Search | None:
    """The user's space as it stands, or else the shipped ranges less the settings that the user has fixed."""
    if space and tune is None:
        raise InputError("search needs a budget. Add a line such as `tune: 20` at the top of the file.")
    if not (tune and tune["trials"]):
        return None
    shipped = space is None
    if shipped:
        names = [kind.__name__ for kind in base.config.model_class.__mro__]
        learns = base.config.MODEL_TYPE.name != "TRADITIONAL"
        ranges: dict = next((RANGES[name] for name in names if name in RANGES), RANGES["any_learner"] if learns else {})
        space = {key: choices for key, choices in ranges.items() if key not in base.settings}
    if not space:
        return None
    if not isinstance(space, dict):
        raise InputError("search must map settings to choices, as in `search: {learning_rate: [0.001, 0.01]}`.")
    if find_spec("optuna") is None:
        raise InputError("tune needs Optuna. Install it with: pip install 'recbole_newsfb[tune]'")
    extra = {key: value for key, value in tune.items() if key not in ("trials", "at_once")}
    first = Run(base.model, base.dataset, base.settings | extra | {"catch_up": False}, trial=True)
    if first.config.valid_share == 0:
        raise InputError("tune needs validation data. Set valid_share above 0.")
    search = Search(first, space, tune["trials"], from_defaults=shipped, at_once=tune["at_once"])
    for key, choices in space.items():
        for value in _extremes(key, choices):
            search.run({key: value})
    return search


def _extremes(key: str, choices: Any) -> list:
    if key in NOT_TUNABLE:
        raise InputError(f"{key} sets the task, not the model. Remove it from search.")
    if isinstance(choices, list) and choices:
        return choices
    if isinstance(choices, dict) and set(choices) - {"log"} == {"low", "high"}:
        low, high = ends = [choices["low"], choices["high"]]
        if all(type(end) in (int, float) for end in ends) and low <= high and (low > 0 or not choices.get("log")):
            return ends
    raise InputError(
        f"search cannot take {choices!r} for {key}. Give choices, as in [32, 64], or a range, "
        "as in {low: 0.0001, high: 0.01, log: true}."
    )


def _suggest(trial: Any, key: str, choices: Any) -> Any:
    if isinstance(choices, list):  # by place, since a choice may itself be a list
        return choices[trial.suggest_categorical(key, range(len(choices)))]
    low, high, log = choices["low"], choices["high"], bool(choices.get("log"))
    if isinstance(low, int) and isinstance(high, int) and (low, high) != (0, 1):
        return trial.suggest_int(key, low, high, log=log)
    return min(max(float(f"{trial.suggest_float(key, low, high, log=log):.3g}"), low), high)
