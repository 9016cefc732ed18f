"""The text that confirms a deletion, on a page and on a terminal alike."""

from collections.abc import Mapping

from ingest.housekeeping import agents, imports
from monitor.models.access import ApiKey
from monitor.models.ledger import Agent, Load
from monitor.models.visibility import visible
from monitor.reporting import phrases


def amounts(extent: Mapping[str, int]) -> str:
    """List the counts in words. Claims are always named, even when there are none."""
    return phrases.listed([phrases.count(n, noun) for noun, n in extent.items() if n or noun == "claim"])


def agent_deletion_warning(agent: Agent) -> list[str]:
    lines = [f"This deletes {agent} for good, with {amounts(agents.count_contents(agent))}."]
    lines.append("If anything still sends claims under this name, the agent begins again.")
    if keys := visible(ApiKey.objects).filter(agent_name=agent.name, revoked_at=None).count():
        lines.append(f"It has {phrases.count(keys, 'key')} of its own, which will work until revoked.")
    return lines


def import_deletion_warning(load: Load) -> list[str]:
    lines = [f"This deletes for good the {amounts(imports.count_contents(load))} that {load} added."]
    if visible(Load.objects).filter(pk__gt=load.pk, segments__in=load.segments.all()).exists():
        lines.append("Rows that a later import repeated go too. Loading that file again brings them back.")
    if staying := imports.claims_that_stay(load):
        lines.append(
            f"{phrases.count(staying, 'claim')} from elsewhere will stay, without this file's outcomes."
        )
    lines.append("Alerts and grants that rested on them are judged again on what is left.")
    return lines
