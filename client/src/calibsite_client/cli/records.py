"""`calibctl claim` and `calibctl outcome`. Unlike the library, they wait for the server's response."""

import argparse
from typing import get_args

from calibsite_client.answers import Action
from calibsite_client.cli import values
from calibsite_client.cli.common import YES, Subcommands, add_command, add_version, connect, name, say
from calibsite_client.rows import claim_row, outcome_row
from calibsite_client.versions import find_version
from calibsite_client.wire import Json, post, without_nulls

# Seconds to retry while the server is unavailable.
PATIENCE = 3.0


def add_to(commands: Subcommands) -> None:
    claim = add_command(commands, "claim", _claim, "Record a claim, and print its id.")
    claim.add_argument("--agent", type=name, help="needed unless the key is bound to one")
    claim.add_argument("--class", dest="class_name", metavar="CLASS", type=name)
    claim.add_argument("--id", type=name, help="generated if left out")
    add_version(claim)
    values.add_statement(claim)
    claim.add_argument("--action", choices=get_args(Action), help="what was done with it")
    add_claim_details(claim)

    outcome = add_command(commands, "outcome", _outcome, "Record how a claim turned out.")
    outcome.add_argument("--agent", type=name, help="needed unless the key is bound to one")
    outcome.add_argument("--id", type=name, required=True, help="the claim's id")
    outcome.add_argument(
        "--outcome", type=values.outcome, required=True, help="true, false, 0 to 1, or null for not checked"
    )
    outcome.add_argument("--checked-at", metavar="TIME", help="ISO 8601; now if left out")
    outcome.add_argument("--checked-by", metavar="NAME")
    outcome.add_argument("--reason", metavar="TEXT")
    outcome.add_argument("--truth", metavar="ANSWER", help="the right answer")
    outcome.add_argument(
        "--volunteered", action="store_const", const=True, help="a complaint or other unasked report"
    )
    values.add_map(outcome, "--part", "the score of one element", values.outcome)


def add_claim_details(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--case-id", metavar="ID", type=name, help="the task; its retries count once")
    parser.add_argument("--verification-reason", metavar="TEXT")
    parser.add_argument("--text", help="what was claimed")
    parser.add_argument("--url", help="a link to the work")
    parser.add_argument("--claimed-at", metavar="TIME", help="ISO 8601; now if left out")
    parser.add_argument("--excluded", metavar="REASON", help="why the claim cannot count")
    parser.add_argument("--candidate", action="append", help="an answer considered, best first; repeatable")
    values.add_map(parser, "--tag", "a label to filter by")
    values.add_map(parser, "--signal", "another confidence signal", float)


def claim_details(args: argparse.Namespace) -> Json:
    plain = ("case_id", "verification_reason", "text", "url", "claimed_at", "excluded")
    repeated = {
        "candidates": args.candidate,
        "tags": values.as_map(args.tag),
        "signals": values.as_map(args.signal),
    }
    return without_nulls({field: getattr(args, field) for field in plain} | repeated)


def send_claim(args: argparse.Namespace, action: Action | None) -> str:
    """Store the claim that the flags describe, and return its id."""
    fields = {field: getattr(args, field) for field in ("id", "class_name", "verified")}
    fields |= {"views": values.as_map(args.view), "action": action} | claim_details(args)
    fields["version"] = find_version(args.agent_version)
    row = claim_row(args.agent, args.confidence, fields)
    connect().insist(post("claims", row), PATIENCE)
    return str(row["id"])


def _claim(args: argparse.Namespace) -> int:
    say(send_claim(args, args.action))
    return YES


def _outcome(args: argparse.Namespace) -> int:
    plain = ("checked_at", "checked_by", "reason", "truth", "volunteered")
    fields = {field: getattr(args, field) for field in plain}
    row = outcome_row(args.agent, args.id, args.outcome, fields | {"parts": values.as_map(args.part)})
    response = connect().insist(post("outcomes", row), PATIENCE)
    say(
        "Recorded. No claim has this id yet, so it waits for one." if response.get("waiting") else "Recorded."
    )
    return YES
