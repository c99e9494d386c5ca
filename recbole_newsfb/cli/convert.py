"""Turn a publisher's download, or your own click log, into a dataset.

Archives (zip, tar.gz, gz, 7z) and unpacked folders are read alike.

  newsfb convert globo archive.zip
  newsfb convert mind MINDsmall_train.zip MINDsmall_dev.zip
  newsfb convert log clicks.csv --articles articles.csv --name mysite
"""

import argparse
from pathlib import Path

from recbole_newsfb.convert.options import SESSION_RULES, SOURCES, Options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", type=str.lower, choices=SOURCES, metavar="SOURCE", help=", ".join(SOURCES))
    parser.add_argument("paths", type=Path, nargs="+", metavar="PATH", help="files, archives or folders")
    parser.add_argument("--name", help="of the dataset (default: SOURCE)")
    parser.add_argument("--out", type=Path, default=Path("atomic_files"), help="default: %(default)s")
    parser.add_argument("--drop-unlisted", action="store_true", help="drop articles that have no metadata")
    parser.add_argument("--sessions", choices=SESSION_RULES)
    parser.add_argument("--minutes", type=float, default=30)


def run(args: argparse.Namespace) -> None:
    from recbole_newsfb.convert.pipeline import convert

    folder = args.out / (args.name or args.source)
    options = Options(sessions=args.sessions, minutes=args.minutes, drop_unlisted=args.drop_unlisted)
    manifest = convert(args.source, args.paths, folder, options)
    print("{}: {sessions:,} sessions, {clicks:,} clicks, {articles:,} articles".format(folder, **manifest))
