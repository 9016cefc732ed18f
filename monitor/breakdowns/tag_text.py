"""A tag as a filter spells it: KEY:VALUE, with a backslash before any colon or backslash in the key."""

import re

_TAG = re.compile(r"((?:\\[\\:]|[^:])++):(.*)", re.S)


def write_tag(key: str, value: str) -> str:
    return re.sub(r"[\\:]", r"\\\g<0>", key) + f":{value}"


def read_tag(text: str) -> tuple[str, str] | None:
    found = _TAG.fullmatch(text)
    return (re.sub(r"\\([\\:])", r"\1", found[1]), found[2]) if found else None
