"""`calibctl receipt new`, `check` and `score`."""

import argparse
import os
from dataclasses import asdict
from pathlib import Path

from calibsite_client.cli.common import (
    CANNOT,
    NO,
    YES,
    Subcommands,
    add_command,
    add_json,
    add_version,
    complain,
    connect,
    exit_code,
    name,
    say,
    say_json,
    seconds,
)
from calibsite_client.cli.text import result_lines, review_facts
from calibsite_client.errors import CalibsiteError
from calibsite_client.receipts.commands import Measures
from calibsite_client.receipts.ledger import Ledger
from calibsite_client.receipts.measuring import DEFAULT_TIMEOUT
from calibsite_client.receipts.on_server import ServerStore
from calibsite_client.receipts.repository import DEFAULT_REF, Repository
from calibsite_client.receipts.review import Review, add_track_record, review
from calibsite_client.receipts.scoring import Result, Scorer, Store
from calibsite_client.receipts.template import write_template
from calibsite_client.versions import find_version
from calibsite_client.wire import Json


def add_to(commands: Subcommands) -> None:
    summary = "Write, check and score coding agents' receipts."
    actions = commands.add_parser("receipt", help=summary, description=summary).add_subparsers(
        required=True, metavar="ACTION"
    )

    new = add_command(actions, "new", _new, "Write a receipt to fill in, and print its path.")
    new.add_argument("title", nargs="*", help="a few words on the change, which also name the file")
    new.add_argument(
        "--class", dest="class_name", metavar="CLASS", type=name, help="from the title if left out"
    )
    new.add_argument("--dir", type=Path, default=Path("receipts"), help="default: receipts")

    check = add_command(
        actions,
        "check",
        _check,
        "Show how receipts will be read, and their risks. Runs nothing.",
        "Exits 0 if every line can run, 1 if one cannot, and 2 for a malformed receipt.",
    )
    _add_shared_options(check, "add this agent's record, from the server in CALIBSITE_URL")

    score = add_command(
        actions,
        "score",
        _score,
        "Run merged receipts' commands, and record whether they held. This runs the repository's code.",
        "Exits 0 whether a claim held, failed or was not checked; 2 for bad input or no server; "
        "3 if a receipt is not merged; 4 if it differs from the merged copy; 5 if the ref is missing.",
    )
    _add_shared_options(score, "whose receipts these are; not needed with --ledger")
    score.add_argument(
        "--timeout",
        type=seconds,
        default=DEFAULT_TIMEOUT,
        metavar="SECONDS",
        help="for each command (default %(default)g)",
    )
    score.add_argument("--rescore", action="store_true", help="run receipts that are already scored")
    score.add_argument(
        "--ledger", type=Path, metavar="FILE", help="write a SignalBrain ledger; use no server"
    )


def _add_shared_options(parser: argparse.ArgumentParser, agent_help: str) -> None:
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE")
    parser.add_argument("--agent", type=name, help=agent_help)
    add_version(parser, "the version of the agent that wrote them")
    parser.add_argument("--root", type=Path, default=Path(), help="the git checkout (default: this folder)")
    parser.add_argument("--ref", default=DEFAULT_REF, help="what counts as merged (default %(default)s)")
    add_json(parser)


def _files(args: argparse.Namespace) -> list[Path]:
    """Resolve the FILE arguments: a relative path is tried under --root, then in the current folder."""
    return [args.root / file if os.path.lexists(args.root / file) else file for file in args.files]


def _new(args: argparse.Namespace) -> int:
    say(str(write_template(args.dir, " ".join(args.title) or "Change", args.class_name)))
    return YES


def _check(args: argparse.Namespace) -> int:
    connection = connect() if args.agent and os.environ.get("CALIBSITE_URL") else None
    code, reviews = YES, []
    for file in _files(args):
        try:
            found = review(file, args.root, args.ref)
        except CalibsiteError as error:
            complain(error)
            code = CANNOT
            continue
        if connection:
            add_track_record(found, connection, args.agent, find_version(args.agent_version))
        elif args.agent:
            found.notes.append("Set CALIBSITE_URL and CALIBSITE_KEY to see the agent's record.")
        if found.receipt.claim and found.receipt.claim.measures.bad_lines:
            code = max(code, NO)
        reviews.append(found)
        if not args.json:
            say(str(file), *(f"  {label:<11} {fact}" for label, fact in review_facts(found)))
    if args.json:
        say_json({"receipts": [_review_json(found) for found in reviews]})
    return code


def _review_json(found: Review) -> Json:
    claim = found.receipt.claim
    measures = claim.measures if claim else Measures()
    return {
        "file": found.receipt.file,
        "id": found.receipt.id,
        "verdict": found.receipt.verdict,
        "confidence": claim and claim.confidence,
        "class": claim and claim.class_name,
        "commands": [command.line.text for command in measures.commands],
        "cannot_run": [
            {"line": bad.line.number, "text": bad.line.text, "cause": bad.cause, "fails": bad.fails}
            for bad in measures.bad_lines
        ],
        "risks": [asdict(risk) for risk in found.risks],
        "earned": found.earned and asdict(found.earned),
        "similar": found.similar,
        "notes": found.notes,
    }


def _score(args: argparse.Namespace) -> int:
    if not (args.ledger or args.agent):
        raise CalibsiteError("Name the receipts' author with --agent, or write a file with --ledger.")
    if args.ledger and args.agent_version:
        raise CalibsiteError("A ledger holds no versions. Give --agent-version when you load it.")
    repository, version = Repository(args.root, args.ref), find_version(args.agent_version)
    store: Store = Ledger(args.ledger) if args.ledger else ServerStore(connect(), args.agent, version)
    results = []
    for result in Scorer(repository, store, args.timeout, args.rescore).score(_files(args)):
        results.append(result)
        if result.error or not args.json:
            show_result(result)
    if args.json:
        say_json({"receipts": [_result_json(result) for result in results]})
    return worst_exit_code(results)


def show_result(result: Result) -> None:
    if result.error:
        complain(result.detail)
    else:
        say(*result_lines(result))


def worst_exit_code(results: list[Result]) -> int:
    return max((exit_code(result.error) for result in results if result.error), default=YES)


def _result_json(result: Result) -> Json:
    return {
        field: getattr(result, field) for field in ("file", "status", "pin", "detail", "output_end", "note")
    }
