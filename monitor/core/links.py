"""Addresses that work from outside a request: in a message, or on a terminal."""

from pathlib import Path

from django.conf import settings


def base_url() -> str:
    """The configured address, else the one last served, so that other processes link to it too."""
    if settings.BASE_URL:
        return str(settings.BASE_URL)
    try:
        return _served_address().read_text().strip()
    except FileNotFoundError:
        return "http://127.0.0.1:8000"


def absolute(path: str) -> str:
    return base_url() + path


def remember_served(address: str) -> None:
    if base_url() != address:
        _served_address().write_text(address)


def _served_address() -> Path:
    return Path(settings.DATA_DIR) / "address"
