"""`calibsite channel`: adds, lists, tests and removes the channels that alerts go to."""

import sys
from argparse import ArgumentParser, Namespace

from django.conf import settings
from django.utils import timezone

from calibsite.tables import print_table
from monitor.accounts.audit_log import COMMAND_LINE
from monitor.models.alerts import Severity
from monitor.models.channels import Channel, ChannelKind, DeliveryState, Topic
from monitor.models.projects import project_flag
from monitor.models.visibility import visible
from monitor.notifications import agent_filter, channels
from monitor.notifications.messages import one_line
from monitor.notifications.transports.email import NOT_CONFIGURED


def add_arguments(parser: ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)
    add = actions.add_parser("add", help="add a channel")
    add.add_argument("kind", choices=ChannelKind.values)
    add.add_argument("target", help="a URL, email addresses joined by commas, or a PagerDuty integration key")
    add.add_argument("--name", default="", help="what to call it on pages")
    add.add_argument(
        "--agent",
        action="append",
        default=[],
        help="only this agent, or a pattern such as 'billing/*'; repeat for more",
    )
    add.add_argument(
        "--min-severity", choices=Severity.values, default="", help="default: warning; critical for pagerduty"
    )
    add.add_argument(
        "--kinds",
        default=",".join(channels.DEFAULT_TOPICS),
        help=f"from {', '.join(Topic.values)}; default: all but weekly",
    )
    add.add_argument("--url", default="", help="PagerDuty's events URL, for accounts outside its US region")
    add.set_defaults(handler=_add)
    actions.add_parser("list", help="list channels and their health").set_defaults(handler=_list)
    for name, handler, summary in [
        ("test", _test, "send a test message and print the response; exit 1 if it fails"),
        ("remove", _remove, "remove a channel"),
    ]:
        action = actions.add_parser(name, help=summary)
        action.add_argument("id", type=int)
        action.set_defaults(handler=handler)


def run(args: Namespace) -> int | None:
    status: int | None = args.handler(args)
    return status


def _add(args: Namespace) -> None:
    topics = args.kinds.replace(",", " ").split()
    options = channels.Options(args.name, "\n".join(args.agent), topics, args.min_severity)
    channel = channels.add_channel(
        args.kind, args.target, options, COMMAND_LINE, timezone.now(), events_url=args.url
    )
    print(f"Added channel {channel.pk}: {one_line(channel.label)}")
    if channel.kind == ChannelKind.WEBHOOK:
        print(f"Signing secret, shown only once: {channel.secret}")
    _print_matches([channel])
    if _lacks_mail_server(channel):
        print(NOT_CONFIGURED, file=sys.stderr)
    print(f"Try it with `calibsite channel test {channel.pk}{project_flag()}`.", file=sys.stderr)


def _list(args: Namespace) -> None:
    if listed := list(visible(Channel.objects).order_by("pk")):
        print_table(
            ["id", "channel", "agent", "min severity", "kinds", "health"], list(map(_format_row, listed))
        )
        _print_matches(listed)
    else:
        print("There is no channel yet. See `calibsite channel add --help`.", file=sys.stderr)


def _format_row(channel: Channel) -> list[object]:
    filters = [
        ", ".join(channel.agent_patterns) or "all agents",
        channel.min_severity,
        ",".join(channel.topics),
    ]
    return [channel.pk, *map(one_line, [channel.label, *filters, _describe_health(channel)])]


def _print_matches(listed: list[Channel]) -> None:
    agents = agent_filter.watched_agents()
    for channel in listed:
        if channel.agent:
            found = agent_filter.matches(channel, agents)
            print(
                one_line(f"Channel {channel.pk} matches {found.summary} now. {found.warning}"),
                file=sys.stderr,
            )


def _describe_health(channel: Channel) -> str:
    if channel.broken_at:
        return f"broken: {channel.broken_reason}"
    if _lacks_mail_server(channel):
        return "email is not set up"
    return "failing" if channel.failures else "ok"


def _lacks_mail_server(channel: Channel) -> bool:
    return channel.kind == ChannelKind.EMAIL and not settings.EMAIL_CONFIGURED


def _test(args: Namespace) -> int:
    delivery = channels.send_test(channels.find_channel(args.id), COMMAND_LINE, timezone.now())
    print(f"{delivery.get_state_display()}: {delivery.answer}")
    return int(delivery.state != DeliveryState.SENT)


def _remove(args: Namespace) -> None:
    channels.remove_channel(channels.find_channel(args.id), COMMAND_LINE)
    print(f"Removed channel {args.id}.")
