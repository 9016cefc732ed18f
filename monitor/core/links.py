"""Builds links to pages. Names of agents and classes are free text, so they go in the query string."""

from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlencode

from django.conf import settings
from django.urls import reverse

if TYPE_CHECKING:
    from monitor.charts.reliability import BinLink
    from monitor.models.ledger import Segment


def base_url() -> str:
    """The configured address, else the one last served, so that other processes link to it too."""
    if settings.BASE_URL:
        return str(settings.BASE_URL)
    try:
        return _served_address().read_text().strip()
    except FileNotFoundError:
        return "http://127.0.0.1:8000"


def absolute(path: str) -> str:
    return base_url() + path


def remember_served(address: str) -> None:
    if base_url() != address:
        _served_address().write_text(address)


def _served_address() -> Path:
    return Path(settings.DATA_DIR) / "address"


def agent_url(route: str, agent_name: str | None, class_name: str | None = None, **extra: object) -> str:
    """Parameters that are None or empty are left out."""
    query = {"agent": agent_name, "class": class_name, **extra}
    given = urlencode({name: value for name, value in query.items() if value not in (None, "")}, doseq=True)
    return f"{reverse(route)}?{given}" if given else reverse(route)


def segment_url(route: str, segment: "Segment", **extra: object) -> str:
    return agent_url(route, segment.agent.name, segment.class_name, **extra)


def bin_link(segment: "Segment", **extra: object) -> "BinLink":
    """From a bin to its claims. Like the bin, the range leaves out its upper end unless that is 1."""
    return lambda one: segment_url(
        "claims", segment, min_confidence=one["low"], max_confidence=one["high"], **extra
    )
