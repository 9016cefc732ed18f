"""Wiring: settings, routes, the command line and the background runners.

`calibsite.report` and `calibsite.compare` judge a DataFrame or a file, with no server.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from calibsite.notebook import BadInput, compare, report

__all__ = ["BadInput", "compare", "report"]


def __getattr__(name: str) -> Any:
    # Every process imports this package, and most have no use for Polars.
    if name in __all__:
        return getattr(import_module("calibsite.notebook"), name)
    raise AttributeError(f"module 'calibsite' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*globals(), *__all__]
