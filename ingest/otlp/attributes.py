"""Finds a value among a span's attributes by a dotted path, which may go on into JSON."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue

# Langfuse writes each of these as JSON, even a string.
JSON_ENCODED = "langfuse.observation.metadata."
SEARCH_DEPTH = 6


class Attributes:
    def __init__(self, own: Iterable[KeyValue], inherited: Iterable[KeyValue] = ()) -> None:
        self._values = {each.key: each.value for layer in (inherited, own) for each in layer}

    def first(self, *paths: str) -> Any:
        """Return the first of these that has a value, or None."""
        return next((value for value in map(self._find, paths) if value not in (None, "")), None)

    def under(self, prefix: str) -> dict[str, Any]:
        """Return the attributes whose names start so, by the rest of their names."""
        names = [name for name in self._values if name.startswith(prefix)]
        return {name.removeprefix(prefix): self._read(name) for name in names}

    def paths_naming(self, word: str) -> list[str]:
        """Return the paths to single values whose last step holds this word, the shortest first."""
        found = [
            path for name in self._values for path in _search(name, self._read(name), word, SEARCH_DEPTH)
        ]
        return sorted(found, key=len)

    def obstacle_to(self, path: str) -> str | None:
        """Say why a path gives no value, if the attribute that it starts in is there but cannot be used."""
        for name in self._starts_of(path):
            if (value := self._read(name)) in (None, ""):
                return f"Its {name} is empty."
            if name != path and not _children(value):
                return f"Its {name} is not a JSON object, so {path} cannot be read. Was it cut short?"
        return None

    def _starts_of(self, path: str) -> list[str]:
        return [name for name in attribute_names(path) if name in self._values]

    def _find(self, path: str) -> Any:
        for name in self._starts_of(path):
            value = self._read(name)
            for step in path.removeprefix(name).split(".")[1:]:
                value = _children(value).get(step)
            if value is not None:
                return value
        return None

    def _read(self, name: str) -> Any:
        value = _plain(self._values[name])
        is_encoded = name.startswith(JSON_ENCODED) and isinstance(value, str) and value.startswith('"')
        return _parse_json(value) if is_encoded else value


def attribute_names(path: str) -> list[str]:
    """Return the attributes that a path could start in, the longest first: their own names have dots."""
    steps = path.split(".")
    return [".".join(steps[:length]) for length in range(len(steps), 0, -1)]


def _plain(value: AnyValue) -> Any:
    match value.WhichOneof("value"):
        case "array_value":
            return [_plain(each) for each in value.array_value.values]
        case "kvlist_value":
            return {each.key: _plain(each.value) for each in value.kvlist_value.values}
        case "string_value" | "bool_value" | "int_value" | "double_value" as kind:
            return getattr(value, kind)
    return None


def _parse_json(text: str) -> Any:
    with suppress(ValueError, RecursionError):
        # Models often put their JSON in a Markdown code fence.
        return json.loads(text.strip().strip("`").removeprefix("json"))
    return text


def _children(value: Any) -> dict[str, Any]:
    """Return the members of an object or a list by their steps, also if it is written as JSON."""
    value = _parse_json(value) if isinstance(value, str) else value
    if isinstance(value, list):
        return {str(place): each for place, each in enumerate(value)}
    return value if isinstance(value, dict) else {}


def _search(path: str, value: Any, word: str, depth: int) -> Iterator[str]:
    if depth and word in str(value).lower():
        for step, child in _children(value).items():
            yield from _search(f"{path}.{step}", child, word, depth - 1)
    if word in path.rpartition(".")[2].lower() and value is not None and not _children(value):
        yield path
