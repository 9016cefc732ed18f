"""`calibsite compare`: judges a new file of claims against an old one, with no server and no database."""

import json
import sys
from argparse import ArgumentParser, Namespace
from contextlib import ExitStack, suppress
from pathlib import Path

from calibsite.progress_bar import progress_bar
from ingest.files.intake import write_rejects
from ingest.files.options import FILE_HELP, add_reading_arguments, options_from
from ingest.files.source import STDIN, open_sources
from ingest.offline.comparison_text import format_comparison
from ingest.offline.sides import MAX_ERROR, check_tolerances, read_side, read_with_cases
from monitor.core.errors import BadInput
from monitor.reporting.comparison import build_comparison
from monitor.stats.comparison import FAILING, MARGIN


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("old", metavar="OLD", help=f"the baseline: {FILE_HELP}")
    add("new", metavar="NEW", help="the candidate. Rows pair on a case_id column, or else on the id")
    add_reading_arguments(parser)
    add("--json", action="store_true", help="print the result as JSON")
    add(
        "--fail-on",
        action="append",
        default=[],
        choices=FAILING,
        help="exit 1 if the hold rate or Brier is clearly worse; or unless NEW is better or equivalent",
    )
    add("--margin", type=float, default=MARGIN, metavar="M", help=f"for equivalent (default: {MARGIN})")
    add(
        "--max-error",
        type=float,
        default=MAX_ERROR,
        metavar="E",
        help=f"the error budget for coverage (default: {MAX_ERROR})",
    )


def run(args: Namespace) -> int:
    options = options_from(args)
    check_tolerances(args.margin, args.max_error)
    if args.old == args.new == STDIN:
        raise BadInput("Only one of OLD and NEW can be read from stdin.")
    sides, reading = [], []
    with ExitStack() as stack:
        sources = stack.enter_context(open_sources([args.old, args.new]))
        progress = stack.enter_context(progress_bar())
        has_names = sources[0].label != sources[1].label
        for role, source in zip(("OLD", "NEW"), sources, strict=True):
            intake = read_with_cases(source, options, progress)
            reading += intake.readers[0].summary.lines()
            # The two files often have one name, in two folders.
            reading += write_rejects(intake, Path(f"{source.stem}.{role.lower()}.rejects.csv"))
            sides.append(read_side(source.label if has_names else role, intake.stage))
        report = build_comparison(sides[0], sides[1], args.max_error, args.margin)
    # A reader such as `head` may close the pipe, and the gate must still fail.
    with suppress(BrokenPipeError):
        print("\n".join(reading), file=sys.stderr if args.json else sys.stdout)
        print(
            json.dumps(report, indent=2, allow_nan=False) if args.json else f"\n{format_comparison(report)}"
        )
    failed = [gate for gate in args.fail_on if report["verdict"] in FAILING[gate]]
    if failed:
        print(f"Failed on {failed[0]}: the verdict is {report['verdict']}.", file=sys.stderr)
    elif args.fail_on and report["hold_rate"]["difference"] is None:
        raise BadInput("One side has no scored case, so --fail-on has nothing to judge.")
    return int(bool(failed))
