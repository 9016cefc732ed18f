"""`calibsite login-link`: prints a one-time sign-in link."""

import sys
from argparse import ArgumentParser, Namespace

from django.utils import timezone

from monitor.accounts import one_time_links, people
from monitor.accounts.audit_log import COMMAND_LINE
from monitor.core import links
from monitor.models.access import Purpose


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("name", nargs="?", help="whom to sign in; default: the first admin")


def run(args: Namespace) -> None:
    person = people.find(args.name) if args.name else people.first_admin()[0]
    token = people.issue_link(person, Purpose.SIGN_IN, COMMAND_LINE, timezone.now())
    print(links.absolute(one_time_links.path(Purpose.SIGN_IN, token)))
    print(f"This link signs in {person}. It works once, within an hour.", file=sys.stderr)
