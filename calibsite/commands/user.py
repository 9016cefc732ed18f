"""`calibsite user`: invites people, sets their roles and removes them."""

import sys
from argparse import ArgumentParser, Namespace

from django.utils import timezone

from calibsite.tables import print_table
from monitor.accounts import mail, one_time_links, people
from monitor.accounts.audit_log import COMMAND_LINE
from monitor.core import links
from monitor.core.current_project import DEFAULT_PROJECT, current_project
from monitor.models.access import Purpose, Role

NO_ROLE = "none"


def add_arguments(parser: ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)
    invite = actions.add_parser("invite", help="print an invitation link, and email it if possible")
    invite.add_argument("name", help="an email address, or a name with no spaces")
    invite.add_argument("--role", choices=Role.values, default=Role.MEMBER.value, help="default: %(default)s")
    invite.set_defaults(handler=_invite)
    actions.add_parser("list", help="list people and their roles").set_defaults(handler=_list)
    role = actions.add_parser("role", help="change someone's role")
    role.add_argument("name")
    role.add_argument("role", choices=[*Role.values, NO_ROLE])
    role.set_defaults(handler=_set_role)
    remove = actions.add_parser(
        "remove", help="remove someone and end their sessions; with --project, only from that"
    )
    remove.add_argument("name")
    remove.set_defaults(handler=_remove)


def run(args: Namespace) -> None:
    args.handler(args)


def _invite(args: Namespace) -> None:
    if person := people.add_if_joined(args.name, args.role, COMMAND_LINE):
        print(
            f"{person} has already joined, and needs no link. {people.describe_role(person)}", file=sys.stderr
        )
        return
    person, token = people.invite(args.name, args.role, COMMAND_LINE, timezone.now())
    if not person.may_have_password:
        print(people.describe_role(person), people.NEEDS_NO_LINK, file=sys.stderr)
        return
    print(links.absolute(one_time_links.path(Purpose.INVITATION, token)), flush=True)
    mailed = mail.send_invitation(person, token)
    print(f"This link lets {person} join. It works once, within 7 days. {mailed}".strip(), file=sys.stderr)


def _list(args: Namespace) -> None:
    rows = [[each, each.own_role or NO_ROLE, each.last_login or "never"] for each in people.team()]
    print_table(["name", "role", "last signed in"], rows)


def _set_role(args: Namespace) -> None:
    person = people.find(args.name)
    people.set_role(person, "" if args.role == NO_ROLE else args.role, COMMAND_LINE)
    print(people.describe_role(person))


def _remove(args: Namespace) -> None:
    person = people.find(args.name)
    if current_project() == DEFAULT_PROJECT:
        people.remove(person, COMMAND_LINE)
        print(f"Removed {person}.")
    else:
        people.set_role(person, "", COMMAND_LINE)
        print(people.describe_role(person))
