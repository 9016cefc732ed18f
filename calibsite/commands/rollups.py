"""`calibsite rollups`: checks the stored sums against the claims, or builds them again."""

import sys
from argparse import ArgumentParser, Namespace

from django.utils import timezone

from ingest.files.phrasing import printable
from ingest.housekeeping import agents
from monitor.claims.rollup_repair import agrees_with_claims, rebuild
from monitor.models.ledger import Segment
from monitor.reporting import phrases


def add_arguments(parser: ArgumentParser) -> None:
    parser.epilog = (
        "Both read every claim. The server can go on running, and its figures stay right meanwhile."
    )
    actions = parser.add_subparsers(dest="action", required=True)
    for name, summary in [
        ("check", "compare the roll-ups with the claims, and exit 1 if any differ"),
        ("rebuild", "compute the roll-ups again from the claims"),
    ]:
        actions.add_parser(name, help=summary).add_argument("--agent", help="only this agent's")


def run(args: Namespace) -> int:
    segments = Segment.objects.classes().select_related("agent").order_by("pk")
    if args.agent is not None:
        segments = segments.filter(agent=agents.find_agent(args.agent))
    classes = list(segments)
    counted = phrases.count(len(classes), "class", "classes")
    if args.action == "rebuild":
        for each in classes:
            rebuild(each.pk, timezone.now())
        print(f"Rebuilt the roll-ups of {counted}.", file=sys.stderr)
        return 0
    wrong = [each for each in classes if not agrees_with_claims(each.pk)]
    for each in wrong:
        print(printable(f"The roll-ups of {each} differ from its claims."))
    ending = "Run `calibsite rollups rebuild`." if wrong else "All agree with their claims."
    print(f"Checked {counted}. {ending}", file=sys.stderr)
    return int(bool(wrong))
