"""Recommend articles for one session, or for a file of them, from an exported model.

examples:
  run_recbole --model=CARTrend --dataset=demo --track=live --export_dir=saved/demo
  newsfb recommend saved/demo --session 11,42
  newsfb recommend saved/demo --session 11,42 --context device=mobile --at 2024-03-11T12:00Z -k 5
  newsfb recommend saved/demo --sessions sessions.csv --out lists.csv
  newsfb recommend saved/demo --articles new.csv --observe today.csv --save saved/demo
  newsfb recommend saved/demo --withdraw 11 --save saved/demo

Lists are separated by commas. Files are CSV, TSV, JSON Lines or Parquet.
Times that name no zone are in the dataset's.
"""

import argparse
import csv
import sys
from pathlib import Path
from typing import Any

from recbole_newsfb.errors import InputError, check_exists

OF_ONE_SESSION = ("times", "reading_times", "context", "session_id", "reader", "history", "shown", "liked", "disliked")
OF_ANY_LIST = ("at", "k", "allow", "deny", "diversity", "long_tail")
OF_ARTICLES = ("session", "history", "shown", "liked", "disliked", "allow", "deny")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("saved", type=Path, metavar="SAVED", help="a folder written by --export_dir")
    which = parser.add_mutually_exclusive_group()
    which.add_argument("--session", type=_listed, metavar="IDS", help="the articles read so far, oldest first")
    which.add_argument("--sessions", metavar="FILE", help="clicks: session_id, article_id, and optionally time")
    parser.add_argument("--at", metavar="TIME", help="of the request (default: just after the latest click known)")
    parser.add_argument("-k", type=int, help="articles in a list (default: 10)")
    parser.add_argument("--allow", type=_listed, action="extend", metavar="IDS", help="recommend only these")
    parser.add_argument("--deny", type=_listed, action="extend", metavar="IDS", help="never recommend these")
    parser.add_argument("--diversity", type=float, metavar="X", help="favour articles unlike each other; try 0.3")
    parser.add_argument("--long-tail", type=float, metavar="X", help="favour less read articles; try 0.3")
    parser.add_argument("--out", type=Path, metavar="FILE", help="write the lists there, as CSV or .parquet")
    parser.add_argument("--model_dir", "--model-dir", metavar="DIR", help="where the code is, for a model of your own")
    one = parser.add_argument_group("more about one session")
    one.add_argument("--times", type=_values, metavar="LIST", help="of each click")
    one.add_argument("--reading-times", type=_values, metavar="LIST", help="seconds on each; leave unknown ones empty")
    one.add_argument("--context", action="append", metavar="NAME=VALUE", help="such as device=mobile; repeatable")
    one.add_argument("--session-id", metavar="ID", help="the session's id, if its clicks have been observed")
    one.add_argument("--reader", metavar="ID", help="the reader's id")
    one.add_argument("--history", type=_listed, metavar="IDS", help="the reader's earlier articles, oldest first")
    one.add_argument("--shown", type=_listed, metavar="IDS", help="the articles shown; those not read are skips")
    one.add_argument("--liked", type=_listed, metavar="IDS", help="where the dataset logs likes")
    one.add_argument("--disliked", type=_listed, metavar="IDS", help="where it logs dislikes")
    news = parser.add_argument_group("bringing the model up to date first")
    news.add_argument("--articles", metavar="FILE", help="article_id, and optionally published, category, title")
    news.add_argument("--observe", metavar="FILE", help="everyone's clicks: session_id, article_id, time")
    news.add_argument("--withdraw", type=_listed, action="extend", metavar="IDS", help="for good; needs --save")
    news.add_argument("--save", type=Path, metavar="DIR", help="keep these changes; may be SAVED itself")


def run(args: argparse.Namespace) -> None:
    details, choices = _given(args, OF_ONE_SESSION), _given(args, OF_ANY_LIST)
    _check_flags(args)
    _check_files(args)
    if args.context:
        details["context"] = dict(pair.split("=", 1) for pair in args.context)

    from recbole_newsfb import Recommender

    model = Recommender.load(args.saved, args.model_dir)
    if args.articles:
        model.add_articles(args.articles)
    if args.withdraw:
        model.withdraw(args.withdraw)
        if unknown := [raw for raw in args.withdraw if raw not in model]:
            print(f"Withdrawn, though unknown so far: {', '.join(unknown)}", file=sys.stderr)
    if args.observe and (dropped := model.observe(args.observe)):
        print("Left out:", ", ".join(f"{reason} {count:,}" for reason, count in dropped.items()), file=sys.stderr)
    if args.at is None and (args.session is not None or args.sessions):
        print(f"The latest click that the model knows was at {model.latest:%Y-%m-%dT%H:%MZ}.", file=sys.stderr)
    for name, ids in _given(args, OF_ARTICLES).items():
        if unknown := [raw for raw in ids if raw not in model]:
            print(f"Left out of --{name}, as unknown: {', '.join(unknown)}", file=sys.stderr)
    if args.session is not None:
        _show(model.recommend(args.session, **details, **choices), args.out)
    elif args.sessions:
        _show(model.recommend_many(args.sessions, show_progress=True, **choices), args.out)
    if args.save:
        model.save(args.save)


def _given(args: argparse.Namespace, names: tuple[str, ...]) -> dict[str, Any]:
    return {name: getattr(args, name) for name in names if getattr(args, name) is not None}


def _check_flags(args: argparse.Namespace) -> None:
    if args.session is None:
        if not args.sessions and (_given(args, (*OF_ANY_LIST, "out")) or not args.save):
            raise InputError("Give --session 11,42 or --sessions FILE. For a reader who has just come, --session ''.")
        for name in _given(args, OF_ONE_SESSION):
            raise InputError(f"--{name.replace('_', '-')} goes with --session. In a file, make it a column.")
    if args.withdraw and not args.save:
        raise InputError("--withdraw lasts only with --save. To leave articles out of these lists alone, use --deny.")
    if not all("=" in pair for pair in args.context or ()):
        raise InputError("Write each --context as NAME=VALUE, as in device=mobile.")


def _check_files(args: argparse.Namespace) -> None:
    inputs = [Path(given) for given in (args.saved, args.sessions, args.observe, args.articles) if given]
    for path in filter(None, [*inputs, args.save]):
        if args.out and args.out.resolve().is_relative_to(path.resolve()):
            raise InputError(f"--out would change {path}. Choose another place.")
    for path in inputs:
        check_exists(path)


def _show(table: Any, out: Path | None) -> None:
    from recbole_newsfb.files import whole_file

    if out is None and sys.stdout.isatty():
        print(table.to_string(index=False) if len(table) else "No article can be recommended.")
        return
    if out is None:
        table.to_csv(sys.stdout, index=False, float_format="%.6g", lineterminator="\n")  # Windows adds its own \r
        return
    if out.suffix.lower() == ".parquet":
        with whole_file(out) as draft:
            table.to_parquet(draft, index=False)
        return
    for name in table.columns.intersection(["session_id", "article_id"]):  # a spreadsheet would run these
        table[name] = table[name].str.replace(r"^(?=[=+@\t\r]|-(?!\d+$))", "'", regex=True)
    with whole_file(out) as draft:
        table.to_csv(draft, index=False, float_format="%.6g")


def _values(text: str) -> list[str | None]:
    """Quote a value that has a comma in it, as in CSV."""
    return [value.strip() or None for value in next(csv.reader([text.replace("\n", ",")], skipinitialspace=True), [])]


def _listed(text: str) -> list[str]:
    return list(filter(None, _values(text)))
