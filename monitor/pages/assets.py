"""Serves plotly.js, so that no page needs a CDN."""

import gzip
from functools import cache

from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.views.decorators.cache import cache_control
from django.views.decorators.http import require_safe
from django.views.decorators.vary import vary_on_headers

from monitor.charts.bundle import plotly_js, plotly_version
from monitor.core.current_project import DEFAULT_PROJECT, in_project

YEAR_SECONDS = 365 * 24 * 3600


@cache
@in_project(DEFAULT_PROJECT)
def plotly_address() -> str:
    """Return the address of plotly.js. It holds the version, so a browser may cache the file for good."""
    return f"{reverse('plotly-js')}?v={plotly_version()}"


@cache
def _compressed() -> bytes:
    return gzip.compress(plotly_js().encode(), compresslevel=6, mtime=0)


@require_safe
@cache_control(private=True, max_age=YEAR_SECONDS, immutable=True)
@vary_on_headers("Accept-Encoding")
def plotly_script(request: HttpRequest) -> HttpResponse:
    content_type = "text/javascript; charset=utf-8"
    if "gzip" in request.headers.get("Accept-Encoding", ""):
        return HttpResponse(_compressed(), content_type, headers={"Content-Encoding": "gzip"})
    return HttpResponse(plotly_js(), content_type)
