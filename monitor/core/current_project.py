"""The project that the running code acts in, which a request, a key, a command or a job chooses once.

Names are looked up in it, new rows belong to it, and links lead into it. Code that chooses none, such as a
script in a Django shell, is in the default project.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from django.urls import get_script_prefix, set_script_prefix

DEFAULT_PROJECT, DEFAULT_NAME = 1, "default"
# Pages of any other project are under this. It holds the id, so that links outlive a change of name.
PATH_PREFIX = re.compile(r"/projects/([0-9]{1,9})(?=/|$)")

_chosen: ContextVar[int | None] = ContextVar("project", default=DEFAULT_PROJECT)


def current_project() -> int:
    if (project := _chosen.get()) is None:
        raise RuntimeError("Background work must enter a project before it looks up a name or a policy.")
    return project


def chosen_project() -> int | None:
    """As `current_project`, but None in a job that works across projects."""
    return _chosen.get()


@contextmanager
def in_project(project: int | None) -> Iterator[None]:
    """Act in a project. With None, in none, so that a job cannot fall into the default one by mistake."""
    token, prefix = _chosen.set(project), get_script_prefix()
    set_script_prefix(PATH_PREFIX.sub("", prefix).removesuffix("/") + home_of(project))
    try:
        yield
    finally:
        _chosen.reset(token)
        set_script_prefix(prefix)


def home_of(project: int | None) -> str:
    """Return the path of a project's overview."""
    return "/" if project in (None, DEFAULT_PROJECT) else f"/projects/{project}/"
