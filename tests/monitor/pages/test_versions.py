"""A version's pages, what pooled pages say of it, the Versions tab, and GET /versions."""

import json
import re
import shlex
from datetime import timedelta
from html import unescape
from urllib.parse import parse_qs, urlencode, urlsplit

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from calibsite.cli import main
from monitor.claims.segments import find_segment
from monitor.decisions.overrides import set_override
from monitor.decisions.standing import Trust
from monitor.models.alerts import Alert
from monitor.models.ledger import Claim, Load, Segment
from monitor.models.policies import PolicyOverride
from tests.monitor.pages.test_links import check_links
from tests.support.records import add_claims, refresh_all
from tests.support.tallies import tallied

pytestmark = pytest.mark.django_db

SOUND = tallied((0.7, 70, 100), (0.99, 198, 200))
INVERTED = tallied((0.7, 28, 30), (0.99, 12, 30))
FEW = tallied((0.99, 3, 3))
HOSTILE = "-<b>v2</b> &a=%{x}#'\"$(id)"
TABS = ["agent", "why", "decisions", "claims", "versions"]


@pytest.fixture
def client(signed_in):
    return signed_in("admin")


def release(version, rows, days_ago=0, **shared):
    add_claims(rows, version=version, claimed_at=timezone.now() - timedelta(days=days_ago), **shared)
    refresh_all()


def set_policy(**values):
    set_override(find_segment("bot"), values, "test", timezone.now())
    refresh_all()


def head_row(client):
    page = client.get("/")
    [agent] = page.context["agents"]
    return agent.head, re.search(r'<tr id="segment-\d+" class="agent">.*?</tr>', page.text, re.DOTALL)[0]


def main_part(page):
    return page.text.partition("<main")[2]


def links_in(page):
    return [urlsplit(unescape(url)) for url in re.findall(r'href="(/[^"]*)"', main_part(page))]


@pytest.mark.slow
@pytest.mark.one_database
def test_an_agent_without_versions_sees_nothing_of_them(client):
    release(None, SOUND + INVERTED)
    pages = [f"/{tab}?agent=bot" for tab in TABS[:-1]] + [
        "/",
        "/alerts",
        f"/claims/{Claim.objects.first().pk}",
    ]
    for address in pages:
        page = client.get(address)
        text = main_part(page).replace("send a new version", "")  # advice on how to open the gate
        assert (page.status_code, bool(re.search(r"\b[Vv]ersion", text))) == (200, False), address
    assert "No claim names a version" in client.get("/versions?agent=bot").text


@pytest.mark.slow
@pytest.mark.one_database
def test_a_version_stays_in_every_link_and_form_and_stays_text(client):
    for class_name in "ab":
        release("v1", SOUND, class_=class_name, tags={"team": "x"})
        release(HOSTILE, [*INVERTED, {"confidence": 0.7}], class_=class_name, tags={"team": "x"})
    query = urlencode({"agent": "bot", "version": HOSTILE})
    addresses = [f"/{tab}?{query}{more}" for tab in TABS[:-1] for more in ("", "&class=a")]
    alert = Alert.objects.get(segment__class_name="a")
    for address in [*addresses, f"/why?{query}&show=slices", f"/why?{query}&show=unchecked"]:
        page = client.get(address)
        assert (page.status_code, "<b>v2" in page.text) == (200, False)
        for link in links_in(page):
            if link.path.strip("/") in (*TABS, "download", "queue"):
                assert parse_qs(link.query)["version"] == [HOSTILE], (address, link)
        for form in re.findall(r"<form.*?</form>", main_part(page), re.DOTALL):
            assert 'method="post"' in form or 'name="version"' in form, (address, form)
    for address in (f"/agent?{query}", f"/why?{query}&show=slices", f"/why?{query}&show=unchecked"):
        check_links(client, address)
    leads = client.get(alert.get_absolute_url()).context["leads"]
    assert client.get(leads["See these claims"]).context["page"].paginator.count == 30
    claim = Claim.objects.filter(version=HOSTILE).first()
    naming = ["/", "/alerts", alert.get_absolute_url(), f"/claims/{claim.pk}", "/compare"]
    for address in [*naming, *(f"/{tab}?agent=bot" for tab in TABS)]:
        text = client.get(address).text
        assert ("<b>v2" in text, "&lt;b&gt;v2" in text) == (False, True), address
    assert client.get(f"/queue?{query}").context["pending"] == 2
    assert client.get("/queue?agent=bot&version=v1").context["pending"] == 0
    download = client.get(f"/download?{query}&format=jsonl")
    assert len(b"".join(download.streaming_content).splitlines()) == 122


def test_an_unknown_version_is_not_found(client):
    release("v1", FEW)
    for name in ("v9", "\0"):
        page = client.get("/agent", {"agent": "bot", "version": name})
        assert (page.status_code, "has no version named" in page.text) == (404, True)


@pytest.mark.one_database
def test_a_pooled_page_warns_once_there_is_more_than_one_record(client):
    release("v1", FEW)
    assert "This page pools" not in client.get("/agent?agent=bot").text
    release(None, FEW)
    assert "pools a version with claims that have none" in client.get("/agent?agent=bot").text
    release("v2", FEW)
    for tab in TABS[:-1]:
        assert "This page pools 2 versions" in client.get(f"/{tab}?agent=bot").text
        assert "This page pools" not in client.get(f"/{tab}?agent=bot&version=v2").text


def test_a_budget_and_a_hold_from_a_versions_page_go_to_the_pooled_policy(client):
    release("v1", SOUND)
    page = client.get("/decisions?agent=bot&version=v1")
    save, hold = (
        unescape(re.search(rf'action="(/policies/{name}[^"]*)"', page.text)[1]) for name in ("budget", "hold")
    )
    saved = client.post(save, {"percent": "10"}, follow=True)
    assert "is now 10%, in all its versions" in saved.text
    assert saved.context["frame"].segment.agent_version == "v1"
    client.post(f"{hold}&version=v1")
    assert list(PolicyOverride.objects.values_list("segment__agent_version", flat=True)) == [None, None]
    for address in ("/decisions?agent=bot&version=v1", "/decisions?agent=bot&class=default&version=v1"):
        page = client.get(address)
        assert "bot is on hold, in all its versions" in page.text
        assert "Lift hold" in page.text
        assert len([one for one in page.context["events"] if hasattr(one, "changes")]) == 2


@pytest.mark.slow
@pytest.mark.parametrize("classes", ["a", "ab"])
@pytest.mark.one_database
def test_a_versions_warning_shows_on_its_agent_until_it_retires(client, classes, capsys):
    for class_name in classes:
        release("v1", SOUND, days_ago=10, class_=class_name)
    release("v2", INVERTED, days_ago=10, class_="a")
    row, shown = head_row(client)
    assert (row.trust, "(version v2)" in shown, "badge info" in shown) == (Trust.URGENT, True, False)
    assert "Inverted confidence" in client.get("/decisions?agent=bot").text
    assert "Inverted" not in main_part(client.get("/agent?agent=bot&version=v1"))
    assert not client.get("/alerts?version=v1").context["page"]

    for class_name in classes:
        release("v1", FEW, class_=class_name)
    assert "Inverted confidence" not in client.get("/").text
    assert not client.get("/agent?agent=bot").context["alerts"]
    assert client.get("/agent?agent=bot&version=v2").context["alerts"]
    listed = client.get("/alerts?version=v2&kind=inversion").text
    assert "No warning is open on a version in use." in listed
    assert '<span class="tag">retired version</span>' in listed
    main(["alert", "list", "--agent-version", "v2"])
    assert "bot / a (version v2), retired" in capsys.readouterr().out


def test_a_lapsed_version_keeps_its_agent_from_looking_green(client, api):
    release("v1", SOUND)
    assert head_row(client)[0].trust == Trust.CALIBRATED
    set_policy(max_unchecked=100)
    release("v1", [{"confidence": 0.99}] * 120)
    row, shown = head_row(client)
    assert (row.trust, "badge info" in shown) == (Trust.URGENT, False)
    assert "Threshold lapsed</span> (version v1)" in shown
    [item] = api.get("/api/v1/versions?agent=bot").json()["results"]
    assert item["thresholds"] == [
        {"class": "default", "state": "lapsed", "threshold": None, "max_error": 0.05}
    ]


def test_a_new_version_is_told_what_it_needs(client, api):
    release("v1", SOUND)
    release(HOSTILE, FEW)
    asked = {"agent": "bot", "version": HOSTILE}
    page, more = client.get("/decisions", asked), api.get("/api/v1/threshold", asked).json()["more_outcomes"]
    assert f"needs about {more} more" in page.text
    command = unescape(re.search(r"calibsite load [^<]*", page.text)[0])
    assert shlex.split(command)[2:] == ["FILE", "--agent", "bot", f"--agent-version={HOSTILE}"]


@pytest.mark.slow
def test_probation_is_named_wherever_the_agent_is_shown(client, api):
    release("v1", SOUND)
    set_policy(new_version="inherit")
    release("v2", FEW)
    row, shown = head_row(client)
    assert (row.trust, "badge info" in shown) == (Trust.DOUBTFUL, False)
    assert "On probation</span> (version v2)" in shown
    for address in [
        *(f"/{tab}?agent=bot" for tab in TABS),
        "/agent?agent=bot&version=v2",
        "/decisions?agent=bot&version=v2",
    ]:
        text = client.get(address).text
        assert ("On probation" in text, "not certified" in text) == (True, True), address
    assert "badge info" not in client.get("/agent?agent=bot").text
    for item in api.get("/api/v1/versions?agent=bot").json()["results"]:
        [listed] = item["thresholds"]
        judged = api.get(f"/api/v1/threshold?agent=bot&version={item['version']}").json()
        level = judged["inherited"] or judged["certified"]["threshold"]
        assert (listed["state"], listed["threshold"]) == (judged["reason"], level)
    release("v2", SOUND)
    assert "probation" not in client.get("/").text


def test_a_drift_links_to_the_version_that_explains_it(client):
    release("v1", tallied((0.9, 270, 300)), days_ago=3)
    release("v2", tallied((0.9, 60, 150)), days_ago=1)
    alert = Alert.objects.get(kind="drift")
    page = client.get(alert.get_absolute_url())
    assert "Calibration drift in bot / default (version v2)" in page.text
    for address in page.context["leads"].values():
        assert ("version=v2" in address, client.get(address).status_code) == (True, 200)
    assert [client.get(f"/agent?agent=bot&version={v}").context["alerts"] != [] for v in ("v1", "v2")] == [
        False,
        True,
    ]


@pytest.mark.parametrize(
    ("query", "pair"),
    [
        ("", ("v2", "v3")),
        ("version=v2", ("v1", "v2")),
        ("version=v1", ("v1", "v2")),
        ("baseline=v1", ("v1", "v3")),
        ("baseline=v3&candidate=v1&class=default", ("v3", "v1")),
    ],
)
def test_the_tab_compares_the_chosen_versions(client, query, pair):
    for version in ("v1", "v2", "v3"):
        add_claims(FEW, version=version)
    result = client.get(f"/versions?agent=bot&{query}").context["result"]
    assert (result["baseline"]["name"], result["candidate"]["name"]) == pair


def test_a_pair_that_cannot_be_compared_is_explained_beside_the_list(client):
    release("v1", FEW)
    assert "There is one version so far" in client.get("/versions?agent=bot").text
    release("v2", FEW)
    Load.objects.create(lease_until=timezone.now() + Load.LEASE).segments.add(find_segment("bot", "default"))
    causes = {
        "baseline=v1&candidate=v1": "two different",
        "candidate=v9": "no version named",
        "": "still being loaded",
    }
    for query, cause in causes.items():
        page = client.get(f"/versions?agent=bot&{query}")
        assert (page.status_code, cause in page.text, len(page.context["listed"])) == (400, True, 2)


def test_the_tab_names_a_version_that_has_no_outcome(client):
    release("v1", SOUND, days_ago=1)
    release("v2", [{"confidence": 0.9}])
    for query in ("", "&baseline=v2&candidate=v1"):
        assert "Version v2 has no outcome yet." in client.get(f"/versions?agent=bot{query}").text


def test_a_budget_that_is_tried_is_named_as_the_ceiling_caps_it(client):
    release("v1", SOUND)
    set_policy(max_error=0.05, max_error_ceiling=0.1)
    assert "At a budget of 10%, it may" in client.get("/decisions?agent=bot&version=v1&max_error=0.4").text


def test_a_broken_case_links_to_each_versions_claim(client):
    for version, failing in (("v1", ()), ("v2", range(12))):
        release(
            version, [{"case_id": f"c{n}", "confidence": 0.9, "outcome": n not in failing} for n in range(60)]
        )
    page = client.get("/versions?agent=bot")
    assert re.search(r"is worse than .*on the 60 cases that both answered", page.text, re.S)
    assert [trace["name"] for trace in page.context["curves"]["data"][1:]] == ["v1", "v2"]
    links = [link.geturl() for link in links_in(page) if "id" in parse_qs(link.query)]
    opened = [client.get(link).context["claims"] for link in links[:2]]
    assert (len(links), [(one.version, one.outcome) for [one] in opened]) == (24, [("v1", 1), ("v2", 0)])


@pytest.mark.slow
def test_hundreds_of_versions_take_the_same_queries_as_two_and_read_no_claim(client, api):
    def queries():
        with CaptureQueriesContext(connection) as captured:
            page = client.get("/versions?agent=bot", headers={"X-Live-Refresh": "1"})
            api.get("/api/v1/versions?agent=bot")
        return page, [query["sql"] for query in captured.captured_queries]

    release("v0", FEW)
    release("v1", FEW)
    queries()
    _, few = queries()
    add_claims([{"version": f"v{n}", "confidence": 0.9} for n in range(2, 300)])
    page, many = queries()
    assert len(many) == len(few)
    assert not [sql for sql in many if "monitor_claim" in sql]
    assert (page.text.count('<tr id="version-'), page.text.count("<option")) == (25, 31)
    assert [
        one.row.version for one in client.get("/versions?agent=bot&find=V29&class=default").context["listed"]
    ][-1] == "v29"
    assert '<option value="v0" selected>' in client.get("/agent?agent=bot&version=v0").text

    names, address = [], "/api/v1/versions?agent=bot&class=default&limit=120"
    while address:
        body = api.get(address).json()
        names, address = names + [item["version"] for item in body["results"]], body["next"]
    assert names == [f"v{n}" for n in range(300)]


def test_the_api_gives_each_versions_facts_to_a_key_that_may_see_them(api, with_key):
    release("v1", INVERTED, days_ago=10)
    release("v2", SOUND)
    old, new = api.get("/api/v1/versions?agent=bot").json()["results"]
    assert (old["retired"], old["ordering"], old["counts"]["claims"]) == (True, "inverted", 60)
    assert old["open_alerts"] == [Alert.objects.get(kind="inversion").pk]
    assert (new["retired"], new["stale"], new["hold_rate"]) == (False, False, pytest.approx(268 / 300))
    assert old["last_claim_at"] < new["first_claim_at"]
    assert with_key("read", agent_name="other").get("/api/v1/versions?agent=bot").status_code == 403
    assert api.get("/api/v1/versions?agent=bot&class=none").status_code == 404


def test_the_trend_marks_version_changes_and_labels_those_that_fit(client):
    now = timezone.now()
    add_claims(
        [{"confidence": 0.9, "outcome": True, "claimed_at": now - timedelta(days=n)} for n in range(100)]
    )
    pooled = find_segment("bot")
    refresh_all()
    Segment.with_versions.bulk_create(
        Segment(
            agent=pooled.agent, pooled=pooled, agent_version=f"<i>{n}", first_claim_at=now - timedelta(days=n)
        )
        for n in range(100)
    )
    Segment.objects.filter(pk=pooled.pk).update(has_versions=True)
    trend = client.get("/agent?agent=bot").context["trend"]
    labels = [note["text"] for note in trend["layout"]["annotations"] if "textangle" in note]
    assert (labels[0], 4 <= len(labels) <= 13) == ("&lt;i&gt;0", True)
    assert "<i>" not in json.dumps(trend)
    assert "&lt;i&gt;99 " not in json.dumps(trend)
