"""A small file system of its own, so that a test can fill a real disk."""

import errno
import os
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.support.shared import unavailable

# Only CI is asked to use sudo. Elsewhere, a user who may not mount skips the test.
AS_ROOT = ["sudo", "-n"] if os.environ.get("CI") and os.geteuid() else []


@contextmanager
def small_disk():
    """Gives its folder, or None if it cannot be mounted."""
    with tempfile.TemporaryDirectory(prefix="calibsite-disk-") as folder:
        mount = [*AS_ROOT, "mount", "-t", "tmpfs", "-o", "size=128m", "tmpfs", folder]
        if subprocess.run(mount, capture_output=True).returncode:
            yield None
            return
        try:
            yield Path(folder)
        finally:
            subprocess.run([*AS_ROOT, "umount", "--lazy", folder], check=True)


@contextmanager
def filled(disk):
    if disk is None:
        unavailable("a tmpfs cannot be mounted")
    with tempfile.TemporaryFile(dir=disk, buffering=0) as ballast:
        with pytest.raises(OSError, match=os.strerror(errno.ENOSPC)):
            ballast.writelines(iter(lambda: bytes(2**20), None))
        yield
