"""Place the metrics, the sampler and the papers' models in a RecBole checkout.

Each part is a change of its own, with its tests and docs. It adds files, and a few lines to
RecBole's own. Running it again changes nothing.

parts: metrics, sampler, CARFeedback, CAR, NRMS, TempRec, DUMN, TailNet

examples:
  newsfb upstream ../RecBole --dry-run
  newsfb upstream ../RecBole --part CARFeedback
"""

import argparse
from pathlib import Path

NEEDS = """\
The tests need pytest and RecBole's requirements. RecBole's own run_recbole.py also needs
numpy<2, pandas<3 and setuptools<81, and from torch 2.6 on, TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD=1."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("checkout", type=Path, metavar="CHECKOUT", help="the folder that holds recbole/")
    parser.add_argument("--part", action="append", metavar="NAME", help="only this one; repeatable (default: all)")
    parser.add_argument("--dry-run", action="store_true", help="list the changes, and make none")
    parser.add_argument("--force", action="store_true", help="replace files of the same name that differ from ours")


def run(args: argparse.Namespace) -> None:
    from recbole_newsfb.upstream.changes import apply, plan
    from recbole_newsfb.upstream.parts import chosen_parts

    parts = chosen_parts(args.part)
    changes = plan(args.checkout, parts, args.force)
    lines = [f"{'change' if (args.checkout / name).exists() else 'add':6} {name}" for name in changes]
    if not args.dry_run:
        apply(args.checkout, changes)
    print("\n".join(lines) or "The checkout is up to date.")
    if changes:
        tests = " ".join(dict.fromkeys(part.tests for part in parts))
        print("Nothing was written." if args.dry_run else f"To test it there: python -m pytest {tests}\n{NEEDS}")
