"""Parses command-line flags into the API's values."""

import argparse
from collections.abc import Callable, Sequence
from typing import Any

_TRUTHS = {"true": True, "held": True, "false": False, "failed": False, "null": None, "unchecked": None}


def truth(text: str) -> bool | None:
    if text.lower() not in _TRUTHS:
        raise argparse.ArgumentTypeError(f"must be true, false or null, not {text!r}")
    return _TRUTHS[text.lower()]


def outcome(text: str) -> bool | float | None:
    try:
        return _TRUTHS[text.lower()] if text.lower() in _TRUTHS else float(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"must be true, false, null or a score, not {text!r}") from None


def pair(convert: Callable[[str], object] = str) -> Callable[[str], tuple[str, object]]:
    """Return an argparse type that parses NAME=VALUE."""

    def name_and_value(text: str) -> tuple[str, object]:
        name, equals, value = text.partition("=")
        if not (name and equals):
            raise argparse.ArgumentTypeError(f"must be NAME=VALUE, not {text!r}")
        return name, convert(value)

    return name_and_value


def add_map(
    parser: argparse.ArgumentParser, flag: str, summary: str, convert: Callable[[str], object] = str
) -> None:
    """Add a repeatable NAME=VALUE option."""
    parser.add_argument(
        flag, action="append", type=pair(convert), metavar="NAME=VALUE", help=f"{summary}; repeatable"
    )


def as_map(pairs: Sequence[tuple[str, Any]] | None) -> dict[str, Any] | None:
    return dict(pairs) if pairs else None


def add_statement(parser: argparse.ArgumentParser) -> None:
    """Add the options that describe one answer. With --abstained, the confidence is None."""
    stated = parser.add_mutually_exclusive_group(required=True)
    stated.add_argument("--confidence", help="0 to 1, a percentage such as 85%%, or a word such as high")
    stated.add_argument("--abstained", action="store_true", help="the agent declined")
    parser.add_argument(
        "--verified", type=truth, metavar="true|false|null", help="the result of a check on the answer"
    )
    add_map(parser, "--view", "the answer from one independent source")
