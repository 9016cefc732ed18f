"""Finds a text file's encoding, and reads it with a cap on the length of a line."""

import codecs
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import charset_normalizer

from ingest.files.source import Source, megabytes
from monitor.core import limits
from monitor.core.errors import BadInput, TooLarge

HEAD_BYTES = 64 * 1024
# UTF-32 first: its little-endian mark begins with UTF-16's.
MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
# What Excel writes on a Windows that is set to a language with another script.
OTHER_SCRIPTS = ["cp1251", "cp1253", "cp1255", "cp1256", "cp932", "gb18030", "cp949", "cp950"]
# On the detector's scale from 0 to 1 of how garbled a text looks.
ABOUT_AS_WELL = 0.12
WINDOWS_1252_FALLBACK = "calibsite-windows-1252"
HIGH_BYTES = re.compile(rb"[\x80-\xff]+")


@dataclass(frozen=True)
class Text:
    source: Source
    encoding: str
    guessed: str | None = None  # the encoding's name, where the bytes did not prove it
    rivals: str = ""  # the flags to choose from, where others fit about as well

    @contextmanager
    def open(self) -> Iterator[io.TextIOWrapper]:
        errors = WINDOWS_1252_FALLBACK if self.encoding == "utf-8-sig" else "strict"
        with self.source.open() as stream:
            try:
                yield io.TextIOWrapper(stream, self.encoding, errors, newline=None)
            except UnicodeError as error:
                raise BadInput(
                    f"{self.source.label} is not valid {self.encoding}. "
                    "Save it as UTF-8, or name its encoding with --encoding."
                ) from error

    def head(self) -> str:
        with self.open() as stream:
            return stream.read(HEAD_BYTES).removeprefix("\ufeff")

    def lines(self) -> Iterator[str]:
        with self.open() as stream:
            number = 0
            while line := stream.readline(limits.LINE_BYTES + 1):
                number += 1
                if len(line) > limits.LINE_BYTES:
                    raise too_long(self.source, number)
                # Files joined with `cat` have a byte-order mark in the middle.
                yield line.removeprefix("\ufeff")


def too_long(source: Source, line: int) -> TooLarge:
    return TooLarge(
        f"{source.label}, line {line}: the row is over the limit of {megabytes(limits.LINE_BYTES)}. "
        "Look there for a quote or bracket that is never closed."
    )


def as_text(source: Source, encoding: str | None) -> Text:
    if encoding:
        try:
            io.TextIOWrapper(io.BytesIO(), encoding)
        except LookupError as error:
            raise BadInput(f"--encoding {encoding} is unknown. Try utf-8, cp1252 or shift_jis.") from error
        return Text(source, encoding)
    if wide := _wide_encoding(source.head(HEAD_BYTES)):
        return Text(source, wide)
    sample = _first_not_utf8(source)
    if sample is None:
        return Text(source, "utf-8-sig")
    if fitting := _other_scripts(sample):
        rivals = [f"--encoding {each} ({_first_words(sample, each)})" for each in fitting]
        return Text(source, fitting[0], fitting[0], " or ".join(rivals) if len(rivals) > 1 else "")
    return Text(source, "utf-8-sig", guessed="Windows-1252")


def _wide_encoding(head: bytes) -> str | None:
    for mark, encoding in MARKS.items():
        if head.startswith(mark):
            return encoding
    even, odd = head[0::2].count(0), head[1::2].count(0)
    if max(even, odd) > len(head) / 4 and min(even, odd) < len(head) / 16:
        return "utf-16-le" if odd > even else "utf-16-be"
    return None


def _first_not_utf8(source: Source) -> bytes | None:
    """The lines around the first byte that is not UTF-8, if there is one."""
    decoder = codecs.getincrementaldecoder("utf-8")()
    try:
        for chunk in source.chunks():
            decoder.decode(chunk)
        decoder.decode(b"", final=True)
    except UnicodeDecodeError as error:
        start = error.object.rfind(b"\n", 0, error.start) + 1
        sample = error.object[start : error.start + HEAD_BYTES]
        return sample.rpartition(b"\n")[0] or sample
    return None


def _other_scripts(sample: bytes) -> list[str]:
    """Detectors misjudge a few Western accents, so one is asked only about whole words of high bytes."""
    runs = HIGH_BYTES.findall(sample)
    if sum(map(len, runs)) <= 2 * len(runs):
        return []
    readable = sample.decode("utf-8", "replace")
    if readable.count("\ufffd") * 4 < sum(not character.isascii() for character in readable):
        return []  # UTF-8 with a stray byte
    matches = list(charset_normalizer.from_bytes(sample, cp_isolation=OTHER_SCRIPTS))
    return [match.encoding for match in matches if match.chaos <= matches[0].chaos + ABOUT_AS_WELL]


def _first_words(sample: bytes, encoding: str) -> str:
    words = re.findall(r"[^\x00-\x7f]+", sample.decode(encoding, "replace"))
    return repr(" ".join(words)[:12])


def _read_as_windows_1252(error: UnicodeError) -> tuple[str, int]:
    """Going byte by byte also reads a UTF-8 log to which a Windows program has added rows."""
    if not isinstance(error, UnicodeDecodeError):
        raise error
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


codecs.register_error(WINDOWS_1252_FALLBACK, _read_as_windows_1252)
