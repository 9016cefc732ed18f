"""`calibctl decide` and `calibctl gate`. They exit 0 only for `answer` and for eligible."""

import argparse
from dataclasses import asdict, replace

from calibsite_client.answers import Decision, Gate, is_verdict
from calibsite_client.cli import records, values
from calibsite_client.cli.common import (
    CANNOT,
    NO,
    TIMEOUT,
    YES,
    Subcommands,
    add_command,
    add_json,
    add_pooled,
    add_version,
    asked_version,
    complain,
    name,
    say,
    say_json,
    seconds,
)
from calibsite_client.cli.text import earned_text, gate_record
from calibsite_client.clients import GATE_WAIT, Client
from calibsite_client.errors import CalibsiteError


def add_to(commands: Subcommands) -> None:
    decide = add_command(
        commands,
        "decide",
        _decide,
        "Ask whether to answer, escalate or abstain.",
        "Exits 0 for answer, 1 for escalate or abstain, and 2 when the request failed.",
    )
    decide.add_argument("--agent", type=name, help="needed unless the key is bound to one")
    decide.add_argument("--class", dest="class_name", metavar="CLASS", type=name)
    add_version(decide)
    add_pooled(decide)
    values.add_statement(decide)
    decide.add_argument(
        "--max-error", type=float, metavar="SHARE", help="the error budget, if not the policy's"
    )
    decide.add_argument("--id", type=name, help="also record the claim under this id, with the action")
    records.add_claim_details(decide)
    add_json(decide)

    gate = add_command(
        commands,
        "gate",
        _gate,
        "Ask whether an agent has earned autonomy.",
        "Exits 0 for eligible, 1 for not eligible, and 2 when the request failed.",
    )
    gate.add_argument("--agent", type=name, help="needed unless the key is bound to one")
    gate.add_argument(
        "--class",
        dest="class_name",
        metavar="CLASS",
        type=name,
        help="all the agent's classes together if left out",
    )
    add_version(gate)
    add_pooled(gate)
    gate.add_argument(
        "--wait",
        type=seconds,
        default=GATE_WAIT,
        metavar="SECONDS",
        help="how long to wait for the latest outcomes to be counted (default %(default)g)",
    )
    add_json(gate)


def _decide(args: argparse.Namespace) -> int:
    with Client(agent=args.agent, version=args.agent_version, timeout=TIMEOUT) as client:
        decision = client.decide(
            args.confidence,
            class_name=args.class_name,
            version=asked_version(args),
            max_error=args.max_error,
            verified=args.verified,
            views=values.as_map(args.view),
        )
    if args.id or records.claim_details(args):
        decision = _record(args, decision)
    lines = [f"{decision.action} ({decision.reason})", decision.message]
    return _print_result(decision, [*lines, f"Earned confidence: {earned_text(decision.earned)}"], args.json)


def _record(args: argparse.Namespace, decision: Decision) -> Decision:
    """Record the claim. If that fails, escalate: nothing would watch the answer."""
    try:
        records.send_claim(args, decision.action)
    except CalibsiteError as error:
        failed = Decision._from_error(error)
        return replace(failed, message=f"The claim was not recorded. {failed.message}")
    return decision


def _gate(args: argparse.Namespace) -> int:
    with Client(agent=args.agent, version=args.agent_version, timeout=TIMEOUT) as client:
        gate = client.gate(class_name=args.class_name, version=asked_version(args), wait=args.wait)
    verdict = "eligible" if gate else f"not eligible ({gate.reason})"
    return _print_result(
        gate, [verdict, gate.message, f"Under the rule {gate.rule}: {gate_record(gate)}"], args.json
    )


def _print_result(answer: Decision | Gate, lines: list[str], as_json: bool) -> int:
    """Print a decision or gate, and return the exit code."""
    if as_json:
        say_json(asdict(answer))
    else:
        say(*(lines if is_verdict(answer) else lines[:1]))
    if not is_verdict(answer):
        complain(answer.message)
        return CANNOT
    return YES if answer else NO
