"""`calibsite agent`: lists, archives and deletes agents, and deletes imports."""

from argparse import ArgumentParser, Namespace

from django.utils import timezone

from calibsite.confirmation import confirm
from calibsite.tables import print_table
from ingest.files.phrasing import printable
from ingest.housekeeping import agents, confirmations, imports
from monitor.accounts.audit_log import COMMAND_LINE
from monitor.models.ledger import Agent, Load
from monitor.models.visibility import visible


def add_arguments(parser: ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)
    actions.add_parser("list", help="list agents").set_defaults(handler=_list)
    for name, summary in [
        ("archive", "hide an agent and stop its alerts"),
        ("unarchive", "monitor it again"),
    ]:
        action = actions.add_parser(name, help=summary)
        action.add_argument("name")
        action.set_defaults(handler=_archive)
    delete = actions.add_parser("delete", help="delete an agent and all its data")
    delete.add_argument("name")
    delete.set_defaults(handler=_delete)
    actions.add_parser("imports", help="list the files that were loaded").set_defaults(handler=_list_imports)
    delete_import = actions.add_parser("delete-import", help="delete what one file added")
    delete_import.add_argument("id", type=int)
    delete_import.set_defaults(handler=_delete_import)
    for action in (delete, delete_import):
        action.add_argument("--yes", action="store_true", help="do not ask first")


def run(args: Namespace) -> None:
    args.handler(args)


def _list(args: Namespace) -> None:
    rows = [
        [agent.name, agent.claims.count(), "archived" if agent.archived_at else "active"]
        for agent in visible(Agent.objects).order_by("name")
    ]
    print_table(["name", "claims", "state"], rows)


def _archive(args: Namespace) -> None:
    agent = agents.find_agent(args.name)
    agents.set_archived(agent, args.action == "archive", COMMAND_LINE, timezone.now())
    print(printable(f"{args.action.capitalize()}d {agent}."))


def _delete(args: Namespace) -> None:
    agent = agents.find_agent(args.name)
    if not args.yes:
        confirm(confirmations.agent_deletion_warning(agent))
    print(
        printable(f"Deleted {agent}, with {confirmations.amounts(agents.delete_agent(agent, COMMAND_LINE))}.")
    )


def _list_imports(args: Namespace) -> None:
    rows = [
        [load.pk, load.source, load.started_at, load.actor, load.summary.get("rows", "unfinished")]
        for load in visible(Load.objects).order_by("pk")
    ]
    print_table(["id", "file", "loaded", "by", "rows"], rows)


def _delete_import(args: Namespace) -> None:
    load = imports.find_import(args.id)
    if not args.yes:
        confirm(confirmations.import_deletion_warning(load))
    print(
        printable(f"Deleted {load}, with {confirmations.amounts(imports.delete_import(load, COMMAND_LINE))}.")
    )
