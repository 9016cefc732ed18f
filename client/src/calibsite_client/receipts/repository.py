"""Asks git whether a receipt is merged, and which commit added it."""

import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from calibsite_client.errors import CalibsiteError

DEFAULT_REF = "origin/main"

# Set inside a git hook, these would point git at another tree than the one it is run in.
_GIT_LOCATION_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX")
# A shorter key is a placeholder, and would match unrelated variables such as PATH.
_MIN_KEY_CHARS = 8


class NotMerged(CalibsiteError):
    """The receipt is not on the merged ref."""


class DiffersFromMerged(CalibsiteError):
    """The receipt on disk differs from the copy on the merged ref."""


class MissingRef(CalibsiteError):
    """The merged ref does not exist in this checkout."""


def child_environment() -> dict[str, str]:
    """Return this process's environment without the server's key, under whatever name it appears."""
    key = os.environ.get("CALIBSITE_KEY", "").strip()
    return {
        name: value
        for name, value in os.environ.items()
        if name not in ("CALIBSITE_KEY", *_GIT_LOCATION_VARIABLES)
        and not (len(key) >= _MIN_KEY_CHARS and key in value)
    }


@dataclass(frozen=True)
class Merge:
    """The first-parent commit that added a receipt: a squash, a merge commit or a direct push."""

    commit: str
    parent: str | None
    position: int


class Repository:
    """A checkout and its merged ref. The ref is resolved once, so a concurrent fetch changes nothing."""

    def __init__(self, folder: Path, ref: str) -> None:
        top = _git(folder, "rev-parse", "--show-toplevel")
        if top.returncode:
            raise CalibsiteError(f"{folder} is not a git checkout: {_first_error_line(top)}")
        self.root = Path(os.fsdecode(top.stdout).rstrip("\n")).resolve()
        self.ref = ref
        head = _git(self.root, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}")
        if head.returncode:
            raise MissingRef(f"The ref {ref} does not exist here. Fetch it, or name another with --ref.")
        self.head = head.stdout.decode().strip()

    def relative(self, file: Path) -> str:
        path = file.parent.resolve() / file.name
        if not path.is_relative_to(self.root):
            raise NotMerged(f"{file}: it is outside {self.root}, so it is not on {self.ref}.")
        return path.relative_to(self.root).as_posix()

    def read(self, commit: str, path: str) -> bytes | None:
        """Return a file's content, a folder's listing, or None if the commit has neither."""
        found = _git(self.root, "cat-file", "-p", f"{commit}:{path}")
        return None if found.returncode else found.stdout

    def merge_of(self, file: Path, content: bytes) -> Merge:
        """Return the commit that added a receipt. Raises unless the ref has this content at this path."""
        path = self.relative(file)
        merged = self.read(self.head, path)
        if merged is None:
            raise NotMerged(f"{file}: it is not on {self.ref}. Only a merged receipt is scored.")
        # A checkout may convert line ends.
        if merged.replace(b"\r\n", b"\n") != content.replace(b"\r\n", b"\n"):
            raise DiffersFromMerged(f"{file}: it differs from the copy on {self.ref}.")
        # The oldest commit to touch the path added it, however often it was removed and restored since.
        commit = self._git_lines("rev-list", "--first-parent", self.head, "--", path)[-1]
        position = self._positions[commit]
        if position == 0 and self._is_shallow:
            raise CalibsiteError(
                f"{file}: this shallow clone lacks the commit that added it, which is needed to detect a "
                "pin. Run `git fetch --unshallow`, or check out with `fetch-depth: 0`."
            )
        return Merge(commit, self._history[position - 1] if position else None, position)

    def changed_files(self) -> list[Path]:
        """Return the files that HEAD has added or modified since it branched from the ref."""
        names = self._git_output(
            "diff", "--name-only", "--no-renames", "--diff-filter=AM", "-z", f"{self.head}...HEAD"
        )
        return [self.root / name for name in names.split("\0") if name]

    @contextmanager
    def clean_worktree(self) -> Iterator[Path]:
        """Check out the ref in a temporary worktree, and remove it afterwards."""
        with tempfile.TemporaryDirectory(prefix="calibctl-", ignore_cleanup_errors=True) as scratch:
            tree = Path(scratch).resolve() / (self.root.name or "checkout")
            # Disable hooks and sparse checkout: they are not committed, and could change the tree.
            settings = ("-c", f"core.hooksPath={os.devnull}", "-c", "core.sparseCheckout=false")
            try:
                self._git_output(*settings, "worktree", "add", "--quiet", "--detach", str(tree), self.head)
                yield tree
            finally:
                _git(self.root, "worktree", "remove", "--force", str(tree))

    @cached_property
    def _history(self) -> list[str]:
        return self._git_lines("rev-list", "--first-parent", "--reverse", self.head, "--")

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {commit: position for position, commit in enumerate(self._history)}

    @cached_property
    def _is_shallow(self) -> bool:
        # The stored commit still names the parent that a shallow clone hides.
        header = self._git_output("cat-file", "commit", self._history[0]).partition("\n\n")[0]
        return "\nparent " in header

    def _git_lines(self, *arguments: str) -> list[str]:
        return self._git_output(*arguments).splitlines()

    def _git_output(self, *arguments: str) -> str:
        done = _git(self.root, *arguments)
        if done.returncode:
            raise CalibsiteError(f"git failed in {self.root}: {_first_error_line(done)}")
        return os.fsdecode(done.stdout)


def _git(folder: Path, *arguments: str) -> subprocess.CompletedProcess[bytes]:
    command = ["git", "--literal-pathspecs", "-C", str(folder), *arguments]
    try:
        return subprocess.run(command, capture_output=True, stdin=subprocess.DEVNULL, env=child_environment())
    except OSError as error:
        raise CalibsiteError(f"git could not be started: {error.strerror}.") from error


def _first_error_line(done: subprocess.CompletedProcess[bytes]) -> str:
    return done.stderr.decode(errors="replace").strip().partition("\n")[0]
