"""`calibsite beat`: runs the Celery scheduler, which wakes the workers every two seconds."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from celery.signals import after_task_publish

from calibsite import celery


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--alive-file", type=Path, help="touch this file each time it wakes the workers, for a health check"
    )


def run(args: Namespace) -> None:
    celery.require_broker()
    if args.alive_file:
        after_task_publish.connect(lambda **_: args.alive_file.touch(), weak=False)
    celery.app.Beat(loglevel="WARNING").run()
