"""The policy in force: built-in values, overridden by the site's, then the agent's, then the class's."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any, Literal

from django.db.models import F, Q, QuerySet, Subquery

from monitor.claims.segments import segments_of
from monitor.db.compiled import compiled
from monitor.models.ledger import Segment
from monitor.models.policies import PolicyOverride
from monitor.models.visibility import visible
from monitor.reporting.words import DEFAULT_WORDS

GateRule = Literal["record", "proven"]
# The values set on "site", "agent" and "class", in that order, as far down as was asked for.
Levels = dict[str, dict[str, Any]]
# The same by agent id and class name.
Overrides = dict[tuple[int | None, str | None], dict[str, Any]]

# It takes 60,000 flawless outcomes to certify the tightest.
MIN_BUDGET, MAX_BUDGET = 0.0001, 0.9999
# What an override stores to remove an inherited `max_error_ceiling`.
NO_CEILING = 1.0
# And to remove an inherited `retain_text_days`.
FOR_EVER = 0
SAMPLING = {"reviews_per_day", "sample_rate"}


@dataclass(frozen=True)
class Policy:
    """The settings behind decisions, under their stored names. See docs/reference/decisions.md."""

    max_error: float = 0.05
    escalation_band: float = 0.15
    failed_check_cap: float = 0.15
    min_coverage: float = 0.0

    max_error_ceiling: float | None = None
    hold: bool = False

    reviews_per_day: int = 0
    sample_rate: float = 0.0
    review_below: float = 0.0
    outcomes_are_random: bool = False
    max_unchecked: int = 500
    threshold_max_age_days: int = 90
    threshold_trusts_self_reports: bool = True

    new_version: Literal["earn", "inherit"] = "earn"

    retain_text_days: int | None = None

    gate_rule: GateRule = "record"
    gate_target: float = 0.95
    gate_confidence: float = 0.85
    gate_record_window: int = 20
    gate_record_minimum: int = 10
    gate_proven_window: int = 200
    gate_max_age_days: int = 90
    gate_trusts_self_reports: bool = False

    words: Mapping[str, float] = field(default_factory=lambda: DEFAULT_WORDS)

    @property
    def samples(self) -> bool:
        """Whether the server draws a review sample. `reviews_per_day` wins if both ways are set."""
        return bool(self.reviews_per_day or self.sample_rate)

    def budget(self, asked: float | None = None) -> float:
        """Return the error budget that applies: the one asked for, or this policy's, within the ceiling."""
        return min(asked or self.max_error, self.max_error_ceiling or 1)

    def overridden(self, values: Mapping[str, Any]) -> "Policy":
        """Apply an override.

        Its words add to those inherited, so it cannot make an agent's word unknown. It cannot lift an
        inherited hold. Setting either way of sampling replaces both.
        """
        sampling = dict.fromkeys(SAMPLING, 0) if values.keys() & SAMPLING else {}
        merged: dict[str, Any] = {
            "words": {**self.words, **values.get("words", {})},
            "hold": self.hold or values.get("hold", False),
        }
        if values.get("max_error_ceiling") == NO_CEILING:
            merged["max_error_ceiling"] = None
        if values.get("retain_text_days") == FOR_EVER:
            merged["retain_text_days"] = None
        return replace(self, **{**sampling, **values, **merged})

    def unknown_word_message(self, word: str) -> str:
        hint = f"Send a number from 0 to 1 or one of {', '.join(self.words)}, or add it to the policy."
        return f"{word!r} is not a known word. {hint}"


def policy_for(segment: Segment) -> Policy:
    return policies_for([segment])[segment.pk]


def policies_for(segments: Iterable[Segment]) -> dict[int, Policy]:
    """Return each segment's policy by its id, in one query. All versions of a class share one."""
    segments = list(segments)
    return _policies(segments, _overrides({segment.agent_id for segment in segments}))


def with_overrides(segments: QuerySet[Segment]) -> QuerySet[Segment]:
    """Have the query fetch what `annotated_policies` needs, which saves one of its own."""
    site = visible(PolicyOverride.objects).filter(segment=None).values("values")
    return segments.annotate(own_values=F("policy_override__values"), site_values=Subquery(site))


def annotated_policies(segments: Collection[Any]) -> dict[int, Policy]:
    """As `policies_for`, for pooled segments from `with_overrides` that include their agent's aggregate."""
    overrides: Overrides = {(each.agent_id, each.class_name): each.own_values or {} for each in segments}
    overrides[None, None] = next(iter(segments)).site_values or {}
    return _policies(segments, overrides)


def _policies(segments: Iterable[Segment], overrides: Overrides) -> dict[int, Policy]:
    """Classes with no override of their own share their agent's policy, which is built once."""
    places = {
        each.pk: (each.agent_id, each.class_name if overrides.get((each.agent_id, each.class_name)) else None)
        for each in segments
    }
    built = {place: combine(_by_level(overrides, *place).values()) for place in set(places.values())}
    return {pk: built[place] for pk, place in places.items()}


def policy_for_new_class(agent: str) -> Policy:
    return combine(overrides_by_level(agent, None).values())


def policy_for_new_agent() -> Policy:
    return combine(overrides_by_level().values())


def inherited_by(segment: Segment | None) -> Policy:
    """Return the settings that would apply with no override on this segment. None is the site."""
    return combine(list(levels_of(segment).values())[:-1])


def combine(levels: Iterable[Mapping[str, Any]]) -> Policy:
    """Apply overrides to the built-in policy, widest first."""
    return reduce(Policy.overridden, filter(None, levels), Policy())


def levels_of(segment: Segment | None) -> Levels:
    return overrides_by_level(segment.agent.name, segment.class_name) if segment else overrides_by_level()


def overrides_by_level(agent: str | None = None, class_name: str | None = None) -> Levels:
    """Return the overrides that apply to the site, an agent or a class, which need not exist."""
    if agent is None:
        return {"site": _overrides(set()).get((None, None), {})}
    agent_id = segments_of(agent).values_list("agent_id", flat=True).first() or 0
    return _by_level(_overrides({agent_id}), agent_id, class_name)


def source_of(name: str, levels: Levels) -> str:
    """Return the level that decides a setting's value in force, or "built-in"."""
    policy = combine(levels.values())
    if name == "max_error" and policy.budget() < policy.max_error:
        return "ceiling"
    if name == "hold":
        return next((level for level, values in levels.items() if values.get(name)), "built-in")
    deciding = SAMPLING if name in SAMPLING else {name}
    return next((level for level in reversed(levels) if levels[level].keys() & deciding), "built-in")


def _by_level(overrides: Overrides, agent_id: int, class_name: str | None) -> Levels:
    levels = {"site": overrides.get((None, None), {}), "agent": overrides.get((agent_id, None), {})}
    return levels if class_name is None else levels | {"class": overrides.get((agent_id, class_name), {})}


def _overrides(agent_ids: set[int]) -> Overrides:
    return {(agent_id, class_name): values for agent_id, class_name, values in select_overrides(agent_ids)}


@compiled
def select_overrides(agent_ids: set[int]) -> QuerySet[PolicyOverride, tuple[int | None, str | None, Any]]:
    rows = visible(PolicyOverride.objects).filter(Q(segment=None) | Q(segment__agent_id__in=agent_ids))
    return rows.values_list("segment__agent_id", "segment__class_name", "values")
