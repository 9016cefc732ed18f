"""GET and PATCH /policy."""

from typing import Any

from pydantic import Field
from rest_framework.request import Request
from rest_framework.response import Response

from ingest.policies import change_policy, describe_new_name
from monitor.api.auth import actor_of, bound_agent, resolve_agent
from monitor.api.base import Endpoint
from monitor.api.body import read_object
from monitor.api.openapi import documented
from monitor.api.query import read_query
from monitor.claims.policies import overrides_by_level
from monitor.claims.policy_settings import (
    SETTINGS,
    PolicyInForce,
    describe_policy,
    find_cautions,
    parse_value,
)
from monitor.claims.query import Query
from monitor.core.errors import BadInput, Problem, Rejected
from monitor.core.values import Name
from monitor.models.access import Scope

CHANGES = {
    "type": "object",
    "properties": {name: {"description": setting.help_text} for name, setting in SETTINGS.items()},
    "additionalProperties": False,
}


class PolicyQuery(Query):
    agent: Name | None = Field(
        None, description="Without it, the project's defaults, or a bound key's agent."
    )
    class_name: Name | None = Field(None, alias="class")


class PolicyResponse(PolicyInForce):
    """`notes` say if the agent or class has sent no claim, which may be a typo, or a setting is idle."""

    notes: list[str]


class PolicyEndpoint(Endpoint):
    http_method_names = ["get", "head", "patch"]
    scopes = {"GET": [Scope.MANAGE], "PATCH": [Scope.MANAGE]}

    @documented("The policy in force", query=PolicyQuery, answers={200: PolicyResponse})
    def get(self, request: Request) -> Response:
        return _respond(request, *_subject(request))

    @documented(
        "Change a policy",
        query=PolicyQuery,
        body=CHANGES,
        example={"max_error": 0.03, "reviews_per_day": 20},
        answers={200: PolicyResponse},
    )
    def patch(self, request: Request) -> Response:
        """Other settings stay as they are. Null inherits again. All is saved, or nothing."""
        agent, class_name = _subject(request)
        change_policy(agent, class_name, _parse(read_object(request)), actor_of(request))
        return _respond(request, agent, class_name)


def _respond(request: Request, agent: str | None, class_name: str | None) -> Response:
    notes = describe_new_name(agent, class_name, may_name_agents=not bound_agent(request))
    notes += find_cautions(overrides_by_level(agent, class_name).values())
    return Response({**describe_policy(agent, class_name), "notes": notes})


def _subject(request: Request) -> tuple[str | None, str | None]:
    if request.query_params.get("agent") == "" or request.query_params.get("class") == "":
        # An unset variable in a script must not change the policy of every agent.
        raise BadInput("The agent and the class must not be blank. Leave one out for a wider policy.")
    query = read_query(request, PolicyQuery)
    agent = resolve_agent(request, query.agent)
    if query.class_name and not agent:
        raise Rejected([Problem(None, "agent", "is required with a class.")])
    return agent, query.class_name


def _parse(given: dict[str, Any]) -> dict[str, Any]:
    return {name: parse_value(name, value) for name, value in given.items()}
