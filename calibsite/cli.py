"""The `calibsite` command. Only the command asked for is imported, so that offline ones start fast."""

import argparse
import io
import os
import re
import sys
from collections.abc import Callable, Sequence
from importlib import import_module
from importlib.metadata import version
from typing import NamedTuple, NoReturn

import django

from monitor.core.errors import BadInput


class Command(NamedTuple):
    summary: str
    needs_database: bool = True
    waits_for_database: bool = False
    takes_project: bool = False


COMMANDS = {
    "serve": Command("Serve the dashboard and the API"),
    "report": Command("Judge the claims in a file, with no server", needs_database=False),
    "compare": Command("Judge a new file of claims against an old one", needs_database=False),
    "load": Command("Store the claims in a file", takes_project=True),
    "export": Command("Write the stored claims as CSV, JSON Lines or Parquet", takes_project=True),
    "audit": Command("Check a call's wording against its goal", needs_database=False),
    "craft": Command("Write a goal that keeps a voice agent to its facts", needs_database=False),
    "project": Command("Create, list, rename and delete projects"),
    "key": Command("Create, list and revoke API keys", takes_project=True),
    "channel": Command("Choose where alerts go", takes_project=True),
    "alert": Command("List alerts and act on them", takes_project=True),
    "policy": Command("Show and change budgets, sampling and holds", takes_project=True),
    "user": Command("Invite people and set their roles", takes_project=True),
    "login-link": Command("Print a one-time sign-in link"),
    "agent": Command("List, archive and delete agents", takes_project=True),
    "erase": Command("Delete given claims, or only their text", takes_project=True),
    "config": Command("Write the settings as YAML, or apply such a file"),
    "demo": Command("Add or remove the synthetic demo agents", takes_project=True),
    "backup": Command("Copy everything stored into one file"),
    "restore": Command("Fill an empty database from a backup"),
    "rollups": Command("Check or rebuild the sums that reports are read from"),
    "migrate": Command("Create or upgrade the database, and exit"),
    "worker": Command("Run a Celery worker", waits_for_database=True),
    "beat": Command("Run the Celery scheduler", waits_for_database=True),
}


class Parser(argparse.ArgumentParser):
    """Raises `BadInput` on a usage error, so that it is reported like any other."""

    def error(self, message: str) -> NoReturn:
        if message.endswith("required: action") and (actions := re.search(r"{(\S+)}", self.format_usage())):
            message = f"choose one of {actions[1].replace(',', ', ')}"
        raise BadInput(f"{message}. See `{self.prog} --help`.")


def run(argv: list[str]) -> int:
    if not argv or argv[0] not in COMMANDS:
        _build_top_level_parser().parse_args(argv[:1] or ["--help"])
    name, *arguments = argv
    command = COMMANDS[name]
    # Our matrices are small: BLAS's own threads would only compete with the request threads for cores.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if command.needs_database:
        os.environ["DJANGO_SETTINGS_MODULE"] = "calibsite.settings"
        django.setup()
    module = import_module(f"calibsite.commands.{name.replace('-', '_')}")
    parser = Parser(prog=f"calibsite {name}", description=command.summary)
    module.add_arguments(parser)
    project = None
    if command.takes_project:
        _add_project_flag(parser)
        project = os.environ.get("CALIBSITE_PROJECT", "").strip() or None
    args = parser.parse_args(arguments)
    project = getattr(args, "project", project)
    if command.needs_database:
        database = import_module("calibsite.database")
        return int(database.run_migrated(module.run, args, command.waits_for_database, project))
    return module.run(args) or 0


def main(argv: Sequence[str] | None = None, runner: Callable[[list[str]], int] = run) -> int:
    """Run a command and return its exit code. Bad input is one line on stderr, and code 2."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Escape characters that the terminal cannot show, instead of failing.
        sys.stdout.reconfigure(errors="backslashreplace")
    status = 0
    try:
        status = runner(list(sys.argv[1:] if argv is None else argv))
        sys.stdout.flush()
    except BadInput as error:
        print(f"calibsite: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        # The reader, such as `head`, closed the pipe. Without this, the flush at exit would fail too.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return status


def _add_project_flag(parser: argparse.ArgumentParser) -> None:
    """Add it to the command and to each of its actions, so that it may stand before or after one."""
    parser.add_argument(
        "--project", default=argparse.SUPPRESS, help="default: CALIBSITE_PROJECT, or else default"
    )
    for action in parser._actions:
        for inner in action.choices.values() if isinstance(action, argparse._SubParsersAction) else ():
            _add_project_flag(inner)


def _build_top_level_parser() -> Parser:
    parser = Parser(prog="calibsite", description="Can your agents' stated confidence be trusted?")
    parser.add_argument("--version", action="version", version=f"calibsite {version('calibsite')}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, command in COMMANDS.items():
        commands.add_parser(name, help=command.summary)
    return parser
