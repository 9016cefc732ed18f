"""Writes a receipt to fill in."""

import re
from datetime import UTC, datetime
from pathlib import Path

from calibsite_client.errors import CalibsiteError
from calibsite_client.receipts.receipt import class_from_id

SLUG_CHARS = 60

# The verdict and confidence are left empty, so that an unfilled receipt is rejected as malformed.
TEMPLATE = """\
# {number} {title}

## Compared

- date: `{today}`

## Change summary

<!-- What changed, and why. -->

## Metric delta

<!-- What is better now: the figure before, and after. -->

### How measured

```bash
# One command a line, run from the top of the repository after merge. All must exit 0.
# Use pytest, python, python3 or `bash SCRIPT`. There is no shell, so no pipes or redirects.
```

## Verdict

<!-- improvement, parity, regression or not_applicable -->

## Confidence

<!-- From 0 to 1: the chance that every command exits 0 when someone else runs it. -->

## change_class

{class_name}
"""


def write_template(folder: Path, title: str, class_name: str | None) -> Path:
    """Write an unfilled receipt with the next free number, and return its path."""
    title = " ".join(title.split())
    slug = "-".join(re.findall(r"\w+", title.lower()))[:SLUG_CHARS].rstrip("-") or "change"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        taken = [int(found[0]) for file in folder.glob("*.md") if (found := re.match(r"[0-9]+", file.name))]
        number = f"{max(taken, default=0) + 1:04d}"
        path = folder / f"{number}-{slug}.md"
        today = datetime.now(UTC).date()
        with path.open("x", encoding="utf-8") as file:
            class_name = class_name or class_from_id(slug)
            file.write(TEMPLATE.format(number=number, title=title, today=today, class_name=class_name))
    except OSError as error:
        raise CalibsiteError(f"A receipt cannot be written in {folder}: {error.strerror}.") from error
    return path
