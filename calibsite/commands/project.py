"""`calibsite project`: creates, lists, renames and deletes projects."""

import sys
from argparse import ArgumentParser, Namespace

from django.db.models import Count

from calibsite.tables import print_table
from monitor.accounts import projects
from monitor.accounts.audit_log import COMMAND_LINE
from monitor.core.links import absolute
from monitor.models.projects import Project


def add_arguments(parser: ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)
    actions.add_parser("list", help="list projects").set_defaults(handler=_list)
    for name, handler, summary in [
        ("create", _create, "create a project"),
        ("rename", _rename, "rename a project; its keys and links keep working"),
        ("delete", _delete, "delete a project that has no agents, with its keys, channels and roles"),
    ]:
        action = actions.add_parser(name, help=summary)
        action.add_argument("name")
        action.set_defaults(handler=handler)
        if name == "rename":
            action.add_argument("new_name")


def run(args: Namespace) -> None:
    args.handler(args)


def _list(args: Namespace) -> None:
    found = Project.objects.annotate(agent_count=Count("agents")).order_by("name")
    rows = [[each.name, each.agent_count, absolute(each.get_absolute_url())] for each in found]
    print_table(["name", "agents", "address"], rows)


def _create(args: Namespace) -> None:
    project = projects.create(args.name, COMMAND_LINE)
    print(f"Created {project}, at {absolute(project.get_absolute_url())}")
    print(f"Give its agents a key with `calibsite key create NAME --project {project}`.", file=sys.stderr)


def _rename(args: Namespace) -> None:
    project = projects.find(args.name)
    projects.rename(project, args.new_name, COMMAND_LINE)
    print(f"Renamed {args.name} to {project}.")


def _delete(args: Namespace) -> None:
    project = projects.find(args.name)
    projects.delete(project, COMMAND_LINE)
    print(f"Deleted {project}.")
