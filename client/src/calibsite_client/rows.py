"""Builds claim and outcome rows for the API. Validation is left to the server."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any, TypedDict
from uuid import uuid4

from calibsite_client.answers import Action
from calibsite_client.wire import Json, without_nulls


class ClaimDetails(TypedDict, total=False):
    """The fields of a claim that play no part in a decision."""

    case_id: str | int | None
    outcome: bool | float | None
    volunteered: bool | None
    claimed_at: datetime | str | None
    text: str | None
    url: str | None
    tags: Mapping[str, str | float | bool] | None
    verification_reason: str | None
    candidates: Sequence[str] | None
    signals: Mapping[str, float] | None
    excluded: str | None


class ClaimFields(ClaimDetails, total=False):
    agent: str | None
    id: str | int | None
    class_name: str | None
    version: str | int | None
    action: Action | None
    verified: bool | None
    views: Mapping[str, str] | None


class OutcomeFields(TypedDict, total=False):
    agent: str | None
    checked_at: datetime | str | None
    checked_by: str | None
    reason: str | None
    parts: Mapping[str, bool | float] | None
    truth: str | None
    volunteered: bool | None


class CallFields(TypedDict, total=False):
    agent: str | None
    version: str | int | None
    completion_confidence: float | str | None
    called_at: datetime | str | None
    tags: Mapping[str, str | float | bool] | None


def claim_row(agent: str | None, confidence: float | str | None, fields: Mapping[str, Any]) -> Json:
    # Set the id and time now, so that a resend is deduplicated and a late row keeps its real time.
    row = without_nulls({"agent": agent, "id": uuid4().hex, "claimed_at": datetime.now(UTC)})
    stated: Json = {"abstained": True} if confidence is None else {"confidence": confidence}
    row |= stated | without_nulls(fields)
    if "class_name" in row:
        row["class"] = row.pop("class_name")
    return row


def outcome_row(
    agent: str | None, claim_id: str | int, outcome: bool | float | None, fields: Mapping[str, Any]
) -> Json:
    # Set the time now, so that a correction replaces the earlier outcome whichever arrives first.
    row = without_nulls({"agent": agent, "checked_at": datetime.now(UTC)})
    return row | without_nulls(fields) | {"id": claim_id, "outcome": outcome}
