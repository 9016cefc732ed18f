"""`calibsite backup`: copies the stored data into one file."""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from django.db import connection

from monitor.core.errors import BadInput
from monitor.db import backups


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("file", type=Path, help="replaced if it exists; safe while the server runs")


def run(args: Namespace) -> None:
    if args.file.resolve() == Path(connection.settings_dict["NAME"]):
        raise BadInput(f"{args.file} is the database itself. Choose another file.")
    try:
        backups.back_up(args.file)
    except OSError as error:
        raise BadInput(f"Cannot write {args.file}: {error.strerror}.") from None
    print(f"Wrote {args.file}. It holds the channels' secrets, so keep it private.", file=sys.stderr)
