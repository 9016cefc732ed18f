"""Opens a file as bytes that can be read more than once. Unpacks gzip and enforces the size limits."""

import gzip
import hashlib
import io
import re
import sys
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from monitor.core import limits
from monitor.core.errors import BadInput, TooLarge

STDIN = "-"
CHUNK_BYTES = limits.MEGABYTE
GZIP_MAGIC = b"\x1f\x8b"
# Below this size, unpacking is quick whatever the ratio.
RATIO_APPLIES_FROM = 64 * limits.MEGABYTE
KNOWN_SUFFIXES = re.compile(
    r"(?<=.)(\.(csv|tsv|tab|txt|log|json|jsonl|ndjson|xlsx|xlsm|parquet|eval))?(\.gz)?$", re.I
)


@dataclass(frozen=True)
class Source:
    label: str  # what messages call it
    path: Path

    @property
    def stem(self) -> str:
        """The name without folder or extension, which stays the same if the file is gzipped or converted."""
        return KNOWN_SUFFIXES.sub("", Path(self.label).name, count=1)

    @contextmanager
    def open(self) -> Iterator[io.BufferedReader | gzip.GzipFile]:
        try:
            with self.path.open("rb") as raw:
                yield gzip.GzipFile(fileobj=raw) if raw.peek(2).startswith(GZIP_MAGIC) else raw
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise BadInput(f"{self.label}: the gzip data is damaged or cut short ({error}).") from error

    def head(self, size: int) -> bytes:
        with self.open() as stream:
            return stream.read(size)

    def chunks(self) -> Iterator[bytes]:
        max_unpacked = max(RATIO_APPLIES_FROM, self.path.stat().st_size * limits.GZIP_RATIO)
        size = 0
        with self.open() as stream:
            while chunk := stream.read(CHUNK_BYTES):
                size += len(chunk)
                _check_size(self.label, size)
                if size > max_unpacked:
                    raise TooLarge(
                        f"{self.label} unpacks to more than {limits.GZIP_RATIO} times its size, "
                        "which is the limit. If it is real data, gunzip it first."
                    )
                yield chunk

    def digest(self) -> str:
        sha = hashlib.sha256()
        for chunk in self.chunks():
            sha.update(chunk)
        return sha.hexdigest()


@contextmanager
def open_sources(names: list[str]) -> Iterator[list[Source]]:
    """Open files by name. Pipes are copied to a temporary file, since every file is read more than once."""
    with ExitStack() as stack:
        yield [_open_source(name, stack) for name in names]


def _open_source(name: str, stack: ExitStack) -> Source:
    if name == STDIN:
        return _spool("stdin", sys.stdin.buffer, stack)
    path = Path(name)
    if path.is_dir():
        raise BadInput(f"{name} is a folder. Name the files in it, such as {path / '*.csv'}.")
    try:
        stream = path.open("rb")
    except OSError as error:
        raise BadInput(f"Cannot read {name}: {error.strerror}.") from error
    with stream:
        if not path.is_file():
            return _spool("stdin", stream, stack)
    _check_size(name, path.stat().st_size)
    return Source(name, path)


def _spool(label: str, stream: IO[bytes], stack: ExitStack) -> Source:
    path = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="calibsite-"))) / label
    with path.open("wb") as copy:
        while chunk := stream.read(CHUNK_BYTES):
            copy.write(chunk)
            _check_size(label, copy.tell())
    return Source(label, path)


def _check_size(label: str, size: int) -> None:
    if size > limits.FILE_BYTES:
        raise TooLarge(f"{label} is over the limit of {megabytes(limits.FILE_BYTES)} a file. Split it.")


def megabytes(size: int) -> str:
    return f"{size // limits.MEGABYTE:,} MB"
