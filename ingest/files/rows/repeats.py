"""Compares a row with earlier rows that have the same agent and id."""

from collections.abc import Iterable, Sequence

from ingest.files.columns import names
from ingest.files.formats.table import Row
from ingest.files.phrasing import flag
from ingest.files.rows.reader import Reader, Record
from ingest.files.values import cells
from ingest.schemas import ExportedClaim
from ingest.write import precedence
from ingest.write.precedence import Result


def results_of(record: Record) -> list[Result]:
    checks = record.checks() if isinstance(record, ExportedClaim) else [record]
    return [check.as_result(True) for check in checks]


def history_of(records: Iterable[Record]) -> list[Result]:
    """Return the outcomes that these records add up to. Raises `precedence.Tie` if two conflict."""
    history: list[Result] = []
    for record in records:
        for offered in results_of(record):
            if result := precedence.admit(offered, history):
                history.append(result)
    return history


def find_conflict(earlier: Sequence[Record], record: Record) -> str | None:
    """Return the field in which a record contradicts the earlier ones, or None."""
    first = next((each for each in earlier if isinstance(each, ExportedClaim)), None)
    if first and isinstance(record, ExportedClaim):
        if first.segment_class != record.segment_class:
            return "class"
        if record.version not in (None, first.version):
            return "version"
        same_word = first.stated_word and first.stated_word == record.stated_word
        if first.confidence != record.confidence and not same_word:
            return "confidence"
    try:
        history_of([*earlier, record])
    except precedence.Tie:
        return "outcome"
    return None


def suggest_id_flag(reader: Reader, first: Row, second: Row) -> str:
    """Suggest a `--map id=` flag that would give two rows different ids."""
    layout = reader.layout
    scored = {column for name in ("confidence", *names.OUTCOME_FIELDS) for column in layout.columns_for(name)}
    differing = [
        column
        for column in [*layout.columns_for("class"), *reader.table.columns]
        if column not in scored
        and cells.canonicalize(first.cells.get(column) or "")
        != cells.canonicalize(second.cells.get(column) or "")
    ]
    if not differing or not layout.columns_for("id"):
        return "--map id=A+B, or do without ids: --map id="
    if not layout.spec("version") and (found := names.candidates("version", differing)):
        return f"--map id=A+B or, for two versions of the agent, use {flag('--map', f'version={found[0]}')}"
    joined = "+".join([*layout.columns_for("id"), differing[0]])
    return f"--map id=A+B, here perhaps {flag('--map', f'id={joined}')}"
