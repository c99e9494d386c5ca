"""Turn a publisher's download, or your own click log, into a dataset.

Archives (zip, tar.gz, gz, 7z) and unpacked folders are read alike.

  newsfb convert globo archive.zip
  newsfb convert mind MINDsmall_train.zip MINDsmall_dev.zip
  newsfb convert log clicks.csv --articles articles.csv --name mysite
  newsfb convert log --train train.csv --test test.csv --name mysplit

Your own log is CSV, TSV, JSON Lines or Parquet, in one file or many:
  clicks:    article_id, time, and session_id or reader_id; optionally dwell (seconds), shown (a list of ids),
             liked, disliked, device, region, referrer, os, country, environment
             With clicked (1 or 0), a row is an article shown, and rows with one impression_id are a list.
  articles:  article_id; optionally published, category, subcategory, title, abstract, entities, words
             Only these count as articles, each from its publish time. One whose time is empty is a draft.
"""

import argparse
import shlex
from dataclasses import fields
from pathlib import Path
from typing import Any

from recbole_newsfb.convert.layout import COUNTS, SPLITS, TIME_REMARKS
from recbole_newsfb.convert.options import OUT, SESSION_RULES, SOURCES, Options, check_name
from recbole_newsfb.errors import InputError, check_exists

_LOG_ONLY = ("articles", "columns", "time_zone", "time_format", "dwell_in_ms", "trust_times", "trust_clicks", *SPLITS)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("source", type=str.lower, choices=SOURCES, metavar="SOURCE", help=", ".join(SOURCES))
    paths = add("paths", type=Path, nargs="+", default=[], metavar="PATH", help="files, archives or folders")
    paths.required = False  # with nargs="*", a path could not follow an option
    add("--name", help="of the dataset (default: SOURCE)")
    add("--out", type=Path, default=OUT, metavar="DIR", help="writes DIR/NAME (default: %(default)s)")
    add("--drop-unlisted", action="store_true", help="drop articles that a publisher's table, or a split's, lacks")

    add = parser.add_argument_group("sessions").add_argument
    add(
        "--sessions",
        choices=SESSION_RULES,
        help="cut --minutes after a session's first click (span), at a pause of --minutes (idle), or only "
        "where the provider does. Default: span for globo and adressa, else provider, or idle without ids",
    )
    add("--minutes", type=float, default=Options.minutes, help="default: %(default)s")
    add("--keep-repeats", action="store_true", help="let a session repeat an article")

    group = parser.add_argument_group("content vectors (default: the publisher's, else TF-IDF of titles at load)")
    add = group.add_mutually_exclusive_group().add_argument
    add("--encoder", metavar="MODEL", help="encode titles and abstracts with a sentence-transformers model")
    add("--word-vectors", type=Path, metavar="FILE", help="pretrained word vectors (.vec or .txt)")
    add(
        "--vectors",
        type=Path,
        metavar="FILE",
        help=".npz with ids and vectors, .parquet with article_id and a list, or .npy with --articles' rows",
    )

    add = parser.add_argument_group("your own log").add_argument
    add("--articles", type=Path, metavar="FILE", help="the table of articles")
    add(
        "--column",
        dest="columns",
        type=_rename,
        action="append",
        default=[],
        metavar="OURS=YOURS",
        help="name a column, as in --column article_id=page; repeat it for others",
    )
    add("--time-zone", metavar="ZONE", help="of the site, and of times that name none (default: UTC)")
    add("--time-format", metavar="FORMAT", help="as strptime, such as '%%d/%%m/%%Y %%H:%%M'")
    add("--dwell-in-ms", action="store_true", help="dwell is in milliseconds")
    add("--trust-times", action="store_true", help="keep the few rows stamped long before or after all others")
    add("--trust-clicks", action="store_true", help="keep clicks on pages that --articles lacks, or dates later")

    about = "In place of PATH. Without a column time, the order of rows is the order of clicks."
    add = parser.add_argument_group("your own log, already split", about).add_argument
    for part, text in zip(SPLITS, ("to train on", "default: the end of --train", "to test on"), strict=True):
        add(f"--{part}", type=Path, nargs="+", action="extend", metavar="PATH", help=text)


def run(args: argparse.Namespace) -> None:
    args.columns = dict(args.columns)
    for name in _LOG_ONLY:
        if args.source != "log" and getattr(args, name):
            flag = "column" if name == "columns" else name.replace("_", "-")
            raise InputError(f"--{flag} is for your own log. Leave it out for {args.source}.")
    if args.source != "log" and not args.paths:
        raise InputError(f"Give the path of the download, as in: newsfb convert {args.source} PATH")
    check_name(args.source if args.name is None else args.name)
    for path in args.paths:
        check_exists(path)

    from recbole_newsfb.convert.pipeline import convert

    folder = args.out / (args.name or args.source)
    options = Options(**{field.name: getattr(args, field.name) for field in fields(Options)})
    _report(folder, convert(args.source, args.paths, folder, options))


def _report(folder: Path, manifest: dict[str, Any]) -> None:
    print(
        "{}: {sessions:,} sessions, {clicks:,} clicks, {articles:,} articles, from {rows:,} rows".format(
            folder, **manifest
        )
    )
    signals = manifest["signals"].items()
    details = {
        **{kind: [name for name, state in signals if state == kind] for kind in ("logged", "derived", "absent")},
        **{heading: [f"{why} {count:,}" for why, count in manifest[key].items()] for key, heading in COUNTS.items()},
        "split": [f"{part} {size['sessions']:,} sessions" for part, size in manifest.get("splits", {}).items()],
        "not an id": [f"{column} {name!a}" for column, ids in manifest.get("placeholders", {}).items() for name in ids],
        "not listed": [ascii(page[:60]) for page in manifest.get("unlisted_pages", [])],
        "ignored": [ascii(name) for name in manifest.get("ignored_columns", [])],
    }
    for heading, entries in details.items():
        if entries:
            print(f"  {heading + ':':14}{', '.join(entries)}")
    for fault in manifest.get("bad_lines", [])[:3]:
        print(f"Left out: {fault}.")
    if "times" in manifest:
        print(f"Note: {TIME_REMARKS[manifest['times']]}.")
    if "wrong_clock" in manifest["dropped"]:
        print("Some rows are stamped long before or after all others. If their times are true, add --trust-times.")
    if manifest["source"] == "log" and {"unlisted_article", "before_publication"} & set(manifest["dropped"]):
        print(
            "Clicks on pages that the table of articles lacks, or has as drafts or as published later, were left out. "
            "If they are too many, check the table and --time-zone, or add --trust-clicks."
        )
    if "partial_metadata" in manifest["dropped_other"]:
        print("The metadata lacks many clicked articles, and was left out. To use it, add --drop-unlisted.")
    where = "" if folder.parent == OUT else f" --data_path={shlex.quote(str(folder.parent))}"
    print(f"Next: run_recbole --model=CARFeedback --dataset={folder.name}{where}")


def _rename(text: str) -> tuple[str, str]:
    ours, _, theirs = text.partition("=")
    if not theirs:
        raise argparse.ArgumentTypeError("write it as OURS=YOURS, such as article_id=page")
    return theirs, ours.strip().lower()
