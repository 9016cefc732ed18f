"""A card that compares two of a page's bins, slices or agents. The choice lives in `?a=&b=`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from django.http import QueryDict

from monitor.breakdowns.comparisons import Comparison, compare
from monitor.breakdowns.selection import Selection
from monitor.core.errors import BadInput


@dataclass(frozen=True)
class Picker:
    options: list[str]
    first: str
    second: str
    comparison: Comparison | None
    problem: str


def pick_two(
    query: QueryDict, options: Mapping[str, Selection], default: Sequence[str] = (), wait: bool = False
) -> Picker | None:
    """Compare the two options that `query` names, or else the `default` two, or else the first two.

    With `wait`, nothing is compared until the reader chooses.
    """
    if len(options) < 2:
        return None
    first, second = default or list(options)[:2]
    first, second = query.get("a", first), query.get("b", second)
    if wait and "a" not in query:
        return Picker(list(options), first, second, None, "")
    try:
        if unknown := [name for name in (first, second) if name not in options]:
            raise BadInput(f"“{unknown[0][:40]}” is not one of the options. Choose another.")
        comparison, problem = compare((first, options[first]), (second, options[second])), ""
    except BadInput as error:
        comparison, problem = None, str(error)
    return Picker(list(options), first, second, comparison, problem)
