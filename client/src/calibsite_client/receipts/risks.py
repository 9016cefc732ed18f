"""Finds signs, before merge, that a receipt will fail or will not count."""

import re
from dataclasses import dataclass
from pathlib import Path

from calibsite_client.errors import CalibsiteError
from calibsite_client.receipts.pins import merged_with_its_tests, named_as_pin, only_added_tests
from calibsite_client.receipts.receipt import Claim, Receipt
from calibsite_client.receipts.repository import DiffersFromMerged, NotMerged, Repository

VERY_HIGH_CONFIDENCE = 0.95

_VARIABLE = re.compile(r"\$[A-Za-z_{(]")


@dataclass(frozen=True)
class Risk:
    code: str
    message: str


def risks_in_text(receipt: Receipt, claim: Claim) -> list[Risk]:
    risks = []
    commands = claim.measures.commands
    if not commands and not claim.measures.bad_lines:
        risks.append(Risk("nothing_to_run", "It has nothing to run, so it will be left unchecked."))
    if len(commands) > 1:
        risks.append(
            Risk("several_commands", f"All {len(commands)} commands must pass for the claim to hold.")
        )
    if claim.confidence >= VERY_HIGH_CONFIDENCE:
        allowed = (
            "no miss at all" if claim.confidence == 1 else f"1 miss in {1 / (1 - claim.confidence):,.0f}"
        )
        risks.append(Risk("very_high_confidence", f"A confidence of {claim.confidence:g} allows {allowed}."))
    if any(_VARIABLE.search(word) for command in commands for word in (*command.argv, *command.env.values())):
        risks.append(
            Risk("unexpanded_variable", "There is no shell, so a $NAME is passed on as it is written.")
        )
    for line in claim.measures.skipped:
        message = f"Line {line.number}, {line.text}, is skipped. Commands run from the repository's root."
        risks.append(Risk("skipped_line", message))
    for launcher in dict.fromkeys(command.launcher for command in commands if command.launcher):
        message = f"`{launcher}` is replaced by the scorer's python3, which must have the tests' packages."
        risks.append(Risk("replaced_launcher", message))
    if named_as_pin(receipt.id):
        risks.append(Risk("invariant_pin", "Its name marks it as a pin, which does not count."))
    return risks


def risks_in_history(file: Path, content: bytes, claim: Claim, repository: Repository) -> list[Risk]:
    """Return the risks that git's history shows. Raises CalibsiteError if it is too shallow to say."""
    commands = claim.measures.commands
    try:
        pin = merged_with_its_tests(commands, repository, repository.merge_of(file, content))
    except DiffersFromMerged:
        return [
            Risk(
                "edited_after_merge",
                f"It differs from the copy on {repository.ref}, and only that is scored.",
            )
        ]
    except NotMerged:
        pin = only_added_tests(
            commands,
            before=lambda path: repository.read(repository.head, path),
            after=lambda path: _read_from_disk(repository.root / path),
        )
    message = (
        "It runs only tests that this change adds, so it is a pin and will not count. Add an existing test."
    )
    return [Risk("invariant_pin", message)] if pin else []


def _read_from_disk(path: Path) -> bytes | None:
    try:
        return path.read_bytes() if path.is_file() else b"" if path.is_dir() else None
    except OSError as error:
        raise CalibsiteError(f"{path} cannot be read: {error.strerror}.") from error
