"""Runs every benchmark, or those named. Exits 1 if any misses a target."""

import pkgutil
import subprocess
import sys

import benchmarks


def main() -> int:
    found = [module.name for module in pkgutil.iter_modules(benchmarks.__path__) if module.name[0] != "_"]
    missed = []
    for name in sys.argv[1:] or found:
        print(f"\n== {name}", flush=True)
        # A process each, so that none inherits another's memory or warm caches.
        if subprocess.run([sys.executable, "-m", f"benchmarks.{name}"]).returncode:
            missed.append(name)
    print(f"\nMissed a target: {', '.join(missed)}" if missed else "\nEvery target was met.")
    return bool(missed)


sys.exit(main())
