#!/usr/bin/env python
"""The product's commands, and for developers Django's own, such as `makemigrations` and `check`."""

import os
import sys

from django.core.management import execute_from_command_line

from calibsite import cli

if __name__ == "__main__":
    command = sys.argv[1] if len(sys.argv) > 1 else "--help"
    if command in cli.COMMANDS or command.startswith("-"):
        sys.exit(cli.main())
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "calibsite.settings")
    execute_from_command_line()
