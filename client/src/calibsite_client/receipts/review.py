"""Reviews a receipt without running it: how it parses, its risks, and its author's record."""

from dataclasses import dataclass, field
from pathlib import Path

from calibsite_client.answers import Earned
from calibsite_client.connection import Connection
from calibsite_client.errors import CalibsiteError
from calibsite_client.receipts.on_server import earned_by, record_of_similar
from calibsite_client.receipts.receipt import Receipt, parse_receipt, read_file
from calibsite_client.receipts.repository import Repository
from calibsite_client.receipts.risks import Risk, risks_in_history, risks_in_text
from calibsite_client.wire import Json


@dataclass
class Review:
    receipt: Receipt
    risks: list[Risk] = field(default_factory=list)
    # Both are None when no server was asked.
    earned: Earned | None = None
    similar: Json | None = None
    # What could not be checked, and why.
    notes: list[str] = field(default_factory=list)


def review(file: Path, root: Path, ref: str) -> Review:
    content = read_file(file)
    found = Review(parse_receipt(content, file))
    if claim := found.receipt.claim:
        found.risks = risks_in_text(found.receipt, claim)
        try:
            found.risks += risks_in_history(file, content, claim, Repository(root, ref))
        except CalibsiteError as error:
            found.notes.append(f"Could not tell whether its tests are new. {error}")
    return found


def add_track_record(found: Review, connection: Connection, agent: str, version: str | None = None) -> None:
    """Add the agent's record from the server to a review, or a note if the request fails."""
    if claim := found.receipt.claim:
        try:
            earned = earned_by(connection, agent, claim, version)
            found.similar = record_of_similar(connection, agent, claim, version)
            found.earned = earned
        except CalibsiteError as error:
            found.notes.append(f"Could not read the agent's record. {error}")
