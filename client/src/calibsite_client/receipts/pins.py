"""Detects invariant pins: receipts that run only tests added with them, and so are certain to hold."""

import ast
import posixpath
from collections.abc import Callable, Iterator
from functools import partial

from calibsite_client.receipts.commands import Command
from calibsite_client.receipts.repository import Merge, Repository

INVARIANT_PIN = "invariant_pin"

# A path's content in some state of the repository, or None if it is not there.
Tree = Callable[[str], bytes | None]

# pytest's options, and its common plugins', whose value could be mistaken for a target.
_OPTIONS_WITH_VALUES = {
    *("-c", "-k", "-m", "-o", "-p", "-W", "--basetemp", "--confcutdir", "--config-file", "--deselect"),
    *("--ignore", "--ignore-glob", "--junit-xml", "--junitxml", "--log-file", "--override-ini", "--rootdir"),
    *("--cov", "--cov-config", "--cov-report", "--ds", "--html"),
}


def named_as_pin(receipt_id: str) -> bool:
    return "trust-pin" in receipt_id.lower().replace("_", "-")


def merged_with_its_tests(commands: list[Command], repository: Repository, merge: Merge) -> bool:
    """Return whether the commit that added a receipt also added every test that it runs."""
    before: Tree = partial(repository.read, merge.parent) if merge.parent else lambda path: None
    return only_added_tests(commands, before, partial(repository.read, merge.commit))


def only_added_tests(commands: list[Command], before: Tree, after: Tree) -> bool:
    """Return whether every command is pytest, and every target is in `after` and not in `before`."""
    for command in commands:
        targets = list(_pytest_targets(command.pytest_arguments or (), after))
        # With no target, pytest runs the whole suite.
        if not targets or not all(
            _has_target(after, target) and not _has_target(before, target) for target in targets
        ):
            return False
    return bool(commands)


def _pytest_targets(arguments: tuple[str, ...], tree: Tree) -> Iterator[str]:
    for previous, word in zip(("", *arguments), arguments, strict=False):
        if word.startswith("-") or previous in _OPTIONS_WITH_VALUES:
            continue
        # A word that is not a path is the value of some other option, as in `--tb short`.
        if "::" in word or word.endswith(".py") or tree(_target_path(word)) is not None:
            yield word


def _target_path(target: str) -> str:
    path = posixpath.normpath(target.partition("::")[0])
    return "" if path == "." else path


def _has_target(tree: Tree, target: str) -> bool:
    """Return whether a pytest target, a path or `path::name`, exists in the tree."""
    source = tree(_target_path(target))
    names = target.partition("::")[2].partition("[")[0]
    if source is None or not names:
        return source is not None
    try:
        scope: ast.AST | None = ast.parse(source)
    except (SyntaxError, ValueError):
        # The tests may be written for a newer Python than this one.
        return f" {names.rpartition('::')[2]}(".encode() in source
    for name in names.split("::"):
        scope = scope and _find_definition(scope, name)
    return scope is not None


def _find_definition(scope: ast.AST, name: str) -> ast.AST | None:
    for node in ast.iter_child_nodes(scope):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            if node.name == name:
                return node
        elif not isinstance(node, ast.expr) and (nested := _find_definition(node, name)):
            return nested
    return None
