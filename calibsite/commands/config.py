"""`calibsite config`: writes the settings as YAML, and applies such a file."""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from ingest.config.apply import apply_config
from ingest.config.export import export_config
from ingest.files.phrasing import printable
from monitor.reporting import phrases


def add_arguments(parser: ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)
    actions.add_parser("export", help="print every project's policies, channels and groups, without secrets")
    apply = actions.add_parser("apply", help="make the settings match a file: all of it, or nothing")
    apply.add_argument("file", type=Path)
    apply.add_argument("--dry-run", action="store_true", help="print the changes, and make none")
    apply.add_argument("--prune", action="store_true", help="also remove what the file does not have")


def run(args: Namespace) -> None:
    if args.action == "export":
        sys.stdout.buffer.write(export_config().encode())
        return
    changes = apply_config(args.file, prune=args.prune, dry_run=args.dry_run)
    sys.stderr.writelines(f"{printable(note)}\n" for note in changes.notes)
    count = phrases.count(len(changes.made), "change")
    ending = f"Would make {count}. This was a dry run." if args.dry_run else f"Made {count}."
    print(*map(printable, changes.made), ending if changes.made else "Nothing to change.", sep="\n")
