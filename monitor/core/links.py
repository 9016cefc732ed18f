"""Builds links to pages. Names of agents and classes are free text, so they go in the query string."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlencode

from django.conf import settings
from django.urls import reverse

if TYPE_CHECKING:
    from monitor.charts.reliability import BinLink
    from monitor.models.ledger import Segment
    from monitor.reporting.shape import Bin


def base_url() -> str:
    """Return the configured address, or else the one last served, which other processes read from a file."""
    if settings.BASE_URL:
        return str(settings.BASE_URL)
    try:
        return _served_address().read_text().strip()
    except FileNotFoundError:
        return "http://127.0.0.1:8000"


def absolute(path: str) -> str:
    return base_url() + path


def remember_served(address: str) -> None:
    """Save the address that the server listens on, for `base_url`."""
    if base_url() != address:
        _served_address().write_text(address)


def _served_address() -> Path:
    return Path(settings.DATA_DIR) / "address"


def agent_url(route: str, agent_name: str | None, class_name: str | None = None, **extra: object) -> str:
    """Return the address of a page about an agent or class. Empty parameters are left out."""
    query = {"agent": agent_name, "class": class_name, **extra}
    given = urlencode({name: value for name, value in query.items() if value not in (None, "")}, doseq=True)
    return f"{reverse(route)}?{given}" if given else reverse(route)


def segment_url(route: str, segment: "Segment", **extra: object) -> str:
    return agent_url(
        route, segment.agent.name, segment.class_name, **{"version": segment.agent_version} | extra
    )


def bin_link(segment: "Segment", bins: Sequence["Bin"] = (), /, **extra: object) -> "BinLink":
    """Return a function that gives the address of the scored claims in one of `bins`.

    On a page, `max_confidence` is left out unless it is 1. Equal-count bins can give 1 a bin of its own, and
    the bin under that one needs `below_confidence`.
    """
    has_bin_of_one = any(one["low"] == 1 for one in bins)

    def link(one: "Bin") -> str:
        upper = "below_confidence" if has_bin_of_one and one["low"] < one["high"] == 1 else "max_confidence"
        bounds = {"min_confidence": one["low"], upper: one["high"]}
        return segment_url("claims", segment, **bounds | extra | {"outcome": "resolved"})

    return link
