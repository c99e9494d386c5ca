"""A fold as a RecBole Dataset, whose rows are gathered on demand."""

import copy
from dataclasses import replace
from functools import cached_property
from logging import getLogger
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from recbole.data.dataset import Dataset
from recbole.data.interaction import Interaction
from recbole.utils import FeatureSource, FeatureType, ModelType

from recbole_newsfb.convert.layout import MANIFEST, caveat
from recbole_newsfb.data.batch import Batch, Lists, as_tensor, model_inputs
from recbole_newsfb.data.catalogue import TOKEN_FEATURES, Catalogue
from recbole_newsfb.data.columns import NEVER, Ragged, Requests, Stream
from recbole_newsfb.data.feedback import FEEDBACK_SIGNALS, feedback_fields
from recbole_newsfb.data.fold import Fold, make_fold
from recbole_newsfb.data.gather import gather, session_lists
from recbole_newsfb.data.given import check_settings
from recbole_newsfb.data.history import histories_of
from recbole_newsfb.data.layout import Layout
from recbole_newsfb.data.log import ClickLog, load_log
from recbole_newsfb.data.plain import PlainLog, SideColumn, load_plain
from recbole_newsfb.data.protocol import Protocol
from recbole_newsfb.data.recency import SLOW_TURNOVER, latest_turnover
from recbole_newsfb.data.times import format_time
from recbole_newsfb.data.unclicked import unclicked_lists
from recbole_newsfb.data.vocabularies import Vocabularies, renumbered, with_contexts
from recbole_newsfb.errors import InputError
from recbole_newsfb.model.base import contract_of
from recbole_newsfb.settings import Settings
from recbole_newsfb.units import DAY

ITEM_TOKENS = ("category", "subcategory", "length_class")


class CatalogueDataset(Dataset):
    """All that a model's constructor needs: the fields, the articles and their training counts."""

    config: Settings
    item_counts: np.ndarray  # clicks on each item in training
    signals: dict[str, str]  # whether each is logged, derived or absent

    def __init__(
        self, config: Settings, catalogue: Catalogue, contexts: dict[str, list[str]], users: Any = None
    ) -> None:
        self.config, self.dataset_name, self.logger = config, config.dataset, getLogger()
        self.catalogue, self.contexts = catalogue, contexts
        self._get_preset()
        self._get_field_from_config()
        ids = np.array(["[PAD]", *catalogue.table["id"][1:]], object)
        self._add_tokens(self.uid_field, FeatureSource.USER_ID, ids if users is None else users)
        self._add_tokens(self.iid_field, FeatureSource.ITEM_ID, ids)
        items = {self.iid_field: torch.arange(len(ids))}
        user = {self.uid_field: torch.arange(self.user_num)}
        for name in ITEM_TOKENS:
            if (feature := catalogue.feature(name)) is not None:
                items[name] = self._add_tokens(name, FeatureSource.ITEM, catalogue.tokens(name), feature)
                if users is None:  # the user is the last article, and so has its features
                    user[f"last_{name}"] = self._add_tokens(
                        f"last_{name}", FeatureSource.USER, catalogue.tokens(name), feature
                    )
        self.item_feat, self.user_feat = Interaction(items), Interaction(user)
        # Only context-aware models take in whatever fields there are.
        self.takes_features = config.MODEL_TYPE == ModelType.CONTEXT and not model_inputs(config)
        self.context_fields = list(contexts) if self.takes_features and config.use_context else []
        for name in self.context_fields:
            self._add_tokens(name, FeatureSource.INTERACTION, contexts[name])
        self.item_id_list_field = self.iid_field + config.LIST_SUFFIX
        self.item_list_length_field = config.ITEM_LIST_LENGTH_FIELD
        self.field2seqlen[self.item_id_list_field] = config.MAX_ITEM_LIST_LENGTH

    def num(self, field: str) -> int:
        """How many different numbers a field has: the size of an embedding table for it."""
        return len(self.catalogue.tokens(field)) if field in TOKEN_FEATURES else super().num(field)

    def known_clicks(self) -> Stream | None:
        """Everyone's clicks up to the end of training."""
        return None

    def _add_tokens(self, field: str, source: FeatureSource, tokens: Any, values: Any = None) -> Any:
        self.set_field_property(field, FeatureType.TOKEN, source, 1)
        self.field2id_token[field] = np.asarray(tokens, object)
        self.field2token_id[field] = dict(zip(tokens, range(len(tokens)), strict=True))
        return values


class NewsDataset(CatalogueDataset):
    """Some of a fold's requests. A model may have trained on all clicks before `known_until`."""

    adopted: Vocabularies | None = None  # a checkpoint's, in place of the fold's own

    def __init__(self, config: Settings) -> None:
        log = _log_of(config)
        self.fold: Fold = make_fold(log, Protocol.of(config))
        if self.fold.given:
            check_settings(config, log, self.fold.given)
        self.signals = log.manifest.get("signals", {})
        if log.manifest.get("times") == "row_order":
            self.signals = self.signals | {"time": "absent"}
        if "like_list" in model_inputs(config):
            explicit = histories_of(self.fold).feedback
            self.signals = self.signals | {FEEDBACK_SIGNALS[name]: "logged" for name in explicit}
        # Where it is only a model's default, every reader is the unknown one.
        if config.user == "reader" and log.signal("reader") == "absent" and "user" in config.external_config_dict:
            raise InputError(f"Dataset '{config.dataset}' has no reader ids. Use --user=last_article.")
        if config.fixed_history and config.history == "session":
            getLogger().warning("The publisher's task hides the session, so all lists are empty. See fixed_history.")
        self._describe(config)
        if max(config.topk) >= self.item_num and not self.fold.by_impression:
            size = self.item_num - 1
            raise InputError(f"topk {max(config.topk)} is above the catalogue's {size} articles. Lower it.")
        self.requests: Requests = self.fold.examples
        self.known_until = self.fold.period.cut
        self.horizon = NEVER  # readers' histories stop here

    def _describe(self, config: Settings) -> None:
        """Set up RecBole's fields."""
        fold, by_reader = self.fold, config.user == "reader"
        super().__init__(config, fold.catalogue, fold.context_values, fold.log.readers.raw() if by_reader else None)
        self.reader_fields: dict[str, np.ndarray] = {}
        if not isinstance(fold.log, PlainLog):
            return
        rows = np.zeros(self.item_num, int)  # each item's row among the log's articles
        rows[fold.item_of[fold.item_of > 0]] = np.flatnonzero(fold.item_of)
        for name, feature in self._usable(fold.log.article_features):
            self._add_field(name, FeatureSource.ITEM, feature)
            self.item_feat[name] = torch.tensor(feature.values[rows])
        for ids, name in (config["preload_weight"] or {}).items():
            self.field2id_token[ids] = self.field2id_token[self.iid_field]
            self.field2token_id[ids] = self.field2token_id[self.iid_field]
            self._preloaded_weight[ids] = fold.log.article_features[name].values[rows].astype(float)
        for name, feature in self._usable(fold.log.reader_features):
            # Where the user is the last article, the reader's features come with the request.
            self._add_field(name, FeatureSource.USER if by_reader else FeatureSource.INTERACTION, feature)
            self.reader_fields[name] = feature.values
            if by_reader:
                self.user_feat[name] = torch.tensor(feature.values)

    def _usable(self, columns: dict[str, SideColumn]) -> list[tuple[str, SideColumn]]:
        """RecBole's context-aware models embed only tokens, though some count the other fields too."""
        return [(name, column) for name, column in columns.items() if column.tokens or not self.takes_features]

    def _add_field(self, name: str, source: FeatureSource, feature: SideColumn) -> None:
        if feature.tokens:
            self._add_tokens(name, source, feature.tokens)
        self.set_field_property(name, FeatureType(feature.kind), source, feature.values[0].size)

    def adopt(self, vocabularies: Vocabularies) -> None:
        """Number categories, words and contexts as a checkpoint's data did. Items keep their numbers."""
        if self.adopted is not vocabularies:
            before, self.fold, self.adopted = self.fold, renumbered(self.fold, vocabularies), vocabularies
            self.requests = with_contexts(self.requests, before, self.fold)
            self._describe(self.config)

    def token2id(self, field: str, tokens: Any) -> Any:
        """Where the user is the last article, sessions are numbered after the articles, for `full_sort_topk`."""
        if field == self.uid_field and self.config.user != "reader" and isinstance(tokens, str):
            sessions = self.fold.log.session_ids
            if tokens in sessions:
                return self.user_num + sessions.get_loc(tokens)
        return super().token2id(field, tokens)

    def id2token(self, field: str, ids: Any) -> Any:
        if field == self.uid_field and self.config.user != "reader" and np.min(np.asarray(ids)) >= self.user_num:
            return self.fold.log.session_ids.to_numpy()[np.asarray(ids) - self.user_num]
        return super().id2token(field, ids)

    def complete(self, interaction: Interaction) -> Interaction:
        """A batch that was built by hand, with the fields that the model reads besides the ids.

        Its reader, context and reading times are unknown, and its time is the end of training, or else when its
        latest article became available.
        """
        if all(name in interaction for name in model_inputs(self.config)):
            return interaction
        given = interaction[self.item_id_list_field]
        items = given.cpu().numpy()
        time = np.maximum(self.known_until, self.catalogue.available_at[1:][items.max(axis=1).clip(min=1) - 1])
        if "request_time" in interaction:
            time = interaction["request_time"].cpu().numpy()
        lists = Lists(items, time[:, None].repeat(items.shape[1], axis=1), np.full(items.shape, np.nan))
        batch = Batch(self.config, lists, time, np.zeros((len(items), len(self.contexts)), np.int8))
        nobody = np.zeros(len(items), np.int64)
        fields = {self.uid_field: nobody if self.config.user == "reader" else batch.last_item}
        fields |= {"reader_key": nobody, "session_key": nobody} | feedback_fields(batch, self.signals, {})
        return Interaction(batch.interaction(fields).to(given.device).interaction | interaction.interaction)

    def catalogue_lasts(self) -> bool:
        """As a shop's does, judged on all the training data. Without true times, the test's length stands for a day."""
        fold = self.fold
        day = fold.period.test_length if self.signals.get("time") == "absent" else DAY
        return latest_turnover(fold.examples_between(-NEVER, fold.period.cut), day) < SLOW_TURNOVER

    def build(self) -> list["NewsDataset"]:
        fold = self.fold
        return [
            self.training(-NEVER, fold.period.cut if self.config.caught_up else fold.valid_cut),
            self._part(fold.valid_cases, fold.valid_cut, self.config.track == "frozen"),
            self._part(fold.test_cases, fold.period.cut, self.config.track == "frozen"),
        ]

    def training(self, start: int, stop: int) -> "NewsDataset":
        """The examples whose targets were clicked, or passed over, from `start` up to `stop`."""
        examples = self.fold.examples_between(start, stop)
        if self.labelled:
            examples = Requests.joined([examples, unclicked_lists(self.fold).between(start, stop)])
        return self._part(examples, stop, frozen=False)

    @property
    def labelled(self) -> bool:
        """Whether the model learns what was shown as it was logged: also lists without a click, and no stand-ins."""
        contract = contract_of(self.config.model_class)
        predicts_clicks = contract.gives_probabilities and self.config.negatives == "skipped"
        return self.fold.by_impression and (predicts_clicks or contract.takes_unclicked_lists)

    def only(self, requests: Requests) -> "NewsDataset":
        """The same dataset with other training examples."""
        return self._part(requests, self.known_until, frozen=False)

    def known_clicks(self) -> Stream:
        return self.fold.stream(-NEVER, self.known_until)

    @cached_property
    def item_counts(self) -> np.ndarray:  # type: ignore[override]
        return self.fold.counts_before(self.known_until)

    @property
    def item_counter(self) -> dict[int, int]:
        return {item: count for item, count in enumerate(self.item_counts.tolist()) if count}

    @cached_property
    def inter_feat(self) -> Interaction:
        """A user, a target and a time for each request, for the models that build matrices from them.

        With `pairs_per_user`, only for the latest request of each user's commonest targets.
        """
        requests = self.requests
        users = requests.reader
        if self.config.user != "reader":
            users = self._lists(requests, 1).item[:, 0]
        if limit := self.config.pairs_per_user:
            pairs = pd.DataFrame({"user": users, "item": requests.target, "time": requests.time}).sort_values("time")
            pairs["count"] = pairs.groupby(["user", "item"])["time"].transform("size")
            pairs = pairs.drop_duplicates(["user", "item"], keep="last").sort_values(["count", "time"])
            rows = pairs.groupby("user").tail(limit).index.to_numpy()
            requests, users = requests[rows], users[rows]
        seconds = (requests.time - self.fold.period.begin) / 1000
        return Interaction(
            {
                self.uid_field: torch.tensor(users).long(),
                self.iid_field: torch.tensor(requests.target).long(),
                self.time_field: torch.tensor(seconds).float(),
            }
        )

    def read(self, requests: Requests) -> Ragged:
        """The whole session so far of each request, however long."""
        places = Ragged.spans(requests.end - requests.length, requests.length)
        return Ragged(self.fold.clicks.item[places.values], places.offsets)

    def __len__(self) -> int:
        return len(self.requests)

    def __getitem__(self, index: Any) -> Interaction:
        rows = index if isinstance(index, slice) else np.atleast_1d(np.asarray(index))
        return self.join(self.with_targets(self.requests[rows]))

    def with_targets(self, requests: Requests) -> Interaction:
        interaction = self.gather(requests)
        interaction[self.iid_field] = torch.tensor(requests.target).long()
        return interaction

    def gather(self, requests: Requests) -> Interaction:
        """What a model may see of these requests. Their targets are not part of it."""
        config, fold = self.config, self.fold
        width = config.MAX_ITEM_LIST_LENGTH if self.reads_lists else 1
        keys = {
            "reader_key": lambda: fold.reader_keys[requests.reader],
            "session_key": lambda: fold.session_keys[requests.session],
        }
        batch = gather(self, requests, self._lists(requests, width), keys, self._logged_feedback(requests, width))
        for name, values in self.reader_fields.items():
            batch[name] = as_tensor(values[requests.reader])
        return batch

    def _logged_feedback(self, requests: Requests, width: int) -> dict[str, np.ndarray]:
        if self.config.history != "reader":
            requests = replace(requests, reader=np.zeros_like(requests.reader))
        return {
            name: histories_of(self.fold).logged(name, requests, self.horizon, width)
            for name, signal in FEEDBACK_SIGNALS.items()
            if name in model_inputs(self.config) and self.signals.get(signal, "absent") != "absent"
        }

    @property
    def reads_lists(self) -> bool:
        return self.config.MODEL_TYPE == ModelType.SEQUENTIAL or contract_of(self.config.model_class).inputs is not None

    def join(self, df: Interaction) -> Interaction:
        if self.takes_features:
            for features, key in [(self.user_feat, self.uid_field), (self.item_feat, self.iid_field)]:
                for name in features.columns if key in df else []:
                    df[name] = features[name].to(df[key].device)[df[key]]
        return df

    def _lists(self, requests: Requests, width: int) -> Lists:
        earlier = None
        if self.config.history == "reader":
            earlier = Lists(*histories_of(self.fold).earlier_clicks(requests, self.horizon, width))
        return session_lists(self.fold.clicks, requests, width, self.signals, earlier)

    def _part(self, requests: Requests, known_until: int, frozen: bool) -> "NewsDataset":
        part = copy.copy(self)
        for cached in ("item_counts", "inter_feat"):
            part.__dict__.pop(cached, None)
        part.requests, part.known_until, part.horizon = (
            requests,
            known_until,
            known_until if frozen else NEVER,
        )
        return part

    def __deepcopy__(self, memo: dict) -> "NewsDataset":
        return self  # models keep their dataset and get copied, but nothing changes it

    def __str__(self) -> str:
        fold, config = self.fold, self.config
        return (
            f"{self.dataset_name}{caveat(fold.log.manifest, config)}, "
            f"protocol {config.protocol}, fold {config.fold}, {config.track} track: "
            f"{self.item_num - 1:,} articles, cut at {format_time(fold.period.cut)}, "
            f"{len(fold.valid_cases):,} validation and {len(fold.test_cases):,} test cases"
        )


def _log_of(config: Settings) -> ClickLog:
    folder = Path(config.data_path)
    if (folder / MANIFEST).exists():
        return load_log(folder)
    return load_plain(Layout.of(folder, config), config.time_zone)
