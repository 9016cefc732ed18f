import html
import re

import pytest

from monitor.models.ledger import Claim
from tests.support.records import add_claims, refresh_all


@pytest.mark.parametrize(("letter", "group"), [("a", "Group A"), ("b", "Group B")])
def test_a_bad_filter_names_its_group(signed_in, letter, group):
    add_claims([{"confidence": 0.5}], agent="bot")
    query = {"a_agent": "bot", "b_agent": "bot", f"{letter}_min_confidence": "80"}
    page = signed_in("viewer").get("/compare/groups", query)
    assert page.status_code == 400
    assert f"{group}: min_confidence" in page.text


def test_two_agents_are_paired_where_they_share_cases(signed_in):
    for agent, failures, prefix in (("old", 0, "<i>"), ("new", 12, "<i>"), ("other", 12, "x")):
        rows = [{"id": f"{prefix}{i}", "confidence": 0.9, "outcome": i >= failures} for i in range(50)]
        add_claims(rows, agent=agent)
    refresh_all()
    viewer = signed_in("viewer")
    page = viewer.get("/compare", {"a": "old", "b": "new"}).text
    assert "new is worse than old. Of 50 pairs, 12 broke and 0 were fixed." in page
    assert "<i>0" not in page
    link = re.search(r'href="([^"]+)">failed at 0.90', page)[1]
    assert list(viewer.get(html.unescape(link)).context["page"]) in [
        [claim.pk] for claim in Claim.objects.filter(agent__name="new", outcome=0)
    ]
    assert "unpaired, since no case paired" in viewer.get("/compare", {"a": "old", "b": "other"}).text
