"""`calibsite.report` and `calibsite.compare`: the two offline commands, for data that is in memory."""

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from html import escape
from typing import Any

from ingest.files.advice import reword
from ingest.files.columns import names
from ingest.files.formats.frames import Data
from ingest.files.intake import Intake, read_files
from ingest.files.options import Options
from ingest.files.source import Source, open_sources
from ingest.offline import html_page
from ingest.offline.comparison_text import format_comparison
from ingest.offline.reports import build_reports, version_notes
from ingest.offline.sides import MAX_ERROR, check_tolerances, read_side, read_with_cases
from ingest.offline.terminal import format_reports
from monitor.core.errors import BadInput
from monitor.reporting.comparison import build_comparison
from monitor.reporting.comparison_shape import ComparisonReport
from monitor.reporting.shape import Report
from monitor.stats.bins import parse_bins
from monitor.stats.comparison import MARGIN

__all__ = ["BadInput", "Comparison", "Reports", "compare", "report"]

# Arguments that say how to read the data, each with its name in `Options`. The others name columns.
READING = {"name": "agent"} | {
    each: each for each in ("scale", "date_order", "sheet", "encoding", "skip_bad", "correct")
}
ARGUMENTS = {"agent": "name", "tag": "tags", "map class": "class_name", "agent-version": "version"}
SWITCHES = ("skip_bad", "correct", "by_version")
# The frame keeps the dashboard's styles apart from the notebook's. Where no script may run, the text stays.
INLINE = (
    '<div><pre>{text}</pre><iframe title="Calibsite" srcdoc="{page}" style="width:100%;height:0;border:0" '
    'onload="this.previousElementSibling?.remove(); const root = this.contentDocument.documentElement; '
    "new ResizeObserver(() => this.style.height = root.offsetHeight + 'px').observe(root)\"></iframe></div>"
)


def report(data: Any, *, bins: str | int = "standard", by_version: bool = False, **reading: Any) -> "Reports":
    """Judge the claims in a DataFrame, a dict of arrays, a list of records or a file.

        calibsite.report(frame, confidence="p", outcome="correct", agent="model")

    `confidence`, `outcome`, `agent`, `class_name`, `id`, `claimed_at` and every other field of a claim each
    name a column, or a list of them. A field that is left out is guessed, and None takes no column.
    `outcome="label==prediction"` holds where the two are equal. `name` is the agent where no column gives it.
    `scale`, `date_order`, `sheet`, `encoding`, `skip_bad` and `correct` are as on the command line.

    Raises `BadInput` if the data is ambiguous, or a row is bad.
    """
    with _advice_as_arguments(), _opened(data, "data") as source:
        parse_bins(str(bins))
        intake = read_files([source], _options(reading))
        notes = _notes(intake, version_notes(intake, by_version))
        return Reports(
            reading.get("name") or source.stem, build_reports(intake.stage, str(bins), by_version), notes
        )


def compare(
    old: Any, new: Any, *, margin: float = MARGIN, max_error: float = MAX_ERROR, **reading: Any
) -> "Comparison":
    """Judge a new run against an old one. Each is data that `report` takes, with the same arguments.

        calibsite.compare(old, new, case_id="question")

    Rows pair on `case_id`, or else on `id`. Within `margin`, the two are equivalent. `max_error` is the error
    budget at which their coverage is compared.
    """
    sides, notes, curves = [], [], []
    with _advice_as_arguments():
        check_tolerances(margin, max_error)
        for role, data in (("old", old), ("new", new)):
            with _opened(data, role) as source:
                intake = read_with_cases(source, _options(reading))
            sides.append(read_side(role, intake.stage))
            notes += _notes(intake)
            curves.append((role, build_reports(intake.stage, "standard")[0]["bins"]))
    return Comparison(build_comparison(sides[0], sides[1], max_error, margin), curves, notes)


class _Result:
    """It prints as the command does, and shows as a page in a notebook. `notes` say how the data was read."""

    notes: list[str]

    def to_html(self) -> str:
        """Return one page, with its diagrams, that needs no network."""
        raise NotImplementedError

    def _repr_html_(self) -> str:
        return INLINE.format(text=escape(repr(self)), page=escape(self.to_html()))


class Reports(_Result):
    """A report for each agent, followed by one for each of its classes."""

    def __init__(self, name: str, reports: list[Report], notes: list[str]) -> None:
        self._name, self.reports, self.notes = name, reports, notes

    def __repr__(self) -> str:
        return "\n".join([*self.notes, "", format_reports(self.reports)])

    def to_dict(self) -> dict[str, Any]:
        """Return what `calibsite report --json` prints."""
        return _as_json({"reports": self.reports})

    def to_html(self) -> str:
        return html_page.render_page(self._name, self.reports, self.notes)


class Comparison(_Result):
    def __init__(self, result: ComparisonReport, curves: html_page.Curves, notes: list[str]) -> None:
        self._result, self._curves, self.notes = result, curves, notes
        self.verdict = result["verdict"]

    def __repr__(self) -> str:
        return "\n".join([*self.notes, "", format_comparison(self._result)])

    def to_dict(self) -> dict[str, Any]:
        """Return what `calibsite compare --json` prints."""
        return _as_json(self._result)

    def to_html(self) -> str:
        return html_page.render_comparison(self._result, self._curves, self.notes)


def _as_json(result: Mapping[str, Any]) -> dict[str, Any]:
    return dict(json.loads(json.dumps(result, allow_nan=False)))


@contextmanager
def _opened(data: Any, label: str) -> Iterator[Source | Data]:
    if isinstance(data, str | os.PathLike):
        with open_sources([os.fspath(data)]) as sources:
            yield sources[0]
    else:
        yield Data(label, data)


def _options(arguments: Mapping[str, Any]) -> Options:
    mapping, options = {}, {}
    for name, value in arguments.items():
        field = "class" if name == "class_name" else name
        if name in READING:
            options[READING[name]] = value
        elif field not in names.FIELDS:
            raise TypeError(f"{name!r} is not a field of a claim, or an option: {', '.join(READING)}.")
        elif value is None or isinstance(value, str):
            mapping[field] = value or ""
        elif type(value) is int:
            mapping[field] = str(value)
        elif isinstance(value, list | tuple) and all(isinstance(each, str) for each in value):
            mapping[field] = ("==" if field == "outcome" else "+").join(value)
        else:
            raise TypeError(f"{name} takes the name of a column. Pass arrays as the data: {{{name!r}: ...}}.")
    return Options(mapping, **options)


def _notes(intake: Intake, more: Sequence[str] = ()) -> list[str]:
    left_out = ["Left out:", *intake.first_bad_rows()] if intake.bad_rows else []
    return [reword(line, _as_argument) for line in [*intake.readers[0].summary.lines(), *left_out, *more]]


@contextmanager
def _advice_as_arguments() -> Iterator[None]:
    try:
        yield
    except BadInput as error:
        error.args = (reword(str(error), _as_argument),)
        raise


def _as_argument(option: str, value: str | None) -> str:
    name = ARGUMENTS.get(option) or option.removeprefix("map ").replace("-", "_")
    if option == "map":
        return "a field's argument"
    if name in SWITCHES:
        return f"{name}=True"
    if value is None:
        return f"{name}="
    return f"{name}={value if option == 'scale' else repr(value or None)}"
