"""`calibsite restore`: loads a backup into the database."""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from django.conf import settings

from monitor.core.errors import BadInput
from monitor.db import backups


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("file", type=Path, help="a file written by `calibsite backup`")
    parser.add_argument("--replace", action="store_true", help="discard what the database holds now")


def run(args: Namespace) -> None:
    try:
        skipped = backups.restore(args.file, settings.DATA_DIR, args.replace)
    except OSError as error:
        raise BadInput(f"Cannot restore {args.file}: {error.strerror}.") from None
    print(f"Restored {args.file}.", file=sys.stderr)
    if skipped:
        print(f"Skipped tables that are not Calibsite's: {', '.join(skipped)}.", file=sys.stderr)
