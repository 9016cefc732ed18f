"""Real OpenTelemetry exporters and tracing libraries, each in a process that knows only the test's server."""

import json
import os
import subprocess
import sys

import pytest

from tests.support import node

SETTINGS = """
projects:
  traced:
    opentelemetry:
      confidence: [final_result.confidence, langfuse.observation.output.confidence]
      class: langfuse.observation.metadata.topic
      text: [final_result.answer, langfuse.observation.output.answer]
      version: langfuse.release
"""
LANGFUSE = """
from langfuse import get_client, observe

@observe()
def answer():
    get_client().update_current_span(metadata={"topic": "billing"})
    return {"answer": "Refund it.", "confidence": 0.8}

answer()
get_client().shutdown()
"""
PYDANTIC_AI = """
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from pydantic import BaseModel
from pydantic_ai import Agent, InstrumentationSettings
from pydantic_ai.models.test import TestModel

class Answer(BaseModel):
    answer: str
    confidence: float

provider = TracerProvider()
provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
Agent.instrument_all(InstrumentationSettings(tracer_provider=provider))
model = TestModel(custom_output_args={"answer": "Paris", "confidence": 0.7})
Agent(model, name="geographer", output_type=Answer).run_sync("The capital of France?")
provider.shutdown()
"""


def exporting_to(site, key):
    return {
        "OTEL_EXPORTER_OTLP_ENDPOINT": site.url,
        "OTEL_EXPORTER_OTLP_HEADERS": f"Authorization=Bearer%20{key}",
        "OTEL_EXPORTER_OTLP_COMPRESSION": "gzip",
        "OTEL_EXPORTER_OTLP_TIMEOUT": "60000",
    }


@pytest.fixture(scope="module")
def traced(site):
    """The key of a project whose settings read both libraries' own attributes."""
    (site.folder / "traced.yml").write_text(SETTINGS)
    site.run("config", "apply", "traced.yml")
    return site.create_key("--project", "traced")


def claims_after(script, site, key, agent, **environment):
    subprocess.run([sys.executable, "-c", script], env=os.environ | environment, check=True, timeout=120)
    with site.client(key) as api:
        found = api.get("/api/v1/claims", params={"agent": agent}).json()["results"]
    return [tuple(each[name] for name in ("confidence", "text", "class", "version")) for each in found]


@pytest.mark.parametrize("encoding", ["json", "proto"])
def test_nodes_exporters(site, agent, encoding):
    environment = exporting_to(site, site.key)
    ids = json.loads(
        node.run("node", "export.js", encoding, agent, cwd=node.package("tests/node"), **environment).stdout
    )
    found = [(each["id"], each["confidence"], each["outcome"]) for each in site.every("claims", agent=agent)]
    assert found == [(ids[0], 0.75, 0), (ids[1], 1, 1)]


def test_the_langfuse_sdk_needs_only_its_environment(site, traced):
    settings = {"BASE_URL": site.url, "PUBLIC_KEY": "calibsite", "SECRET_KEY": traced, "RELEASE": "r1"}
    settings |= {"MEDIA_UPLOAD_ENABLED": "false", "TIMEOUT": "60"}
    environment = {f"LANGFUSE_{name}": value for name, value in settings.items()}
    found = claims_after(LANGFUSE, site, traced, "desk", OTEL_SERVICE_NAME="desk", **environment)
    assert found == [(0.8, "Refund it.", "billing", "r1")]


def test_pydantic_ais_run_is_one_claim(site, traced):
    found = claims_after(PYDANTIC_AI, site, traced, "geographer", **exporting_to(site, traced))
    assert found == [(0.7, "Paris", "default", None)]
