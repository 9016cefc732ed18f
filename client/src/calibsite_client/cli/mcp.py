"""`calibctl mcp`."""

import argparse
from importlib import import_module
from importlib.util import find_spec

from calibsite_client.cli.common import TIMEOUT, YES, Subcommands, add_command, add_version, name
from calibsite_client.connection import Server
from calibsite_client.errors import CalibsiteError
from calibsite_client.versions import find_version


def add_to(commands: Subcommands) -> None:
    serve = add_command(
        commands,
        "mcp",
        _serve,
        "Serve MCP tools on standard input and output.",
        "The tools follow the key's scopes. Exits 2 if the key cannot be checked.",
    )
    serve.add_argument("--agent", type=name, help="the agent that tools are about, unless they name another")
    add_version(serve)


def _serve(args: argparse.Namespace) -> int:
    if find_spec("mcp") is None:
        raise CalibsiteError(
            'This needs the client\'s mcp extra. In the checkout: pip install "./client[mcp]"'
        )
    # Only now, since the SDK is optional and slow to load.
    build_server = import_module("calibsite_client.mcp.server").build_server
    build_server(Server.find(timeout=TIMEOUT), args.agent, find_version(args.agent_version)).run()
    return YES
