"""`calibsite user`: invites people, sets their roles and removes them."""

import sys
from argparse import ArgumentParser, Namespace

from django.utils import timezone

from calibsite.tables import print_table
from monitor.accounts import mail, one_time_links, people
from monitor.accounts.audit_log import COMMAND_LINE
from monitor.core import links
from monitor.models.access import Purpose, Role


def add_arguments(parser: ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)
    invite = actions.add_parser("invite", help="print an invitation link, and email it if possible")
    invite.add_argument("name", help="an email address, or a name with no spaces")
    invite.add_argument("--role", choices=Role.values, default=Role.MEMBER.value, help="default: %(default)s")
    invite.set_defaults(handler=_invite)
    actions.add_parser("list", help="list people and their roles").set_defaults(handler=_list)
    role = actions.add_parser("role", help="change someone's role")
    role.add_argument("name")
    role.add_argument("role", choices=Role.values)
    role.set_defaults(handler=_set_role)
    remove = actions.add_parser("remove", help="remove someone and end their sessions")
    remove.add_argument("name")
    remove.set_defaults(handler=_remove)


def run(args: Namespace) -> None:
    args.handler(args)


def _invite(args: Namespace) -> None:
    person, token = people.invite(args.name, args.role, COMMAND_LINE, timezone.now())
    print(links.absolute(one_time_links.path(Purpose.INVITATION, token)), flush=True)
    mailed = mail.send_invitation(person, token)
    print(f"This link lets {person} join. It works once, within 7 days. {mailed}".strip(), file=sys.stderr)


def _list(args: Namespace) -> None:
    rows = [[person, person.role, person.last_login or "never"] for person in people.everyone()]
    print_table(["name", "role", "last signed in"], rows)


def _set_role(args: Namespace) -> None:
    person = people.find(args.name)
    people.set_role(person, args.role, COMMAND_LINE)
    print(f"The role of {person} is now {person.role}.")


def _remove(args: Namespace) -> None:
    person = people.find(args.name)
    people.remove(person, COMMAND_LINE)
    print(f"Removed {person}.")
