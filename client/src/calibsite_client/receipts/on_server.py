"""Stores scored receipts on a Calibsite server, and fetches an agent's record for a receipt."""

from datetime import UTC, datetime
from http import HTTPStatus

from calibsite_client.answers import Decision, Earned
from calibsite_client.connection import Connection
from calibsite_client.errors import CalibsiteError, Refused
from calibsite_client.receipts.pins import INVARIANT_PIN
from calibsite_client.receipts.receipt import Claim
from calibsite_client.receipts.scoring import Entry, Stored
from calibsite_client.wire import Json, get, post, without_nulls

# Seconds to retry. A measurement may have taken minutes, so saving it waits out a server restart.
SAVE_PATIENCE = 30.0
FIND_PATIENCE = 3.0
TITLE_CHARS = 1_000


class ServerStore:
    def __init__(self, connection: Connection, agent: str, version: str | None = None) -> None:
        self._connection = connection
        self._agent = agent
        self._version = version

    def find(self, receipt_id: str) -> Stored | None:
        """Return the stored claim, or None. Without the read scope it is None, and `save` detects repeats."""
        try:
            request = get("claims", {"agent": self._agent, "id": receipt_id})
            listed = self._connection.insist(request, FIND_PATIENCE)
        except Refused as error:
            if error.status in (HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND):
                return None
            raise
        for row in listed.get("results", []):
            if row["id"] == receipt_id:
                return Stored(
                    row["confidence"], row["class"], bool(row["excluded"]), bool(row["independent"])
                )
        return None

    def save(self, entry: Entry, earlier: Stored | None, rescore: bool) -> str | None:
        if earlier and earlier.pin != entry.pin and not earlier.scored:
            raise CalibsiteError(
                f"another sender recorded its id as {'excluded' if earlier.pin else 'an ordinary claim'}."
            )
        claim, outcome = self._claim_fields(entry), _outcome_fields(entry, rescore)
        # An ordinary claim that this key cannot read may have the id. The pin's outcome would then count.
        if entry.pin and earlier is None and not self._send(claim).get("created"):
            return "It was already recorded."
        try:
            self._send(claim | outcome)
        except Refused as error:
            if error.status == HTTPStatus.CONFLICT and "checked_at" in error.rows.get(0, ""):
                return "Another result is already recorded, and is kept. Use --rescore to replace it."
            raise
        stored = self.find(entry.receipt.id)
        if stored and not stored.scored and entry.measurement.held is not None:
            return "It is self-reported, so the gate ignores it. Use a key made with `key create --scorer`."
        return None

    def _claim_fields(self, entry: Entry) -> Json:
        tags = {
            "commands": len(entry.claim.measures.commands),
            "commit": entry.added_in,
            "verdict": entry.receipt.verdict,
        }
        # Let the server date the claim. An author could backdate a commit to hide a failure from the gate.
        return without_nulls(
            {
                "agent": self._agent,
                "id": entry.receipt.id,
                "class": entry.claim.class_name,
                "confidence": entry.claim.confidence,
                "text": _strip_nuls(entry.receipt.title or "")[:TITLE_CHARS] or None,
                "tags": tags,
                "excluded": INVARIANT_PIN if entry.pin else None,
            }
        )

    def _send(self, claim: Json) -> Json:
        """Store a claim. One that is already stored stays with the version that wrote it."""
        try:
            versioned = claim | without_nulls({"version": self._version})
            return self._connection.insist(post("claims", versioned), SAVE_PATIENCE)
        except Refused as error:
            if error.status == HTTPStatus.CONFLICT and error.rows.get(0, "").startswith("version:"):
                return self._connection.insist(post("claims", claim), SAVE_PATIENCE)
            raise


def _outcome_fields(entry: Entry, rescore: bool) -> Json:
    outcome = {
        "outcome": entry.measurement.held,
        "reason": _strip_nuls(entry.measurement.reason),
        "checked_by": f"calibctl receipt score at {entry.measured_at}",
    }
    # Only an outcome with a time replaces another, so when two scorers race, the first result is kept.
    return outcome | ({"checked_at": datetime.now(UTC)} if rescore else {})


def _strip_nuls(text: str) -> str:
    return text.replace("\0", "")


def earned_by(connection: Connection, agent: str, claim: Claim, version: str | None = None) -> Earned:
    """Return how often the agent's claims at this confidence, in this class, have held."""
    body = {"agent": agent, "class": claim.class_name, "confidence": claim.confidence, "version": version}
    return Decision._from_json(connection.ask(post("decide", without_nulls(body)))).earned


def record_of_similar(
    connection: Connection, agent: str, claim: Claim, version: str | None = None
) -> Json | None:
    """Return the n, hold rate and interval of the agent's receipts in this class with as many commands."""
    query = {"agent": agent, "class": claim.class_name, "by": "tag:commands", "version": version}
    try:
        groups: list[Json] = connection.ask(get("breakdown", query)).get("groups", [])
    except Refused as error:
        if error.status == HTTPStatus.NOT_FOUND:
            return None
        raise
    for group in groups:
        if str(group["name"]) == str(len(claim.measures.commands)) and group["n"]:
            return {field: group[field] for field in ("n", "hold_rate", "ci")}
    return None
