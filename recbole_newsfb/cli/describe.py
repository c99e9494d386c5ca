"""Print what a dataset holds: counts, signals, what was dropped, cold share, ages and the long tail."""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", help="a dataset made by `newsfb convert`, or demo")
    parser.add_argument("--data_path", "--data-path", metavar="DIR", help="default: atomic_files")
    parser.add_argument("--plots", type=Path, metavar="DIR", help="also write plots there, as PNG files")


def run(args: argparse.Namespace) -> None:
    from recbole_newsfb.host import install
    from recbole_newsfb.host.datasets import find_dataset

    folder = find_dataset(args.name, args.data_path)
    install()
    from recbole_newsfb.describe.report import report
    from recbole_newsfb.describe.statistics import DatasetStatistics

    stats = DatasetStatistics(folder)
    print(report(stats))
    if args.plots:
        from recbole_newsfb.describe.plots import write_plots

        print("Plots:", *write_plots(stats, args.plots), sep="\n  ")
