"""The manual's links and index, and the tutorial's commands."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.receivers import SlackReceiver
from tests.support.services import wait_for
from tests.support.shared import ROOT

DOCS = ROOT / "docs"
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("client*/*.md"), *DOCS.rglob("*.md")])
CODE = re.compile(r"^(`{3,})(\w*)\n(.*?)^\1$", re.S | re.M)


def prose(page):
    return CODE.sub("", page.read_text())


def links(page):
    """Each link within the project, as its file and its anchor."""
    for target in re.findall(r"\]\(([^)]*)\)", prose(page)):
        if "://" not in target:
            path, _, anchor = target.partition("#")
            yield (page.parent / path).resolve() if path else page, anchor


def anchors(page):
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings}


def test_every_link_leads_to_a_file_and_a_heading():
    broken = [
        f"{page.name}: {path.name}#{anchor}"
        for page in PAGES
        for path, anchor in links(page)
        if not path.exists() or (anchor and anchor not in anchors(path))
    ]
    assert not broken


def test_the_index_lists_every_page_and_every_picture_is_shown():
    assert set(DOCS.rglob("*.md")) - {path for path, _ in links(DOCS / "README.md")} == {DOCS / "README.md"}
    assert set((DOCS / "images").iterdir()) <= {path for page in PAGES for path, _ in links(page)}


def test_the_files_that_the_manual_names_exist():
    folders = "|".join(each.name for each in ROOT.iterdir() if (each / "__init__.py").exists())
    named = {name for page in PAGES for name in re.findall(rf"`((?:{folders}|docs)/[\w/.-]*)`", prose(page))}
    assert len(named) > 50
    assert not [name for name in named if not (ROOT / name).exists()]


@pytest.mark.slow
def test_the_tutorial_prints_what_it_says(new_site, tmp_path):
    """Each `sh` block runs in turn. A `text` block is what the one before it prints, where … is anything."""
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    (tmp_path / ".venv").symlink_to(Path(sys.prefix))
    tutorial = (DOCS / "tutorial.md").read_text().replace("http://127.0.0.1:8000", new_site.url)
    start, *steps = [(kind, code) for _, kind, code in CODE.findall(tutorial)]
    assert start == ("sh", "make run\n")
    new_site.serve()
    (tmp_path / "variables").touch()
    with SlackReceiver() as slack:
        env = new_site.env | {"SLACK_WEBHOOK_URL": slack.url, "NO_PROXY": "127.0.0.1"}
        for kind, code in steps:
            if kind == "sh":
                script = f"source variables\nset -eo pipefail\n{code}{{ export -p; declare -f; }} > variables"
                done = subprocess.run(
                    ["bash", "-c", script], cwd=tmp_path, env=env, capture_output=True, text=True
                )
                assert done.returncode == 0, code + done.stderr
                new_site.settle()
                if "py fixed" in code:
                    assert new_site.every("alerts", state="open") == []
                if "py broken" in code:
                    wait_for(lambda: "Inverted confidence" in str(slack.messages), "the alert in Slack")
            else:
                pattern = ".*".join(map(re.escape, code.strip().split("…")))
                assert re.search(pattern, done.stdout, re.S), done.stdout
    assert new_site.every("agents") == []
