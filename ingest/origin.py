"""Who is writing, and what they may write."""

from dataclasses import dataclass
from typing import Self

from monitor.models.access import ApiKey, Scope
from monitor.models.ledger import Load


@dataclass(frozen=True)
class Origin:
    """The sender of a batch: a key, a person, a file or the demo."""

    sent_by: str
    # False when the sender could also have made the claim.
    independent: bool = True
    may_send_outcomes: bool = True
    # The only agent that the sender may write to, and the default for rows that name none.
    bound_agent: str = ""
    # Date a changed outcome now, instead of refusing it as a tie.
    corrects: bool = False
    load: Load | None = None
    synthetic: bool = False

    @classmethod
    def of_key(cls, key: ApiKey) -> Self:
        return cls(
            sent_by=str(key),
            independent=key.is_independent,
            may_send_outcomes=Scope.OUTCOMES in key.scopes,
            bound_agent=key.agent_name,
        )

    @property
    def load_id(self) -> int | None:
        return self.load.pk if self.load else None
