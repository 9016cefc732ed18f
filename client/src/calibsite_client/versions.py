"""Which version of an agent a claim belongs to, and whose record a question is about."""

import os
from enum import Enum
from typing import Final

from calibsite_client.errors import CalibsiteError


class Pooled(Enum):
    """The type of POOLED."""

    POOLED = "all versions together"


# As a `version`, asks about all of an agent's versions together, whatever the default is.
POOLED: Final = Pooled.POOLED

# None stands for the default.
Version = str | int | Pooled | None


def find_version(version: Version = None) -> str | None:
    """Return the version given or else the one in CALIBSITE_AGENT_VERSION. None if there is neither."""
    if version is None:
        return os.environ.get("CALIBSITE_AGENT_VERSION", "").strip() or None
    if version is POOLED:
        return None
    # Taken for no version, a blank one would let the old record vouch for the new version.
    if not (name := str(version).strip()):
        raise CalibsiteError("The version is blank. Name it, or leave it out.")
    return name
