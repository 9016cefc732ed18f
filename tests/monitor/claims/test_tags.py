"""Tag filters, slices and search give the same results on SQLite and PostgreSQL."""

from collections import Counter
from random import Random

import pytest

from monitor.breakdowns.selection import Selection
from monitor.breakdowns.slices import by_slice
from monitor.claims.segments import find_segment
from monitor.claims.tags import tag_text
from monitor.core import limits
from monitor.models.ledger import Claim
from tests.support.records import add_claims

VALUES = {
    "small": 1e-05, "tiny": 1.5e-300, "large": 1e21, "long": 0.1 + 0.2, "near": 0.3, "int": 3, "float": 3.0,
    "digit": "3", "text": "3.0", "quoted": '"3.0"', "big": 2**63 - 1, "bigger": 2**64, "zero": -0.0,
    "minus": -2.5, "yes": True, "no": False, "one": 1, "v1.1": 1.1, "v1.10": "1.10", "code": "007",
    "seven": 7,
}  # fmt: skip


@pytest.fixture
def found(api):
    def ids(**query):
        return {claim["id"] for claim in api.get("/api/v1/claims", query).json()["results"]}

    return ids


def add_values():
    add_claims(
        [{"id": name, "tags": {"k": value}} for name, value in VALUES.items()], confidence=0.9, outcome=1
    )


@pytest.mark.parametrize("rewritten", [False, True], ids=["as posted", "as Python's json writes it"])
def test_a_number_matches_in_any_usual_spelling(found, rewritten):
    add_values()
    for name, value in VALUES.items() if rewritten else ():
        Claim.objects.filter(external_id=name).update(tags={"k": value})
    expected = {
        "1e-05 0.00001 1e-5 1.0e-05 1E-5": "small",
        "1.5e-300": "tiny",
        "1e+21 1e21 1000000000000000000000": "large",
        "0.30000000000000004": "long",
        "0.3": "near",
        "3": "int float digit",
        "3.0": "int float digit text",
        '"3.0"': "text",
        '""3.0""': "quoted",
        str(2**63 - 1): "big",
        str(2**64): "bigger",
        "0 0.0 -0.0": "zero",
        "-2.5": "minus",
        "true": "yes",
        "false": "no",
        "1 1.0": "one",
        "1.1": "v1.1",
        "1.10": "v1.10",
        "007": "code",
        f"{2**63 - 2} 9e999 nan inf": "",
    }
    for spellings, names in expected.items():
        for value in spellings.split():
            assert found(tag=f"k:{value}") == set(names.split()), value


def test_each_slice_has_its_python_name_and_selects_exactly_its_claims(db):
    random = Random(0)
    values = [*VALUES.values(), *(random.uniform(-1, 1) * 10 ** random.randint(-300, 300) for _ in range(40))]
    add_claims([{"tags": {"k": value}} for value in values], confidence=0.9, outcome=True)
    selection = Selection(find_segment("bot"))
    sizes = {group["name"]: group["n"] for group in by_slice(selection, "k")["groups"]}
    assert sizes == Counter(map(tag_text, values))
    assert (sizes["0.00001"], sizes["3"], sizes["3.0"]) == (1, 3, 1)
    assert {name: selection.narrowed("k", name).claims.count() for name in sizes} == sizes


def test_the_longest_tag_can_be_filtered_by(found):
    key, value = "k" * limits.NAME_CHARS, "v" * limits.VALUE_CHARS
    add_claims([{"id": "c", "confidence": 0.9, "tags": {key: value}}])
    assert found(tag=f"{key}:{value}") == {"c"}


def test_search(found):
    rows = [
        {"id": "a", "text": "Échec: 100% of [Диск] in_use", "tags": {"lr": 1e-05, "epochs": 3}},
        {"id": "b", "text": "it's 东京 (again)", "tags": {"model": "Größe-XL", "epochs": 30, "fast": True}},
        {"id": "c", "tags": {"path": 'C:\\say "hi"', "team:name": "Ünï"}},
        {"id": "d", "text": "inXuse"},
    ]
    add_claims(rows, confidence=0.9)
    # The ORM writes the same JSON with other escapes.
    Claim.objects.filter(external_id="b").update(tags=rows[1]["tags"])
    expected = {
        "éCHEC": "a", "[диск]": "a", "[д.ск]": "", "东京": "b", "GRÖßE-xl": "b", "üNÏ": "c", "%": "a",
        "é%": "", "in_use": "a", "'": "b", '"': "c", "\\": "c", "{": "", ",": "", "u00f6": "",
        "model:größe": "b", "fast:true": "b", "lr:1e-05": "a", "LR:0.00001": "a", "1e-05": "a",
        "epochs:3.0": "a", "epochs:3": "ab", "team:name:ünï": "c", "epochs:30 东京": "b", "model:3": "",
    }  # fmt: skip
    assert {q: "".join(sorted(found(q=q))) for q in expected} == expected
