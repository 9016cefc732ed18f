"""The OpenTelemetry page, and its settings."""

import pytest
import yaml

from ingest.otlp import arrivals
from ingest.otlp.settings import change_settings, read_settings
from monitor.models.access import AuditEntry
from monitor.models.traces import TraceArrival
from tests.support.otlp import evaluation, logs, span, traces

SURE = {"calibsite.confidence": 0.9}


def test_it_says_what_came_and_why_but_shows_no_value(api, signed_in):
    output = {
        "output.value": '{"answer": "private", "confidence": 0.8}',
        "pydantic_ai.decision.confidence": 0.1,
    }
    spans = [
        span(1, SURE),
        span(2, SURE),
        span(3, output, "<b>run</b>"),
        span(4, {"calibsite.confidence": 85}),
    ]
    api.post("/v1/logs", logs(evaluation(1, of=1), evaluation(1, name="tone", of=1), evaluation(1, of=9), {}))
    api.post("/v1/traces", traces(*spans))
    page = signed_in("viewer").get("/opentelemetry")
    assert [(row.handling, row.service, row.name, row.count) for row, _ in page.context["rows"]] == [
        ("refused", "bot", "answer", 1),
        ("claim", "bot", "answer", 2),
        ("outcome", "judge", "evaluation correctness", 1),
        ("waiting", "judge", "evaluation correctness", 1),
        ("ignored", "bot", "<b>run</b>", 0),
        ("ignored", "judge", "", 0),
        ("ignored", "judge", "evaluation tone", 0),
    ]
    for said in ["85 is above 1", "It has output.value.confidence, which could", "&lt;b&gt;run"]:
        assert said in page.text
    assert "private" not in page.text


def reasons(handling):
    return sorted((row.count, row.reason) for row in arrivals.current() if row.handling == handling)


def test_each_cause_of_refusal_has_one_row(api):
    for values in ([85, True], [90, "quite", "very"]):
        api.post(
            "/v1/traces", traces(*(span(n, {"calibsite.confidence": v}) for n, v in enumerate(values, 1)))
        )
    causes = ("must be a number", "not a known word", "90 is above 1")
    found = [[count for count, reason in reasons("refused") if cause in reason] for cause in causes]
    assert found == [[1], [2], [2]]


def test_what_no_longer_waits_or_is_ignored_leaves_the_list(api):
    output = {"output.value": '{"confidence": 0.8}'}
    api.post("/v1/logs", logs(evaluation(1, of=2)))
    api.post("/v1/traces", traces(span(1, output)))
    assert sorted(row.handling for row in arrivals.current()) == ["ignored", "waiting"]
    change_settings({"confidence": ["output.value.confidence"]}, "test")
    api.post("/v1/traces", traces(span(2, output)))
    assert sorted(row.handling for row in arrivals.current()) == ["claim", "outcome"]


@pytest.mark.parametrize(
    ("given", "reason"),
    [
        ({"calibsite.confidence": ""}, "Its calibsite.confidence is empty."),
        ({"output.value": '{"confidence": 0.8, "answer": "cut'}, "Its output.value is not a JSON object"),
        ({"output.value": '{"answer": 1}'}, "It has no calibsite.confidence or output.value.confidence."),
    ],
)
def test_an_ignored_span_is_told_what_stood_in_the_way(api, given, reason):
    change_settings({"confidence": ["output.value.confidence"]}, "test")
    api.post("/v1/traces", traces(span(1, given)))
    assert reasons("ignored")[0][1].startswith(reason)


def test_names_that_hold_ids_crowd_out_nothing_else(api):
    api.post("/v1/traces", traces(span(1, SURE)))
    for batch in range(4):
        api.post("/v1/traces", traces(*(span(n, {}, f"GET /{batch}/{n}") for n in range(1, 100))))
    assert TraceArrival.objects.filter(handling="ignored").count() == arrivals.KINDS_KEPT
    assert TraceArrival.objects.filter(handling="claim").exists()


def test_a_save_changes_only_what_its_author_changed(signed_in):
    admin = signed_in()
    change_settings({"class": ["a colleague's"], "tags": ["old"]}, "test")
    form = {"confidence": " a.b, c,", "class": "", "initial-class": "", "tags": "", "initial-tags": "old"}
    assert admin.post("/opentelemetry", form).status_code == 302
    assert read_settings() == {"confidence": ["a.b", "c"], "class": ["a colleague's"]}
    assert AuditEntry.objects.last().details["tags"] == {"from": "old", "to": ""}


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("confidence", "pydantic_ai.decision.confidence", "not a probability"),
        ("trace_url", "javascript:{trace_id}", "http or https"),
        ("trace_url", "https://example.com", "{trace_id}"),
        ("tags", ",".join(map(str, range(21))), "at most 20"),
        ("class", "a\0", "Null"),
    ],
)
def test_a_setting_that_cannot_work_is_refused(signed_in, name, text, cause):
    page = signed_in().post("/opentelemetry", {name: text, "agent": "fine"})
    assert (page.status_code, cause in str(page.context["form"].errors[name]), read_settings()) == (
        400,
        True,
        {},
    )


def test_the_settings_file_holds_them(command, tmp_path):
    def apply(section, *flags):
        file.write_text(yaml.safe_dump({"projects": {"default": {"opentelemetry": section}}}))
        return command("config", "apply", file, *flags)

    file, section = tmp_path / "calibsite.yml", {"confidence": ["a", "b"], "evaluation": "resolved"}
    assert "opentelemetry: confidence: default -> a, b" in apply(section).stdout
    assert (
        yaml.safe_load(command("config", "export").stdout)["projects"]["default"]["opentelemetry"] == section
    )
    assert "Nothing to change" in apply(section).stdout + apply({}).stdout
    assert "line 4: Evaluation takes at most 1" in apply({"evaluation": ["x", "y"]}).stderr
    assert read_settings() == {"confidence": ["a", "b"], "evaluation": ["resolved"]}
    apply({"confidence": "a"}, "--prune")
    assert read_settings() == {"confidence": ["a"]}
