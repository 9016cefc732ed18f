"""Formats results as text, for the terminal and the job summary."""

import math
import re

from calibsite_client.answers import Earned, Gate
from calibsite_client.receipts.review import Review
from calibsite_client.receipts.scoring import Result

SHOWN_OUTPUT_LINES = 20

_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    """Replace control characters, so that untrusted text cannot send commands to the terminal."""
    return _CONTROLS.sub("\N{REPLACEMENT CHARACTER}", text)


def percent(share: float) -> str:
    """Format a share as a percentage. Only exactly 0 and 1 are shown as 0% and 100%."""
    if 0 < share < 0.001 or 0.999 < share < 1:
        return "<0.1%" if share < 0.5 else ">99.9%"
    return f"{share * 100:.{0 if 0.1 <= share <= 0.9 else 1}f}".removesuffix(".0") + "%"


def earned_text(earned: Earned) -> str:
    if earned.value is None:
        return "unknown: no outcomes at this confidence yet"
    lower = math.floor((earned.lower or 0) * 100 + 1e-9) / 100
    borrowed = ", borrowed from the agent's other classes" if earned.borrowed else ""
    return f"{earned.value:.2f} (at least {lower:.2f}, n={earned.n:,}{borrowed})"


def gate_record(gate: Gate) -> str:
    if gate.hit_rate is None:
        return "no high-confidence outcomes"
    return f"{percent(gate.hit_rate)} held (n={gate.n:,}, 95% lower bound {percent(gate.lower_bound or 0)})"


def review_facts(review: Review) -> list[tuple[str, str]]:
    """Return the (label, text) rows that describe a checked receipt."""
    claim = review.receipt.claim
    facts = [("verdict", review.receipt.verdict + ("" if claim else ", so it is never scored"))]
    if claim is None:
        return facts
    facts += [("confidence", f"{claim.confidence:g}"), ("class", claim.class_name)]
    facts += [("command", command.line.text) for command in claim.measures.commands]
    for bad in claim.measures.bad_lines:
        effect = "will fail" if bad.fails else "will be left unchecked"
        place = f"line {bad.line.number}, {bad.line.text}"
        facts.append(("cannot run", f"{place} -> {bad.cause}. The claim {effect}."))
    facts += [("risk", risk.message) for risk in review.risks]
    if review.earned:
        facts += [("earned", earned_text(review.earned)), ("like this", _similar_text(review))]
    return facts + [("note", note) for note in review.notes]


def _similar_text(review: Review) -> str:
    if review.similar is None:
        return "no outcomes yet in this class with as many commands"
    low, high = map(percent, review.similar["ci"])
    support = f"n={review.similar['n']:,}, 95% interval {low} to {high}"
    return f"{percent(review.similar['hold_rate'])} held ({support}), in this class with as many commands"


def result_label(result: Result) -> str:
    return result.status.replace("_", " ") + (" (a pin: recorded, but not counted)" if result.pin else "")


def result_lines(result: Result) -> list[str]:
    lines = [f"{result.file}: {result_label(result)}" + (f": {result.detail}" if result.detail else "")]
    # The bar also keeps a CI runner from reading a line of output as a workflow command.
    lines += [f"  | {line}" for line in result.output_end.splitlines()[-SHOWN_OUTPUT_LINES:]]
    return lines + ([f"  {result.note}"] if result.note else [])
