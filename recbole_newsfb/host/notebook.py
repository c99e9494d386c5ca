"""One call that trains and tests, for notebooks and scripts."""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from recbole_newsfb.errors import InputError
from recbole_newsfb.host.datasets import find_dataset, our_protocol
from recbole_newsfb.host.run import configure, train_and_test
from recbole_newsfb.settings.reading import read_settings

if TYPE_CHECKING:
    import pandas as pd


class Result:
    """`test` and `valid` are metrics by name. `details` is all that result_file would hold."""

    def __init__(self, trainer: Any) -> None:
        self.trainer, self.model, self.details = trainer, trainer.model, trainer.result
        self.test: dict[str, float] = self.details["test"]
        self.valid: dict[str, float] = self.details["valid"]

    @cached_property
    def cases(self) -> "pd.DataFrame":
        """A row for each test case, as in cases_file."""
        from recbole_newsfb.evaluator.cases import cases_table

        if not self.trainer.config.under_protocol:
            raise InputError("Protocol 'recbole' keeps no cases in memory. Give cases_file, or leave out protocol.")
        return cases_table(self.trainer.outcome).to_pandas().assign(read=_lists("read"), listed=_lists("listed"))

    def __repr__(self) -> str:
        from recbole_newsfb.trainer.results import summary

        return summary(self.details)


def run(model: str | type, dataset: str, config_files: Any = (), **settings: Any) -> Result:
    """Train and test a model, as `run_recbole` does. Any setting is a keyword, and beats the YAML files.

    It writes only the files that the settings name, and a checkpoint only with checkpoint_dir or resume.
    """
    if isinstance(config_files, dict) or "config_dict" in settings:
        raise InputError("run takes settings as keywords. Write run(model, dataset, **settings).")
    keywords, paths = list(settings), [config_files] if isinstance(config_files, str | Path) else config_files
    settings = {key: value for path in paths for key, value in read_settings(path).items()} | settings
    if not {"protocol", "eval_args", "resume"} & settings.keys():  # so that every model gets the same cases
        settings = our_protocol(find_dataset(dataset, settings.get("data_path")), settings) | settings
    config = configure(model, dataset, {"show_progress": True} | settings)
    from recbole_newsfb.host.checks import check_read

    check_read(config, keywords)
    return Result(train_and_test(config, saved=bool({"checkpoint_dir", "resume"} & settings.keys())))


def _lists(column: str) -> Any:
    """Arrow gives arrays, which have no `index`."""
    return lambda table: table[column].map(list)
