"""The entry point of `calibctl`."""

import argparse
import io
import os
import signal
import sys
from collections.abc import Callable, Sequence

from calibsite_client.cli import compare, decisions, mcp, receipts, records
from calibsite_client.cli.common import CANNOT, complain, exit_code
from calibsite_client.errors import CalibsiteError
from calibsite_client.outbox import log


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="calibctl",
        description="Record an agent's claims in Calibsite, and ask whether to trust its confidence.",
        epilog="The server and key come from CALIBSITE_URL and CALIBSITE_KEY, "
        "and the agent's version from CALIBSITE_AGENT_VERSION.",
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for group in (records, decisions, compare, receipts, mcp):
        group.add_to(commands)
    args = parser.parse_args(argv)
    return run_as_command(lambda: args.run(args))


def run_as_command(run: Callable[[], int]) -> int:
    """Call `run`, and turn errors and signals into messages and exit codes."""
    # The command prints errors itself, so stop the library's logger from repeating them.
    was_disabled, log.disabled = log.disabled, True
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # A cancelled job must still end its commands and remove its worktree.
    previous_handler = signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    try:
        return run()
    except CalibsiteError as error:
        complain(error)
        return exit_code(error)
    except BrokenPipeError:
        # The reader, such as `head`, closed the pipe. Redirect stdout, or the flush at exit fails too.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return CANNOT
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    finally:
        signal.signal(signal.SIGTERM, previous_handler)
        log.disabled = was_disabled
