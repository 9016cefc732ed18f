"""`calibctl claim` and `calibctl outcome`. Unlike the library, they wait for the server's response."""

import argparse

from calibsite_client.cli import values
from calibsite_client.cli.common import YES, Subcommands, add_command, connect, name, say
from calibsite_client.rows import claim_row, outcome_row
from calibsite_client.wire import post

# Seconds to retry while the server is unavailable.
PATIENCE = 3.0


def add_to(commands: Subcommands) -> None:
    claim = add_command(commands, "claim", _claim, "Record a claim, and print its id.")
    claim.add_argument("--agent", type=name, help="needed unless the key is bound to one")
    claim.add_argument("--class", dest="class_name", metavar="CLASS", type=name)
    claim.add_argument("--id", type=name, help="generated if left out")
    values.add_statement(claim)
    claim.add_argument("--verification-reason", metavar="TEXT")
    claim.add_argument("--text", help="what was claimed")
    claim.add_argument("--url", help="a link to the work")
    claim.add_argument("--claimed-at", metavar="TIME", help="ISO 8601; now if left out")
    claim.add_argument("--excluded", metavar="REASON", help="why the claim cannot count")
    claim.add_argument("--candidate", action="append", help="an answer considered, best first; repeatable")
    values.add_map(claim, "--tag", "a label to filter by")
    values.add_map(claim, "--signal", "another confidence signal", float)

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
    values.add_map(outcome, "--part", "the score of one element", values.outcome)


def _claim(args: argparse.Namespace) -> int:
    plain = ("id", "class_name", "verified", "verification_reason", "text", "url", "claimed_at", "excluded")
    fields = {field: getattr(args, field) for field in plain} | {
        "candidates": args.candidate,
        "tags": values.as_map(args.tag),
        "views": values.as_map(args.view),
        "signals": values.as_map(args.signal),
    }
    row = claim_row(args.agent, args.confidence, fields)
    connect().insist(post("claims", row), PATIENCE)
    say(row["id"])
    return YES


def _outcome(args: argparse.Namespace) -> int:
    fields = {field: getattr(args, field) for field in ("checked_at", "checked_by", "reason", "truth")}
    row = outcome_row(args.agent, args.id, args.outcome, fields | {"parts": values.as_map(args.part)})
    response = connect().insist(post("outcomes", row), PATIENCE)
    say(
        "Recorded. No claim has this id yet, so it waits for one." if response.get("waiting") else "Recorded."
    )
    return YES
