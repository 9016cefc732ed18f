"""Keeps a copy of the unsent rows on disk, so that they outlive a process that is killed in an outage.

Each process appends to a file of its own, and holds a lock on it. The system releases that lock when the
process ends, however it ends, so a file that can be locked has no owner and may be taken over.
"""

import hashlib
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO
from uuid import uuid4

from calibsite_client.connection import Server
from calibsite_client.errors import CalibsiteError

if sys.platform == "win32":
    import msvcrt
else:
    import fcntl

# A file is rewritten once the rows in it that were sent take this many bytes more than those that were not.
SLACK_BYTES = 1024 * 1024

# A route, and a row as JSON on one line.
Entry = tuple[str, bytes]


class Spool:
    """One process's file in a spool folder. It is not thread-safe, and its methods raise `OSError`."""

    def __init__(self, folder: str | os.PathLike[str], server: Server) -> None:
        self.folder = Path(folder).absolute()
        try:
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise CalibsiteError(
                f"The spool folder {self.folder} cannot be made: {error.strerror}."
            ) from None
        # Only the same key may resend a row: a scorer's would make self-reported outcomes independent.
        self._prefix = hashlib.sha256(f"{server.url} {server.key}".encode()).hexdigest()[:16]
        self._file: BinaryIO | None = None

    def append(self, entries: Iterable[Entry]) -> None:
        # Each line starts with its break, so that one which a full disk cut short cannot spoil the next.
        lines = b"".join(b"\n%s %s" % (route.encode(), row) for route, row in entries)
        if lines:
            self._file = self._file or self._create()
            if self._file.write(lines) != len(lines):
                raise OSError("The disk is full.")

    def shrink(self, unsent: Iterable[Entry], unsent_bytes: int) -> None:
        """Forget the rows that were sent, if that is worth a new file. `unsent` is read only then."""
        old = self._file
        if old and (not unsent_bytes or old.tell() > 2 * unsent_bytes + SLACK_BYTES):
            self._file = None
            with old:
                self.append(unsent)
            Path(old.name).unlink(missing_ok=True)

    def abandoned(self, has_room: Callable[[int], bool]) -> Iterator[list[Entry]]:
        """Yield the rows of each file with no owner, if its size has room. It goes once they are appended."""
        for path in sorted(self.folder.glob(f"{self._prefix}-*.rows")):
            with suppress(FileNotFoundError):
                # An empty file is new, and its owner is about to lock it.
                if (size := path.stat().st_size) and has_room(size):
                    with path.open("rb") as file:
                        if not _lock(file):
                            continue
                        lines = (line.partition(b" ") for line in file.read().split(b"\n") if line)
                        yield [(route.decode(errors="replace"), row) for route, _, row in lines]
                    path.unlink()

    def release(self) -> None:
        """Leave the file for another process. After a fork, the parent keeps its lock."""
        if self._file:
            self._file.close()
            self._file = None

    def _create(self) -> BinaryIO:
        path = self.folder / f"{self._prefix}-{uuid4().hex}.rows"
        path.touch(mode=0o600)
        file = path.open("ab", buffering=0)
        _lock(file)
        return file


def _lock(file: BinaryIO) -> bool:
    try:
        if sys.platform == "win32":
            msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
        else:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):
        return False
    return True
