"""The script of the GitHub Action. action.yml passes its inputs as INPUT_* variables."""

import argparse
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import cast, get_args

from calibsite_client.answers import Gate, is_verdict
from calibsite_client.cli import compare
from calibsite_client.cli.common import CANNOT, NO, TIMEOUT, YES, connect, say, seconds
from calibsite_client.cli.main import run_as_command
from calibsite_client.cli.receipts import show_result, worst_exit_code
from calibsite_client.cli.text import gate_record, printable, result_label, review_facts
from calibsite_client.clients import Client
from calibsite_client.comparison import FailOn
from calibsite_client.errors import CalibsiteError
from calibsite_client.receipts.measuring import DEFAULT_TIMEOUT
from calibsite_client.receipts.on_server import ServerStore
from calibsite_client.receipts.repository import DEFAULT_REF, Repository
from calibsite_client.receipts.review import Review, add_track_record, review
from calibsite_client.receipts.scoring import Scorer
from calibsite_client.versions import find_version

DEFAULT_RECEIPTS = "receipts/*.md"
# GitHub refuses a step's summary above 1 MiB.
CELL_CHARS = 500
PARAGRAPH_CHARS = 5_000
TABLE_ROWS = 200


def main() -> int:
    try:
        mode = _input("mode")
        modes = {"score": _score, "gate": _gate, "compare": _compare}
        if mode not in modes:
            raise CalibsiteError(f"The input `mode` must be score, gate or compare, not {mode!r}.")
        agent = _input("agent")
        if not agent:
            raise CalibsiteError("The input `agent` is required.")
        return modes[mode](agent)
    except CalibsiteError as error:
        _write_summary("### Calibsite could not finish", _escape_markdown(str(error)))
        raise


def _score(agent: str) -> int:
    repository = Repository(Path(), _input("ref", DEFAULT_REF))
    scorer = Scorer(
        repository, ServerStore(connect(), agent, _version()), _timeout(), _flag("rescore", default=False)
    )
    results = []
    for result in scorer.score(_receipt_files()):
        show_result(result)
        results.append(result)
    rows = [
        (result.file, result_label(result), f"{result.detail} {result.note or ''}")
        for result in results
        if result.status not in ("already_scored", "not_applicable")
    ]
    table = _table(("Receipt", "Result", "Detail"), rows) if rows else "There is no new receipt to score."
    _write_summary(f"### Receipts of {_subject(agent)}", table)
    return worst_exit_code(results)


def _gate(agent: str) -> int:
    _append_to_file("GITHUB_OUTPUT", "eligible=false\n")
    enforce = _flag("enforce", default=True)
    reviews = _review_changed_receipts(agent)
    classes: list[str | None] = [*sorted({r.receipt.claim.class_name for r in reviews if r.receipt.claim})]
    if required := _input("class"):
        classes = [required, *(name for name in classes if name != required)]
    with Client(agent=agent, version=_version(), timeout=TIMEOUT) as client:
        gates = {name: client.gate(class_name=name) for name in classes or [None]}

    obstacles = [f"{found.receipt.file} {why}." for found in reviews if (why := _why_uncounted(found, gates))]
    eligible = all(gates.values()) and not obstacles
    verdict = "eligible" if eligible else "not eligible"
    say(verdict, *(f"- {line}" for line in [*(gate.message for gate in gates.values()), *obstacles]))
    _write_summary(
        f"### {_subject(agent)} is {verdict} for auto-merge",
        _gate_table(gates),
        *map(_escape_markdown, obstacles),
    )
    for found in reviews:
        _write_summary(_table(("Receipt", found.receipt.file), review_facts(found)))
    if eligible:
        _append_to_file("GITHUB_OUTPUT", "eligible=true\n")
    if not all(map(is_verdict, gates.values())):
        return CANNOT
    return YES if eligible or not enforce else NO


def _compare(agent: str) -> int:
    _append_to_file("GITHUB_OUTPUT", "passed=false\n")
    enforce, fail_on = _flag("enforce", default=True), _input("fail_on", "worse")
    if fail_on not in get_args(FailOn):
        raise CalibsiteError(f"The input `fail-on` must be worse or unproven, not {fail_on!r}.")
    if not (_input("baseline") and _input("candidate")):
        raise CalibsiteError("The inputs `baseline` and `candidate` are required.")
    try:
        margin = float(_input("margin")) if _input("margin") else None
    except ValueError as error:
        raise CalibsiteError(f"The input `margin` must be a share, not {_input('margin')!r}.") from error
    with Client(agent=agent, timeout=_timeout()) as client:
        found = client.compare(
            _input("baseline"), _input("candidate"), class_name=_input("class") or None, margin=margin
        )
    passed = compare.passes(found, cast(FailOn, fail_on))
    result = "passes" if passed else "fails"
    compare.show(found)
    _write_summary(
        f"### {_escape_markdown(agent)}: {found.verdict}, which {result} `fail-on: {fail_on}`",
        *(_escape_markdown(line, PARAGRAPH_CHARS) for line in [found.summary, *found.notes]),
        *(_table(*table) for table in compare.tables(found)),
    )
    _append_to_file("GITHUB_OUTPUT", f"verdict={found.verdict}\npassed={str(passed).lower()}\n")
    return YES if passed or not enforce else NO


def _review_changed_receipts(agent: str) -> list[Review]:
    ref = _input("ref", DEFAULT_REF)
    changed = set(Repository(Path(), ref).changed_files())
    reviews = [
        review(file, Path(), ref) for file in _receipt_files() if file.parent.resolve() / file.name in changed
    ]
    for found in reviews:
        add_track_record(found, connect(), agent, _version())
    return reviews


def _why_uncounted(found: Review, gates: dict[str | None, Gate]) -> str | None:
    """Return why this receipt could never count as a failure at the gate, or None if it could.

    Such a receipt risks nothing, so it must not be auto-merged on its class's record.
    """
    claim, risks = found.receipt.claim, {risk.code for risk in found.risks}
    if claim is None:
        return None
    if claim.measures.bad_lines or not claim.measures.commands:
        return "cannot be scored as it is written"
    if "edited_after_merge" in risks:
        return "is merged already, and editing it does not make a new claim"
    if "invariant_pin" in risks:
        return "is a pin, which the gate does not count"
    minimum = gates[claim.class_name].min_confidence
    if minimum is not None and claim.confidence < minimum:
        return f"states {claim.confidence:g}, and the gate judges only claims of {minimum:g} or more"
    return None


def _gate_table(gates: dict[str | None, Gate]) -> str:
    rows = [
        (
            name or "all classes",
            "open" if gate else "closed",
            gate_record(gate) if is_verdict(gate) else "",
            gate.message,
        )
        for name, gate in gates.items()
    ]
    return _table(("Class", "Gate", "Record", "Why"), rows)


def _receipt_files() -> list[Path]:
    patterns = [line.strip() for line in _input("receipts", DEFAULT_RECEIPTS).splitlines() if line.strip()]
    try:
        return sorted({file for pattern in patterns for file in Path().glob(pattern) if not file.is_dir()})
    except (NotImplementedError, ValueError, IndexError) as error:
        raise CalibsiteError(
            f"The input `receipts` takes patterns such as {DEFAULT_RECEIPTS}: {error}"
        ) from error


def _input(name: str, default: str = "") -> str:
    return os.environ.get(f"INPUT_{name.upper()}", "").strip() or default


def _version() -> str | None:
    return find_version(_input("version") or None)


def _subject(agent: str) -> str:
    version = _version()
    return _escape_markdown(f"{agent} (version {version})" if version else agent)


def _flag(name: str, default: bool) -> bool:
    value = _input(name, str(default)).lower()
    if value not in ("true", "false"):
        raise CalibsiteError(f"The input `{name}` must be true or false, not {value!r}.")
    return value == "true"


def _timeout() -> float:
    try:
        return seconds(_input("timeout", str(DEFAULT_TIMEOUT)))
    except argparse.ArgumentTypeError as error:
        raise CalibsiteError(f"The input `timeout` {error}.") from error


def _table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    lines = [
        map(_escape_markdown, header),
        ["---"] * len(header),
        *(map(_escape_markdown, row) for row in rows[:TABLE_ROWS]),
    ]
    more = f"\n\nThe log has {len(rows) - TABLE_ROWS} more." if len(rows) > TABLE_ROWS else ""
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines) + more


def _escape_markdown(text: str, limit: int = CELL_CHARS) -> str:
    """Escape text for Markdown, so that it cannot become a link, image, tag or table cell."""
    return re.sub(r"[\\`*_\[\]<>|&~#!@$:]", r"\\\g<0>", printable(" ".join(text.split())[:limit]))


def _write_summary(*paragraphs: str) -> None:
    _append_to_file("GITHUB_STEP_SUMMARY", "".join(f"{paragraph}\n\n" for paragraph in paragraphs))


def _append_to_file(variable: str, text: str) -> None:
    """Append to the file that a GitHub environment variable names, if it is set."""
    if path := os.environ.get(variable):
        with Path(path).open("a", encoding="utf-8", errors="replace") as file:
            file.write(text)


if __name__ == "__main__":
    raise SystemExit(run_as_command(main))
