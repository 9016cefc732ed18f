"""`calibctl compare`, and the tables that it shares with the Action's job summary."""

import argparse
from collections.abc import Sequence
from typing import NamedTuple

from calibsite_client.cli.common import (
    NO,
    YES,
    Subcommands,
    add_command,
    add_json,
    complain,
    name,
    say,
    say_json,
    seconds,
)
from calibsite_client.clients import Client
from calibsite_client.comparison import PASSING, Comparison, FailOn
from calibsite_client.errors import CalibsiteError
from calibsite_client.wire import Json

# The server reads every claim of both sides.
TIMEOUT = 180.0
SHOWN_CASES = 10
MEASURES = {
    "hold_rate": "Hold rate",
    "brier": "Brier",
    "gap": "Gap",
    "auroc": "AUROC",
    "coverage": "Coverage",
}


class Table(NamedTuple):
    header: Sequence[str]
    rows: list[Sequence[str]]


def add_to(commands: Subcommands) -> None:
    compare = add_command(
        commands,
        "compare",
        _compare,
        "Ask whether a version is better or worse than another.",
        "Exits 1 when --fail-on fails it, 2 when the request failed, and otherwise 0.",
    )
    add = compare.add_argument
    add("--agent", type=name, help="needed unless the key is bound to one")
    add("--class", dest="class_name", metavar="CLASS", type=name, help="all classes if left out")
    add("--baseline", type=name, metavar="VERSION", help="the version to compare against")
    add("--candidate", type=name, metavar="VERSION", help="the version to judge")
    add("--candidate-agent", type=name, metavar="AGENT", help="judge this other agent against --agent")
    add(
        "--fail-on",
        action="append",
        default=[],
        choices=PASSING,
        help="exit 1 if the hold rate or Brier is clearly worse; or unless it is better or equivalent",
    )
    add("--margin", type=float, metavar="SHARE", help="the change that is still equivalent (default: 0.02)")
    add("--max-error", type=float, metavar="SHARE", help="the budget for coverage, if not the policy's")
    add("--timeout", type=seconds, default=TIMEOUT, metavar="SECONDS", help=f"default: {TIMEOUT:g}")
    add_json(compare)


def _compare(args: argparse.Namespace) -> int:
    with Client(agent=args.agent, timeout=args.timeout) as client:
        found = client.compare(
            args.baseline,
            args.candidate,
            class_name=args.class_name,
            candidate_agent=args.candidate_agent,
            margin=args.margin,
            max_error=args.max_error,
        )
    if args.json:
        say_json(found.details)
    else:
        show(found)
    if failed := [gate for gate in args.fail_on if not passes(found, gate)]:
        complain(f"Failed on {failed[0]}: the verdict is {found.verdict}.")
    return NO if failed else YES


def passes(found: Comparison, fail_on: FailOn) -> bool:
    """Return whether the gate passes. Raises if it fails only for want of any scored case."""
    if found.verdict in PASSING[fail_on] and not found.passes(fail_on):
        raise CalibsiteError(found.summary)
    return found.passes(fail_on)


def show(found: Comparison) -> None:
    """Print a comparison. No line starts with a user's text, which a CI runner could take for a command."""
    say(found.verdict, *(f"- {_one_line(line)}" for line in [found.summary, *found.notes]))
    for table in tables(found):
        rows = [list(map(_one_line, row)) for row in [table.header, *table.rows]]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        say("", *(f"| {'  '.join(map(str.ljust, row, widths))}".rstrip() for row in rows))


def tables(found: Comparison) -> list[Table]:
    """Return the measures, the classes, and the first cases that broke and that were fixed, if any."""
    details = found.details
    measures: list[Sequence[str]] = [
        (
            title,
            _side(key, details[key], "baseline"),
            _side(key, details[key], "candidate"),
            _change(key, details[key]),
        )
        for key, title in MEASURES.items()
        if details[key]["ci"]
    ]
    classes: list[Sequence[str]] = [
        (
            one["class"],
            f"{one['pairs']:,}" if one["paired"] else f"unpaired, n={one['hold_rate']['candidate_n']:,}",
            _change("hold_rate", one["hold_rate"]),
            _change("brier", one["brier"]),
            one["verdict"] if one["alpha"] else "too few to test",
        )
        for one in details["classes"]
    ]
    every = [
        Table(("Measure (95% interval)", "Baseline", "Candidate", "Change"), measures),
        Table(("Class", "Pairs", "Hold rate", "Brier", "Verdict"), classes),
        _cases("Broke", details["broke"], details["broken_cases"][:SHOWN_CASES]),
        _cases("Fixed", details["fixed"], details["fixed_cases"][:SHOWN_CASES]),
    ]
    return [table for table in every if table.rows]


def _cases(title: str, total: int, cases: list[Json]) -> Table:
    header = f"{title} ({len(cases)} of {total:,})", "Class", "Baseline", "Candidate"
    return Table(
        header,
        [(one["case"], one["class"], _claim(one["baseline"]), _claim(one["candidate"])) for one in cases],
    )


def _claim(claim: Json) -> str:
    outcome = {0: "failed", 1: "held"}.get(claim["outcome"], f"scored {claim['outcome']:.3g}")
    return f"{outcome} at {claim['confidence']:.4g}"


def _side(key: str, measure: Json, side: str) -> str:
    form = ".4f" if key in ("brier", "auroc") else ".1%"
    low, high = measure[f"{side}_ci"]
    return f"{measure[side]:{form}} ({low:{form}} to {high:{form}}, n={measure[f'{side}_n']:,})"


def _change(key: str, measure: Json) -> str:
    scale, form, unit = (1, "+.4f", "") if key in ("brier", "auroc") else (100, "+.1f", " points")
    value, low, high = (f"{number * scale:{form}}" for number in (measure["difference"], *measure["ci"]))
    return f"{value}{unit} ({low} to {high})"


def _one_line(text: str) -> str:
    return " ".join(text.split())
