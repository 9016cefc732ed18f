"""`calibsite worker`: runs the background jobs as a Celery worker."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from celery.signals import task_postrun

from calibsite import celery
from calibsite.tuning import let_requests_go_first, tune_process


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--alive-file", type=Path, help="touch this file after each task, for a health check")


def run(args: Namespace) -> int:
    celery.require_broker()
    tune_process()
    let_requests_go_first()
    if args.alive_file:
        task_postrun.connect(lambda **_: args.alive_file.touch(), weak=False)
    celery.wake_workers_on_writes()
    worker = celery.app.Worker(
        loglevel="WARNING", without_mingle=True, without_gossip=True, without_heartbeat=True
    )
    worker.start()
    return int(worker.exitcode or 0)
