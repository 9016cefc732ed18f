"""`calibsite demo`: adds or removes the synthetic demo agents."""

from argparse import ArgumentParser, Namespace

from django.utils import timezone

from ingest import demo
from monitor.accounts.audit_log import COMMAND_LINE


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("action", choices=["add", "remove"])


def run(args: Namespace) -> None:
    if args.action == "add":
        print(f"Added {demo.add(timezone.now())} synthetic agents.")
    else:
        print(f"Removed {demo.remove(COMMAND_LINE)} synthetic agents.")
