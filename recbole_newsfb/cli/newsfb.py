"""The newsfb command: one subcommand for each module named in COMMANDS."""

from importlib import import_module

from recbole_newsfb import __version__
from recbole_newsfb.cli import Parser, plain_errors

# Each module has a docstring (its help), add_arguments(parser) and run(args).
COMMANDS = [
    "convert",
    "describe",
    "models",
    "settings",
    "benchmark",
    "recommend",
    "upstream",
]


def main(argv: list[str] | None = None) -> None:
    parser = Parser(
        prog="newsfb", description="Session-based news recommendation. To train one model, use run_recbole."
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name in COMMANDS:
        module = import_module(f"recbole_newsfb.cli.{name}")
        about = module.__doc__ or ""
        command = commands.add_parser(name, help=about.splitlines()[0], description=about)
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    args, rest = parser.parse_known_args(argv)
    if rest and "settings" not in args:  # a command that has them takes any --key=value
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    args.settings = rest
    with plain_errors():
        args.run(args)
