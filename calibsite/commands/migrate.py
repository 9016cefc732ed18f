"""`calibsite migrate`: only migrates the database, as every other command does when it starts."""

import sys
from argparse import ArgumentParser, Namespace


def add_arguments(parser: ArgumentParser) -> None:
    parser.epilog = (
        "Every command does this as it starts. Run it alone to upgrade before starting the others."
    )


def run(args: Namespace) -> None:
    print("The database is up to date.", file=sys.stderr)
