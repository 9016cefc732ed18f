"""The query parameters that name a segment, and the paging of lists."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from django.db.models import Model, QuerySet
from pydantic import Field
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param

from monitor.claims.query import Query, parse_query
from monitor.core import limits
from monitor.core.values import Name

LARGEST_ID = 2**63 - 1


class SegmentQuery(Query):
    agent: Name | None = Field(None, description="A key that is bound to an agent may leave it out.")
    class_name: Name | None = Field(None, alias="class", description="Without it, all classes together.")


VERSION = Field(None, description="That version's own record. Without it, all versions together.")


class VersionQuery(SegmentQuery):
    version: Name | None = VERSION


class PageQuery(Query):
    limit: int = Field(100, ge=1, le=limits.PAGE_ITEMS)
    after: int = Field(0, ge=0, le=LARGEST_ID, description="Set for you in `next`.")


Q = TypeVar("Q", bound=Query)
M = TypeVar("M", bound=Model)


def read_query(request: Request, schema: type[Q]) -> Q:
    return parse_query(schema, request.query_params.lists())


def page_of(
    request: Request, query: PageQuery, rows: QuerySet[M], as_json: Callable[[M], Mapping[str, Any]]
) -> Response:
    """Return a page of rows, oldest first. It pages by key, not offset, so new rows never shift a page."""
    return first_page(request, query, rows.filter(pk__gt=query.after).order_by("pk"), as_json)


def first_page(
    request: Request, query: PageQuery, rows: QuerySet[M], as_json: Callable[[M], Mapping[str, Any]]
) -> Response:
    """Return the first of some ordered rows, with a link that names the last of them as `after`."""
    found = list(rows[: query.limit + 1])
    page, following = found[: query.limit], None
    if len(found) > query.limit:
        following = replace_query_param(request.build_absolute_uri(), "after", page[-1].pk)
    return Response({"results": [as_json(row) for row in page], "next": following})
