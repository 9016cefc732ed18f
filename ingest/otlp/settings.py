"""A project's choice of which spans, attributes and evaluation count."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from django.db.models import QuerySet

from monitor.accounts import audit_log
from monitor.core import limits
from monitor.core.current_project import current_project
from monitor.core.errors import BadInput
from monitor.core.user_input import read_text
from monitor.db import storage
from monitor.db.compiled import compiled
from monitor.models.projects import Project

# The values of each setting that has any.
Settings = dict[str, list[str]]

DEFAULT_EVALUATION = "correctness"
# For a yes or no it is a margin, on which 0 means a toss-up.
NOT_A_PROBABILITY = "pydantic_ai.decision.confidence"


class Setting(NamedTuple):
    label: str
    help: str
    is_list: bool = True


SETTINGS = {
    "confidence": Setting(
        "Confidence",
        "A span that has it is a claim. Such as final_result.confidence or output.value.confidence.",
    ),
    "spans": Setting(
        "Only spans named",
        "For a parent span that repeats its child's output. It limits Confidence above, for every agent.",
    ),
    "agent": Setting(
        "Agent", "Otherwise gen_ai.agent.name, then service.name. A key's own agent comes first."
    ),
    "class": Setting("Class", "The kind of task."),
    "version": Setting(
        "Version",
        "Otherwise gen_ai.agent.version. Use service.version only if each deploy changes the agent.",
    ),
    "id": Setting("Id", "Otherwise the trace and span ids."),
    "case_id": Setting("Case", "The question or task."),
    "action": Setting("Action", "It must hold answer, escalate or abstain."),
    "text": Setting("Text", "What a reviewer reads. Leave out anything that shows the confidence."),
    "outcome": Setting("Outcome", "For a span that knows its own."),
    "tags": Setting("Tags", "Each becomes a tag of that name, such as gen_ai.request.model."),
    "evaluation": Setting(
        "Evaluation",
        f"The one that says whether a claim held. Otherwise {DEFAULT_EVALUATION}.",
        is_list=False,
    ),
    "trace_url": Setting(
        "Link to a trace",
        "Its address in your tracing tool, with {trace_id} and perhaps {span_id}. New claims link to it.",
        is_list=False,
    ),
}


def read_settings() -> Settings:
    return next((dict(stored) for (stored,) in _stored(current_project())), {})


def parse_setting(name: str, given: Iterable[str]) -> list[str]:
    """Validate a setting's values. None at all restores its default. Raises `BadInput`."""
    setting = SETTINGS[name]
    longest = limits.VALUE_CHARS // 2 if name == "trace_url" else limits.NAME_CHARS
    values = list(dict.fromkeys(filter(None, (read_text(each, setting.label, longest) for each in given))))
    if len(values) > (most := limits.OTLP_PATHS if setting.is_list else 1):
        raise BadInput(f"{setting.label} takes at most {most}.")
    if name == "confidence" and NOT_A_PROBABILITY in values:
        raise BadInput(f"{NOT_A_PROBABILITY} is not a probability: for a yes or no, it is a margin.")
    if name == "trace_url" and not all(
        each.startswith(("http://", "https://")) and "{trace_id}" in each for each in values
    ):
        raise BadInput("Give an http or https address that holds {trace_id}.")
    return values


def change_settings(changes: Mapping[str, list[str]], actor: object) -> list[tuple[str, str, str]]:
    """Store these parsed values, and leave the rest. Returns each that changed, with its old and new text."""
    with storage.writing():
        project = Project.objects.select_for_update(no_key=True).get(pk=current_project())
        made = [
            (name, as_text(project.otlp.get(name, [])), as_text(values))
            for name, values in changes.items()
            if values != project.otlp.get(name, [])
        ]
        if made:
            project.otlp = {name: values for name, values in (project.otlp | dict(changes)).items() if values}
            project.save(update_fields=["otlp"])
            details = {name: audit_log.change(old, new) for name, old, new in made}
            audit_log.record(actor, "opentelemetry.changed", project, **details)
    return made


def as_text(values: Iterable[str]) -> str:
    return ", ".join(values)


@compiled
def _stored(project_id: int) -> QuerySet[Project, tuple[Settings]]:
    return Project.objects.filter(pk=project_id).values_list("otlp")
