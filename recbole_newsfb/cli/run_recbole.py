"""Train and test one model. Any setting of RecBole's or ours can follow as --key=value.

examples:
  run_recbole --model=CARFeedback --dataset=demo
  run_recbole --model=GRU4Rec --dataset=globo --protocol=paper --fold=2 --softmax=sampled
  run_recbole --model=CARTrend --dataset=globo --track=live --export_dir=saved/globo

common settings:
  --protocol=news|paper|impression   how the data is split, and what is ranked; also given, and recbole
  --fold=N                           which fold, from 1
  --track=frozen|live                whether the model sees others' clicks of the test period
  --softmax=full|sampled             sampled is many times quicker
  --epochs=N  --topk=20  --seed=N    as in RecBole
  --data_path=DIR                    where the datasets are (default: atomic_files)
  --model_dir=DIR                    where a model of your own is, as DIR/name.py (docs/extending.md)
  --result_file=FILE                 write the result as JSON
  --cases_file=FILE                  write each test case and its list, as .parquet or .csv
  --resume=CHECKPOINT                go on from a .pth file, with its model, dataset and settings
  --export_dir=DIR                   save the model for `newsfb recommend`
  --export_at=end|cut                whether that knows the whole log, or its clicks up to the test period

`newsfb models` lists the models, `newsfb settings` shows all settings of one, and `newsfb convert` makes datasets.
"""

import argparse
import logging
import sys
import threading
from typing import TYPE_CHECKING

from recbole_newsfb.cli import Parser, plain_errors
from recbole_newsfb.errors import InputError

if TYPE_CHECKING:
    from recbole_newsfb.host.config import NewsConfig


def main(argv: list[str] | None = None) -> None:
    about, examples = __doc__.split("\n\n", 1)
    parser = Parser(prog="run_recbole", description=about, epilog=examples, allow_abbrev=False)
    # As in RecBole, a later --model or --dataset overrides a script's own.
    parser.add_argument("--model", "-m", action="store", help="such as CARFeedback, CARTrend or GRU4Rec")
    parser.add_argument("--dataset", "-d", action="store", help="a folder in data_path, or demo, or ml-100k")
    parser.add_argument("--config_files", default="", help="YAML files of settings, separated by spaces")
    parser.add_argument("--nproc", type=int, default=1, help="processes on this machine")
    parser.add_argument("--world_size", type=int, default=-1, help="processes on all machines")
    parser.add_argument("--group_offset", type=int, default=0, help="the rank of this machine's first process")
    parser.add_argument("--ip", default="localhost", help="the first machine's address")
    parser.add_argument("--port", default="5678", help="the first machine's port")
    args, rest = parser.parse_known_args(argv)
    with plain_errors():
        settings = parse_settings(rest)
        if not (args.config_files or "resume" in settings or (args.model and args.dataset)):
            raise InputError("Name a model and a dataset, as in: run_recbole --model=CARFeedback --dataset=demo")
        if args.nproc < 1:
            raise InputError(f"nproc cannot be {args.nproc}. Give 1 or more.")
        _run(args, settings)


def parse_settings(words: list[str]) -> dict[str, str]:
    """--key=value and --key value."""
    settings: dict[str, str] = {}
    while words:
        word, *words = words
        key, equals, value = word.removeprefix("--").partition("=")
        if not word.startswith("--") or not (equals or (words and not words[0].startswith("--"))):
            raise InputError(f"Cannot read '{word}'. Write each setting as --key=value.")
        if not equals:
            value, *words = words
        if settings.setdefault(key, value) != value:
            raise InputError(f"--{key} is given twice. Keep one.")
    return settings


def checked_config(model: str | None, dataset: str | None, files: list[str], flags: dict[str, str]) -> "NewsConfig":
    """Slips are answered before the slow imports. A flag must be one that this very model reads."""
    from recbole_newsfb.host import install
    from recbole_newsfb.host.early import check_early
    from recbole_newsfb.settings.reading import read_settings

    check_early(model, dataset, {key: value for path in files for key, value in read_settings(path).items()} | flags)
    install()
    from recbole_newsfb.host.checks import check_read
    from recbole_newsfb.host.config import NewsConfig

    config = NewsConfig(model, dataset, files, flags, command_line=False)
    check_read(config, flags)
    return config


def _run(args: argparse.Namespace, settings: dict[str, str]) -> None:
    files = args.config_files.split()
    checked_config(args.model, args.dataset, files, settings)  # one error, however many processes
    logging.raiseExceptions = False  # or a full disk prints a traceback for each line of the log
    threading.excepthook = _ignore_disk_errors
    from recbole.quick_start import run
    from torch.multiprocessing import ProcessRaisedException

    launch = {key: getattr(args, key) for key in ("nproc", "world_size", "ip", "port", "group_offset")}
    argv, sys.argv = sys.argv, sys.argv[:1]  # or RecBole would read the flags again, in its own way
    try:
        run(args.model, args.dataset, files, settings, **launch)
    except ProcessRaisedException as error:  # only its traceback comes back from the process
        _, ours, message = str(error).rpartition(f"\n{InputError.__module__}.InputError: ")
        raise InputError(message.strip()) if ours else error from None
    finally:
        sys.argv = argv


def _ignore_disk_errors(failure: threading.ExceptHookArgs) -> None:
    """TensorBoard's thread dies on a full disk, which the run itself then reports in a line."""
    if not isinstance(failure.exc_value, OSError):
        threading.__excepthook__(failure)
