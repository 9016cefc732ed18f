"""Scores merged receipts into a store, under the rules against gaming."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol

from calibsite_client.errors import CalibsiteError, Unavailable
from calibsite_client.receipts.measuring import Measurement, measure
from calibsite_client.receipts.pins import merged_with_its_tests, named_as_pin
from calibsite_client.receipts.receipt import Claim, Receipt, parse_receipt, read_file
from calibsite_client.receipts.repository import Merge, Repository

Status = Literal["held", "failed", "not_checked", "already_scored", "not_applicable", "refused"]


@dataclass(frozen=True)
class Entry:
    """A measured claim, ready to store."""

    receipt: Receipt
    claim: Claim
    pin: bool
    added_in: str
    measured_at: str
    measurement: Measurement


@dataclass(frozen=True)
class Stored:
    """What a store already has for a receipt's id."""

    confidence: float | None
    class_name: str
    pin: bool
    # Whether a scorer found that it held or failed. What the author reported does not count.
    scored: bool


class Store(Protocol):
    """Where results are kept: a server or a ledger file."""

    def find(self, receipt_id: str) -> Stored | None: ...

    def save(self, entry: Entry, earlier: Stored | None, rescore: bool) -> str | None:
        """Save a result, keeping an earlier claim's position. Return a note for the user, if there is one."""


@dataclass(frozen=True)
class Result:
    """What happened to one receipt, for display."""

    file: str
    status: Status
    detail: str = ""
    output_end: str = ""
    pin: bool = False
    note: str | None = None
    error: CalibsiteError | None = None


@dataclass(frozen=True)
class Scorer:
    repository: Repository
    store: Store
    timeout: float
    rescore: bool

    def score(self, files: list[Path]) -> Iterator[Result]:
        """Score receipts in merge order, yielding a result for each.

        A bad receipt does not stop the rest. An unavailable server does, since order matters.
        """
        merged: dict[str, tuple[Receipt, Merge]] = {}
        for file in {file.parent.resolve() / file.name: file for file in files}.values():
            try:
                content = read_file(file)
                merge = self.repository.merge_of(file, content)
                receipt = parse_receipt(content, file)
                if receipt.id in merged:
                    raise CalibsiteError(f"{file}: it has the same id as {merged[receipt.id][0].file}.")
                merged[receipt.id] = receipt, merge
            except CalibsiteError as error:
                yield Result(str(file), "refused", str(error), error=error)

        # Sort by merge, not by name: the gate counts the latest claims, and the author chooses the name.
        for receipt, merge in sorted(merged.values(), key=lambda pair: (pair[1].position, pair[0].id)):
            try:
                yield self._score(receipt, merge)
            except Unavailable:
                raise
            except CalibsiteError as error:
                yield Result(receipt.file, "refused", f"{receipt.file}: {error}", error=error)

    def _score(self, receipt: Receipt, merge: Merge) -> Result:
        claim = receipt.claim
        if claim is None:
            return Result(receipt.file, "not_applicable")
        earlier = self.store.find(receipt.id)
        if earlier and earlier.scored and not self.rescore:
            return Result(receipt.file, "already_scored", pin=earlier.pin)
        pin = named_as_pin(receipt.id) or merged_with_its_tests(
            claim.measures.commands, self.repository, merge
        )
        if earlier:
            _require_same_claim(earlier, claim)

        measurement = measure(claim.measures, self.repository, self.timeout)
        note: str | None
        if measurement.held is None and earlier and earlier.scored:
            note = "The earlier result is kept."
        else:
            entry = Entry(receipt, claim, pin, merge.commit, self.repository.head, measurement)
            note = self.store.save(entry, earlier, self.rescore)
        status: Status = (
            "not_checked" if measurement.held is None else "held" if measurement.held else "failed"
        )
        return Result(receipt.file, status, measurement.summary, measurement.output_end, pin, note)


def _require_same_claim(earlier: Stored, claim: Claim) -> None:
    if (earlier.confidence, earlier.class_name) != (claim.confidence, claim.class_name):
        raise CalibsiteError(
            f"its id is recorded at {earlier.confidence} in {earlier.class_name}, and the receipt says "
            f"{claim.confidence} in {claim.class_name}. A claim cannot be changed, so the first is kept."
        )
