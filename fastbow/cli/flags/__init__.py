"""The command line's grammar. It imports nothing heavy."""

import argparse
from collections.abc import Sequence

from fastbow import __version__
from fastbow.cli.flags.bulk import predict, vectorize
from fastbow.cli.flags.learning import compare, embed, evaluate, explain, inspect, train


def warm_up(parser: argparse.ArgumentParser) -> None:
    """Compile every kernel into the cache, so that no later process waits for it."""
    parser.add_argument(
        "--keras",
        action=argparse.BooleanOptionalAction,
        help="whether to include the dense head's (default: if Keras is installed)",
    )


def parse(argv: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="fastbow", description="From raw text to n-gram features and a trained classifier."
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for add in (train, evaluate, predict, explain, inspect, compare, vectorize, embed, warm_up):
        name, summary = add.__name__, add.__doc__
        command = commands.add_parser(name.replace("_", "-"), help=summary, description=summary)
        command.set_defaults(command=name)
        add(command)
        command.add_argument("--json", action="store_true", help="print JSON, for scripts")
    if argv and argv[0] in commands.choices:
        # Through the main parser, a flag could not stand before an optional DATA or TEXT.
        return commands.choices[argv[0]].parse_intermixed_args(argv[1:])
    return parser.parse_args(argv)
