"""RecBole's Config with our settings, so that a model and a dataset are all that a run needs."""

from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
import torch
from recbole.config import Config
from recbole.utils import InputType, ModelType

from recbole_newsfb.convert.layout import LEADERBOARDS, read_manifest
from recbole_newsfb.data.layout import Layout
from recbole_newsfb.errors import InputError
from recbole_newsfb.host import checks, datasets, needs, zoo
from recbole_newsfb.host.adapters import ADAPTERS, check_adapted
from recbole_newsfb.host.columns import with_model_columns
from recbole_newsfb.host.data_keys import check_data_keys
from recbole_newsfb.host.headers import Headers
from recbole_newsfb.host.own_models import is_own, loaded_from, recbole_base, reload_model
from recbole_newsfb.host.recbole_data import refusals_as_lines
from recbole_newsfb.model.base import contract_of
from recbole_newsfb.settings import DataKeys, Settings, check_used, check_values, our_defaults, protocol_defaults
from recbole_newsfb.settings.reading import parse_value, read_settings
from recbole_newsfb.settings.split import PROTOCOLS
from recbole_newsfb.trainer import distributed
from recbole_newsfb.trainer.checkpoint import read_checkpoint

ONE_NEGATIVE = {"distribution": "uniform", "sample_num": 1}
OF_THE_TRACK = ("valid_share", "false_gap", "false_gap_in")
IMPLY_A_PROTOCOL = ("track", "fold", "test_period", "test_start")
# Where a run's results go, and which processes make them. A resumed run does not take these from its checkpoint.
OUTPUTS = ("result_file", "cases_file", "prediction_file", "export_dir")
OF_ONE_RUN = ("resume", *OUTPUTS, "export_at")
OF_ONE_LAUNCH = ("nproc", "world_size", "ip", "port", "offset", "local_rank")


class NewsConfig(Settings, Config):
    """What `recbole.config.Config` means after `register`. The methods override steps of RecBole's constructor."""

    folder: Path  # the dataset's
    internal_config_dict: dict[str, Any]  # the defaults for this model and dataset
    origins: dict[str, str]  # the layer that gave each default, if it is not RecBole's
    resumes_an_export = False

    def __init__(
        self,
        model: Any = None,
        dataset: str | None = None,
        config_file_list: list[str] | None = None,
        config_dict: dict[str, Any] | None = None,
        *,
        command_line: bool = True,
    ) -> None:
        self.reads_command_line, self.started = command_line, perf_counter()
        with refusals_as_lines():
            super().__init__(model, dataset, config_file_list, config_dict)

    def __getstate__(self) -> dict[str, Any]:
        """For checkpoints: without the data, and with the file of a model that another process could not import."""
        return vars(self) | {"training_data": None, "model_class": loaded_from(self.model_class) or self.model_class}

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A checkpoint of several processes, loaded by one, must not rank only the first one's share of the cases."""
        self.__dict__.update(state)
        self.final_config_dict.update(distributed.place())
        if isinstance(self.model_class, Path):
            self.model_class = reload_model(self.model_class, self.model)

    def _convert_config_dict(self, given: dict[str, Any]) -> dict[str, Any]:
        """A notebook's loop over np.arange gives numpy's numbers."""
        return {
            key: value.item() if isinstance(value, np.generic) else parse_value(key, value)
            for key, value in given.items()
        }

    def _load_config_files(self, paths: list[str] | None) -> dict[str, Any]:
        return {key: value for path in paths or [] for key, value in read_settings(path).items()}

    def _update_internal_config_dict(self, file: str) -> dict[str, Any]:
        """Our reader parses each of RecBole's files once, not once for each Config."""
        values = read_settings(file)
        self.internal_config_dict |= values
        return values

    def _load_cmd_line(self) -> dict[str, Any]:
        return super()._load_cmd_line() if self.reads_command_line else {}

    def _merge_external_config_dict(self) -> None:
        """A resumed run has its checkpoint's settings, unless it is given others."""
        super()._merge_external_config_dict()
        if path := self.external_config_dict.get("resume"):
            check_values({"resume": path}, {})
            saved = read_checkpoint(path)["config"]
            kept = {
                key: value for key, value in saved.external_config_dict.items() if key not in OF_ONE_RUN + OF_ONE_LAUNCH
            }
            if saved.under_protocol and self.external_config_dict.get("track", saved.track) != saved.track:
                kept |= {key: saved[key] for key in OF_THE_TRACK}  # or the split would move with the track
            if saved.under_protocol and not datasets.is_converted(Path(saved.data_path)):
                kept["protocol"] = saved.protocol  # one of the outputs may have implied it
            self.resumes_an_export = bool(saved.for_serving)
            self.external_config_dict = (
                kept | {"model": saved.model, "dataset": saved.dataset} | self.external_config_dict
            )

    def _get_model_and_dataset(self, model: Any, dataset: str | None) -> tuple[str, type, str]:
        given = self.external_config_dict
        for key, value in [("model", model), ("dataset", dataset)]:
            if not (value or given.get(key)):
                raise InputError(f"No {key} was given. Add --{key}=NAME.")
        model = model or given["model"]
        kind = zoo.find_model(model, given.get("model_dir")) if isinstance(model, str) else ADAPTERS.get(model, model)
        return model if isinstance(model, str) else kind.__name__, kind, dataset or given["dataset"]

    def _load_internal_config_dict(self, model: str, model_class: Any, dataset: str) -> None:
        """Each layer beats the one before: RecBole's, ours, the dataset's, the protocol's, the model's."""
        base = recbole_base(model_class)
        extends_a_model = is_own(model_class) and "_recommender." in base.__module__  # and so takes its defaults
        super()._load_internal_config_dict(base.__name__ if extends_a_model else model, model_class, dataset)
        given, self.origins = self.external_config_dict, {}
        self.folder = datasets.find_dataset(dataset, given.get("data_path"))
        of_dataset, of_model = datasets.own_settings(self.folder), zoo.model_defaults(model_class)
        blocks = datasets.protocols_of(of_dataset, given)
        check_values({key: given[key] for key in DataKeys.fields() if key in given}, {})
        converted = datasets.is_converted(self.folder)
        headers = None if converted else Headers(self.folder, model_class, self.internal_config_dict, given)
        usual = self._protocol_for(headers, of_model) if headers else of_dataset.get("protocol") or "news"
        protocol = str(given.get("protocol") or usual).lower()
        if headers:
            of_dataset = headers.defaults(protocol in PROTOCOLS)
            blocks = {"given": {"candidates": "clicked"} | blocks.get("given", {})} if headers.parts else blocks
        elif protocol == "recbole":
            of_dataset = with_model_columns(model_class, self.folder, of_dataset)

        self._add_defaults("newsfb", our_defaults(protocol))
        self._add_defaults("dataset", of_dataset)
        if protocol in PROTOCOLS:
            if protocol not in blocks:
                choices = ", ".join(blocks)
                raise InputError(f"Dataset '{dataset}' has no protocol '{protocol}'. Choose one of: {choices}.")
            metrics = datasets.default_metrics(self._available_to_metrics(protocol), blocks[protocol].get("metrics"))
            self._add_defaults("protocol", protocol_defaults(protocol) | blocks[protocol] | {"metrics": metrics})
            if model_class.type == ModelType.CONTEXT:
                self._add_defaults("model", {"train_neg_sample_args": dict(ONE_NEGATIVE)})
            self._add_defaults("model", needs.needs_of(model_class).settings)
        track = str(given.get("track", self.internal_config_dict["track"])).lower()
        if protocol in PROTOCOLS:
            self._add_defaults("track", self._defaults_of_the_track(track, protocol, blocks))
        of_model |= of_model.pop("sources", {}).get(datasets.source_of(self.folder), {})
        for signal, values in of_model.pop("signals", {}).items():
            of_model |= values if protocol in PROTOCOLS and self._signals().get(signal, "absent") != "absent" else {}
        of_model |= of_model.pop("protocols", {}).get(protocol, {})
        of_model |= of_model.pop("tracks", {}).get(track, {})
        if "for_shops" in of_model:  # these wait for the data, and the user's own settings win over them too
            of_model["for_shops"] = {key: value for key, value in of_model["for_shops"].items() if key not in given}
        self._add_defaults("model", of_model)
        self._add_defaults("dataset", {"protocol": protocol, "data_path": str(self.folder.parent)})
        self._add_defaults("loss", self._defaults_of_the_loss())

    def _protocol_for(self, headers: Headers, of_model: dict[str, Any]) -> str:
        """Hand-written files keep RecBole's splits where those will do, so that its known figures stay as they are."""
        given = self.external_config_dict
        asked = given.get("export_dir") or given.get("cases_file") or any(key in given for key in IMPLY_A_PROTOCOL)
        ours = asked or of_model.get("needs_protocol") or headers.need_a_protocol
        return datasets.our_protocol(self.folder, given)["protocol"] if ours else "recbole"

    def _available_to_metrics(self, protocol: str) -> set[str]:
        probabilities = contract_of(self.model_class).gives_probabilities
        return datasets.available_to_metrics(self.folder, self._signals(), protocol, probabilities)

    def _signals(self) -> dict[str, str]:
        if datasets.is_converted(self.folder):
            return read_manifest(self.folder)["signals"]
        return Layout.of(self.folder, self.internal_config_dict | self.external_config_dict).signals

    def _add_defaults(self, origin: str, values: dict[str, Any]) -> None:
        self.internal_config_dict |= values
        self.origins |= dict.fromkeys(values, origin)

    def _defaults_of_the_track(self, track: str, protocol: str, blocks: dict[str, dict[str, Any]]) -> dict[str, Any]:
        defaults, gap = self.internal_config_dict, blocks.get("news", {}).get("false_gap")
        if track == "live":  # the model is never stale by a whole test period, so a few hours resemble the test
            return {"freshness_half_life": "5min"} | ({"valid_share": 0.1} if defaults["valid_share"] is None else {})
        if protocol == "impression" and datasets.source_of(self.folder) in LEADERBOARDS:
            return {"fixed_history": blocks[protocol].get("fixed_history", True)}
        # A paper's cases stay as they are, but a frozen model must not learn what back-dated clicks foretell.
        leaks = gap and "paper" in blocks and not (defaults["false_gap"] or "false_gap" in self.external_config_dict)
        return {"false_gap": gap, "false_gap_in": "training"} if leaks else {}

    def _defaults_of_the_loss(self) -> dict[str, Any]:
        given, defaults = self.external_config_dict, self.internal_config_dict
        loss = given.get("loss_type", defaults.get("loss_type"))
        values: dict[str, Any] = {}
        # RecBole gives every model negatives by default, and then refuses them if its loss is a softmax.
        if loss == "CE" and getattr(self.model_class, "input_type", None) != InputType.PAIRWISE:
            values["train_neg_sample_args"] = None
        if given.get("freshness") and loss in (None, "CE"):  # its term is computed for each pair in the softmax
            values |= {"softmax": "sampled", "softmax_samples": 128}
        if loss in ("NCE", "BCE"):  # a click against its own negatives
            values |= {"negative_count": defaults.get("negative_count") or 4, "softmax": "full"}
        if not isinstance(negatives := given.get("train_neg_sample_args") or {}, dict):
            raise InputError(f"train_neg_sample_args cannot be {negatives!r}. Write it as {{sample_num: 4}}, or ~.")
        if negatives.get("distribution") == "popularity":
            values["negatives"] = "popularity"
        return values

    def _set_default_parameters(self) -> None:
        """Check the merged settings, and fill in those that follow from them."""
        values, given = self.final_config_dict, self.external_config_dict
        self._check_keys()
        check_values(values, self.internal_config_dict)
        if isinstance(values["metrics"], str):
            self.metrics = values["metrics"].split(",")
        self.topk = [values["topk"]] if isinstance(values["topk"], int) else list(self.topk)
        self.for_serving = bool(self.export_dir) or self.resumes_an_export
        checks.check_metrics(self)
        check_used(values, given, self.internal_config_dict)
        needs.check_needs(self.model_class, self.folder, self.under_protocol)
        checks.check_model(self)
        if "valid_metric" not in given and (self.under_protocol or "topk" in given or "metrics" in given):
            first = self.metrics[0]
            self.valid_metric = first if first.lower().startswith(checks.WHOLE_LIST) else f"{first}@{max(self.topk)}"
        if self.under_protocol:
            check_adapted(self.model_class)
            checks.check_protocol(self, self._available_to_metrics(self.protocol))
            check_data_keys(self)
        super()._set_default_parameters()
        if not self.under_protocol:  # once RecBole has filled in eval_args
            check_data_keys(self)

    def _check_keys(self) -> None:
        # A script's own flags land in sys.argv too, so only files and dictionaries are held to our keys.
        checks.check_keys(
            self.file_config_dict | self.variable_config_dict, self.model_class, self.internal_config_dict
        )
        of_dataset = datasets.own_settings(self.folder)
        checks.check_keys(of_dataset, self.model_class, where=f", in {self.folder / self.folder.name}.yaml")
        for name, block in datasets.protocols_of(of_dataset, self.external_config_dict).items():
            checks.check_keys(block, self.model_class, where=f" under protocols.{name}")

    def _init_device(self) -> None:
        """RecBole hard-codes NCCL, ignores use_gpu, and overrides the GPUs that a scheduler has made visible."""
        values, gpus = self.final_config_dict, self._gpus()
        several, local = "local_rank" in values, values.get("local_rank", 0)
        self.process = local + values["offset"] if several else 0
        self.processes = values["world_size"] if several else 1
        if several and not self.under_protocol:
            if not gpus:
                raise InputError("RecBole's own splits run on several GPUs only. On CPUs, add --protocol=news.")
            super()._init_device()
            return
        if gpus and local >= len(gpus):
            raise InputError(f"There are more processes than the {len(gpus)} GPUs. Lower nproc, or set use_gpu=False.")
        # Our trainer keeps the processes in step itself, so RecBole is told that it runs alone.
        values |= {"single_spec": True, "local_rank": self.process}
        self.device = torch.device("cuda", gpus[local]) if gpus else torch.device("cpu")
        if gpus:
            torch.cuda.set_device(self.device)
        if several:
            torch.set_num_threads(max(1, torch.get_num_threads() // values["nproc"]))
            distributed.join(values, "nccl" if gpus else "gloo")
            if self.process:
                values |= {"state": "error", "show_progress": False}

    def _gpus(self) -> list[int]:
        if not (self["use_gpu"] and torch.cuda.is_available()):
            return []
        gpus = self["gpu_id"] if "gpu_id" in self.external_config_dict else range(torch.cuda.device_count())
        return [int(gpu) for gpu in (str(gpus).split(",") if isinstance(gpus, int | str) else gpus) if gpu != ""]


def check_config(config: Any) -> None:
    if not isinstance(config, NewsConfig):
        raise InputError("This Config is RecBole's own. Call recbole_newsfb.register() before you make or subclass it.")
