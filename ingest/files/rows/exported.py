"""Reads a line of Calibsite's JSON Lines export, which is already in the API's form."""

from typing import Any

from ingest.files.columns.names import KIND_KEY
from ingest.files.options import Options
from ingest.files.rows.stage import SCHEMAS, Draft, Record, history_of
from ingest.files.values.parsing import BadRow
from ingest.write.precedence import Result, Tie


def read_line(fields: dict[str, Any], options: Options) -> Draft:
    kind = str(fields.pop(KIND_KEY, None))
    if kind not in SCHEMAS:
        raise BadRow('must be "claim" or "outcome" on every line of an export.', KIND_KEY, kind)
    if options.agent:
        fields["agent"] = options.agent
    if options.class_name and kind == "claim":
        fields["class"] = options.class_name
    if not fields.get("agent") or fields.get("id") is None:
        raise BadRow("every line of an export needs an agent and an id.")
    if options.version and kind == "claim":
        if (own := fields.get("version")) is not None and str(own) != options.version:
            raise other_version_error(str(own))
        fields["version"] = options.version
        fields.setdefault("case_id", fields["id"])
    return Draft(kind, fields, options.version)


def history_in(record: Record) -> list[Result]:
    try:
        return history_of([record])
    except Tie:
        raise BadRow("two outcomes differ, and no checked_at says which is later.", "history") from None


def other_version_error(own: str) -> BadRow:
    """--agent-version may fill in an export's versions, but not merge two."""
    why = "is not the version that --agent-version names. Leave the flag out: an export has its own."
    return BadRow(why, "version", own)
