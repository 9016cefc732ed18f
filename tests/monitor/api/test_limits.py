import re

import pytest
import time_machine

from monitor.core import limits
from monitor.models.ledger import Claim
from tests.support.shared import ROOT

URL = "/api/v1/claims"


def test_a_full_batch_with_brackets_in_its_text_is_taken(api):
    claim = {"agent": "bot", "confidence": 0.5, "text": '\\"' + "[{," * 50 + "\\"}
    assert api.post(URL, [claim] * limits.BATCH_ROWS).json()["created"] == limits.BATCH_ROWS


def test_depth_is_counted_across_the_parts_of_a_body(api, monkeypatch):
    monkeypatch.setattr(limits, "MEGABYTE", 5)
    row = {"agent": "bot", "confidence": 0.5, "text": "[" * 99}
    assert api.post(URL, [row] * 40).status_code == 201
    assert "32 levels" in api.post(URL, "[" * 33 + "]" * 33).json()["error"]["message"]


@pytest.mark.parametrize("field", ["agent", "class"])
def test_too_many_segments(api, monkeypatch, field):
    monkeypatch.setattr(limits, "SEGMENTS", 3)
    rows = [{"agent": "bot", "confidence": 0.5, field: f"id-{number}"} for number in range(4)]
    assert api.post(URL, rows[:3]).status_code == 201
    assert f"Is an id being sent as the {field}" in api.post(URL, rows).json()["error"]["message"]
    assert Claim.objects.count() == 3


def test_each_key_has_its_own_rate(with_key, settings):
    settings.REQUESTS_PER_MINUTE = 2
    busy, quiet = with_key(), with_key()
    with time_machine.travel("2026-03-04 09:30:15+00:00", tick=False) as clock:
        answers = [busy.get(URL) for _ in range(3)]
        assert [each.status_code for each in answers] == [200, 200, 429]
        assert answers[2].headers["Retry-After"] == "45"
        assert "2 requests a minute" in answers[2].json()["error"]["message"]
        assert quiet.get(URL).status_code == 200
        clock.shift(45)
        assert busy.get(URL).status_code == 200


def test_the_docs_table_gives_every_limit_its_true_value():
    rows = re.findall(
        r"^\| `([A-Z_]+)` \| ([\d,]+)( MB)? \|", (ROOT / "docs/reference/limits.md").read_text(), re.M
    )
    told = {name: int(n.replace(",", "")) * (limits.MEGABYTE if unit else 1) for name, n, unit in rows}
    assert told == {
        name: value for name, value in vars(limits).items() if name.isupper() and name != "MEGABYTE"
    }
