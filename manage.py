#!/usr/bin/env python
"""Runs Calibsite's commands, and Django's own, such as `shell`, `showmigrations` and `migrate --plan`."""

import os
import sys

from django.core.management import execute_from_command_line

from calibsite import cli


def run(argv: list[str]) -> int:
    match argv:
        case ["migrate", _, *_] | ["help", "migrate", *_]:  # only Django's `migrate` takes arguments
            return run_django(argv)
        case ["help", name, *_] if name in cli.COMMANDS:
            return cli.run([name, "--help"])
        case [name, *_] if name not in cli.COMMANDS and not name.startswith("-"):
            return run_django(argv)
    return cli.run(argv)


def run_django(argv: list[str]) -> int:
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "calibsite.settings")
    execute_from_command_line(["manage.py", *argv])
    return 0


if __name__ == "__main__":
    sys.exit(cli.main(runner=run))
