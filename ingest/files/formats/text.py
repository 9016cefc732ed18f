"""Decodes a file as text, and reads it with a limit on the length of a line."""

import codecs
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, pairwise

import charset_normalizer

from ingest.files.source import Source, megabytes
from monitor.core import limits
from monitor.core.errors import BadInput, TooLarge

HEAD_CHARS = 64 * 1024
FIRST_BLOCK_CHARS = 16 * 1024
BLOCK_CHARS = limits.MEGABYTE
# The encodings that need no flag, and which to prefer where several fit. Left to choose among all
# code pages, the library takes a few Western accents for another script, and UTF-8's € for Windows-1252.
ENCODING_RANKS = {"utf_8": 0, "cp1252": 1, "utf_16": 2, "utf_16_le": 2, "utf_16_be": 2, "utf_32": 2}
# Four ASCII bytes, at a multiple of four, end a character in each of those encodings.
UP_TO_CHARACTER_END = re.compile(rb"(?:.{4})*?(?:[\x00-\x7f]{4}|.{0,3}\Z)", re.DOTALL)
ENCODING_ADVICE = "Save it as UTF-8, or name its encoding with --encoding."


@dataclass(frozen=True)
class Text:
    source: Source
    encoding: str

    @property
    def notes(self) -> list[str]:
        """What the summary says about an encoding other than UTF-8."""
        if self.encoding.startswith("utf-8"):
            return []
        return [f"The text was read as {self.encoding}. If names look garbled, choose with --encoding."]

    @contextmanager
    def open(self, newline: str | None = None) -> Iterator[io.TextIOWrapper]:
        with self.source.open() as stream:
            try:
                yield io.TextIOWrapper(stream, self.encoding, newline=newline)
            except UnicodeError as error:
                raise BadInput(
                    f"{self.source.label} is not valid {self.encoding}. {ENCODING_ADVICE}"
                ) from error

    def head(self) -> str:
        with self.open() as stream:
            return stream.read(HEAD_CHARS).removeprefix("\ufeff")

    def blocks(self, verbatim: bool = False) -> Iterator[str]:
        """Yield runs of whole lines, each ending in a plain line feed unless `verbatim`.

        The first is small, since it is read several times to find the header. A line that is over the limit
        is cut just past it.
        """
        with self.open(newline="" if verbatim else None) as stream:
            size = FIRST_BLOCK_CHARS
            while block := stream.read(size):
                yield block + stream.readline(limits.LINE_BYTES + 1)
                size = BLOCK_CHARS

    def lines(self) -> Iterator[str]:
        for number, line in enumerate(chain.from_iterable(map(io.StringIO, self.blocks())), start=1):
            if len(line) > limits.LINE_BYTES:
                raise line_too_long_error(self.source, number)
            # Files joined with `cat` have a byte-order mark in the middle.
            yield line.removeprefix("\ufeff")


def line_too_long_error(source: Source, line: int) -> TooLarge:
    return TooLarge(
        f"{source.label}, line {line}: the row is over the limit of {megabytes(limits.LINE_BYTES)}. "
        "Look there for a quote or bracket that is never closed."
    )


def open_text(source: Source, encoding: str | None) -> Text:
    encoding = encoding or _detect_encoding(source)
    try:
        io.TextIOWrapper(io.BytesIO(), encoding)
    except LookupError as error:
        raise BadInput(f"--encoding {encoding} is unknown. Try utf-8, cp1252 or shift_jis.") from error
    return Text(source, codecs.lookup(encoding).name)


def _detect_encoding(source: Source) -> str:
    # The whole sample must decode, but only its start is scored, since a cell may hold any symbols.
    # UTF-16 that is read a byte at a time scores about 4, and real text stays well under 3.
    matches = charset_normalizer.from_bytes(
        _sample(source),
        cp_isolation=list(ENCODING_RANKS),
        steps=1,
        chunk_size=64,
        threshold=3,
        preemptive_behaviour=False,
        enable_fallback=False,
    )
    if not matches:
        raise BadInput(f"{source.label} is not text in UTF-8, UTF-16 or Windows-1252. {ENCODING_ADVICE}")
    return min(
        (name for match in matches for name in match.could_be_from_charset), key=ENCODING_RANKS.__getitem__
    )


def _sample(source: Source) -> bytes:
    """Return the file's first chunk, and the first that is not plain ASCII, since an accent may come late."""
    sample = b""
    for chunk, following in pairwise(chain(source.chunks(), [b""])):
        if not sample or (sample.isascii() and not chunk.isascii()):
            sample += chunk + next(UP_TO_CHARACTER_END.finditer(following))[0]
    return sample
