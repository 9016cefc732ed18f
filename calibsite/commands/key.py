import sys
from argparse import ArgumentParser, Namespace

from monitor import access
from monitor.audit_log import COMMAND_LINE
from monitor.models.access import Scope


def add_arguments(parser: ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)
    create = actions.add_parser("create", help="print a new key, once")
    create.add_argument("name")
    create.add_argument("--scopes", default=",".join(Scope.values), help="default: %(default)s")
    create.add_argument("--agent", default="", help="the only agent that the key may write or read")
    create.add_argument("--scorer", action="store_true", help="count its outcomes as independent")


def run(args: Namespace) -> None:
    scopes = args.scopes.replace(",", " ").split()
    print(access.create_key(args.name, scopes, actor=COMMAND_LINE, agent_name=args.agent, scorer=args.scorer))
    print("This key is shown only once.", file=sys.stderr)
