"""Query strings, as schemas. An unknown parameter is refused: a typo must not widen a question in silence."""

import re
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from django.db.models import Model, QuerySet
from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param

from monitor.claims.query import ClaimFilter, read_tag
from monitor.core import limits
from monitor.core.errors import Rejected
from monitor.core.values import Line, Moment, Name, problems_in

LARGEST_ID = 2**63 - 1
ZONE_AFTER_SPACE = re.compile(r"(:\d\d(?:\.\d{1,9})?) (\d\d:?\d\d)$")


class Query(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class SegmentQuery(Query):
    agent: Name | None = Field(None, description="A key that is bound to an agent may leave it out.")
    class_name: Name | None = Field(None, alias="class", description="Without it, all classes together.")


class FilterQuery(SegmentQuery):
    since: Moment | None = Field(None, description="Claims made at or after this time.")
    until: Moment | None = Field(None, description="Claims made before this time.")
    tag: list[Line] = Field([], max_length=limits.MAP_ENTRIES, description="KEY:VALUE. Repeat for several.")

    @field_validator("since", "until", mode="before")
    @classmethod
    def _restore_plus(cls, value: Any) -> Any:
        """An unescaped +02:00 arrives as a space."""
        return ZONE_AFTER_SPACE.sub(r"\1+\2", value) if isinstance(value, str) else value

    @field_validator("tag")
    @classmethod
    def _has_a_value(cls, tags: list[str]) -> list[str]:
        if not all(map(read_tag, tags)):
            raise ValueError("must be KEY:VALUE, like model:v2.")
        return tags

    def claim_filter(self) -> ClaimFilter:
        return ClaimFilter(self.since, self.until, tuple(filter(None, map(read_tag, self.tag))))


class PageQuery(Query):
    limit: int = Field(100, ge=1, le=limits.PAGE_ITEMS)
    after: int = Field(0, ge=0, le=LARGEST_ID, description="Set for you in `next`.")


Q = TypeVar("Q", bound=Query)
M = TypeVar("M", bound=Model)


def read_query(request: Request, schema: type[Q]) -> Q:
    """A parameter with no value counts as left out."""
    given: dict[str, Any] = {}
    for name, values in request.query_params.lists():
        if filled := [value for value in values if value]:
            given[name] = filled if name == "tag" or len(filled) > 1 else filled[0]
    try:
        return schema.model_validate(given)
    except ValidationError as error:
        raise Rejected(problems_in(error, schema, None)) from None


def page_of(
    request: Request, query: PageQuery, rows: QuerySet[M], as_json: Callable[[M], Mapping[str, Any]]
) -> Response:
    """Oldest first, by key and not by offset, so that new rows never shift a page."""
    found = list(rows.filter(pk__gt=query.after).order_by("pk")[: query.limit + 1])
    page, following = found[: query.limit], None
    if len(found) > query.limit:
        following = replace_query_param(request.build_absolute_uri(), "after", page[-1].pk)
    return Response({"results": [as_json(row) for row in page], "next": following})
