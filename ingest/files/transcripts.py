"""Reads a call's transcript or goal from a file, for `audit` and `craft`."""

import json
import re

from ingest.files.formats.text import open_text
from ingest.files.source import megabytes, open_sources
from monitor.core import limits
from monitor.core.errors import BadInput, TooLarge
from monitor.wording.goals import goal_text
from monitor.wording.transcripts import Turn, read_turns

# A text transcript may start with a bracket too: "[00:00:04] BOT:".
_JSON_START = re.compile(r'[{"]|\[\s*[\[{"\]]')
_SPACE = re.compile(r"\s*")


def read_transcript_file(name: str, encoding: str | None = None) -> list[Turn]:
    text = _read_text(name, encoding)
    try:
        return read_turns(_parse_json(text) if _JSON_START.match(text) else text)
    except BadInput as error:
        raise BadInput(f"{name}: {error}") from None


def read_goal_file(name: str, encoding: str | None = None) -> str:
    text = _read_text(name, encoding)
    try:
        return goal_text(text)
    except BadInput as error:
        raise BadInput(f"{name}: {error}") from None


def _read_text(name: str, encoding: str | None) -> str:
    with open_sources([name]) as (source,):
        # JSON takes more room than the speech in it, so a file may be as large as a request.
        if len(source.head(limits.BODY_BYTES + 1)) > limits.BODY_BYTES:
            raise TooLarge(
                f"{name} is over {megabytes(limits.BODY_BYTES)}. The limit for the text of a call and its "
                f"goal is {megabytes(limits.TRANSCRIPT_BYTES)}; audit one call at a time."
            )
        with open_text(source, encoding).open() as stream:
            text = stream.read()
    if "\x00" in text:
        raise BadInput(f"{name} is not text. Save it as plain text or JSON.")
    return text.removeprefix("\ufeff").strip()


def _parse_json(text: str) -> object:
    """Parse one JSON document, or several in a row as a list."""
    decoder, documents, position = json.JSONDecoder(), [], 0
    try:
        while (space := _SPACE.match(text, position)) and space.end() < len(text):
            document, position = decoder.raw_decode(text, space.end())
            documents.append(document)
    except RecursionError:
        raise BadInput("The JSON is nested too deeply.") from None
    except ValueError as error:
        raise BadInput(f"This is not valid JSON: {error}.") from None
    return documents[0] if len(documents) == 1 else documents
