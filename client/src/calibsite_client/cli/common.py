"""What the subcommands share: options, exit codes and printing."""

import argparse
import json
import math
import sys
from collections.abc import Callable
from typing import TypeAlias

from calibsite_client.cli.text import printable
from calibsite_client.connection import Connection, Server
from calibsite_client.errors import CalibsiteError
from calibsite_client.receipts.repository import DiffersFromMerged, MissingRef, NotMerged
from calibsite_client.versions import POOLED, Version

Subcommands: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"

YES, NO, CANNOT = 0, 1, 2
_EXIT_CODES: dict[type[CalibsiteError], int] = {NotMerged: 3, DiffersFromMerged: 4, MissingRef: 5}

# Longer than the library's timeout, since a command does not block a running agent.
TIMEOUT = 30.0


def exit_code(error: CalibsiteError) -> int:
    return _EXIT_CODES.get(type(error), CANNOT)


def add_command(
    commands: Subcommands, name: str, run: Callable[[argparse.Namespace], int], summary: str, exits: str = ""
) -> argparse.ArgumentParser:
    parser = commands.add_parser(name, help=summary, description=summary, epilog=exits, allow_abbrev=False)
    parser.set_defaults(run=run)
    return parser


def add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON")


def add_version(parser: argparse.ArgumentParser, about: str = "the agent's version") -> None:
    parser.add_argument(
        "--agent-version",
        "--version",
        metavar="V",
        type=name,
        help=f"{about} (default: CALIBSITE_AGENT_VERSION)",
    )


def add_pooled(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--pooled", action="store_true", help="ask about all the agent's versions together")


def asked_version(args: argparse.Namespace) -> Version:
    return POOLED if args.pooled else None


def connect() -> Connection:
    return Connection(Server.find(timeout=TIMEOUT))


def name(text: str) -> str:
    """Parse a name, rejecting a blank one: an unset shell variable must not select every class."""
    if not text.strip():
        raise argparse.ArgumentTypeError("must not be blank")
    return text


def seconds(text: str) -> float:
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not 0 <= value < math.inf:
        raise argparse.ArgumentTypeError(f"must be a number of seconds, not {text!r}")
    return value


def say(*lines: str) -> None:
    """Print lines to stdout, without control characters."""
    print(printable("\n".join(lines)), flush=True)


def say_json(value: object) -> None:
    print(json.dumps(value, indent=2))


def complain(problem: object) -> None:
    """Print an error to stderr."""
    print(printable(f"calibctl: {problem}"), file=sys.stderr)
