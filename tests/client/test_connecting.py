"""Runs the snippets of "Connect an agent", and those of the empty overview."""

import html
import json
import os
import re
import subprocess
import sys

import httpx
import pytest
from mcp import StdioServerParameters

from tests.client.test_mcp import call_all
from tests.support.shared import ROOT

PAGE = (ROOT / "docs/guides/connect.md").read_text()
SECTIONS = dict(each.split("\n", 1) for each in PAGE.split("\n## ")[1:])
INSTALLS = re.compile(r"^(pip|npm|\(cd) .*$", re.M)


def blocks(section):
    return re.findall(r"```(\w+)\n(.*?)```", SECTIONS[section], re.S)


def run(snippets, folder):
    """Runs them in one shell, so that its variables carry over. The fixtures have done the installing."""
    lines = ["set -e"]
    for number, (language, code) in enumerate(snippets):
        program = {"python": sys.executable, "ts": "node"}.get(language)
        file = folder / f"snippet{number}.{'py' if language == 'python' else 'js'}"
        file.write_text(code)
        lines.append(f"{program} {file.name}" if program else INSTALLS.sub("", code))
    env = os.environ | {"PYTHONPATH": str(ROOT / "client/src")}
    done = subprocess.run(
        ["bash", "-c", "\n".join(lines)], cwd=folder, env=env, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture
def api(site, request, monkeypatch):
    """A new project, with the environment that the page's first step sets."""
    name = f"guide-{abs(hash(request.node.name))}"
    site.run("project", "create", name)
    monkeypatch.setenv("CALIBSITE_DATA_DIR", site.env["CALIBSITE_DATA_DIR"])
    monkeypatch.setenv("CALIBSITE_PROJECT", name)
    monkeypatch.setenv("CALIBSITE_URL", site.url)
    monkeypatch.setenv("CALIBSITE_KEY", key := site.create_key("--project", name))
    with site.client(key) as client:
        yield client


def stored(api):
    return [
        (each["agent"], each["confidence"], each["outcome"])
        for each in api.get("/api/v1/claims").json()["results"]
    ]


def test_each_way_in_stores_a_claim_with_its_outcome(api, site, node_project):
    ways = ["curl", "Python", "TypeScript", "OpenTelemetry", "A file"]
    assert list(SECTIONS) == ["A key", *ways[:4], "MCP", "A file", "Next"]
    snippets = [each for section in ["A key", *ways] for each in blocks(section)]
    printed = run(
        [(kind, code.replace("http://127.0.0.1:8000", site.url)) for kind, code in snippets], node_project
    )
    assert stored(api) == [("triage", 0.9, 1)] * len(ways)
    assert printed.count("escalate") == 3


def test_the_mcp_settings_start_a_server(api, site, tmp_path):
    ((_, settings),) = (each for each in blocks("MCP") if each[0] == "json")
    given = json.loads(settings)["mcpServers"]["calibsite"]
    env = {name: os.environ[name] for name in given["env"]} | {"PYTHONPATH": str(ROOT / "client/src")}
    assert given["command"] == "calibctl"
    server = StdioServerParameters(
        command=sys.executable, args=["-m", "calibsite_client", *given["args"]], env=env
    )
    call_all(server, ("record_claim", {"confidence": 0.9}))
    assert stored(api) == [("triage", 0.9, None)]


def test_the_empty_overview_offers_snippets_that_work(api, site, node_project, monkeypatch):
    with httpx.Client(base_url=site.url, follow_redirects=True, trust_env=False) as browser:
        browser.get(re.search(r"/sign-in/\S+", site.run("login-link").stdout)[0])
        projects = re.findall(r'href="(/projects/\d+/)"[^>]*>\s*([^<\s]+)', browser.get("/account").text)
        page = browser.get(
            next(path for path, name in projects if name == os.environ["CALIBSITE_PROJECT"])
        ).text
    monkeypatch.delenv("CALIBSITE_PROJECT")  # the snippets must name it themselves
    monkeypatch.delenv("CALIBSITE_KEY")
    key, curl, python, typescript, exporter, load = map(
        html.unescape, re.findall(r"<pre><code>(.*?)</code>", page, re.S)
    )
    (node_project / "results.csv").write_text("agent,confidence,outcome\nmy-agent,0.9,1\n")
    traced = next(each for each in blocks("OpenTelemetry") if each[0] == "python")
    shell = [("sh", each) for each in (key, curl, load, exporter)]
    run([*shell, ("python", python), ("ts", typescript), traced], node_project)
    assert stored(api) == [("my-agent", 0.9, 1)] * 5
