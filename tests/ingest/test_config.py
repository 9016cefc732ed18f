"""`calibsite config`."""

import re

import pytest
import yaml

from monitor.models.access import AuditEntry
from monitor.models.channels import Channel
from monitor.models.ledger import Agent
from monitor.models.projects import Project
from tests.support.records import add_claims
from tests.support.shared import ROOT

pytestmark = pytest.mark.django_db

SECRETS = {
    "SLACK": "https://hooks.example.com/hush-1",
    "HOOK": "https://example.com/hush-2",
    "SIGNING": "whsec_" + "hush" * 8,
    "PAGER": "hush" * 8,
}
FULL = """
projects:
  default:
    groups: {platform: admin}
  billing:
    policy: &usual
      max_error: 3%
      retain_text_days: 90
    agents:
      no:
        policy:
          <<: *usual
          retain_text_days: forever
          max_error_ceiling: none
          gate_trusts_self_reports: false
          words: {very sure: 0.97}
        classes:
          1.10: {policy: {reviews_per_day: 20}}
    channels:
      chat: {kind: slack, target: "${SLACK}", agents: [billing/*, triage]}
      hook: {kind: webhook, target: "${HOOK}", secret: "${SIGNING}", kinds: inversion}
      pager: {kind: pagerduty, target: "${PAGER}", url: "https://events.eu.example.com/v2/enqueue"}
      mail: {kind: email, target: team@example.com, kinds: [weekly]}
    groups: {payments: member}
"""


@pytest.fixture
def apply(command, tmp_path, monkeypatch):
    for name, value in SECRETS.items():
        monkeypatch.setenv(name, value)

    def run(text, *flags, encoding="utf-8"):
        (tmp_path / "config.yml").write_text(text, encoding)
        return command("config", "apply", tmp_path / "config.yml", *flags)

    return run


@pytest.fixture
def export(command):
    return lambda: command("config", "export").stdout


def test_a_file_is_applied_once_and_prints_no_secret(apply, export):
    planned, first = apply(FULL, "--dry-run"), apply(FULL)
    assert planned.stdout.splitlines()[:-1] == first.stdout.splitlines()[:-1]
    assert "billing: policy of no / 1.10: reviews_per_day: inherited -> 20" in first.stdout
    entries = AuditEntry.objects.count()
    assert (apply(FULL, "--prune").stdout, AuditEntry.objects.count()) == ("Nothing to change.\n", entries)
    assert Channel.objects.get(name="hook").secret == SECRETS["SIGNING"]
    assert "hush" not in first.stdout + first.stderr + export() + str(list(AuditEntry.objects.values()))


def test_an_export_applies_as_it_is_without_its_secrets(apply, export, command):
    apply(FULL)
    for number in (1, 2):
        command("channel", "add", "slack", f"https://example.com/{number}", "--name", "twice")
    command("channel", "add", "slack", "https://example.com/unnamed")
    again = apply(export(), "--prune", encoding="utf-16")
    assert (again.stdout, "CHANNEL_BILLING_CHAT is not set" in again.stderr) == ("Nothing to change.\n", True)
    assert (
        yaml.safe_load(export())["projects"]["billing"]["agents"]["no"]["policy"]["retain_text_days"]
        == "forever"
    )


def test_a_change_or_a_new_secret_is_named(apply, monkeypatch):
    apply(FULL)
    monkeypatch.setenv("PAGER", "b" * 32)
    assert apply(
        FULL.replace("billing/*, ", "").replace("payments: member", "payments: admin")
    ).stdout.splitlines() == [
        "billing: channel chat: agents: billing/*, triage -> triage",
        "billing: channel pager: new address or secret",
        "billing: group payments: member -> admin",
        "Made 3 changes.",
    ]


def test_only_prune_removes_and_it_leaves_holds_and_data(apply, export, command):
    apply(FULL + "  empty: {agents: {a: {policy: {max_error: 1%}}}}\n  used: {policy: {max_error: 1%}}\n")
    command("policy", "set", "hold=true", "--agent", "no", "--project", "billing")
    command("load", ROOT / "tests/cases/triage-70.csv", "--project", "used")
    before, bare = export(), "projects: {default: , billing: }"
    assert "channel chat is not in the file" in apply(bare).stderr
    assert (export(), "hold" in before) == (before, False)

    assert "used: the project is not in the file, but it holds data" in apply(bare, "--prune").stderr
    kept = {"billing": {}, "default": {}, "used": {"policy": {"max_error": 0.01}}}
    assert yaml.safe_load(export()) == {"projects": kept}
    assert "no is on hold" in command("policy", "show", "--agent", "no", "--project", "billing").stderr


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            "max_error: 3%",
            "max_eror: 3%",
            "line 7: 'max_eror' is not a policy setting. Did you mean max_error?",
        ),
        ("max_error: 3%", "max_error: 3", "line 7: max_error cannot be '3'"),
        ("max_error: 3%", "hold: false", "line 7: A hold is not kept"),
        ("max_error: 3%", "retain_text_days: 1", "line 8: 'retain_text_days' is given twice"),
        ("days: 90", "days: 0", "line 8: retain_text_days cannot be '0'"),
        ("per_day: 20", "per_day: 20, sample_rate: 5%", "line 18: Sample by reviews a day"),
        ("    channels:", "    chanels:", "line 19: 'chanels' is not known here. Did you mean channels?"),
        ("${SLACK}", "${UNSET}", "line 20: UNSET is not set"),
        ("[billing/*, triage]", "[]", "line 20: The list is empty"),
        ("${SIGNING}", "hush", "line 21: A signing secret is"),
        ("payments: member", "payments: owner", "line 24: 'owner' is not one of viewer"),
        ("  billing:", "  Billing:", "line 5: Write the project's name in lower case"),
        ("      retain_text_days: 90", "\tretain_text_days: hush", "line 8: This is not valid YAML"),
        ("<<: *usual", "<<: *absent", "line 12: This is not valid YAML"),
        (FULL, "", "line 1: The file has no projects"),
    ],
)
def test_a_mistake_names_its_line_and_changes_nothing(apply, old, new, message):
    done = apply(FULL.replace(old, new), "--prune")
    assert (done.returncode, done.stdout) == (2, "")
    assert (message in done.stderr, "hush" in done.stderr) == (True, False), done.stderr
    assert (Project.objects.count(), Agent.objects.count(), AuditEntry.objects.count()) == (1, 0, 0)


def test_the_manuals_example_applies(apply, monkeypatch):
    [example] = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/guides/company.md").read_text(), re.DOTALL)
    monkeypatch.setenv("BILLING_SLACK", SECRETS["SLACK"])
    add_claims([{"confidence": 0.9}])
    assert apply(example).returncode == 0
    assert Project.objects.count() == 3


def test_no_two_channels_share_a_variable(export, command):
    for project, name in [("a", "b alerts"), ("a-b", "alerts"), ("a-b", "#alerts"), ("a-b", "alerts secret")]:
        command("project", "create", project)
        command(
            "channel",
            "add",
            "webhook",
            f"https://example.com/{len(name)}",
            "--name",
            name,
            "--project",
            project,
        )
    assert len(set(re.findall(r"CHANNEL_\w+", export()))) == 8
