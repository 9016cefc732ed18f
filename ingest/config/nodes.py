"""Walks a YAML document, and keeps each value's line for errors.

Every scalar is read as text, so that `no`, `1.10` and `007` can be names. Each setting parses its own.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path

import yaml

from monitor.core import limits
from monitor.core.errors import BadInput
from monitor.core.user_input import read_text
from monitor.core.values import shown


class Mistake(BadInput):
    """Bad input whose message names its file and line."""


@dataclass(frozen=True)
class Node:
    """A value, and the line of its key."""

    value: yaml.Node | None
    file: str
    line: int

    def mistake(self, message: object) -> Mistake:
        return Mistake(f"{self.file}, line {self.line}: {message}")

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Give this line to any bad input that has none yet."""
        try:
            yield
        except Mistake:
            raise
        except BadInput as error:
            raise self.mistake(error) from None

    @property
    def is_empty(self) -> bool:
        return self.value is None or self.value.tag.endswith(":null")

    @property
    def is_mapping(self) -> bool:
        return isinstance(self.value, yaml.MappingNode)

    def text(self) -> str:
        if self.is_empty:
            return ""
        if not isinstance(self.value, yaml.ScalarNode):
            raise self.mistake("Expected one value here, and not a list or a mapping.")
        return str(self.value.value).strip()

    def choice(self, values: Sequence[str]) -> str:
        if (text := self.text()) not in values:
            raise self.mistake(f"{shown(text)} is not one of {', '.join(values)}.")
        return text

    def items(self) -> list["Node"]:
        """Return a list's items. One value counts as a list of one."""
        if isinstance(self.value, yaml.SequenceNode):
            return [self._at(each, each) for each in self.value.value]
        return [] if self.is_empty else [self]

    def entries(self) -> dict[str, "Node"]:
        """Return a mapping's values by their names, with any that it merges in by `<<`."""
        if self.is_empty:
            return {}
        if not isinstance(self.value, yaml.MappingNode):
            raise self.mistake("Expected a mapping here: indented lines of `name: value`.")
        own: dict[str, Node] = {}
        merged: dict[str, Node] = {}
        for key, value in self.value.value:
            node = self._at(key, value)
            if key.tag.endswith(":merge"):
                for source in node.items():
                    merged = source.entries() | merged
            elif (name := self._at(key, key)._name()) in own:
                raise node.mistake(f"{shown(name)} is given twice. The first is on line {own[name].line}.")
            else:
                own[name] = node
        return merged | own

    def fields(self, *names: str) -> dict[str, "Node"]:
        """As `entries`, where only these names are known. Any that is left out is empty."""
        found = self.entries()
        for name in (each for each in found if each not in names):
            nearest = get_close_matches(name, names, n=1)
            hint = f"Did you mean {nearest[0]}?" if nearest else f"Expected one of {', '.join(names)}."
            raise found[name].mistake(f"{shown(name)} is not known here. {hint}")
        return {name: found.get(name, Node(None, self.file, self.line)) for name in names}

    def _name(self) -> str:
        written = self.value.value if isinstance(self.value, yaml.ScalarNode) else ""
        with self.blamed():
            if name := read_text(written, "A name", limits.NAME_CHARS):
                return name
        raise self.mistake("Expected a name before the colon.")

    def _at(self, key: yaml.Node, value: yaml.Node) -> "Node":
        return Node(value, self.file, key.start_mark.line + 1)


def read_document(path: Path) -> Node:
    try:
        with path.open("rb") as file:
            content = file.read(limits.CONFIG_BYTES + 1)
        if len(content) > limits.CONFIG_BYTES:
            raise BadInput(f"{path} is over the limit of {limits.CONFIG_BYTES // limits.MEGABYTE} MB.")
        return Node(yaml.compose(content, yaml.SafeLoader), str(path), 1)
    except OSError as error:
        raise BadInput(f"Cannot read {path}: {error.strerror}.") from None
    except yaml.MarkedYAMLError as error:
        # Its own message quotes the line, which may hold a secret.
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise Node(None, str(path), line).mistake(f"This is not valid YAML: {error.problem}.") from None
    except yaml.YAMLError:
        raise BadInput(f"{path} is not text in UTF-8 or UTF-16.") from None
