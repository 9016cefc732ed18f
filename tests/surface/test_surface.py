"""Whatever a release offered to programs is still offered: adding passes, removing or renaming fails."""

import pytest

from tests.surface.describe import FOLDER, _schema, _signature, breaks, describe


def test_every_released_name_still_works(db):
    current = describe()
    found = {file.name: breaks(file.read_text().splitlines(), current) for file in FOLDER.glob("*.txt")}
    assert "1.txt" in found
    assert found == {name: [] for name in found}


def lines(facts):
    return [f"{subject}: {fact}" for subject, fact in facts]


@pytest.mark.parametrize(
    ("changed", "expected"),
    [
        (lambda held, n=1, z=2: None, []),
        (lambda held, n=1, *, weights=None: None, []),
        (lambda held=0, n=1: None, []),
        (lambda held: None, ["gone: f: takes n at 1"]),
        (lambda held, count=1: None, ["gone: f: takes n at 1"]),
        (lambda held, z=2, n=1: None, ["gone: f: takes n at 1"]),
        (lambda held, n: None, ["new: f: requires n"]),
        (lambda held, n=1, *, project: None, ["new: f: requires project"]),
    ],
)
def test_a_signature_may_only_gain_optional_parameters(changed, expected):
    released = lines(_signature("f", lambda held, n=1: None))
    assert breaks(released, lines(_signature("f", changed))) == expected


def body(required, **fields):
    properties = {name: {"type": kind} for name, kind in fields.items()}
    return {"type": "object", "properties": properties, "required": required}


@pytest.mark.parametrize(
    ("changed", "is_response", "expected"),
    [
        (body(["n"], n="integer", added="string"), False, []),
        (body(["n", "added"], n="integer", added="string"), True, []),
        (body(["n", "added"], n="integer", added="string"), False, ["new: b: requires added"]),
        (body([], count="integer"), False, ["gone: b.n: integer"]),
        (body([], n="integer"), True, ["gone: b.n: always present"]),
        (body(["n"], n=["integer", "null"]), True, ["new: b.n: requires handling null"]),
    ],
)
def test_a_json_body_may_only_gain_fields(changed, is_response, expected):
    released = lines(_schema("b", body(["n"], n="integer"), {}, is_response))
    assert breaks(released, lines(_schema("b", changed, {}, is_response))) == expected
