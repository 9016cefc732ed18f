"""Rewords the advice in a message for someone who is not at a command line.

Messages about a file name the flag that would settle the matter. The upload page has fields instead, and a
notebook has arguments.
"""

import re
import shlex
from collections.abc import Callable

# Given an option, such as "scale" or "map outcome", and its value if the advice has one.
Spelling = Callable[[str, str | None], str]

_QUOTED = r"""(?:'[^'\n]*'|"'")+"""
_BARE = r"[\w@%+=:,./-]*[\w@%+=/-]"
# Only a value in capitals stands for one to choose: in "--agent names another", no value follows.
_VALUES = {
    "map": rf"{_QUOTED}|\w+={_BARE}|\w+=(?: (?=\.))?",
    "sheet": rf"{_QUOTED}|{_BARE}",
    "scale": r"\d+\b",
    "date-order": r"(?:dmy|mdy|ymd)\b",
    **dict.fromkeys(("agent-version", "agent", "class", "source", "tag", "encoding"), r"[A-Z]+\b"),
    **dict.fromkeys(("skip-bad", "correct", "allow-copy", "by-version", "margin", "max-error"), "(?!)"),
}
FLAG = re.compile("|".join(rf"(?<![\w'-])--{name}\b(?: (?:{value}))?" for name, value in _VALUES.items()))


def reword(message: str, spell: Spelling) -> str:
    def replace(found: re.Match[str]) -> str:
        try:
            option, value, *_ = *shlex.split(found[0].removeprefix("--")), None
        except ValueError:
            return found[0]  # a file's own text, which only looks like a flag
        if option == "map" and value:
            field, _, spec = value.partition("=")
            return spell(f"map {field}", spec)
        return spell(option or "", value)

    return FLAG.sub(replace, message)
