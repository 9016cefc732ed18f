"""Reads lm-evaluation-harness's samples, from a samples file or from a results file that holds them.

On a multiple-choice task, the confidence is the largest of the softmax over the choices' log-likelihoods.
"""

import math
import re
from itertools import chain, islice
from typing import Any

from ingest.files.columns import names
from ingest.files.formats.json_records import list_items, parse_lines, table_of
from ingest.files.formats.json_stream import JsonStream
from ingest.files.formats.table import Table
from ingest.files.formats.text import Text
from ingest.files.tools.log import Log
from ingest.files.values.confidence import find_statement
from monitor.core.errors import BadInput

SAMPLE_KEYS = {"doc_id", "filtered_resps"}
FILE_NAME = re.compile(r"samples_(.+)_\d{4}-\d\d-\d\dT.*")
# acc_norm is left out: it ranks the choices by another score, so it judges another answer.
METRICS = ("acc", "exact_match")
NO_CONFIDENCE = (
    "is from lm-evaluation-harness, but has no confidence. Run a multiple-choice task with --log_samples and "
    'read its samples file, or have the model end with a line such as "Confidence: 80%".'
)


def read(log: Log) -> Table | None:
    first, text = log.opening, log.text
    if text is None or names.candidates("confidence", first) or log.options.mapping.get("confidence"):
        return None
    if first.keys() >= SAMPLE_KEYS:
        named = FILE_NAME.fullmatch(log.source.stem)
        # Early releases wrote one list.
        is_list = text.head().lstrip().startswith("[")
        records = (each[1:] for each in list_items(text)) if is_list else parse_lines(text)
        samples = ((named[1] if named else "", line, sample) for line, sample in records)
        model = ""
    elif isinstance(first.get("results"), dict) and {"configs", "versions"} & first.keys():
        found = (each for each in list_items(text) if each[0].startswith("samples."))
        samples = ((path.removeprefix("samples."), line, sample) for path, line, sample in found)
        model = _find_model(text)
    else:
        return None
    if (one := next(samples, None)) is None:
        raise BadInput(f"{log.source.label} {NO_CONFIDENCE}")
    claims = ((line, _claim(model, task, sample)) for task, line, sample in chain([one], samples))
    table = table_of("lm-evaluation-harness", log.source.label, islice(claims, log.max_rows))
    if not table.samples["confidence"]:
        raise BadInput(f"{log.source.label} {NO_CONFIDENCE}")
    table.roles = {"id": ["id"], "case_id": ["doc_id"]}
    table.notes.append(
        "The confidence is the largest of the softmax over the choices, or else the one that the response "
        "states. The outcome is acc, or else exact_match."
    )
    return table


def _find_model(text: Text) -> str:
    with text.open() as stream:
        wanted = [("model_name",), ("config", "model_args", "pretrained"), ("config", "model_args")]
        found = {
            each.path: each.value for each in JsonStream(text.source, stream).walk() if each.path in wanted
        }
    name = str(next((found[path] for path in wanted if found.get(path)), ""))
    return match[1] if (match := re.search(r"(?:pretrained|model)=([^,]+)", name)) else name


def _claim(model: str, task: str, sample: Any) -> Any:
    if not isinstance(sample, dict):
        return sample
    # A task with several filters logs each document once for each.
    task = "/".join(
        filter(None, [task, "" if sample.get("filter", "none") == "none" else str(sample["filter"])])
    )
    outcome = next((sample[metric] for metric in METRICS if metric in sample), "")
    return {
        **({"model": model} if model else {}),
        **({"task": task} if task else {}),
        "id": f"{task}:{sample.get('doc_id')}".lstrip(":"),
        "doc_id": sample.get("doc_id"),
        # A fraction is the probability given to all true answers, which is not whether the top one held.
        "confidence": _confidence(sample) if outcome in (0, 1, "0", "1", "0.0", "1.0", "", None) else "",
        "outcome": outcome,
    }


def _confidence(sample: dict[str, Any]) -> float | str:
    responses = sample.get("filtered_resps") or []
    try:
        if all(isinstance(each, str) for each in responses):
            raw = sample.get("resps") or [responses]
            return find_statement("\n".join(map(str, raw[0])))
        # For mutual information, each choice is scored a second time without the question.
        choices = responses[: len(responses) // 2] if "acc_mutual_info" in sample else responses
        scores = [float(each[0]) for each in choices]
    except (TypeError, ValueError, LookupError):
        return ""
    return 1 / sum(math.exp(each - max(scores)) for each in scores) if len(scores) > 1 else ""
