"""`calibsite audit`: checks what a voice agent said on one call against its goal."""

import json
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator

from ingest.files.phrasing import printable
from ingest.files.source import STDIN
from ingest.files.transcripts import read_goal_file, read_transcript_file
from monitor.core.errors import BadInput
from monitor.wording.audit import audit_call
from monitor.wording.card import AuditCard, FlaggedValue, card_of


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--transcript", required=True, metavar="FILE", help="JSON or text; - for stdin")
    parser.add_argument(
        "--goal-file", required=True, metavar="FILE", help="text, or JSON with a `goal` field"
    )
    parser.add_argument("--encoding", help="of both files, if it is not detected")
    parser.add_argument("--json", action="store_true", help="print the card as JSON")


def run(args: Namespace) -> None:
    if args.transcript == args.goal_file == STDIN:
        raise BadInput("Only one of --transcript and --goal-file can be read from stdin.")
    turns = read_transcript_file(args.transcript, args.encoding)
    card = card_of(audit_call(read_goal_file(args.goal_file, args.encoding), turns))
    print(json.dumps(card, indent=2) if args.json else "\n".join(map(printable, _lines(card))))


def _lines(card: AuditCard) -> Iterator[str]:
    reason = f" ({card['reason']})" if card["reason"] else ""
    yield f"{card['verdict']}{reason}: {card['summary']}"
    yield from _flags("Over-assertions", card["over_assertions"])
    yield from _flags("Over-hedges", card["over_hedges"])
    yield ""
    yield f"Goal facts: {'; '.join(fact['meaning'] for fact in card['goal_facts']) or 'none'}"
    yield f"Calibrated statements: {card['calibrated_statements']:,}"
    yield ""
    yield card["note"]


def _flags(title: str, flags: list[FlaggedValue]) -> Iterator[str]:
    if flags:
        yield from ("", title)
    for flag in flags:
        yield f"  turn {flag['turn_index']}, {flag['kind']}: {' '.join(flag['value'].split())}"
        yield f'    "{" ".join(flag["sentence"].split())}"'
