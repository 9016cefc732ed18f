"""Lists what programs may rely on, as sorted lines of the form `subject: fact`.

`python -m tests.surface.describe N` records today's list as release N. See docs/reference/compatibility.md.
"""

import argparse
import ast
import inspect
import os
import pkgutil
import runpy
import sys
import tempfile
from contextlib import suppress
from enum import Enum
from importlib import import_module
from pathlib import Path
from typing import Literal, get_args, get_origin
from unittest.mock import patch

import django
import yaml
from django.contrib.auth import get_user_model
from django.core.management import call_command
from django.db import models
from django.test import Client
from django.urls import URLResolver, get_resolver
from django.utils.regex_helper import normalize
from prometheus_client.parser import text_string_to_metric_families

FOLDER = Path(__file__).parent
OUR_PACKAGES = ("calibsite", "calibsite_client", "ingest", "monitor")
PUBLIC_MODULES = (
    *("calibsite.celery", "calibsite.notebook", "calibsite.settings", "calibsite.wsgi", "calibsite_client"),
    *("ingest.origin", "ingest.record", "ingest.schemas"),
    *("monitor.models", "monitor.recompute", "monitor.reporting", "monitor.stats", "monitor.tasks"),
)
# Defined in a private module, but a caller has to catch them.
PUBLIC_IMPORTS = {"ingest.record": ["Conflict", "Forbidden", "Rejected"]}


def describe():
    """Needs a migrated database, since the metrics and the OpenAPI document are fetched as users do."""
    client = Client(SERVER_NAME="localhost")
    person = get_user_model().objects.create(username="surface")
    client.force_login(person, backend="django.contrib.auth.backends.ModelBackend")
    parts = [api(client), metrics(client), pages(), commands(), settings(), tasks(), action(), python()]
    return sorted({f"{subject}: {fact}" for part in parts for subject, fact in part})


def breaks(released, current):
    """Facts that are gone, and requirements that are new to a subject which was already released."""
    released, current = set(released), set(current)
    subjects = {line.partition(": ")[0] for line in released}
    gone = [line for line in released - current if ": requires " not in line]
    stricter = [
        line for line in current - released if ": requires " in line and line.partition(": ")[0] in subjects
    ]
    return sorted([*(f"gone: {line}" for line in gone), *(f"new: {line}" for line in stricter)])


def api(client):
    document = client.get("/api/schema", headers={"Accept": "application/json"}).json()
    components = document["components"]["schemas"]
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            route = f"api {method.upper()} {path}"
            for parameter in operation.get("parameters", ()):
                yield from _schema(f"{route} ?{parameter['name']}", parameter["schema"], components)
                if parameter.get("required"):
                    yield route, f"requires ?{parameter['name']}"
            for body in operation.get("requestBody", {}).get("content", {}).values():
                yield route, "takes a body"
                yield from _schema(f"{route} body", body["schema"], components)
            for status, response in operation["responses"].items():
                yield route, f"answers {status}"
                subject = f"{route} response" if status < "300" else "api error"
                schema = response["content"]["application/json"]["schema"]
                yield from _schema(subject, schema, components, is_response=True)


def _schema(subject, schema, components, is_response=False):
    """Follows references, so that renaming a component changes nothing and renaming a field does."""
    if "$ref" in schema:
        schema = components[schema["$ref"].rpartition("/")[2]]
    kinds = schema.get("type", [])
    for kind in [kinds] if isinstance(kinds, str) else kinds:
        # A response may stop being null, but callers must have been told if it can be.
        yield subject, "requires handling null" if is_response and kind == "null" else kind
    for value in schema.get("enum", ()):
        yield subject, f"value {value}"
    for name in schema.get("required", ()):
        yield (f"{subject}.{name}", "always present") if is_response else (subject, f"requires {name}")
    inner = [(subject, each) for each in schema.get("anyOf", ())]
    inner += [(f"{subject}.{name}", each) for name, each in schema.get("properties", {}).items()]
    inner += [(f"{subject}[]", schema.get("items")), (f"{subject}.*", schema.get("additionalProperties"))]
    for name, each in inner:
        if isinstance(each, dict):
            yield from _schema(name, each, components, is_response)


def metrics(client):
    for family in text_string_to_metric_families(client.get("/metrics").text):
        yield f"metric {family.name}", family.type
        for sample in family.samples:
            for label, value in sample.labels.items():
                yield f"metric {family.name}", f"{label}={value}"


def pages(patterns=None):
    for route in get_resolver().url_patterns if patterns is None else patterns:
        if isinstance(route, URLResolver):
            yield from pages(route.url_patterns)
            continue
        for template, names in normalize(route.pattern.regex.pattern):
            address = template % dict.fromkeys(names, "1")
            for form in (address, f"{address}/"):
                if route.pattern.match(form):
                    yield "address", f"/{form}"


def commands():
    calibsite, calibctl = import_module("calibsite.cli").main, import_module("calibsite_client.cli.main").main
    yield from _arguments("command calibctl", _parser_of(calibctl, []))
    overview = _parser_of(calibsite, ["--help"])
    yield from ((f"command {overview.prog}", flag) for flag in overview._option_string_actions)
    for name in overview._subparsers._group_actions[0].choices:
        yield from _arguments(f"command calibsite {name}", _parser_of(calibsite, [name]))


def _parser_of(main, argv):
    with (
        patch.dict(os.environ),
        patch.object(argparse.ArgumentParser, "parse_known_args", autospec=True) as parse,
        suppress(SystemExit),
    ):
        parse.side_effect = SystemExit
        main(argv)
    return parse.call_args.args[0]


def _arguments(command, parser):
    positionals = [each for each in parser._actions if not each.option_strings]
    for each in parser._actions:
        if isinstance(each, argparse._SubParsersAction):
            for name, inner in each.choices.items():
                yield from _arguments(f"{command} {name}", inner)
            continue
        for name in each.option_strings or [f"argument {positionals.index(each) + 1}"]:
            yield command, name if each.nargs == 0 else f"{name} takes a value"
            yield from ((command, f"{name} takes {choice}") for choice in each.choices or ())
            if each.nargs in ("*", "+") or isinstance(each, argparse._AppendAction):
                yield command, f"{name} takes several"
            if each.required:
                yield command, f"requires {name}"


def settings():
    """The environment variables that loading the settings reads."""
    environ = type(os.environ)
    with (
        tempfile.TemporaryDirectory() as folder,
        patch.dict(os.environ, CALIBSITE_DATA_DIR=folder),
        patch.object(environ, "__getitem__", autospec=True, side_effect=environ.__getitem__) as read,
    ):
        runpy.run_path(import_module("calibsite.settings").__file__)
        names = [call.args[1] for call in read.call_args_list]
    return [("setting", name) for name in names if name.startswith("CALIBSITE_")]


def tasks():
    app = import_module("calibsite.celery").app
    yield "celery", f"queue {app.conf.task_default_queue}"
    for name, task in app.tasks.items():
        if not name.startswith("celery."):
            yield from _signature(f"celery task {name}", task.run)
    for entry in app.conf.beat_schedule.values():
        yield f"celery task {entry['task']}", f"runs {entry['args'][0]}"


def action():
    manifest = yaml.safe_load((FOLDER.parent.parent / "action.yml").read_text())
    for name, given in manifest["inputs"].items():
        yield "action", f"input {name}"
        yield "action", f"requires {name}" if given.get("required") else f"{name} is {given['default']!r}"
    for name in manifest["outputs"]:
        yield "action", f"output {name}"


def python():
    for root in map(import_module, PUBLIC_MODULES):
        inner = pkgutil.walk_packages(getattr(root, "__path__", ()), f"{root.__name__}.")
        for module in [root, *(import_module(each.name) for each in inner if "._" not in each.name)]:
            for name in _public_names(module):
                yield f"python {module.__name__}", name
                yield from _object(f"python {module.__name__}.{name}", getattr(module, name))


def _public_names(module):
    """Those that it defines, lists in `__all__`, or passes on with `import name as name`."""
    names = [*getattr(module, "__all__", ()), *PUBLIC_IMPORTS.get(module.__name__, ())]
    for statement in ast.parse(inspect.getsource(module)).body:
        if isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            names.append(statement.name)
        elif isinstance(statement, ast.ImportFrom):
            names += [each.name for each in statement.names if each.asname == each.name]
        elif isinstance(statement, ast.Assign | ast.AnnAssign):
            stored = [node for node in ast.walk(statement) if isinstance(node, ast.Name)]
            names += [node.id for node in stored if isinstance(node.ctx, ast.Store)]
    return [name for name in names if not name.startswith("_") and hasattr(module, name)]


def _object(subject, value):
    if get_origin(value) is Literal:
        yield from ((subject, f"value {each}") for each in get_args(value))
    elif inspect.isfunction(value):
        yield from _signature(subject, value)
    elif inspect.isclass(value) and _is_ours(value):
        yield from _class(subject, value)


def _class(subject, kind):
    if issubclass(kind, Enum):
        yield from ((subject, f"{member.name} is {member.value!r}") for member in kind)
    elif issubclass(kind, models.Model):
        yield from ((subject, f"field {field.name}") for field in kind._meta.get_fields())
    else:
        with suppress(ValueError):  # a built-in constructor, as of an exception, has no signature
            yield from _signature(subject, kind)
    for base in filter(_is_ours, kind.__mro__):
        if base is not kind and issubclass(base, Exception):
            yield subject, f"is a {base.__name__}"
        for name in [*vars(base), *inspect.get_annotations(base)]:
            if not name.startswith("_") or name in ("__enter__", "__aenter__", "__len__", "__getitem__"):
                yield subject, f"has {name}"
                if inspect.isfunction(method := _unwrapped(kind, name)) and _is_ours(method):
                    yield from _signature(f"{subject}.{name}", method)


def _unwrapped(kind, name):
    member = inspect.getattr_static(kind, name, None)
    return member.__func__ if isinstance(member, classmethod | staticmethod) else member


def _signature(subject, function):
    yield subject, "is awaited" if inspect.iscoroutinefunction(function) else "is called"
    parameters = [each for each in inspect.signature(function).parameters.values() if each.name != "self"]
    for place, each in enumerate(parameters):
        if each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
            yield subject, f"takes any {each.kind.description} arguments"
            continue
        yield subject, f"takes {each.name}" + ("" if each.kind == each.KEYWORD_ONLY else f" at {place}")
        if each.default is each.empty:
            yield subject, f"requires {each.name}"


def _is_ours(value):
    return value.__module__.partition(".")[0] in OUR_PACKAGES


if __name__ == "__main__":
    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
    sys.path.append("client/src")
    django.setup()
    call_command("migrate", verbosity=0)
    with (FOLDER / f"{sys.argv[1]}.txt").open("x") as record:
        record.writelines(f"{line}\n" for line in describe())
