"""What applying a file has done, and what it found that the file does not have."""

from dataclasses import dataclass, field

from monitor.accounts.audit_log import COMMAND_LINE


@dataclass
class Changes:
    prune: bool
    actor: str = COMMAND_LINE
    # The project being worked on.
    project: str = ""
    made: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def add(self, change: str) -> None:
        self.made.append(f"{self.project}: {change}")

    def note(self, remark: str) -> None:
        self.notes.append(f"{self.project}: {remark}")

    def may_remove(self, what: str) -> bool:
        """Whether to remove something that is not in the file. If not, note that it stays."""
        if not self.prune:
            self.note(f"{what} is not in the file. --prune would remove it.")
        return self.prune
