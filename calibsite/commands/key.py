"""`calibsite key`: creates, lists and revokes API keys."""

import sys
from argparse import ArgumentParser, Namespace

from django.utils import timezone

from calibsite.tables import print_table
from monitor.accounts.audit_log import COMMAND_LINE
from monitor.accounts.keys import all_keys, create_key, find_key, revoke_key
from monitor.models.access import DEFAULT_SCOPES, ApiKey


def add_arguments(parser: ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)
    create = actions.add_parser("create", help="print a new key, once")
    create.add_argument("name")
    create.add_argument(
        "--scopes", default=",".join(DEFAULT_SCOPES), help="default: %(default)s; also manage"
    )
    create.add_argument("--agent", default="", help="the only agent that the key may write or read")
    create.add_argument("--scorer", action="store_true", help="count its outcomes as independent")
    create.set_defaults(handler=_create)
    actions.add_parser("list", help="list keys, with their scopes and last use").set_defaults(handler=_list)
    revoke = actions.add_parser("revoke", help="stop a key from working, at once")
    revoke.add_argument("key", help="its prefix, its name, or the key itself")
    revoke.set_defaults(handler=_revoke)


def run(args: Namespace) -> None:
    args.handler(args)


def _create(args: Namespace) -> None:
    scopes = args.scopes.replace(",", " ").split()
    print(create_key(args.name, scopes, actor=COMMAND_LINE, agent_name=args.agent, scorer=args.scorer))
    print("This key is shown only once.", file=sys.stderr)


def _list(args: Namespace) -> None:
    print_table(["prefix", "name", "scopes", "agent", "last used", "state"], map(_format_row, all_keys()))


def _format_row(key: ApiKey) -> list[object]:
    scopes = ",".join(key.scopes) + (" (scorer)" if key.scorer else "")
    state = "revoked" if key.revoked_at else "active"
    return [key.prefix, key.name, scopes, key.agent_name or "any agent", key.last_used_at or "never", state]


def _revoke(args: Namespace) -> None:
    key = find_key(args.key)
    revoke_key(key, COMMAND_LINE, timezone.now())
    print(f"Revoked {key.prefix} ({key.name}).")
