"""`calibsite rollups`: checks the stored sums against the claims, or builds them again."""

import sys
from argparse import ArgumentParser, Namespace

from ingest.files.phrasing import printable
from ingest.housekeeping import agents
from monitor.claims import freshness, rollups
from monitor.claims.rollup_check import agrees_with_claims
from monitor.db import storage
from monitor.models.ledger import Segment
from monitor.reporting import phrases
from django.utils import timezone


def add_arguments(parser: ArgumentParser) -> None:
    parser.epilog = "Both read every claim. The server can go on running, and its figures stay right meanwhile."
    actions = parser.add_subparsers(dest="action", required=True)
    for name, summary in [
        ("check", "compare the roll-ups with the claims, and exit 1 if any differ"),
        ("rebuild", "compute the roll-ups again from the claims"),
    ]:
        actions.add_parser(name, help=summary).add_argument("--agent", help="only this agent's")


def run(args: Namespace) -> int:
    segments = Segment.with_versions.select_related("agent").order_by("pk")
    if args.agent is not None:
        segments = segments.filter(agent=agents.find_agent(args.agent))
    classes = list(segments.classes().filter(pooled=None))
    if args.action == "rebuild":
        for each in classes:
            rollups.discard([each.pk])
            rollups.catch_up(each.pk)
        with storage.writing():
            freshness.mark_stale(segments.classes().values_list("pk", flat=True), timezone.now())
        print(f"Rebuilt the roll-ups of {_classes(len(classes))}.", file=sys.stderr)
        return 0
    wrong = [each for each in classes if not agrees_with_claims(each.pk)]
    for each in wrong:
        print(printable(f"The roll-ups of {each} differ from its claims."))
    ending = "Run `calibsite rollups rebuild`." if wrong else "All agree with their claims."
    print(f"Checked {_classes(len(classes))}. {ending}", file=sys.stderr)
    return int(bool(wrong))


def _classes(n: int) -> str:
    return f"{n:,} class" if n == 1 else f"{n:,} classes"
