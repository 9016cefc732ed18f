"""`calibsite alert`: lists alerts and acts on them."""

import sys
from argparse import ArgumentParser, Namespace

from django.utils import timezone

from calibsite.tables import print_table
from monitor.accounts.audit_log import COMMAND_LINE
from monitor.alerts import actions
from monitor.alerts.queries import WORST_FIRST, find_alerts
from monitor.models.alerts import Alert, State
from monitor.notifications.messages import one_line

ACTIONS = {
    "acknowledge": "stop the daily reminder and PagerDuty's escalation",
    "comment": "add a comment to the timeline",
    "silence": "mute its notifications until a given time",
    "unsilence": "end a silence now",
    "accept": "resolve a drift alert, and take the new gap as normal",
    "fixed": "resolve an inversion or budget warning, and judge only later claims",
}


def add_arguments(parser: ArgumentParser) -> None:
    commands = parser.add_subparsers(dest="action", required=True)
    listing = commands.add_parser("list", help="list alerts, worst first")
    listing.add_argument("--state", choices=[*State.values, "all"], default=State.OPEN.value)
    listing.add_argument("--agent")
    listing.add_argument("--agent-version", help="only the alerts that name this version")
    parsers = {name: commands.add_parser(name, help=summary) for name, summary in ACTIONS.items()}
    for each in parsers.values():
        each.add_argument("id", type=int)
    parsers["comment"].add_argument("text")
    parsers["silence"].add_argument("until", help="a time, or a duration such as 30m, 4h, 2d or 1w")
    parsers["fixed"].add_argument("--as-of", help="when the fix took effect; default: now")


def run(args: Namespace) -> None:
    if args.action == "list":
        _list(args)
        return
    alert = actions.find_alert(args.id)
    given = {name: getattr(args, name, None) or "" for name in ("text", "until", "as_of")}
    actions.perform(alert, args.action, COMMAND_LINE, timezone.now(), **given)
    print(f"Alert {alert.pk} updated.")


def _list(args: Namespace) -> None:
    found = find_alerts(
        state=None if args.state == "all" else args.state, agent=args.agent, version=args.agent_version
    )
    rows = [_format_row(alert) for alert in found.defer("evidence").order_by("state", WORST_FIRST, "-pk")]
    if rows:
        print_table(["id", "state", "severity", "kind", "agent / class", "summary"], rows)
    else:
        print("No alert matches.", file=sys.stderr)


def _format_row(alert: Alert) -> list[object]:
    state = alert.resolution or alert.state
    place = str(alert.segment) + ", retired" * alert.segment.retired
    return [alert.pk, state, alert.severity, alert.kind, *map(one_line, [place, alert.summary])]
