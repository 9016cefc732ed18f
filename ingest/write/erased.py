"""Keeps erased text from coming back with a repeated post or load."""

from collections.abc import Collection, Mapping

from ingest.schemas import ClaimIn
from ingest.write.claim_rows import StoredClaim
from ingest.write.histories import Key
from monitor.db import storage
from monitor.models.erasures import Erasure

# A claim is excluded by having a reason, so that is replaced and not blanked.
ERASED_REASON = "The reason was erased."
CLAIM_TEXT = ("text", "url", "verification_reason", "candidates", "views")


def find_erased(keys: Collection[Key], stored: Mapping[Key, StoredClaim]) -> set[Key]:
    """Return those of `stored` whose text was erased, and those of `keys` that were erased with no claim."""
    absent = storage.find_rows(Erasure, ["agent_id", "external_id"], keys)
    return {*absent, *(key for key, claim in stored.items() if claim.erased is not None)}


def claim_without_text(claim: ClaimIn) -> ClaimIn:
    """Blank the claim's own text. `Histories` does the same for its outcomes."""
    blanked = dict.fromkeys(CLAIM_TEXT) | {"excluded": claim.excluded and ERASED_REASON}
    return claim.model_copy(update=blanked)
