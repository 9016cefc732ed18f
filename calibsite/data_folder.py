"""Creates the data folder and its secret key at first use, so that loading the settings writes nothing."""

import os
import secrets
import sqlite3
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

from django.conf import settings

from monitor.core.errors import BadInput


def prepare() -> None:
    """Create both now, so that a folder that cannot be used stops the start and not a later request."""
    _create_folder(settings.DATA_DIR)
    str(settings.SECRET_KEY)  # it is lazy


def connect_sqlite(database: Path, *args: Any, **options: Any) -> sqlite3.Connection:
    """A connection factory for `sqlite3`, which creates a missing file but not its folder."""
    _create_folder(Path(database).parent)
    return sqlite3.Connection(database, *args, **options)


def read_secret_key(folder: Path) -> str:
    """Return the stored key, generating it the first time."""
    _create_folder(folder)
    path = folder / "secret-key"
    try:
        if not path.exists():
            _create_file_once(path, secrets.token_urlsafe(48))
        return path.read_text().strip()
    except OSError as error:
        raise BadInput(f"Cannot use {path} ({error.strerror}). Set CALIBSITE_DATA_DIR.") from None


def _create_folder(folder: Path) -> None:
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise BadInput(f"Cannot use {folder} for data ({error.strerror}). Set CALIBSITE_DATA_DIR.") from None


def _create_file_once(path: Path, content: str) -> None:
    """Create the file atomically, unless another process has just done so."""
    with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft:
        draft.write(content)
        draft.flush()
        os.fsync(draft.fileno())
        with suppress(FileExistsError):
            os.link(draft.name, path)
