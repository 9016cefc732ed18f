"""Remembers how a file was read, since reading it another way next time gives its rows other ids."""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from ingest.files.columns.matching import find_layout
from ingest.files.formats.detect import open_table
from ingest.files.options import Options
from ingest.files.phrasing import printable
from ingest.files.source import Source
from monitor.core.errors import BadInput
from monitor.models.ledger import Load
from monitor.models.visibility import visible

CHECKED_ROWS = 1_000


class Recalled(NamedTuple):
    options: Options
    load: Load


def to_summary(source: Source, options: Options) -> dict[str, Any]:
    """Return what an import keeps of its options. A pipe has no name to know it by."""
    if source.label == "stdin" or options.mapping.get("confidence") == "":
        return {}
    # The next file may be of another version, and may have the outcomes that this one lacked.
    mapping = {name: spec for name, spec in options.mapping.items() if spec or name != "outcome"}
    lasting = replace(options, mapping=mapping, version=None, skip_bad=False, correct=False, allow_copy=False)
    # As text, since PostgreSQL's JSON cannot hold every name of a column.
    return {"name": printable(source.stem), "choices": json.dumps(lasting.to_json())}


def recall(source: Source) -> Recalled | None:
    """Return the choices of the last import of this name, if it made any and they fit this file."""
    load = visible(Load.objects).filter(summary__name=printable(source.stem)).order_by("pk").last()
    if load is None or (options := Options.from_json(json.loads(load.summary["choices"]))) == Options():
        return None
    try:
        find_layout(open_table(source, options, CHECKED_ROWS), options)
    except BadInput:
        return None
    return Recalled(options, load)


def with_remembered(sources: Sequence[Source], given: Options) -> tuple[Options, list[str]]:
    """Fill in a command that says nothing of how to read its files, and return a note if it did.

    It never fills in the agent, class or source: a script that leaves them out means their defaults.
    """
    switches: dict[str, Any] = {
        name: getattr(given, name) for name in ("version", "skip_bad", "correct", "allow_copy")
    }
    names = given.agent, given.class_name, given.source
    if given != Options(agent=names[0], class_name=names[1], source=names[2], **switches):
        return given, []
    first, *others = map(recall, sources)
    if first is None or any(each is None or each.options != first.options for each in others):
        return given, []
    last = first.options
    if (last.agent, last.class_name, last.source) != names or (given.version and last.mapping.get("version")):
        return given, []
    options = replace(last, **switches)
    note = f"Read with the choices of import {first.load.pk}, {first.load.source}. Any --map sets them aside."
    return options, [] if options == given else [note]
