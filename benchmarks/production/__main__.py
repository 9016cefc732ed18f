"""Sampling and the live error budget, on seeded synthetic agents in a scratch database.

python -m benchmarks.production [--runs 100] [--only estimates|stops|false-alarms]
"""

import argparse
import os
import sys
import tempfile

import django
from django.core.management import call_command


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=100, help="agents in the main case of each part")
    parser.add_argument("--only", choices=["estimates", "stops", "false-alarms"])
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for name in [name for name in os.environ if name.startswith("CALIBSITE_")]:
            del os.environ[name]
        os.environ.update(DJANGO_SETTINGS_MODULE="calibsite.settings", CALIBSITE_DATA_DIR=folder)
        django.setup()
        call_command("migrate", verbosity=0)
        from benchmarks.production.figures import PARTS  # noqa: PLC0415 - models need Django set up

        missed = False
        for name in [args.only] if args.only else PARTS:
            for figure in PARTS[name](args.runs):
                verdict = f"  [{figure.target}: {'met' if figure.met else 'MISSED'}]" if figure.target else ""
                print(f"{figure.name}: {figure.value}{verdict}", flush=True)
                missed |= not figure.met
    return int(missed)


sys.exit(main())
