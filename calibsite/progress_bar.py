"""A progress bar on standard error, shown only in a terminal."""

from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import MofNCompleteColumn
from rich.progress import Progress as Bar

from ingest.files.progress import Progress


@contextmanager
def progress_bar() -> Iterator[Progress]:
    console = Console(stderr=True)
    columns = (*Bar.get_default_columns(), MofNCompleteColumn())
    with Bar(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("Scanning the file", total=None)

        def show(step: str, done: int, total: int) -> None:
            if done == 0:
                bar.reset(task)
            bar.update(task, description=step, completed=done, total=total or None)

        yield show
