"""Place the papers' models, the metrics and the sampler in a RecBole checkout, with docs and tests.

The source files are the very ones that run here. A few lines are added to RecBole's own files,
to register them. Running it again changes nothing.

example:
  newsfb upstream ../RecBole --dry-run
"""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("checkout", type=Path, metavar="CHECKOUT", help="the folder that holds recbole/")
    parser.add_argument("--dry-run", action="store_true", help="list the changes, and make none")
    parser.add_argument("--force", action="store_true", help="replace files of the same name that differ from ours")


def run(args: argparse.Namespace) -> None:
    from recbole_newsfb.upstream.changes import apply, plan

    changes = plan(args.checkout, args.force)
    lines = [f"{'change' if (args.checkout / name).exists() else 'add':6} {name}" for name in changes]
    if not args.dry_run:
        apply(args.checkout, changes)
    print("\n".join(lines) or "The checkout is up to date.")
    if changes:
        print(
            "Nothing was written."
            if args.dry_run
            else "To test it there: python -m pytest tests/model/test_news_models.py"
        )
