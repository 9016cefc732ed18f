import html
import re
from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone
from django.utils.html import strip_tags

from monitor.db import heartbeats
from monitor.decisions.overrides import update_override
from monitor.models.alerts import Alert
from monitor.models.ledger import Agent, Segment
from monitor.models.snapshots import Snapshot
from tests.support.records import add_claims, refresh_all
from tests.support.tallies import tallied

pytestmark = pytest.mark.django_db

CALIBRATED = tallied((0.6, 120, 200), (0.9, 180, 200))
OVERCONFIDENT = tallied((0.7, 20, 50), (0.95, 35, 50))
INVERTED = tallied((0.6, 45, 50), (0.95, 15, 50))
FEW = tallied((0.9, 3, 3))


def add(**agents):
    for name, rows in agents.items():
        add_claims(rows, agent=name)
    refresh_all()


def listed(response):
    return [agent.head.agent_name for agent in response.context["agents"]]


def open_alert(agent, severity, class_name="default"):
    segment = Segment.objects.get(agent__name=agent, class_name=class_name)
    return Alert.objects.create(segment=segment, kind="drift", severity=severity, opened_at=timezone.now())


@pytest.fixture
def client(signed_in):
    return signed_in("viewer")


def test_worst_come_first_each_with_its_verdict_and_rate(client):
    add(a_calibrated=CALIBRATED, b_few=FEW, c_over=OVERCONFIDENT, d_inverted=INVERTED)
    response = client.get("/")
    assert listed(response) == ["d_inverted", "c_over", "b_few", "a_calibrated"]
    assert "1 of 4 agents needs you now." in response.text
    assert 'badge info">Calibrated' in response.text
    assert "Overconfident" in response.text
    assert "<b>75%</b> <span>(71% to 79%, n=400)</span>" in response.text
    assert listed(client.get("/?show=calibrated")) == ["a_calibrated"]


def test_an_open_alert_outranks_the_all_time_verdict(client):
    add(critical=CALIBRATED, over=OVERCONFIDENT, warned=INVERTED)
    Alert.objects.update(severity="warning")
    alert = open_alert("critical", "critical")
    response = client.get("/")
    assert listed(response) == ["critical", "warned", "over"]
    assert f'href="{alert.get_absolute_url()}"' in response.text
    assert "All time: calibrated" in client.get("/?period=all").text
    assert "badge info" not in response.text


def test_an_agent_with_one_class_shows_the_alerts_of_its_aggregate(client):
    add(quiet=CALIBRATED)
    alert = open_alert("quiet", "warning", class_name=None)
    assert f'href="{alert.get_absolute_url()}"' in client.get("/").text


def test_an_agent_ranks_by_its_worst_class_that_has_enough_outcomes(client):
    add(mixed=CALIBRATED, over=OVERCONFIDENT, young=CALIBRATED)
    add_claims(INVERTED, agent="mixed", class_="refunds")
    add_claims(FEW, agent="young", class_="new")
    refresh_all()
    agents = client.get("/").context["agents"]
    assert [(agent.head.agent_name, agent.worst.trust) for agent in agents] == [
        ("mixed", "urgent"),
        ("over", "doubtful"),
        ("young", "calibrated"),
    ]
    assert [row.class_name for row in agents[0].classes] == ["refunds", "default"]

    [found] = client.get("/?q=REFUND mix").context["agents"]
    assert ([row.class_name for row in found.classes], found.left_out) == (["refunds"], 1)
    assert "No agent or class matches" in client.get("/?q=%00nothing").text


def test_failing_late_and_new_segments_are_not_shown_as_trusted(client):
    add(failing=CALIBRATED, late=CALIBRATED)
    add_claims(FEW, agent="new")
    Segment.objects.filter(agent__name="failing").update(failure="ValueError: no")
    Segment.objects.filter(agent__name="late").update(stale_since=timezone.now() - timedelta(hours=1))
    response = client.get("/")
    assert listed(response) == ["failing", "late", "new"]
    assert re.search("Failing to update.*out of date.*Being computed", response.text, re.DOTALL)
    assert "badge info" not in response.text


def test_500_segments_take_the_same_queries_as_one_and_read_no_claim(client):
    def queries():
        with CaptureQueriesContext(connection) as captured:
            return client.get("/"), [query["sql"] for query in captured.captured_queries]

    add(bot=FEW)
    _, few = queries()
    add_claims([{"agent": f"a{i // 10}", "class": f"c{i}", "confidence": 0.9} for i in range(500)])
    figures = Snapshot.objects.values()[0]
    waiting = Segment.objects.filter(snapshot=None)
    Snapshot.objects.bulk_create(Snapshot(**figures | {"segment_id": one.pk}) for one in waiting)
    response, many = queries()
    assert len(many) == len(few)
    assert not [sql for sql in many if "monitor_claim" in sql]
    assert response.text.count('id="segment-') == 80
    assert "7 more classes" in response.text
    assert listed(client.get("/?q=c499")) == ["a49"]
    assert len(listed(client.get("/?page=3"))) == 11


def test_archived_agents_are_listed_separately(client):
    add(old=FEW, new=FEW)
    Agent.objects.filter(name="old").update(archived_at=timezone.now())
    assert listed(client.get("/")) == ["new"]
    assert listed(client.get("/?show=archived")) == ["old"]


def test_the_demo_is_labelled_and_an_admin_can_remove_it(client, signed_in):
    add(**{"demo/bot": FEW})
    Agent.objects.update(synthetic=True)
    assert '<span class="tag">synthetic</span>' in client.get("/").text
    assert "Remove the demo" not in client.get("/").text
    admin = signed_in("admin")
    action = re.search(r'action="([^"]+)">.*Remove the demo', admin.get("/").text)[1]
    assert listed(admin.post(action, follow=True)) == []


def cells(response, agent):
    """The words in an agent's own row, by column."""
    [row] = [each.head for each in response.context["agents"] if each.head.agent_name == agent]
    markup = re.search(rf'<tr id="segment-{row.id}".*?</tr>', response.text, re.DOTALL)[0]
    found = re.findall(r'<td (?:[^>]*data-label="([^"]+)")?[^>]*>(.*?)</td>', markup, re.DOTALL)
    return {label or "Confidence": " ".join(strip_tags(text).split()) for label, text in found}


def spread(rows, first_day, last_day):
    """Dates the rows evenly from one number of days ago to another, in a mixed order."""
    start, step = timezone.now() - timedelta(days=first_day), timedelta(days=first_day - last_day) / len(rows)
    return [row | {"claimed_at": start + step * (at * 7919 % len(rows))} for at, row in enumerate(rows)]


def test_the_latest_outcomes_lead_and_all_time_is_a_click_away(client):
    past = spread(tallied((0.9, 4500, 5000)), 80, 20)
    add(
        twin=past + spread(tallied((0.9, 450, 500)), 20, 0),
        gone=past + spread(tallied((0.9, 300, 500)), 20, 0),
    )
    Alert.objects.all().delete()  # so that the verdict alone must tell them apart
    recent, all_time = client.get("/"), client.get("/?period=all")
    assert [(each.head.agent_name, each.worst.trust) for each in recent.context["agents"]] == [
        ("gone", "doubtful"),
        ("twin", "calibrated"),
    ]
    assert cells(recent, "gone")["Confidence"].startswith("Overconfident all time: calibrated held 60%")
    assert [cells(recent, name)["Trend"][2:7] for name in ("gone", "twin")] == ["Worse", "Stead"]
    assert re.search(r'badge muted">Calibrated</span>\s*<small>lately: overconfident', all_time.text)

    page = client.get("/agent?agent=gone")
    assert "It is right less often than it says." in page.text
    latest = client.get(html.unescape(re.search(r'href="([^"]+)">Show only the latest', page.text)[1]))
    assert latest.context["report"]["summary"] == recent.context["agents"][0].head.lately.summary


def test_an_agent_that_has_been_silent_for_years_is_not_vouched_for(client):
    add(silent=spread(CALIBRATED, 900, 800))
    response = client.get("/")
    assert response.context["agents"][0].worst.trust == "unknown"
    assert cells(response, "silent")["Confidence"].startswith("Nothing recent")
    assert cells(response, "silent")["Last checked"] == "2 years ago"
    for address in ("/", "/?period=all", "/agent?agent=silent"):
        assert "badge info" not in client.get(address).text
    assert "Check some new claims" in client.get("/agent?agent=silent").text


def test_it_says_what_each_agent_may_do_alone_as_decide_and_the_gate_do(client, api):
    sound = spread(tallied((0.6, 60, 100), (0.99, 300, 300)), 10, 0)
    add_claims(sound, class_="a")
    add_claims(FEW, class_="b")
    add(solo=sound, young=FEW)
    heartbeats.beat(heartbeats.SWEEP, timezone.now())
    response = client.get("/")
    assert "2 agents may answer alone, and 2 may merge alone." in response.text
    solo = cells(response, "solo")
    assert re.fullmatch(r"7\d% \(.*, n=200\) at 0.99 or more", solo["Answers alone"])
    assert (solo["Wrong"], solo["Merges alone"]) == ("0% (0% to 1.3%, n=300) budget 5%, as certified", "Yes")
    assert cells(response, "bot")["Answers alone"].endswith("at 0.99 or more, in 1 of 2 classes")
    assert cells(response, "young")["Answers alone"] == "No not earned yet"
    assert "needs about" in cells(response, "young")["Confidence"]

    add_claims(tallied((0.99, 45, 50)), agent="solo")
    refresh_all()
    assert cells(client.get("/"), "solo")["Wrong"] == "10% (4.3% to 21%, n=50) over its budget of 5%"

    def refusal():
        assert (
            api.post("/api/v1/decide", {"agent": "bot", "class": "a", "confidence": 1}).json()["action"]
            != "answer"
        )
        row = cells(client.get("/"), "bot")
        return row["Answers alone"], row["Merges alone"]

    heartbeats.beat(heartbeats.SWEEP, timezone.now() - timedelta(hours=1))
    assert refusal() == ("No paused until its checks catch up", "No")
    update_override(None, {"hold": True}, "ana", timezone.now())
    assert refusal() == ("No on hold", "No")


def test_a_version_in_use_is_found_by_name(client):
    add_claims(FEW, version="1.9")
    add(other=FEW)
    assert listed(client.get("/?q=version:1.9")) == ["bot"]
