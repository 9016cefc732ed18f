"""Parses a JSON document of any size, one list item at a time, so that memory stays bounded."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import IO, Any, NamedTuple

from ingest.files.formats.text import line_too_long_error
from ingest.files.source import Source
from monitor.core import limits
from monitor.core.errors import BadInput, TooLarge

READ_CHARS = 256 * 1024
OPENING_MEMBERS = 40
# Whitespace, and the comments and code fences that edited or pasted files have between values.
FILLER = re.compile(r"(?>(?:[\s\ufeff]+|//[^\n]*|```\w*)*)")
DECODER = json.JSONDecoder(strict=False)

Path = tuple[str, ...]


class Part(NamedTuple):
    path: Path
    line: int
    value: Any
    is_list_item: bool


def too_deep_error(label: str, line: int) -> TooLarge:
    return TooLarge(f"{label}, line {line}: JSON is nested past the limit of {limits.JSON_DEPTH} levels.")


class JsonStream:
    def __init__(self, source: Source, stream: IO[str]) -> None:
        self._source = source
        self._stream = stream
        self._buffer = ""
        self._at = 0
        self.line = 1

    def values(self) -> Iterator[tuple[int, Any]]:
        """Yield each top-level value with its line."""
        while self.peek():
            yield self.line, self.value()
            self._take(",")

    def items(self) -> Iterator[tuple[str, int, Any]]:
        """Yield the items of every outermost list, each with the list's dotted path and its own line."""
        while self.peek():
            yield from ((".".join(path), line, item) for path, line, item, listed in self.walk() if listed)

    def walk(self, keyed: Path | None = None, path: Path = ()) -> Iterator[Part]:
        """Yield the parts of one value: list items, the members of the object at `keyed`, and all else."""
        if len(path) > limits.JSON_DEPTH:
            raise too_deep_error(self._source.label, self.line)
        if keyed is not None and path and path[:-1] == keyed:
            self.peek()
            yield Part(path, self.line, self.value(), False)
        elif self._take("["):
            for _ in self._members("]"):
                yield Part(path, self.line, self.value(), True)
        elif self._take("{"):
            for _ in self._members("}"):
                key = self.value()
                if not isinstance(key, str) or not self._take(":"):
                    raise self._invalid('Expecting a "key" and a colon')
                yield from self.walk(keyed, (*path, key))
        else:
            yield Part(path, self.line, self.value(), False)

    def opening(self, stop_at: str) -> dict[str, Any]:
        """Return the first members of the first object, up to a key, or to one that is large or damaged."""
        members: dict[str, Any] = {}
        with suppress(BadInput):
            self._take("[")
            for _ in islice(self._members("}"), OPENING_MEMBERS) if self._take("{") else ():
                members[key := str(self.value())] = None
                if key == stop_at or not self._take(":"):
                    break
                members[key] = self.value()
        return members

    def peek(self) -> str:
        """Skip whitespace and comments, and return the next character, or "" at the end."""
        while True:
            filler = FILLER.match(self._buffer, self._at)
            end = filler.end() if filler else self._at
            # Filler at the end of the buffer may go on in what is still unread.
            if end + len("```") < len(self._buffer) or not self._read_more():
                self._advance(end)
                return self._buffer[end : end + 1]

    def value(self) -> Any:
        self.peek()
        while True:
            try:
                value, end = DECODER.raw_decode(self._buffer, self._at)
            except RecursionError as error:
                raise too_deep_error(self._source.label, self.line) from error
            except json.JSONDecodeError as error:
                if not (self._may_be_cut_off(error) and self._read_more()):
                    self._advance(error.pos)
                    raise self._invalid(error.msg) from error
            except ValueError as error:
                raise self._invalid("a number is too long") from error
            else:
                if end + len("e+") < len(self._buffer) or not self._read_more():
                    self._advance(end)
                    return value

    def _may_be_cut_off(self, error: json.JSONDecodeError) -> bool:
        return error.msg.startswith("Unterminated") or error.pos > len(self._buffer) - len("\\ud83d\\ude00 ")

    def _members(self, closer: str) -> Iterator[None]:
        while not self._take(closer):
            yield
            if not self._take(",") and self.peek() != closer:
                raise self._invalid(f"Expecting ',' or '{closer}'")

    def _take(self, character: str) -> bool:
        found = self.peek() == character
        self._at += found
        return found

    def _advance(self, to: int) -> None:
        self.line += self._buffer.count("\n", self._at, to)
        self._at = to

    def _read_more(self) -> bool:
        unread = len(self._buffer) - self._at
        if unread > limits.LINE_BYTES:
            raise line_too_long_error(self._source, self.line)
        if more := self._stream.read(READ_CHARS):
            self._buffer, self._at = self._buffer[self._at :] + more, 0
        return bool(more)

    def _invalid(self, why: str) -> BadInput:
        return BadInput(f"{self._source.label}, line {self.line}: not valid JSON ({why}).")
