"""`calibsite export`: writes the stored claims to standard output."""

import sys
from argparse import ArgumentParser, Namespace

from ingest.export.selection import select
from ingest.export.writers import WRITERS
from monitor.core.errors import BadInput


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--format",
        choices=[*WRITERS, "parquet"],
        default="csv",
        help="jsonl also keeps outcome history (default: csv)",
    )
    parser.add_argument("--agent", metavar="A", help="only this agent")
    parser.add_argument("--class", dest="class_name", metavar="C", help="only this class of the agent")
    parser.add_argument("--agent-version", metavar="V", help="only this version of the agent")


def run(args: Namespace) -> None:
    selection = select(args.agent, args.class_name, version=args.agent_version)
    if args.format in WRITERS:
        # As bytes, so that the file is UTF-8 with the same line ends on every system.
        sys.stdout.buffer.writelines(chunk.encode() for chunk in WRITERS[args.format](selection))
    elif sys.stdout.isatty():
        raise BadInput("Parquet is not text. Send it to a file: calibsite export --format parquet > FILE")
    else:
        from ingest.export.parquet import write_parquet  # noqa: PLC0415 - only this format needs Polars

        write_parquet(selection, sys.stdout.buffer)
