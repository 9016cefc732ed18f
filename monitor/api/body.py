"""Reads a request's JSON, and refuses a body that exceeds a limit before it uses much memory."""

import gzip
import io
import json
import re
import threading
import zlib
from contextlib import AbstractContextManager, nullcontext
from typing import Any, TypeVar

import numpy as np
from django.http import HttpRequest
from pydantic import BaseModel, ValidationError
from rest_framework.request import Request

from monitor.core import limits
from monitor.core.errors import BadInput, Rejected, TooLarge
from monitor.core.values import parse_rows, problems_in

S = TypeVar("S", bound=BaseModel)

SPACE = re.compile(r"[ \t\r\n]*")
NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{},'))
# Parsed, a body can take thirty times its size.
LARGE_BODY_BYTES = limits.MEGABYTE // 2

_large_body_lock = threading.Lock()


def limit_large_bodies(request: HttpRequest) -> AbstractContextManager[object]:
    """Return a lock to hold while handling the request, if its body is large. One at a time bounds memory."""
    return _large_body_lock if _is_large(request) else nullcontext()


def read_batch(request: Request, schema: type[S]) -> list[S]:
    """Parse and validate a body of one object, an array of them, or one object a line."""
    documents = _read_documents(request)
    rows = documents[0] if len(documents) == 1 and isinstance(documents[0], list) else documents
    if len(rows) > limits.BATCH_ROWS:
        raise _too_many_rows()
    return parse_rows(schema, rows)


def read_object(request: Request, max_depth: int = limits.JSON_DEPTH) -> dict[str, Any]:
    match _read_documents(request, max_depth):
        case [dict(document)]:
            return document
    raise BadInput("The body must be one JSON object.")


def read_one(request: Request, schema: type[S], *, may_be_empty: bool = False) -> S:
    try:
        is_empty = may_be_empty and not _content_length(request._request)
        return schema.model_validate({} if is_empty else read_object(request))
    except ValidationError as error:
        raise Rejected(problems_in(error, schema, None)) from None


def _read_documents(request: Request, max_depth: int = limits.JSON_DEPTH) -> list[Any]:
    """Parse the JSON documents in the body. Content-Type is ignored, since `curl -d` always says "form"."""
    raw = read_bytes(request)
    _check_structure(raw, max_depth)
    try:
        return _decode(raw.decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        hint = " If it is gzipped, send `Content-Encoding: gzip`." if raw.startswith(b"\x1f\x8b") else ""
        raise BadInput(f"The body is not UTF-8, at byte {error.start}.{hint}") from None
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}"
        raise BadInput(f"The body is not valid JSON: {error.msg.removesuffix(' at')} at {place}.") from None
    except ValueError:
        raise BadInput("The body holds a number with thousands of digits.") from None


def _decode(text: str) -> list[Any]:
    decoder, position = json.JSONDecoder(object_hook=_check_field_count), 0
    documents: list[Any] = []
    while (space := SPACE.match(text, position)) and space.end() < len(text):
        if len(documents) == limits.BATCH_ROWS:
            raise _too_many_rows()
        document, position = decoder.raw_decode(text, space.end())
        documents.append(document)
    if not documents:
        raise BadInput("The body is empty. Send JSON.")
    return documents


def _check_field_count(fields: dict[str, Any]) -> dict[str, Any]:
    """Refuse an object with too many fields, since validation would build an error for each."""
    if len(fields) > limits.JSON_FIELDS:
        raise BadInput(f"An object in the body exceeds the limit of {limits.JSON_FIELDS:,} fields.")
    return fields


def read_bytes(request: Request) -> bytes:
    too_large = f"exceeds the limit of {limits.BODY_BYTES // limits.MEGABYTE} MB. Send smaller batches."
    if _content_length(request._request) > limits.BODY_BYTES:
        raise TooLarge(f"The body {too_large}")
    # Django's `body` would keep a copy on the request, which outlives the response.
    raw = request._request.read()
    encoding = _content_encoding(request._request)
    if encoding == "identity":
        return raw
    if encoding != "gzip":
        raise BadInput(f"The Content-Encoding {encoding[:40]!r} is not supported. Use gzip, or none.")
    unpacked = _gunzip(raw, limits.BODY_BYTES + 1)
    if len(unpacked) > limits.BODY_BYTES:
        raise TooLarge(f"Unzipped, the body {too_large}")
    return unpacked


def _is_large(request: HttpRequest) -> bool:
    if _content_length(request) > LARGE_BODY_BYTES:
        return True
    if _content_encoding(request) != "gzip":
        return False
    try:
        return len(_gunzip(request.body, LARGE_BODY_BYTES + 1)) > LARGE_BODY_BYTES
    except BadInput:  # reported later, when the body is read
        return False


def _content_length(request: HttpRequest) -> int:
    """Return the body's size. Django reads no further, and the server sets it for a chunked body."""
    stated = request.META.get("CONTENT_LENGTH", "")
    return int(stated) if stated.isdecimal() else 0


def _content_encoding(request: HttpRequest) -> str:
    return str(request.META.get("HTTP_CONTENT_ENCODING", "identity")).strip().lower()


def _gunzip(raw: bytes, max_bytes: int) -> bytes:
    try:
        with gzip.GzipFile(fileobj=io.BytesIO(raw)) as packed:
            return packed.read(max_bytes)
    except (OSError, EOFError, zlib.error) as error:
        raise BadInput(f"The body is not valid gzip: {error}.") from None


def _check_structure(raw: bytes, max_depth: int) -> None:
    """Check the depth and the number of values from the punctuation outside strings, without parsing."""
    unescaped = raw.replace(b"\\\\", b"").replace(b'\\"', b"") if b"\\" in raw else raw
    punctuation = unescaped.translate(None, NOT_STRUCTURE)
    openings = punctuation.count(b"[") + punctuation.count(b"{")
    if openings <= max_depth and len(punctuation) <= limits.JSON_VALUES:
        return
    in_string, depth, values = np.False_, 0, 0
    # A part at a time, since the arrays take several times its size.
    for start in range(0, len(punctuation), limits.MEGABYTE):
        marks = np.frombuffer(punctuation, np.uint8)[start : start + limits.MEGABYTE]
        quoted = np.logical_xor.accumulate(marks == ord('"')) ^ in_string
        in_string, marks = quoted[-1], marks[~quoted]
        opens = (marks == ord("[")) | (marks == ord("{"))
        closes = (marks == ord("]")) | (marks == ord("}"))
        steps = (opens.view(np.int8) - closes.view(np.int8))[opens | closes]
        if depth + steps.cumsum().max(initial=0) > max_depth:
            raise BadInput(f"The body is nested deeper than the limit of {max_depth} levels.")
        depth += int(steps.sum())
        values += int(np.count_nonzero(opens | (marks == ord(","))))
        if values > limits.JSON_VALUES:
            raise TooLarge(
                f"The body exceeds the limit of {limits.JSON_VALUES:,} values. Send smaller batches."
            )


def _too_many_rows() -> TooLarge:
    return TooLarge(f"The batch exceeds the limit of {limits.BATCH_ROWS:,} rows. Send smaller batches.")
