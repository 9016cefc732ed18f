"""`calibsite export`: writes the stored claims to standard output."""

import sys
from argparse import ArgumentParser, Namespace

from ingest.export.selection import select
from ingest.export.writers import WRITERS


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--format", choices=WRITERS, default="csv", help="jsonl also keeps outcome history (default: csv)"
    )
    parser.add_argument("--agent", metavar="A", help="only this agent")
    parser.add_argument("--class", dest="class_name", metavar="C", help="only this class of the agent")
    parser.add_argument("--agent-version", metavar="V", help="only this version of the agent")


def run(args: Namespace) -> None:
    # As bytes, so that the file is UTF-8 with the same line ends on every system.
    for chunk in WRITERS[args.format](select(args.agent, args.class_name, version=args.agent_version)):
        sys.stdout.buffer.write(chunk.encode())
