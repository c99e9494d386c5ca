"""A trained model as plain data, from which it can be built again without its training clicks."""

import json
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import torch
from recbole.data.interaction import Interaction
from recbole.utils import ModelType
from torch import Tensor

from recbole_newsfb.convert.clocks import Clock
from recbole_newsfb.convert.options import Rules
from recbole_newsfb.data.catalogue import Catalogue
from recbole_newsfb.data.columns import NEVER, Stream
from recbole_newsfb.data.dataset import CatalogueDataset, NewsDataset
from recbole_newsfb.data.gate import Gate
from recbole_newsfb.data.open_sessions import OpenSessions
from recbole_newsfb.fastpath.wrapping import build_model
from recbole_newsfb.model.base import contract_of
from recbole_newsfb.model.counting.counters import Counters
from recbole_newsfb.model.migrations import GROWING_TABLES, as_exported, as_trained, renamed
from recbole_newsfb.settings import Settings, StoredSettings
from recbole_newsfb.units import HOUR

# The latest clicks stay uncounted for this many milliseconds, so that a slightly earlier request does not see them.
COUNTING_DELAY = 60_000
HEAT_SPAN = HOUR  # a click's heat falls by a factor of e in this many milliseconds


@dataclass
class Snapshot:
    settings: dict[str, Any]
    catalogue: Catalogue  # its table also has `embargo`: see `with_embargoes`
    contexts: dict[str, list[str]]
    signals: dict[str, str]
    content: dict[str, Any] | None  # how the dataset's content vectors were made
    readers: list[str] | None  # for a model whose user is the reader
    trained: int  # how many items the fold had
    latest: int  # the time of the latest click
    counted: int  # the counters have been run up to this time
    item_counts: np.ndarray  # [items] clicks in training
    heat: np.ndarray  # [items] log of the sum over clicks of exp(time / HEAT_SPAN)
    weights: dict[str, Tensor]
    counters: dict[str, np.ndarray]
    rules: Rules
    gate: Gate
    sessions: OpenSessions
    withdrawn: list[str] = field(default_factory=list)  # raw ids, known or not
    trained_at: int = 0  # the machine's time; later trainings have later ones

    @classmethod
    def of(cls, model: Any, dataset: NewsDataset, rows: np.ndarray) -> "Snapshot":
        """The model at the cut, without its counters. `rows` are those of the log's articles, the fold's first."""
        config, fold, log = dataset.config, dataset.fold, dataset.fold.log
        items = np.append(fold.clicks.item, fold.item_of[fold.singles.item])
        times = np.append(fold.clicks.time, fold.singles.time)
        items, times = items[times < fold.period.cut], times[times < fold.period.cut]
        latest, last = int(times.max()), np.zeros(len(rows), np.int64)
        np.maximum.at(last, items, times)
        with np.errstate(divide="ignore"):
            heat = np.log(np.bincount(items, np.exp((times - last[items]) / HEAT_SPAN), len(last))) + last / HEAT_SPAN
        available_at = log.articles["published"].to_numpy().copy()
        available_at[fold.article_rows] = fold.catalogue.available_at
        catalogue = Catalogue.of(log, rows, available_at, fold.period.cut, config.time_zone)
        catalogue.fitted = dict(fold.catalogue.fitted)
        settings = {key: value for key, value in config.final_config_dict.items() if not names_a_place(key)}
        rules = Rules.of(log.manifest)
        snapshot = cls(
            settings=json.loads(json.dumps(settings, default=str)),
            catalogue=catalogue,
            contexts=dataset.contexts,
            signals=dataset.signals,
            content=log.manifest.get("content"),
            readers=dataset.field2id_token[dataset.uid_field].tolist() if config.user == "reader" else None,
            trained=dataset.item_num,
            latest=latest,
            counted=latest - COUNTING_DELAY,
            item_counts=fold.counts_before(fold.period.cut if config.catch_up else fold.valid_cut),
            heat=heat,
            weights={name: weight.cpu() for name, weight in model.state_dict().items()},
            counters={},
            rules=rules,
            gate=Gate(Clock(latest)),
            sessions=OpenSessions(rules, config.repeats),
        )
        catalogue.table = snapshot.with_embargoes(catalogue.table)
        return snapshot

    def with_embargoes(self, table: pd.DataFrame) -> pd.DataFrame:
        """Before its `embargo`, an article is not listed, and clicks on it do not count. A draft's is NEVER."""
        published, out = table["published"].to_numpy(), table["out"].to_numpy()
        embargo = np.where(published == NEVER, -NEVER, published)
        if self.rules.article_table and self.signals.get("published") == "logged":
            embargo[(published == NEVER) & (out == NEVER) & (table["id"] != "").to_numpy()] = NEVER
        if self.settings["candidates"] != "out":  # such a protocol ranks all of its fold's articles at any time
            embargo[: self.trained] = -NEVER
        return table.assign(embargo=embargo, out=np.maximum(out, embargo))

    def recent_clicks(self) -> np.ndarray:
        """[items] clicks, each faded by its age at the latest one."""
        return np.exp(self.heat - self.latest / HEAT_SPAN)

    def observe(self, clicks: Stream, who: np.ndarray, counters: Counters | None, now: int | None = None) -> int:
        """Take in clean clicks, in time order. Returns how many that were held have turned out to be misdated."""
        items, times = clicks.item[clicks.item > 0], clicks.time[clicks.item > 0]  # the other rows are lists
        embargo = self.catalogue.table["embargo"].to_numpy()[items]
        np.minimum.at(self.catalogue.available_at, items, np.maximum(times + 1, embargo))
        recent = self.heat[self.heat > self.latest / HEAT_SPAN - 4]  # the rest add little, and exp takes long
        clicks, wrong = self.gate.admit(clicks, who, np.exp(recent - self.latest / HEAT_SPAN).sum(), now)
        self.sessions.move_to(self.gate.clock.agreed)
        self.count(clicks, counters)
        return wrong

    def count(self, clicks: Stream, counters: Counters | None) -> None:
        if not len(clicks.time):
            return
        np.logaddexp.at(self.heat, clicks.item, np.where(clicks.item > 0, clicks.time / HEAT_SPAN, -np.inf))
        self.latest = max(self.latest, int(clicks.time[-1]))
        if counters is not None:
            # Counters only run forwards, so a click that comes late counts as made when it came.
            counters.observe(clicks._replace(time=np.maximum(clicks.time, self.counted - 1)))
        self.counted = max(self.counted, self.gate.clock.agreed - COUNTING_DELAY)
        if counters is not None:
            counters.count_until(self.counted)

    def build(self, kind: Any) -> tuple[Any, "ServedDataset"]:
        """The model and its dataset. The catalogue may have grown since the weights and counters were taken."""
        fixed = {"device": torch.device("cpu"), "MODEL_TYPE": kind.type, **contract_of(kind).serving_settings}
        config = StoredSettings(as_trained(self.settings, self.weights) | fixed, as_exported(kind, self.weights))
        dataset = ServedDataset(config, self)
        with torch.random.fork_rng(devices=[]):
            model = build_model(config, dataset).eval().requires_grad_(False)
        shapes = {name: weight.shape for name, weight in model.state_dict().items()}
        items = len(self.item_counts)
        weights = {name if name in shapes else renamed(name): old for name, old in self.weights.items()}
        model.load_state_dict({name: _grown(old, shapes[name], items) for name, old in weights.items()})
        if self.counters:
            counters = model.counters
            counters.state = _restored(counters.state, "state", self.counters, (items, dataset.item_num))
            counters.observe(Stream(*(self.counters[f"waiting.{field}"] for field in Stream._fields)))
        return model, dataset


class ServedDataset(CatalogueDataset):
    """A snapshot's articles, without any clicks."""

    def __init__(self, config: Settings, snapshot: Snapshot) -> None:
        self.signals, self.trained = snapshot.signals, snapshot.trained
        self.item_counts = np.pad(snapshot.item_counts, (0, len(snapshot.catalogue) - len(snapshot.item_counts)))
        super().__init__(config, snapshot.catalogue, snapshot.contexts, snapshot.readers)

    @cached_property
    def inter_feat(self) -> Interaction:
        """Some of RecBole's sequential models index their examples, for training only."""
        if self.config.MODEL_TYPE != ModelType.SEQUENTIAL:
            raise AttributeError("an export holds no training examples")
        return Interaction({field: torch.zeros(0, dtype=torch.long) for field in (self.uid_field, self.iid_field)})

    def join(self, df: Interaction) -> Interaction:
        return df


def can_serve(kind: Any) -> bool:
    """RecBole's other families are built from the training clicks, or need more than a session."""
    return kind.type == ModelType.SEQUENTIAL or contract_of(kind).inputs is not None


def counter_arrays(counters: Counters) -> dict[str, np.ndarray]:
    """The state and the clicks still waiting. Nothing is copied."""
    return _arrays(counters.state, "state") | _arrays(counters.uncounted(), "waiting")


def _arrays(value: Any, name: str) -> dict[str, np.ndarray]:
    if isinstance(value, np.ndarray):
        return {name: value}
    parts = value._asdict() if hasattr(value, "_asdict") else {}
    return {key: array for field, part in parts.items() for key, array in _arrays(part, f"{name}.{field}").items()}


def _restored(fresh: Any, name: str, arrays: dict[str, np.ndarray], items: tuple[int, int]) -> Any:
    """The saved arrays in place of an empty state's. `items` is how many there were then, and are now."""
    if not isinstance(fresh, np.ndarray):
        parts = fresh._asdict() if hasattr(fresh, "_asdict") else {}
        restored = {field: _restored(part, f"{name}.{field}", arrays, items) for field, part in parts.items()}
        return fresh._replace(**restored) if parts else fresh
    old = arrays[name].view(fresh.dtype)
    if name in GROWING_TABLES and old.shape[1:] < fresh.shape[1:]:
        old = np.pad(old, [(0, 0), (0, fresh.shape[1] - old.shape[1])])
    if old.shape[1:] != fresh.shape[1:]:
        raise ValueError(f"{name} has another shape")
    return np.concatenate([old, fresh[len(old) :]]) if (len(old), len(fresh)) == items else old


def _grown(weight: Tensor, shape: torch.Size, items: int) -> Tensor:
    """Zeros for the items added. They go before any rows that follow the items, such as a mask token's."""
    for axis, (old, new) in enumerate(zip(weight.shape, shape, strict=True)):
        if new > old:
            zeros = weight.new_zeros((*weight.shape[:axis], new - old, *weight.shape[axis + 1 :]))
            before, after = weight.tensor_split([items], axis)
            weight = torch.cat([before, zeros, after], axis)
    return weight


def names_a_place(key: str) -> bool:
    return key.endswith(("_dir", "_path", "_file")) or key == "resume"
