"""Runs the command line as `python -m calibsite`."""

import sys

from calibsite.cli import main

sys.exit(main())
