"""Parses a transcript into turns, from any of the shapes that voice platforms send."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from monitor.core.errors import BadInput
from monitor.wording.masking import mask


class Speaker(StrEnum):
    AGENT = "agent"
    PERSON = "person"
    # System prompts and tool results: input to the agent that is not spoken.
    CONTEXT = "context"
    # The platform could not tell who spoke.
    UNKNOWN = "unknown"


@dataclass(frozen=True, slots=True)
class Turn:
    speaker: Speaker
    text: str
    # One result can hold several attempts. What was said in one was not heard in the next.
    attempt: int = 0


# "Caller" is left out on purpose: it is the agent on an outbound call, and the person on an inbound one.
_LABELS = {
    Speaker.AGENT: ("agent", "bot", "assistant", "ai", "model"),
    Speaker.PERSON: ("user", "callee", "customer", "human", "person", "recipient", "patient", "client"),
    Speaker.CONTEXT: ("system", "developer", "tool", "function"),
    Speaker.UNKNOWN: ("unknown",),
}
_SPEAKERS = {label: speaker for speaker, labels in _LABELS.items() for label in labels}

_WRAPPERS = ("result", "structuredContent", "data", "outcome")
_TRANSCRIPT_FIELDS = ("transcript", "transcript_turns", "messages", "turns")
_SPEAKER_FIELDS = ("speaker", "role")
_TEXT_FIELDS = ("text", "content", "message")

_CLOCK = r"\d{1,3}:\d\d(?::\d\d)?(?:[.,]\d{1,6})?"
_LABEL = r"[^\W\d_][\w.-]{0,30}(?: [\w#()-]{1,20}){0,2}"
_SPEAKER_LABEL = re.compile(
    rf"(?:[\[(]{_CLOCK}[\])]|^(?=\d\d:){_CLOCK}(?= {{1,8}}[A-Z]))(?P<stamped>[^:\n\[]{{1,40}}):(?!\d\d\b)"
    rf"|^[^\S\n]{{0,16}}(?P<leading>{_LABEL})[^\S\n]?:(?!\d\d\b|//)"
    r"|(?<=\s)(?P<inline>BOT|USER|AGENT|ASSISTANT|CALLEE|CUSTOMER|UNKNOWN):"
    r"|(?<=[.?!] )(?P<sentence>Bot|User|Agent|Assistant|Callee|Customer|[A-Z][A-Z_\d]{3,20}):",
    re.MULTILINE,
)


def read_turns(call: object) -> list[Turn]:
    """Parse a platform's whole result, a list of turns, or one string with speakers' labels."""
    attempts = _attempts(call) if isinstance(call, Mapping) else [call]
    turns: list[Turn] = []
    for attempt, transcript in enumerate(attempts):
        for label, text in _labelled_texts(transcript, len(turns)):
            turns.append(Turn(_parse_speaker(label, len(turns)), text.strip(), attempt))
    return turns


def completion_confidence(call: object) -> object:
    """Return the platform's confidence that the call did its job, not validated, or None if it gave none."""
    for layer in nested_objects(call):
        if (confidence := layer.get("completion_confidence")) is not None:
            return confidence.get("score") if isinstance(confidence, Mapping) else confidence
    return None


def nested_objects(call: object, depth: int = 4) -> Iterator[Mapping[str, Any]]:
    """Yield a result and the objects nested in it under wrapper keys such as `data`."""
    if isinstance(call, Mapping) and depth:
        yield call
        for wrapper in _WRAPPERS:
            yield from nested_objects(call.get(wrapper), depth - 1)


def _attempts(call: Mapping[str, Any]) -> list[object]:
    """Return the transcript of each attempt in a platform's result."""
    found: list[list[object]] = []
    for layer in nested_objects(call):
        found += [[layer[name]] for name in _TRANSCRIPT_FIELDS if name in layer]
        if "recipients" in layer:
            attempts = [
                each
                for one in _list_of_objects(layer, "recipients")
                for each in _list_of_objects(one, "attempts")
            ]
            found.append([attempt.get("transcript_turns") for attempt in attempts])
    if not found:
        raise BadInput(
            "No transcript was found. Expected `transcript`, `result.transcript`, `messages` or "
            "`recipients[].attempts[].transcript_turns`."
        )
    return next((transcripts for transcripts in found if any(transcripts)), found[0])


def _list_of_objects(parent: Mapping[str, Any], name: str) -> list[Mapping[str, Any]]:
    items = parent.get(name) or []
    if not isinstance(items, list) or not all(isinstance(item, Mapping) for item in items):
        raise BadInput(f"`{name}` must be a list of objects.")
    return items


def _labelled_texts(transcript: object, first_index: int) -> Iterator[tuple[object, str]]:
    if isinstance(transcript, str):
        yield from _split_at_labels(transcript)
    elif isinstance(transcript, list):
        for index, item in enumerate(transcript, first_index):
            yield from _split_at_labels(item) if isinstance(item, str) else [_parse_message(item, index)]
    elif transcript is not None:
        raise BadInput(
            "A transcript must be a list of turns, or text with a label such as `BOT:` on each turn."
        )


def _parse_message(item: object, index: int) -> tuple[object, str]:
    if not isinstance(item, Mapping):
        raise BadInput(f"Turn {index} must be an object with `speaker` and `text`, or `role` and `content`.")
    label = next((item[name] for name in _SPEAKER_FIELDS if item.get(name) is not None), None)
    if label is None:
        raise BadInput(f"Turn {index} has no `speaker` or `role`.")
    if not any(name in item for name in (*_TEXT_FIELDS, "tool_calls", "function_call")):
        raise BadInput(f"Turn {index} has no `text` or `content`.")
    content = next((item[name] for name in _TEXT_FIELDS if item.get(name) is not None), "")
    # Chat APIs send content as a list of parts, of which only some are text.
    parts = content if isinstance(content, list) else [content]
    texts = [
        part.get("text") or part.get("transcript") or "" if _is_content_part(part) else part for part in parts
    ]
    if not all(isinstance(text, str) for text in texts):
        raise BadInput(f"The text of turn {index} must be a string.")
    return label, " ".join(texts)


def _is_content_part(part: object) -> bool:
    return isinstance(part, Mapping) and ("type" in part or "text" in part)


def _split_at_labels(transcript: str) -> Iterator[tuple[str, str]]:
    """Split a text transcript at its speakers' labels, and yield (label, text)."""
    transcript = re.sub(r"\r\n?", "\n", transcript)
    marks = list(_SPEAKER_LABEL.finditer(transcript))
    if any(mark["stamped"] for mark in marks):
        # Where turns have time stamps, a line that starts "Note:" continues the previous turn.
        marks = [mark for mark in marks if _starts_a_stamped_turn(mark)]
    if unlabelled := transcript[: marks[0].start() if marks else None].strip():
        raise BadInput(
            f"The transcript starts with text that has no speaker: {_masked_excerpt(unlabelled)}. "
            "Start each turn with a label such as `BOT:` or `USER:`."
        )
    ends = [*(mark.start() for mark in marks[1:]), len(transcript)]
    for mark, end in zip(marks, ends, strict=False):
        yield mark[mark.lastgroup or 0], transcript[mark.end() : end]


def _starts_a_stamped_turn(mark: re.Match[str]) -> bool:
    label = mark[mark.lastgroup or 0]
    return bool(mark["stamped"] or label.lower() in _SPEAKERS or (mark["leading"] and label.isupper()))


def _parse_speaker(label: object, index: int) -> Speaker:
    if speaker := _SPEAKERS.get(str(label).strip().lower()):
        return speaker
    raise BadInput(
        f"Turn {index} has the unknown speaker {_masked_excerpt(str(label).strip())}. "
        f"The agent's label is {_list_labels(Speaker.AGENT)}; "
        f"the other person's is {_list_labels(Speaker.PERSON)}."
    )


def _list_labels(speaker: Speaker) -> str:
    *others, last = _LABELS[speaker]
    return f"{', '.join(others)} or {last}"


def _masked_excerpt(text: str) -> str:
    return repr(mask(text[:200])[:60])
