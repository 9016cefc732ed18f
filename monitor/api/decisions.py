"""What the track record allows: the threshold for a budget, one decision, and the autonomy gate."""

from datetime import datetime

from django.utils import timezone
from pydantic import Field
from rest_framework.request import Request
from rest_framework.response import Response
from typing_extensions import TypedDict

from monitor.api.auth import required_agent
from monitor.api.base import Endpoint
from monitor.api.body import read_one
from monitor.api.openapi import documented
from monitor.api.query import VERSION, VersionQuery, read_query
from monitor.claims.policies import MAX_BUDGET, MIN_BUDGET, GateRule
from monitor.core.values import DEFAULT_CLASS, Confidence, Identifier, Name, Schema, Views
from monitor.decisions.budget import BudgetReason, evaluate_budget
from monitor.decisions.decide import Case, Decision, decide
from monitor.decisions.evidence import class_evidence
from monitor.decisions.gate import GateReason, gate_for
from monitor.models.access import Scope
from monitor.reporting.figures import figure, figures
from monitor.stats.threshold import Cut

MAX_ERROR = Field(
    None,
    ge=MIN_BUDGET,
    le=MAX_BUDGET,
    description="The error budget, such as 0.05. Without it, the policy's. The policy's ceiling caps it.",
)


class ThresholdQuery(VersionQuery):
    class_name: Name | None = Field(
        None, alias="class", description="An agent with one class may leave it out."
    )
    max_error: float | None = MAX_ERROR


class ThresholdCut(TypedDict):
    """Of all cases, `coverage` are stated at `threshold` or more. Of those `n`, `error` were wrong."""

    threshold: float
    coverage: float
    error: float
    n: int
    ci: list[float]


class ThresholdResponse(TypedDict):
    """Only `certified` keeps the budget on new cases. `more_outcomes` is null unless more would help.

    `newest_evidence_at` is when the newest counted claim at or above the threshold was made. `warning` says
    why it would have lapsed, where the policy turns that off. `self_reported` of its outcomes were.

    A version on probation answers from `inherited`, which is not certified. It was earned by the version
    `inherited_from` or, if that is null, by all versions together.
    """

    max_error: float
    certified: ThresholdCut | None
    inherited: float | None
    inherited_from: str | None
    empirical: ThresholdCut | None
    curve: list[ThresholdCut]
    reason: BudgetReason
    message: str
    n: int
    more_outcomes: int | None
    certified_at: datetime | None
    newest_evidence_at: datetime | None
    warning: str | None
    self_reported: int
    stale: bool


class ThresholdEndpoint(Endpoint):
    @documented(
        "The threshold for an error budget",
        query=ThresholdQuery,
        answers={200: ThresholdResponse},
        errors=[404],
    )
    def get(self, request: Request) -> Response:
        query = read_query(request, ThresholdQuery)
        evidence = class_evidence(
            required_agent(request, query.agent), query.class_name, timezone.now(), query.version
        )
        budget = evaluate_budget(evidence, query.max_error)
        return Response(
            ThresholdResponse(
                max_error=budget.max_error,
                certified=_as_json(budget.certified) if budget.certified else None,
                inherited=budget.inherited.threshold if budget.inherited else None,
                inherited_from=budget.lender.agent_version if budget.lender else None,
                empirical=_as_json(budget.empirical) if budget.empirical else None,
                curve=[_as_json(cut) for cut in budget.curve.cuts],
                reason=budget.reason,
                message=budget.message,
                n=budget.curve.outcomes,
                more_outcomes=budget.more_outcomes,
                certified_at=evidence.certification.certified_at if evidence.certification else None,
                newest_evidence_at=budget.newest_evidence,
                warning=budget.warning or None,
                self_reported=budget.self_reported,
                stale=evidence.behind or bool(evidence.outage),
            )
        )


def _as_json(cut: Cut) -> ThresholdCut:
    return {
        "threshold": cut.threshold,
        "coverage": figure(cut.coverage),
        "error": figure(cut.error),
        "n": cut.accepted,
        "ci": figures(cut.error_rate.ci),
    }


class CaseIn(Schema):
    agent: Name | None = Field(None, description="Required, unless the key is bound to an agent.")
    class_name: Name | None = Field(DEFAULT_CLASS, alias="class")
    version: Identifier | None = VERSION
    confidence: Confidence | None = Field(description="Null if the agent declined.")
    max_error: float | None = MAX_ERROR
    verified: bool | None = Field(None, description='A check before release. Null is "not checked".')
    views: Views | None = Field(None, description="Each independent instrument's answer.")


class DecideEndpoint(Endpoint):
    scopes = {"POST": [Scope.CLAIMS, Scope.READ]}

    @documented(
        "Answer, escalate or abstain",
        body=CaseIn,
        answers={200: Decision},
        example={"agent": "triage", "class": "incident", "confidence": 0.9},
    )
    def post(self, request: Request) -> Response:
        """Stores nothing. An unknown agent or class is escalated."""
        body = read_one(request, CaseIn)
        agent, class_name = required_agent(request, body.agent), body.class_name or DEFAULT_CLASS
        case = Case(
            agent, class_name, body.confidence, body.max_error, body.verified, body.views or {}, body.version
        )
        found = decide(case, timezone.now())
        decision = vars(found) | {"earned": vars(found.earned)}
        if body.version is None:
            del decision["inherited"], decision["more_outcomes"]
        return Response(decision)


class GateResponse(TypedDict):
    """`n` and `held` count claims stated at `min_confidence` or more. `needed` more must hold in a row."""

    eligible: bool
    reason: GateReason
    message: str
    rule: GateRule
    target: float
    min_confidence: float
    n: int
    held: float
    hit_rate: float | None
    lower_bound: float
    needed: int | None


class GateEndpoint(Endpoint):
    @documented(
        "Whether an agent or a class may act unreviewed", query=VersionQuery, answers={200: GateResponse}
    )
    def get(self, request: Request) -> Response:
        """An unknown agent or class is not eligible."""
        query = read_query(request, VersionQuery)
        gate = gate_for(required_agent(request, query.agent), query.class_name, timezone.now(), query.version)
        return Response(
            GateResponse(
                eligible=gate.eligible,
                reason=gate.reason,
                message=gate.message,
                rule=gate.rule,
                target=gate.target,
                min_confidence=gate.min_confidence,
                n=gate.tally.n,
                held=gate.tally.held,
                hit_rate=gate.tally.hit_rate,
                lower_bound=gate.tally.lower_bound,
                needed=gate.needed,
            )
        )
