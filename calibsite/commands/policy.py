"""`calibsite policy`: shows and changes the policy of the site, an agent or a class."""

import json
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Mapping, Sequence
from typing import Any

from calibsite.tables import print_table
from ingest.files.phrasing import printable
from ingest.policies import change_policy, describe_new_name
from monitor.accounts.audit_log import COMMAND_LINE
from monitor.claims.policies import overrides_by_level
from monitor.claims.policy_history import describe_change, read_holds
from monitor.claims.policy_settings import SETTINGS, describe_policy, find_cautions, parse_setting
from monitor.core import limits
from monitor.core.errors import BadInput
from monitor.core.user_input import read_text
from monitor.core.values import shown
from monitor.decisions import overrides
from monitor.reporting.phrases import segment_name

SET_HELP = (
    "Other settings stay as they are. NAME= inherits again. A share is 0.05 or 5%. "
    f"words.WORD=0.9 sets one confidence word. The names are {', '.join(SETTINGS)}."
)


def add_arguments(parser: ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)
    show = actions.add_parser("show", help="print each value in force, and where it comes from")
    change = actions.add_parser("set", help="change some values", epilog=SET_HELP)
    change.add_argument("assignments", nargs="+", metavar="NAME=VALUE")
    for action in (show, change):
        action.add_argument("--agent", help="without it, the site's defaults")
        action.add_argument("--class", dest="class_name", metavar="CLASS", help="one of the agent's classes")
        action.add_argument("--json", action="store_true", help="print the values in force as JSON")


def run(args: Namespace) -> None:
    agent, class_name = _read_name(args.agent, "--agent"), _read_name(args.class_name, "--class")
    if class_name and not agent:
        raise BadInput("--class needs --agent.")
    lines = _set(agent, class_name, args.assignments) if args.action == "set" else []
    levels, in_force = overrides_by_level(agent, class_name), describe_policy(agent, class_name)
    if args.json:
        print(json.dumps(in_force, indent=2))
    elif lines:
        print(*map(printable, lines), sep="\n")
    else:
        settings = in_force["settings"].items()
        rows = [[name, _format_value(name, each["value"]), each["source"]] for name, each in settings]
        print_table(["name", "value", "from"], rows)
    for note in [*describe_new_name(agent, class_name), *find_cautions(levels.values())]:
        print(printable(note), file=sys.stderr)
    for hold in read_holds(agent or ""):
        if class_name is None or hold.covers(agent or "", class_name):
            subject, since = hold.segment or "Every agent", f"{hold.at:%Y-%m-%d %H:%M} UTC"
            print(printable(f"{subject} is on hold, by {hold.actor} since {since}."), file=sys.stderr)


def _read_name(text: str | None, flag: str) -> str | None:
    """Refuse a blank name, so that an unset shell variable cannot change the site's defaults."""
    name = text and read_text(text, flag, limits.NAME_CHARS)
    if name == "":
        raise BadInput(f"{flag} must not be blank.")
    return name


def _set(agent: str | None, class_name: str | None, assignments: Sequence[str]) -> list[str]:
    """Apply the assignments, and return the lines that say what changed."""
    with overrides.editing():
        own = list(overrides_by_level(agent, class_name).values())[-1]
        change = change_policy(agent, class_name, _parse_assignments(assignments, own), COMMAND_LINE)
    subject = segment_name(agent, class_name) if agent else "the site's defaults"
    if change is None:
        return [f"Nothing changed in {subject}."]
    return [
        f"Changed {subject}:",
        *(f"  {name}: {old} -> {new}" for name, old, new in describe_change(change)),
    ]


def _parse_assignments(assignments: Sequence[str], own: Mapping[str, Any]) -> dict[str, Any]:
    texts: dict[str, str] = {}
    for assignment in assignments:
        name, equals, text = (part.strip() for part in assignment.partition("="))
        if not equals:
            raise BadInput(f"{shown(assignment)} is not NAME=VALUE, such as max_error=5%.")
        if name in texts:
            raise BadInput(f"{shown(name)} is given twice.")
        texts[name] = text
    words = {name: texts.pop(name) for name in list(texts) if name.startswith("words.")}
    changes = {name: parse_setting(name, text) for name, text in texts.items()}
    if words:
        edits = {" ".join(name.removeprefix("words.").lower().split()): text for name, text in words.items()}
        merged = (changes.get("words", own.get("words")) or {}) | edits
        pairs = [f"{word} = {value}" for word, value in merged.items() if value != ""]
        changes["words"] = parse_setting("words", "\n".join(pairs))
    return changes


def _format_value(name: str, value: object) -> str:
    if name in ("words", "retain_text_days"):
        return SETTINGS[name].format(value)
    return str(value).lower()
