"""`calibsite load`: stores the claims in files."""

from argparse import ArgumentParser, Namespace
from dataclasses import replace

from calibsite.progress_bar import progress_bar
from ingest.files.options import add_file_arguments, options_from
from ingest.files.source import open_sources
from ingest.loading.load import load_files
from monitor.accounts.audit_log import COMMAND_LINE


def add_arguments(parser: ArgumentParser) -> None:
    add_file_arguments(parser)
    parser.add_argument(
        "--allow-copy", action="store_true", help="load claims that are already there under another version"
    )


def run(args: Namespace) -> None:
    options = replace(options_from(args), allow_copy=args.allow_copy)
    with open_sources(args.files) as sources, progress_bar() as progress:
        loaded = load_files(sources, options, COMMAND_LINE, progress)
    print("\n".join(loaded.lines()))
