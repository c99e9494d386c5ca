"""Run the models, folds and seeds of a YAML file, and write a table and a report.

a benchmark file:
  dataset: demo
  models:
    - Pop
    - GRU4Rec: {learning_rate: 0.01}
    - CARFeedback
    - {model: CARFeedback, label: no reading time, use_reading_time: false}
  seeds: 3        # a count, or a list
  folds: 2        # a count, or a list; by default all that the protocol has
  tune: 10        # trials on validation data for each model; by default none
  model_dir: DIR  # for a model of your own: docs/extending.md
  cases_file: cases.parquet   # each run's test cases and lists, in raw ids
  epochs: 10      # any setting of run_recbole, here or for one model

Any key can also follow as --key=value, as in --data_path=DIR, and then beats the file.
Finished runs are kept: run the command again to resume.
docs/benchmark.md has the rest, and docs/scaling.md the clusters.
"""

import argparse
import sys
from contextlib import closing
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.allow_abbrev = False
    parser.add_argument("file", type=Path, metavar="FILE.yaml")
    parser.add_argument("--out", type=Path, metavar="DIR", help="for the tables and report (default: results/FILE)")
    parser.add_argument(
        "--store", type=Path, metavar="DIR", help="for finished runs (default: results/runs, or runs inside --out)"
    )
    parser.add_argument("--only", nargs="+", action="extend", metavar="LABEL", help="run only these models")
    where = parser.add_mutually_exclusive_group()
    where.add_argument("--report-only", action="store_true", help="run nothing; take runs of other versions too")
    where.add_argument("--jobs", type=_count, metavar="N", help="run N at a time, each on a core or a GPU")
    where.add_argument("--cluster", metavar="ADDRESS", help="run on the workers of this Dask scheduler")
    parser.add_argument(
        "--threads", type=_count, metavar="N", help="for each run (default: 1 with --jobs or --cluster, else all cores)"
    )
    parser.set_defaults(settings=[])


def run(args: argparse.Namespace) -> None:
    from recbole_newsfb.benchmark.engines import engine_for
    from recbole_newsfb.benchmark.spec import check_labels, read_spec
    from recbole_newsfb.cli.run_recbole import parse_settings
    from recbole_newsfb.host import install

    spec = read_spec(args.file, parse_settings(args.settings))
    check_labels(args.only or [], [entry.label for entry in spec.entries])
    install()
    from recbole_newsfb.benchmark.cases import write_all_cases
    from recbole_newsfb.benchmark.plan import make_plans
    from recbole_newsfb.benchmark.report import write_outputs
    from recbole_newsfb.benchmark.results import gather
    from recbole_newsfb.benchmark.runner import Runner
    from recbole_newsfb.benchmark.store import Store

    store = Store(args.store or (args.out or Path("results")) / "runs", any_code=args.report_only)
    plans = make_plans(spec)
    out = args.out or Path("results", args.file.stem)
    out.mkdir(parents=True, exist_ok=True)
    chosen = [plan for plan in plans if not args.only or plan.label in args.only]
    if not args.report_only:
        with closing(engine_for(args.jobs, args.cluster, args.threads)) as engine:
            Runner(chosen, store, engine).run_all()
    groups = gather(spec, plans, store)
    print(f"\n{write_outputs(spec, groups, out)}")
    print(f"The report is {out / 'report.html'}, with results.csv, results.md and results.tex beside it.")
    if spec.cases_file:
        write_all_cases(groups, store, spec.cases_file)
        print(f"The cases and lists of each run are in {spec.cases_file}.")
    unfinished = [row.label for group in groups for row in group.rows if row.plan in chosen and not row.complete]
    if unfinished and not args.report_only:
        sys.exit(f"error: {'; '.join(unfinished)} did not finish. Run the command again to retry.")


def _count(text: str) -> int:
    if not (text.isdecimal() and int(text) > 0):
        raise argparse.ArgumentTypeError(f"cannot be {text!r}. Give a whole number from 1.")
    return int(text)
