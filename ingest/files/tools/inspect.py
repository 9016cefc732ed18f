"""Reads Inspect's logs, as .eval or as .json. A sample's every epoch is a claim."""

import io
import json
import re
import sys
import zlib
from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from itertools import islice
from typing import Any

from ingest.files.columns import names
from ingest.files.formats.json_records import list_items, table_of
from ingest.files.formats.table import Table
from ingest.files.source import Source, megabytes
from ingest.files.tools.log import Log
from ingest.files.values.confidence import find_statement
from monitor.core import limits
from monitor.core.errors import BadInput, TooLarge

if sys.version_info >= (3, 14):
    import zipfile

    from compression import zstd
else:
    from backports import zstd
    from backports.zstd import zipfile

HEADERS = ("header.json", "_journal/start.json")  # the second is all that an unfinished run has
SAMPLE = re.compile(r"samples/.+_epoch_\d+(/sample)?\.json")
GRADES = {"C": 1, "I": 0, "P": 0.5, "N": 0}
NO_CONFIDENCE = (
    'is an Inspect log with no confidence. Ask the model to end with a line such as "Confidence: 80%", or '
    'have the scorer return Score(..., metadata={"confidence": 0.8}).'
)


def read(log: Log) -> Table | None:
    if log.text is None:
        return _read_archive(log)
    run = log.opening.get("eval")
    if not (isinstance(run, dict) and {"task", "model"} <= run.keys() and "status" in log.opening):
        return None
    return _table(
        log, log.opening, ((line, item) for path, line, item in list_items(log.text) if path == "samples")
    )


def _read_archive(log: Log) -> Table | None:
    with log.source.open() as stream:
        try:
            archive = zipfile.ZipFile(stream)
        except (zipfile.BadZipFile, NotImplementedError, ValueError, io.UnsupportedOperation):
            return None
        members = dict.fromkeys(archive.namelist())  # of two with one name, the later is read
        if not (header := next((name for name in HEADERS if name in members), None)):
            return None
        samples = (_member(log.source, archive, name) for name in members if SAMPLE.fullmatch(name))
        return _table(log, _member(log.source, archive, header), enumerate(samples, start=1))


def _member(source: Source, archive: zipfile.ZipFile, name: str) -> Any:
    if archive.getinfo(name).file_size > limits.WORKBOOK_BYTES:
        raise TooLarge(f"{source.label}: {name!a} is over the limit of {megabytes(limits.WORKBOOK_BYTES)}.")
    try:
        return json.loads(archive.read(name))
    except (zipfile.BadZipFile, zstd.ZstdError, zlib.error, ValueError, EOFError, RuntimeError) as error:
        raise BadInput(f"{source.label}: {name!a} is damaged ({error}).") from error


def _table(log: Log, header: Any, samples: Iterable[tuple[int, Any]]) -> Table:
    label = log.source.label
    try:
        table = table_of("Inspect log", label, islice(_claims(header["eval"], samples), log.max_rows))
    except (KeyError, TypeError, AttributeError, ValueError, OverflowError) as error:
        raise BadInput(f"{label} is not laid out as an Inspect log is ({error!a}).") from error
    stated = [each for each in table.columns if names.candidates("confidence", [each.removesuffix(".value")])]
    stated = stated or [each for each in ["output"] if table.samples[each]]
    if not stated and "confidence" not in log.options.mapping:
        raise BadInput(f"{label} {NO_CONFIDENCE}")
    scores = [
        each
        for each in table.columns
        if re.fullmatch(r"scores\.[^.]+\.value(\..+)?", each) and each not in stated
    ]
    table.roles = {
        "agent": ["model"],
        "class": ["task"],
        "id": ["id"],
        "case_id": ["sample"],
        "claimed_at": ["created"],
    }
    table.roles |= {"confidence": stated, "outcome": scores}
    if header.get("status") != "success":
        table.notes.append("The run did not finish, so this is only the samples that it had logged.")
    return table


def _claims(run: dict[str, Any], samples: Iterable[tuple[int, Any]]) -> Iterator[tuple[int, Any]]:
    # A retry keeps the task's id, so the samples that it reuses are not loaded twice.
    run_id = run.get("task_id") or run.get("created")
    for line, sample in samples:
        scores = {
            name: {"value": _grade(score.get("value")), "metadata": _scalars(score.get("metadata"))}
            for name, score in (sample.get("scores") or {}).items()
        }
        epoch = sample.get("epoch", 1)
        statement = find_statement(_completion(sample.get("output") or {}))
        yield (
            line,
            {
                "model": run["model"],
                "task": run["task"],
                "id": f"{run['task']}:{run_id}:{sample['id']}:{epoch}",
                "sample": sample["id"],
                "created": _epoch_time(run.get("created"), epoch),
                "text": sample["input"] if isinstance(sample.get("input"), str) else "",
                "output": statement,
                "scores": scores,
                **{name: _scalars(sample.get(name)) for name in ("metadata", "store")},
            },
        )


def _epoch_time(created: str | None, epoch: int) -> str:
    """Put each epoch just after the one before, since the first claim of a case is the one that counts."""
    return (
        (datetime.fromisoformat(created) + timedelta(microseconds=epoch - 1)).isoformat() if created else ""
    )


def _completion(output: dict[str, Any]) -> str:
    content = output.get("completion") or next(
        (each["message"]["content"] for each in output.get("choices") or []), ""
    )
    return content if isinstance(content, str) else "\n".join(part.get("text", "") for part in content)


def _grade(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _grade(member) for key, member in value.items()}
    return GRADES.get(value, value) if isinstance(value, str) else value


def _scalars(values: dict[str, Any] | None) -> dict[str, Any]:
    return {key: value for key, value in (values or {}).items() if not isinstance(value, dict | list)}
