"""Writes the mock-* logs beside it, with Inspect itself and its mock model, which uses no network.

    uv run --no-project --with inspect-ai python tests/cases/files/make_inspect_logs.py

Ten questions. In the first epoch each is stated at 60% and 6 hold; in the second, at 90% and 9 hold.
"""

import gzip
import os
import tempfile
from pathlib import Path

import inspect_ai
from inspect_ai.dataset import Sample
from inspect_ai.model import ModelOutput, ModelUsage, get_model
from inspect_ai.scorer import includes

ANSWERS = [(60, at < 6) for at in range(10)] + [(90, at < 9) for at in range(10)]


def write(path, log_format, ending):
    texts = [f"It is {'oak' if right else 'elm'}.{ending.format(percent)}" for percent, right in ANSWERS]
    outputs = [ModelOutput.from_content("mockllm/model", text) for text in texts]
    for output in outputs:
        output.usage = ModelUsage()  # or the mock would download a tokenizer to count them
    questions = [Sample(f"Which tree is number {at}?", target="oak", id=f"q{at}") for at in range(10)]
    task = inspect_ai.Task(questions, scorer=includes(), epochs=2, name="trees")
    model = get_model("mockllm/model", custom_outputs=outputs, memoize=False)
    (log,) = inspect_ai.eval(task, model, log_format=log_format, max_samples=1, display="none")
    content = Path(log.location).read_bytes()
    path.write_bytes(gzip.compress(content) if path.suffix == ".gz" else content)


if __name__ == "__main__":
    folder = Path(__file__).resolve().parent
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)  # outside the repository, whose address a log would record
        write(folder / "mock-stated.eval", "eval", "\nConfidence: {}%")
        write(folder / "mock-stated.json.gz", "json", "\nConfidence: {}%")
        write(folder / "mock-no-confidence.eval", "eval", "")
