"""Addresses of the pages about one agent or class. Names are free text, so they travel in the query."""

from urllib.parse import urlencode

from django.urls import reverse

from monitor.charts.reliability import BinLink
from monitor.models.ledger import Segment


def agent_url(route: str, agent_name: str | None, class_name: str | None = None, **extra: object) -> str:
    """Parameters that are None or empty are left out."""
    query = {"agent": agent_name, "class": class_name, **extra}
    given = urlencode({name: value for name, value in query.items() if value not in (None, "")}, doseq=True)
    return f"{reverse(route)}?{given}" if given else reverse(route)


def segment_url(route: str, segment: Segment, **extra: object) -> str:
    return agent_url(route, segment.agent.name, segment.class_name, **extra)


def bin_link(segment: Segment, **extra: object) -> BinLink:
    """From a bin to its claims. Like the bin, the range leaves out its upper end unless that is 1."""
    return lambda one: segment_url(
        "claims", segment, min_confidence=one["low"], max_confidence=one["high"], **extra
    )
