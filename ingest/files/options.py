"""The options for reading a file, shared by `load`, `report` and the upload page."""

import argparse
import difflib
import math
from dataclasses import dataclass, field

from ingest.files.columns import names
from monitor.core import limits
from monitor.core.errors import BadInput
from monitor.core.values import storable
from monitor.core.versioned import VersionedJson

DATE_ORDERS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}
FILE_HELP = "CSV, TSV, JSON, JSON Lines, xlsx, Parquet or an eval log, or gzipped; - is stdin"


@dataclass(frozen=True)
class Options(VersionedJson):
    # Field to COLUMN, A+B or A==B. An empty text says that no column fills the field.
    mapping: dict[str, str] = field(default_factory=dict)
    tags: list[str] = field(default_factory=list)
    agent: str | None = None
    class_name: str | None = None
    scale: float | None = None
    date_order: str | None = None
    sheet: str | None = None
    encoding: str | None = None
    source: str | None = None
    skip_bad: bool = False
    correct: bool = False
    version: str | None = None
    allow_copy: bool = False

    def __post_init__(self) -> None:
        if self.scale is not None and not (math.isfinite(self.scale) and self.scale > 0):
            raise BadInput("--scale is the value that means certain, such as 100, 10 or 1.")
        if self.version is not None:
            _check_version(self.version)
            if self.mapping.get("version"):
                raise BadInput("Give --agent-version or --map version=, not both.")

    @property
    def named_columns(self) -> list[str]:
        """Every column name that the options mention, which helps to find the header."""
        specs = [*self.mapping.values(), *self.tags]
        return [*specs, *(part for spec in specs for part in spec.replace("==", "+").split("+"))]


def _check_version(version: str) -> None:
    # An unset shell variable must not load a new version's claims as those of none.
    if not version:
        raise BadInput("--agent-version is blank. Name the version, or leave the flag out.")
    try:
        storable(version, limits.NAME_CHARS)
    except ValueError as error:
        raise BadInput(f"--agent-version {error}") from error


def add_file_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", metavar="FILE", help=FILE_HELP)
    add_reading_arguments(parser)


def add_reading_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--map",
        action="append",
        default=[],
        metavar="FIELD=COLUMN",
        help=f"the column for {', '.join(names.USUAL_NAMES)} or another field. id=A+B joins columns; "
        "confidence=A+B makes each an agent; outcome=A==B held where A equals column or label B; "
        "FIELD= takes none",
    )
    add("--tag", action="append", default=[], metavar="COLUMN", help="keep this column as a tag")
    add("--agent", metavar="A", help="the agent of every row (default: a column, or the file's name)")
    add("--class", dest="class_name", metavar="C", help="the class of every row")
    add("--agent-version", metavar="V", help="the agent's version in every row")
    add("--scale", type=float, metavar="N", help="the confidence that means certain, such as 100 or 10")
    add("--date-order", choices=DATE_ORDERS, help="how to read a date such as 03/04/2026")
    add("--sheet", metavar="NAME", help="the sheet of a workbook, or the list in a JSON document")
    add("--encoding", metavar="NAME", help="the text encoding, if not UTF-8, UTF-16 or Windows-1252")
    add(
        "--source",
        metavar="NAME",
        help="the name that goes into the ids of rows with no id (default: the file's name)",
    )
    add("--skip-bad", action="store_true", help="go on without bad rows, and write them to a file")
    add("--correct", action="store_true", help="take changed outcomes as corrections, dated now")


def options_from(args: argparse.Namespace) -> Options:
    return Options(
        mapping=parse_mapping(args.map),
        tags=args.tag,
        agent=args.agent,
        class_name=args.class_name,
        scale=args.scale,
        date_order=args.date_order,
        sheet=args.sheet,
        encoding=args.encoding,
        source=args.source,
        skip_bad=args.skip_bad,
        correct=args.correct,
        version=args.agent_version and args.agent_version.strip(),
    )


def parse_mapping(pairs: list[str]) -> dict[str, str]:
    mapping: dict[str, str] = {}
    for pair in pairs:
        name, equals, spec = pair.partition("=")
        if not equals:
            raise BadInput(f"A column is named as FIELD=COLUMN, such as confidence=score, not {pair!r}.")
        mapped = _field_named(name)
        if mapped in mapping:
            raise BadInput(f"The {mapped} is named twice. For several columns, use --map {mapped}=A+B.")
        mapping[mapped] = spec.strip()
    return mapping


def _field_named(name: str) -> str:
    for known in names.FIELDS:
        if names.candidates(known, [name]):
            return known
    nearest = difflib.get_close_matches(name.lower(), names.FIELDS, n=1)
    hint = f"Did you mean {nearest[0]}?" if nearest else f"The fields are {', '.join(names.FIELDS)}."
    raise BadInput(f"In FIELD=COLUMN, {name!r} is not a field. {hint}")
