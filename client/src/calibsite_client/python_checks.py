"""Two checks for a Python fix, given as {path: source}. Neither runs or imports the code."""

import ast
import symtable
import sys
from collections.abc import Collection, Iterator, Mapping
from pathlib import PurePosixPath

from calibsite_client.checks import CheckResult

_NO_PYTHON_FILES = CheckResult(None, "there is no Python file")
_CATCH_IMPORT_ERRORS = {"ImportError", "ModuleNotFoundError", "Exception", "BaseException"}
_MODULE_ATTRIBUTES = {"__doc__", "__file__", "__name__", "__package__", "__path__", "__spec__"}


def python_parses(files: Mapping[str, str]) -> CheckResult:
    """Check that every .py file is valid for the running Python version."""
    sources = _python_files(files)
    for path, source in sources.items():
        try:
            # Compiling also finds errors that parsing misses, such as a `return` outside a function.
            compile(source, str(path), "exec", dont_inherit=True)
        except SyntaxError as error:
            return CheckResult(False, f"{path}:{error.lineno or 1}: {error.msg}")
        except ValueError as error:
            return CheckResult(False, f"{path}: {error}")
    return CheckResult(True, "it parses") if sources else _NO_PYTHON_FILES


def python_imports_resolve(files: Mapping[str, str], *, external: Collection[str] = ()) -> CheckResult:
    """Check that each import names the standard library, an `external` package, or something in `files`."""
    parsed = python_parses(files)
    if not parsed.verified:
        return parsed
    project = _Project(_python_files(files), {*sys.stdlib_module_names, *external})
    for path, source in project.sources.items():
        for statement in _required_imports(ast.parse(source)):
            if problem := project.import_error(statement, path):
                return CheckResult(False, f"{path}:{statement.lineno}: {problem}")
    return CheckResult(True, "its imports resolve")


def _python_files(files: Mapping[str, str]) -> dict[PurePosixPath, str]:
    paths = {PurePosixPath(str(path).replace("\\", "/")): source for path, source in files.items()}
    return {path: source.removeprefix("\ufeff") for path, source in paths.items() if path.suffix == ".py"}


def _required_imports(node: ast.AST) -> Iterator[ast.Import | ast.ImportFrom]:
    """Yield every import, except those in a `try` that catches ImportError."""
    if isinstance(node, ast.Import | ast.ImportFrom):
        yield node
    optional = (
        node.body if isinstance(node, ast.Try) and any(map(_catches_import_error, node.handlers)) else []
    )
    for child in ast.iter_child_nodes(node):
        if child not in optional and not isinstance(child, ast.expr):
            yield from _required_imports(child)


def _catches_import_error(handler: ast.ExceptHandler) -> bool:
    if handler.type is None:
        return True
    return any(
        isinstance(name, ast.Name) and name.id in _CATCH_IMPORT_ERRORS for name in ast.walk(handler.type)
    )


class _Project:
    """Resolves imports against a set of source files and a list of external packages."""

    def __init__(self, sources: dict[PurePosixPath, str], external: set[str]) -> None:
        self.sources = sources
        self._external = external
        self._folders = {folder for path in sources for folder in path.parents}
        # Any folder that is not a package may be on sys.path: the top, src/, or a script's own.
        self._roots = sorted(
            folder for folder in self._folders if not folder.name or folder / "__init__.py" not in sources
        )

    def import_error(self, statement: ast.Import | ast.ImportFrom, importer: PurePosixPath) -> str | None:
        if isinstance(statement, ast.Import):
            problems = (self._find_missing(alias.name, self._roots, []) for alias in statement.names)
            return next(filter(None, problems), None)
        names = [alias.name for alias in statement.names if alias.name != "*"]
        if statement.level > len(importer.parents):
            return "the relative import goes above the top folder of the files given"
        roots = [importer.parents[statement.level - 1]] if statement.level else self._roots
        return self._find_missing("." * statement.level + (statement.module or ""), roots, names, importer)

    def _find_missing(
        self, module: str, roots: list[PurePosixPath], names: list[str], importer: PurePosixPath | None = None
    ) -> str | None:
        if module.partition(".")[0] in self._external:
            return None
        places = [root.joinpath(*module.split(".")) for root in roots]
        found = [place for place in places if self._exists(place)]
        if not found:
            return f"there is no module {module} in the files given, the standard library or `external`"
        for name in names:
            if not any(self._defines(place, name, importer) for place in found):
                return f"{module} does not define {name}"
        return None

    def _exists(self, module: PurePosixPath) -> bool:
        return module in self._folders or self._file_of(module) is not None

    def _file_of(self, module: PurePosixPath) -> PurePosixPath | None:
        options = (module / "__init__.py", module.parent / f"{module.name}.py")
        return next((path for path in options if path in self.sources), None)

    def _defines(self, module: PurePosixPath, name: str, importer: PurePosixPath | None) -> bool:
        if name in _MODULE_ATTRIBUTES or self._exists(module / name):
            return True
        path = self._file_of(module)
        if path is None:
            return False
        source = self.sources[path]
        # `from . import x` in a package's own __init__ binds x there, which does not prove that x exists.
        bound = {
            symbol.get_name()
            for symbol in symtable.symtable(source, str(path), "exec").get_symbols()
            if symbol.is_assigned()
            or symbol.is_declared_global()
            or (symbol.is_imported() and path != importer)
        }
        return name in bound or "__getattr__" in bound or _has_star_import(source)


def _has_star_import(source: str) -> bool:
    return any(isinstance(node, ast.alias) and node.name == "*" for node in ast.walk(ast.parse(source)))
