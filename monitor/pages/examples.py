"""Commands to paste, for pages that have nothing to show yet."""

import json
import shlex

from django.http import HttpRequest

from monitor.claims.query import claims_of
from monitor.models.ledger import Segment, Status
from monitor.models.projects import project_flag

PYTHON = """\
from calibsite_client import Client

with Client(URL, agent="my-agent") as calib:  # reads CALIBSITE_KEY
    calib.outcome(calib.claim(0.9), True)"""
TYPESCRIPT = """\
import { Client } from "calibsite-client";

const calib = new Client({ url: URL, agent: "my-agent" }); // reads CALIBSITE_KEY
calib.outcome(calib.claim(0.9), true);
await calib.close();"""


def ways_in(request: HttpRequest) -> dict[str, str]:
    """Return what sends a first claim, by each way in."""
    address = json.dumps(_address(request))
    create_key = f"calibsite key create my-agent --scopes claims,outcomes,read{project_flag()}"
    return {
        "key": f'export CALIBSITE_KEY="$({create_key})"',
        "curl": _curl(request, "claims", {"agent": "my-agent", "confidence": 0.9, "outcome": True}),
        "python": PYTHON.replace("URL", address),
        "typescript": TYPESCRIPT.replace("URL", address),
        "opentelemetry": exporter_settings(request),
    }


def exporter_settings(request: HttpRequest) -> str:
    settings = {
        "EXPORTER_OTLP_ENDPOINT": shlex.quote(_address(request)),
        "EXPORTER_OTLP_PROTOCOL": "http/protobuf",
        "EXPORTER_OTLP_HEADERS": '"Authorization=Bearer%20$CALIBSITE_KEY"',
        "SERVICE_NAME": "my-agent",
    }
    return "\n".join(f"export OTEL_{name}={value}" for name, value in settings.items())


def outcome_command(request: HttpRequest, segment: Segment) -> str | None:
    """Return a command that resolves one of the segment's pending claims, if it has any."""
    pending = claims_of(segment).filter(status=Status.PENDING).values_list("external_id", flat=True)
    for claim_id in pending[:1]:
        return _curl(request, "outcomes", {"agent": segment.agent.name, "id": claim_id, "outcome": True})
    return None


def load_command(version: Segment) -> str:
    """Return the command that loads an eval into a version's record."""
    given = {"--agent": version.agent.name, "--agent-version": version.agent_version or ""}
    # A value that starts with a dash would be taken for a flag.
    flags = [
        f"{flag}{'=' if name.startswith('-') else ' '}{shlex.quote(name)}" for flag, name in given.items()
    ]
    return f"calibsite load FILE {' '.join(flags)}{project_flag()}"


def call_command(request: HttpRequest, agent_name: str) -> str:
    call = {"id": "call-1", "goal": "The copay is $45.", "transcript": "BOT: I think it is $45."}
    return _curl(request, "calls", {"agent": agent_name, **call})


def _address(request: HttpRequest) -> str:
    return request.build_absolute_uri("/").removesuffix("/")


def _curl(request: HttpRequest, route: str, body: dict[str, object]) -> str:
    lines = [
        f"curl {shlex.quote(request.build_absolute_uri(f'/api/v1/{route}'))}",
        '-H "Authorization: Bearer $CALIBSITE_KEY" -H "Content-Type: application/json"',
        f"-d {shlex.quote(json.dumps(body, ensure_ascii=False))}",
    ]
    return " \\\n  ".join(lines)
