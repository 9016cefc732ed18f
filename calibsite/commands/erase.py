"""`calibsite erase`: deletes given claims, or only their text."""

import sys
from argparse import ArgumentParser, Namespace

from calibsite.confirmation import confirm
from ingest.files.phrasing import printable
from ingest.housekeeping import agents, erase
from monitor.accounts.audit_log import COMMAND_LINE
from monitor.core import limits
from monitor.core.user_input import read_text
from monitor.reporting import phrases


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--agent", required=True)
    parser.add_argument("--id", nargs="+", action="extend", required=True, help="the claims' ids")
    parser.add_argument("--text-only", action="store_true", help="keep the claims, and so every figure")
    parser.add_argument("--yes", action="store_true", help="do not ask first")


def run(args: Namespace) -> None:
    agent, ids = (
        agents.find_agent(args.agent),
        {read_text(each, "An id", limits.NAME_CHARS) for each in args.id},
    )
    if not args.yes:
        erase.check_ids(agent, ids)
        claims = f"{phrases.count(len(ids), 'claim')} of {agent}"
        what = f"the text of {claims}" if args.text_only else f"{claims}, with any outcomes and calls"
        confirm(
            [
                f"This deletes for good {what}.",
                "The project's uploaded files go too, unless they are loading.",
            ]
        )
    done = erase.erase(agent, ids, COMMAND_LINE, text_only=args.text_only)
    if args.text_only:
        print(f"Erased the text of {phrases.count(done.text_erased, 'claim')}.")
    else:
        print(f"Deleted {phrases.count(done.deleted, 'claim')}.")
    if done.other_versions:
        kept = f"The same rows in other versions still have their text: {' '.join(done.other_versions)}"
        print(printable(kept), file=sys.stderr)
