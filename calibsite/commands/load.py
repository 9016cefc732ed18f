"""`calibsite load`: stores the claims in files."""

import sys
from argparse import ArgumentParser, Namespace
from dataclasses import replace

from calibsite.progress_bar import progress_bar
from ingest.files.options import add_file_arguments, options_from
from ingest.files.source import open_sources
from ingest.loading.choices import with_remembered
from ingest.loading.load import Plan, plan_load, store
from monitor.accounts.audit_log import COMMAND_LINE
from monitor.core.errors import BadInput


def add_arguments(parser: ArgumentParser) -> None:
    add_file_arguments(parser)
    parser.add_argument(
        "--allow-copy",
        action="store_true",
        help="load rows that look like stored claims, or another version's",
    )
    parser.add_argument("--dry-run", action="store_true", help="say what would be stored, and store nothing")


def run(args: Namespace) -> None:
    with open_sources(args.files) as sources:
        options, notes = with_remembered(sources, replace(options_from(args), allow_copy=args.allow_copy))
        sys.stderr.writelines(f"{note}\n" for note in notes)
        with progress_bar() as progress:
            plan = plan_load(sources, options, progress)
        if args.dry_run:
            print("\n".join([*plan.lines(), "Nothing was stored, since this is a dry run."]))
            return
        _confirm(plan)
        with progress_bar() as progress:
            loaded = store(plan, COMMAND_LINE, progress)
    print("\n".join(loaded.lines()))


def _confirm(plan: Plan) -> None:
    """Ask before rows are doubled. A script cannot answer, so it is warned and goes on."""
    is_terminal = sys.stdin.isatty() and sys.stderr.isatty()
    for review in plan.reviews:
        if is_terminal or review.warning:
            print(f"{review.file}: {review.counts}. {review.warning}".rstrip(), file=sys.stderr)
    if is_terminal and any(review.warning for review in plan.reviews):
        print("Load them anyway? Type yes to confirm: ", end="", file=sys.stderr, flush=True)
        if sys.stdin.readline().strip().lower() != "yes":
            raise BadInput("Nothing was stored.")
