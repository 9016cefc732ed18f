"""`calibsite report`: reports on the claims in files, with no server and no database."""

import json
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from pathlib import Path

from calibsite.progress_bar import progress_bar
from ingest.files.intake import drop_copies, read_files, write_rejects
from ingest.files.options import add_file_arguments, options_from
from ingest.files.phrasing import list_names, printable
from ingest.files.source import open_sources
from ingest.offline.html_page import render_page
from ingest.offline.reports import build_reports, version_notes
from ingest.offline.terminal import format_reports, title
from monitor.core.errors import BadInput
from monitor.reporting.shape import Report
from monitor.stats.bins import parse_bins

FAILURES: dict[str, Callable[[Report], bool]] = {
    "inverted": lambda report: report["ordering"]["verdict"] == "inverted",
    "suspected": lambda report: report["ordering"]["verdict"] in ("suspected", "inverted"),
    "flat": lambda report: report["ordering"]["verdict"] == "flat",
    "overconfident": lambda report: report["level"]["verdict"] == "overconfident",
    "underconfident": lambda report: report["level"]["verdict"] == "underconfident",
    "insufficient": lambda report: report["level"]["verdict"] == "insufficient",
    "drift": lambda report: report["drift"]["verdict"] == "worse",
}


def add_arguments(parser: ArgumentParser) -> None:
    add_file_arguments(parser)
    parser.add_argument(
        "--bins", default="standard", metavar="B", help="standard, a count, q10 for equal counts, or edges"
    )
    parser.add_argument("--by-version", action="store_true", help="report each version of an agent apart")
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--json", action="store_true", help="print the reports as JSON")
    form.add_argument("--html", type=Path, metavar="OUT", help="write one self-contained page with diagrams")
    parser.add_argument(
        "--fail-on",
        action="append",
        default=[],
        choices=FAILURES,
        help="exit 1 if any agent or class has this verdict; may be repeated",
    )


def run(args: Namespace) -> int:
    options = options_from(args)
    parse_bins(args.bins)
    with open_sources(args.files) as sources, progress_bar() as progress:
        distinct, reading = drop_copies(sources)
        intake = read_files(list(distinct), options, progress=progress)
        reading += [line for reader in intake.readers for line in reader.summary.lines()]
        reading += write_rejects(intake)
        reading += version_notes(intake, args.by_version)
        reports = build_reports(intake.stage, args.bins, args.by_version)
    print("\n".join(reading), file=sys.stderr if args.json else sys.stdout)
    if args.json:
        print(json.dumps({"reports": reports}, indent=2, allow_nan=False))
    elif args.html:
        name = list_names([Path(source.label).name for source in distinct])
        _write_page(args.html, render_page(name, reports, reading), [source.path for source in sources])
    else:
        print(f"\n{format_reports(reports)}")
    return _exit_code(reports, args.fail_on)


def _write_page(path: Path, page: str, inputs: list[Path]) -> None:
    if path.resolve() in [each.resolve() for each in inputs]:
        raise BadInput(f"--html would overwrite {path}, which is being read. Name a new file.")
    try:
        path.write_text(page, encoding="utf-8")
    except OSError as error:
        raise BadInput(f"Cannot write {path}: {error.strerror}.") from error
    print(f"Wrote {path}")


def _exit_code(reports: list[Report], fail_on: list[str]) -> int:
    if fail_on and not any(report["counts"]["resolved"] for report in reports):
        raise BadInput("No claim has an outcome, so --fail-on has nothing to judge.")
    failed = {verdict: list(map(title, filter(FAILURES[verdict], reports))) for verdict in fail_on}
    for verdict, names in failed.items():
        if names:
            print(printable(f"Failed on {verdict}: {list_names(names)}"), file=sys.stderr)
    return int(any(failed.values()))
