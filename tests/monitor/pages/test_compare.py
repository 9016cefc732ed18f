import html
import re
from datetime import timedelta

import pytest
from django.utils import timezone

from monitor.models.ledger import Claim
from tests.support.records import add_claims, refresh_all
from tests.support.tallies import tallied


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


def test_the_best_agent_and_the_pair_are_drawn_and_each_control_keeps_the_others(signed_in):
    names = [f"{'a-very-long-name-' * 4}{number}" for number in range(7)]
    for number, name in enumerate(names):
        add_claims(tallied((0.9, 20, 20 + 5 * number)), agent=name, class_="x")
    add_claims(tallied((0.9, 1, 2)), agent=names[1], class_="y")
    refresh_all()
    viewer, pair = signed_in("viewer"), {"a": names[5], "b": names[6]}
    assert viewer.get("/compare", pair).context["drawn"] >= {names[0], names[5], names[6]}
    page = viewer.get("/compare", pair | {"draw": names[3], "class": "x"})
    assert page.context["drawn"] == {names[3], names[5], names[6]}
    for name in ("a", "b", "draw"):
        assert page.text.count(f'type="hidden" name="{name}"') == 2
    legend = [trace["name"] for trace in page.context["curves"]["data"][1:]]
    assert [(len(name), name[-1]) for name in legend] == [(36, "3"), (36, "5"), (36, "6")]
    assert len(set(re.findall(r">(a-very[^<]*…[^<]*)</option>", page.text))) == 7


def test_a_single_agent_is_compared_with_its_own_past_under_names_that_say_which(signed_in):
    for days, held in ((2, 20), (9, 45), (20, 50)):
        add_claims(tallied((0.9, held, 50)), claimed_at=timezone.now() - timedelta(days=days))
    refresh_all()
    viewer = signed_in("viewer")
    assert "Compare two periods" in viewer.get("/compare").text
    page = viewer.get("/compare/groups", {"agent": "bot", "last": "7d"}, follow=True)
    assert re.search(r"“[\d\- :]+ to [\d\- :]+” held more often than “since [\d\- :]+”", page.text)
    assert "−50 points" in page.text
