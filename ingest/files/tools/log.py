"""What every tool's reader is given."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ingest.files.formats.json_stream import JsonStream
from ingest.files.formats.text import Text
from ingest.files.options import Options
from ingest.files.source import Source


@dataclass
class Log:
    source: Source
    text: Text | None  # JSON, or None for a zip archive
    options: Options
    max_rows: int | None

    @cached_property
    def opening(self) -> dict[str, Any]:
        """The first object's members, as far as they are small. A log's samples show as None."""
        if self.text is None:
            return {}
        with self.text.open() as stream:
            return JsonStream(self.source, stream).opening(stop_at="samples")
