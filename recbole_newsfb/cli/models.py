"""List every model, with its family, what it needs and whether it takes the fast path."""

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """It has none."""


def run(args: argparse.Namespace) -> None:
    from recbole_newsfb.host import install

    install()
    from recbole_newsfb.host.listing import model_table

    rows = [("model", "from", "family", "fast path", "needs"), *model_table()]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())
