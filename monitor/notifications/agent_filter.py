"""Which agents a channel covers: a list of names and patterns, in which `*` stands for any text.

Case is ignored, since a filter that misses by a capital letter would lose alerts in silence.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from monitor.core import limits
from monitor.core.errors import BadInput
from monitor.core.user_input import read_text
from monitor.models.channels import Channel
from monitor.models.ledger import Agent
from monitor.models.visibility import visible
from monitor.reporting import phrases

NAMES_SHOWN = 10
# Only `*` is special: names may hold the other characters that fnmatch would read.
_LITERALS = str.maketrans({"[": "[[]", "?": "[?]"})


@dataclass(frozen=True)
class Matches:
    """The agents that a channel covers now, and those of its patterns that match none."""

    names: list[str]
    unmatched: list[str]

    @property
    def summary(self) -> str:
        more = [f"{len(self.names) - NAMES_SHOWN:,} more"] if len(self.names) > NAMES_SHOWN else []
        return phrases.listed([*self.names[:NAMES_SHOWN], *more]) if self.names else "no agent"

    @property
    def warning(self) -> str:
        quoted = phrases.listed([repr(pattern) for pattern in self.unmatched]) if self.unmatched else ""
        return quoted and f"No agent matches {quoted} yet. Check the spelling, unless it has yet to report."


def parse(text: str) -> str:
    """Validate names and patterns, one to a line, and return them as `Channel.agent` stores them."""
    lines = (read_text(line, "An agent's name", limits.NAME_CHARS) for line in text.split("\n"))
    patterns = list(dict.fromkeys(filter(None, lines)))
    if len(patterns) > limits.CHANNEL_AGENTS:
        raise BadInput(
            f"A channel takes at most {limits.CHANNEL_AGENTS} agents. Use a pattern, such as billing/*."
        )
    return "\n".join(patterns)


def covers(channel: Channel, agent_name: str) -> bool:
    # The second case is a name with a line break in it.
    return channel.agent in ("", agent_name) or any(
        _fits(each, agent_name) for each in channel.agent_patterns
    )


def overlap(first: Channel, second: Channel) -> bool:
    """Whether both cover all agents, or one's filter takes in an entry of the other's."""
    pairs = [(one, other) for one in first.agent_patterns for other in second.agent_patterns]
    return first.agent == second.agent or any(_fits(one, other) or _fits(other, one) for one, other in pairs)


def watched_agents() -> list[str]:
    """Return the names of the agents that can send messages."""
    return sorted(
        visible(Agent.objects).filter(synthetic=False, archived_at=None).values_list("name", flat=True)
    )


def matches(channel: Channel, agents: Sequence[str]) -> Matches:
    names = [name for name in agents if covers(channel, name)]
    unmatched = [each for each in channel.agent_patterns if not any(_fits(each, name) for name in names)]
    return Matches(names, unmatched)


def _fits(pattern: str, name: str) -> bool:
    return fnmatchcase(name.casefold(), pattern.casefold().translate(_LITERALS))
