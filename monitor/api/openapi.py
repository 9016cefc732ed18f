"""Builds the OpenAPI document from the types that validate each route, so that the two cannot differ."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, TypeVar

from drf_spectacular.extensions import OpenApiAuthenticationExtension
from drf_spectacular.utils import OpenApiParameter, OpenApiResponse, extend_schema
from pydantic import BaseModel, TypeAdapter

from monitor.api.errors import ErrorResponse

F = TypeVar("F", bound=Callable[..., Any])

ERRORS = {
    400: "Bad input. `details` names each row and field.",
    401: "No key, or an unknown one.",
    403: "The key lacks the scope, or is bound to another agent.",
    404: "No such agent or class.",
    409: "It contradicts what is stored.",
    413: "It exceeds a size limit.",
    429: "The key's rate limit is exceeded. Wait for `Retry-After` seconds.",
    503: "The database is unavailable. Wait for `Retry-After` seconds.",
}
COMMON_ERRORS = (400, 401, 403, 429, 503)

_components: dict[str, Any] = {}


def documented(
    summary: str,
    *,
    answers: Mapping[int, Any],
    query: type[BaseModel] | None = None,
    body: Any = None,
    errors: Sequence[int] = (),
    example: Any = None,
) -> Callable[[F], F]:
    """Describe a view's method in the OpenAPI document.

    `answers` maps a status to the type of its JSON. `errors` lists statuses beyond the common ones.
    """
    responses = {status: OpenApiResponse(schema_of(kind), "Success.") for status, kind in answers.items()}
    for status in sorted({*COMMON_ERRORS, *errors, *([413] if body else [])}):
        responses[status] = OpenApiResponse(schema_of(ErrorResponse), ERRORS[status])
    request = None
    if body:
        request = {
            "application/json": schema_of(body, "validation") | ({"example": example} if example else {})
        }
    parameters = _describe_parameters(query) if query else []
    return extend_schema(summary=summary, parameters=parameters, request=request, responses=responses)


def list_of(item: Any) -> dict[str, Any]:
    """Return the schema of a page of results."""
    properties = {
        "results": {"type": "array", "items": schema_of(item)},
        "next": {"type": ["string", "null"]},
    }
    return {"type": "object", "properties": properties, "required": list(properties)}


def schema_of(kind: Any, mode: Literal["validation", "serialization"] = "serialization") -> dict[str, Any]:
    if isinstance(kind, dict):
        return kind
    schemas, shared = TypeAdapter.json_schemas(
        [(None, mode, TypeAdapter(kind))], ref_template="#/components/schemas/{model}"
    )
    for name, component in shared.get("$defs", {}).items():
        if _components.setdefault(name, component) != component:
            raise TypeError(f"Two different types in the API are named {name}.")
    return schemas[None, mode]


def _describe_parameters(query: type[BaseModel]) -> list[OpenApiParameter]:
    schema = query.model_json_schema()
    parameters = []
    for name, field in schema["properties"].items():
        # A query string has no null: an optional parameter is simply left out.
        kind = dict(field["anyOf"][0] if "anyOf" in field else field)
        kind.pop("title", None)
        required = name in schema.get("required", ())
        parameters.append(OpenApiParameter(name, kind, "query", required, field.get("description", "")))
    return parameters


def add_components(result: dict[str, Any], **_: Any) -> dict[str, Any]:
    result["components"].setdefault("schemas", {}).update(sorted(_components.items()))
    return result


def strip_trailing_slashes(endpoints: list[tuple[Any, ...]]) -> list[tuple[Any, ...]]:
    return [(path.rstrip("/"), *rest) for path, *rest in endpoints]


class KeyScheme(OpenApiAuthenticationExtension):
    target_class = "monitor.api.auth.KeyAuthentication"
    name = "key"

    def get_security_definition(self, auto_schema: Any) -> dict[str, str]:
        return {"type": "http", "scheme": "bearer"}


class PersonScheme(OpenApiAuthenticationExtension):
    target_class = "monitor.api.auth.PersonAuthentication"
    name = "session"

    def get_security_definition(self, auto_schema: Any) -> dict[str, str]:
        return {"type": "apiKey", "in": "cookie", "name": "calibsite_session"}
