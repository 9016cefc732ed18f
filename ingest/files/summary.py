"""The summary of a file: how it was read, and what became of its rows."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from ingest.files.phrasing import list_names, printable
from monitor.core.values import DEFAULT_CLASS, shown
from monitor.reporting.phrases import count


def list_versions(versions: Iterable[str]) -> str:
    return list_names([shown(version) for version in sorted(versions)])


@dataclass
class Summary:
    file: str
    format: str
    source: str
    taken: dict[str, str]
    unused: list[str]
    notes: list[str]
    # The agent and class of every row, where no column gives them.
    only_agent: str = ""
    agent_is_given: bool = False
    only_class: str = ""
    agents_by_column: bool = False
    id_is_case: bool = False

    rows: int = 0
    kept: int = 0  # distinct claims, or outcomes in a file of outcomes
    repeated_in_file: int = 0
    pending: int = 0
    excluded: int = 0
    skipped: int = 0
    first_skipped: int = 0
    bad: int = 0
    without_id: int = 0
    with_surplus: int = 0
    ignored: Counter[str] = field(default_factory=Counter)
    blanks: Counter[str] = field(default_factory=Counter)
    truncated: Counter[str] = field(default_factory=Counter)
    versions: set[str] = field(default_factory=set)
    # Rows whose stored id has their version added, and the first such id.
    qualified: int = 0
    first_qualified: str = ""

    # Known only to `load`.
    already_loaded: int = 0
    outcomes_updated: int = 0
    waiting: int = 0
    # Rows with no version whose id is a stored claim's, by that claim's version.
    matched_versions: Counter[str] = field(default_factory=Counter)

    @property
    def counts(self) -> dict[str, int]:
        return {
            "rows": self.rows,
            "new": self.kept - self.already_loaded,
            "repeated": self.repeated_in_file + self.already_loaded,
            "pending": self.pending,
            "skipped": self.skipped,
            "bad": self.bad,
        }

    def lines(self) -> list[str]:
        head = f"{self.file} ({self.format}): {count(self.rows, 'row')}: {self.totals()}"
        return [printable(line) for line in [head, *(f"  {each}" for each in self.remarks())]]

    def totals(self) -> str:
        counts = self.counts | {"excluded": self.excluded}
        always = ("new", "repeated", "pending", "skipped")
        names = [*always, *(name for name in ("bad", "excluded") if counts[name])]
        return ", ".join(f"{counts[name]:,} {name}" for name in names)

    def remarks(self) -> list[str]:
        return [
            *self._column_remarks(),
            *self._version_remarks(),
            *self.notes,
            *self._row_remarks(),
            *self._repeat_remarks(),
        ]

    def _column_remarks(self) -> list[str]:
        pairs = ", ".join(f"{name} = {spec}" for name, spec in self.taken.items())
        lines = [f"Columns: {pairs}"] if pairs else []
        lines += [f"Not used: {list_names(self.unused)} (--tag COLUMN keeps one)"] if self.unused else []
        if self.agents_by_column:
            lines.append("Each confidence column is an agent of its own.")
        elif self.only_agent:
            why = "" if self.agent_is_given else ", after the file's name; --agent names another"
            lines.append(f"The agent is {shown(self.only_agent)}{why}.")
        return lines + ([f"The class is {shown(self.only_class)}."] if self.only_class else [])

    def _version_remarks(self) -> list[str]:
        lines = []
        if self.versions:
            are = "version is" if len(self.versions) == 1 else "versions are"
            lines.append(f"The {are} {list_versions(self.versions)}.")
        if self.blanks["version"]:
            lines.append(f"{count(self.blanks['version'], 'row')} had no version.")
        if self.id_is_case:
            lines.append("Each id is also the case_id, on which versions pair; --map case_id= names another.")
        if self.qualified:
            lines.append(
                f"Added the version to the id of {count(self.qualified, 'row')}, as in "
                f"{shown(self.first_qualified)}, since two versions cannot share an id."
            )
        if matched := self.matched_versions:
            lines.append(
                f"{count(matched.total(), 'row')} had no version, and matched claims of "
                f"{list_versions(matched)} by id. If they are of another version, use --agent-version V."
            )
        return lines

    def _row_remarks(self) -> list[str]:
        lines = [f"Ignored {count(n, 'row')}: {kind}." for kind, n in self.ignored.items()]
        if self.skipped:
            lacking = "confidence" if "confidence" in self.taken else "outcome"
            lines.append(
                f"Skipped {count(self.skipped, 'row')} with no {lacking}, first on line {self.first_skipped}."
            )
        if self.blanks["class"]:
            lines.append(f"{count(self.blanks['class'], 'row')} had no class, and went to {DEFAULT_CLASS!r}.")
        if self.blanks["claimed_at"]:
            lines.append(f"{count(self.blanks['claimed_at'], 'row')} had no time, and went after the rest.")
        if self.with_surplus:
            lines.append(f"Left out text beyond the last column in {count(self.with_surplus, 'row')}.")
        return lines + [
            f"Truncated {count(n, 'long text')} in {column}." for column, n in self.truncated.items()
        ]

    def _repeat_remarks(self) -> list[str]:
        lines = []
        if self.repeated_in_file:
            lines.append(
                f"{count(self.repeated_in_file, 'row')} had the id of an earlier row, and counted once. "
                "If they are separate claims, use --map id=A+B."
            )
        if self.already_loaded:
            how = (
                f"by content and source, {shown(self.source)}. To load them as new, use --source NAME"
                if self.without_id
                else "by their ids. To load them as new, use --agent NAME or --map id=A+B"
            )
            lines.append(f"Took {count(self.already_loaded, 'row')} as already loaded, {how}.")
        if self.outcomes_updated:
            lines.append(
                f"Added {count(self.outcomes_updated, 'outcome')} to claims that were already there."
            )
        if self.waiting:
            lines.append(f"{count(self.waiting, 'outcome')} will wait for a claim that has not arrived yet.")
        return lines
