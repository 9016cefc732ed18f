import gzip
import re
from datetime import timedelta

import pytest
from django.template import Context, Template, loader
from django.test import Client
from django.urls import reverse
from django.utils import timezone

from monitor.db import heartbeats
from monitor.models.channels import Channel
from monitor.pages.frame import SECTIONS, SETTINGS, TABS
from monitor.stats.rates import Rate
from tests.support.records import add_claims, refresh_all
from tests.support.shared import ROOT
from tests.support.tallies import tallied

pytestmark = pytest.mark.django_db


def rendered(source, **context):
    return Template("{% load ui %}" + source).render(Context(context))


def tabs(response):
    return [tab.label for tab in response.context["frame"].tabs]


@pytest.mark.parametrize("role", ["viewer", "member", "admin"])
def test_the_navigation_offers_a_role_exactly_the_pages_it_may_open(signed_in, role):
    client = signed_in(role)
    offered = client.get(reverse("account")).text
    for section in (*SECTIONS, *SETTINGS):
        path = reverse(section.route)
        assert (client.get(path).status_code == 200) == (f'href="{path}"' in offered), path


def test_a_tab_shows_only_where_its_data_exists(signed_in):
    client = signed_in()
    add_claims([{"confidence": 0.9}])
    refresh_all()
    assert tabs(client.get("/agent?agent=bot")) == ["Calibration", "Decisions", "Claims"]
    add_claims(tallied((0.9, 3, 4)))
    refresh_all()
    assert tabs(client.get("/agent?agent=bot")) == ["Calibration", "Why", "Decisions", "Claims"]
    for route, label in TABS.items():
        assert f'aria-current="page">{label}<' in client.get(reverse(route), {"agent": "bot"}).text


def test_stopped_or_late_workers_and_broken_channels_are_announced(signed_in):
    client, now = signed_in("viewer"), timezone.now()
    heartbeats.beat(heartbeats.SWEEP, now - timedelta(hours=1))
    assert "workers are not running" in client.get("/").text
    heartbeats.beat(heartbeats.SWEEP, now + timedelta(hours=1))
    assert "notice bad" not in client.get("/").text

    add_claims([{"confidence": 0.9}], now=now - timedelta(minutes=10))
    Channel.objects.create(kind="slack", target="https://h.example/secret", created_at=now, broken_at=now)
    text = client.get("/").text
    assert re.search(r"workers are 1\d minutes behind", text)
    assert "Slack h.example/… is broken" in text
    assert "secret" not in text


def test_the_policy_allows_no_inline_code_and_no_template_has_any(signed_in):
    policy = signed_in().get("/").headers["Content-Security-Policy"]
    assert "script-src 'self';" in policy
    assert "unsafe" not in policy
    pages = [path for path in (ROOT / "templates").rglob("*.html") if "messages" not in path.parts]
    inline = re.compile(r"""<style|\sstyle=["']|\son[a-z]+=["']|<script(?![^>]*(src=|application/json))""")
    assert not [path for path in pages if inline.search(path.read_text())]


def test_plotly_is_served_compressed_and_cached(signed_in):
    client = signed_in()
    address = re.search(r'data-plotly="([^"]+)"', client.get("/").text)[1]
    packed, plain = client.get(address, headers={"Accept-Encoding": "gzip, br"}), client.get(address)
    assert gzip.decompress(packed.content) == plain.content
    assert len(packed.content) < len(plain.content) / 2
    assert "immutable" in packed.headers["Cache-Control"]


def test_error_pages_say_what_to_do(signed_in, django_assert_num_queries):
    viewer = signed_in("viewer")
    assert "There is no page at this address" in viewer.get("/nowhere").text
    assert "There is no page at this address" in viewer.get("/calls/7").text
    form_address = viewer.get("/calls/flags/7")
    assert (form_address.status_code, form_address["Allow"]) == (405, "POST")
    assert "open its page and send it again" in form_address.text
    assert int(form_address["Content-Length"]) == len(form_address.content)
    assert "This needs the admin role" in viewer.get(reverse("keys")).text
    assert "The form has expired" in Client(enforce_csrf_checks=True).post(reverse("sign-in")).text
    with django_assert_num_queries(0):
        assert "Something went wrong" in loader.render_to_string("500.html")


def test_times_are_in_utc_and_say_so():
    assert ">5 Mar 2026, 03:30 UTC<" in rendered("{{ at|when }}", at="2026-03-04T19:30:00-08:00")
    assert ">4 Mar 2026 (UTC)<" in rendered("{{ at|day }}", at="2026-03-04T00:00:00Z")
    assert ">3\xa0days ago<" in rendered("{{ at|ago }}", at=timezone.now() - timedelta(days=3, hours=5))


def test_components_escape_users_text():
    markup = rendered("{% badge x %}{% copy x %}{% copyblock %}{{ x }}{% endcopyblock %}", x="<i>&")
    assert markup.count("&lt;i&gt;&amp;") == 3
    assert (
        rendered("{{ x|quiet_asides }}", x="<i> (n=<b>)")
        == '&lt;i&gt; <span class="aside">(n=&lt;b&gt;)</span>'
    )


def test_a_rate_has_its_n_and_interval_or_is_not_shown():
    assert "<b>100%</b> <span>(44% to 100%, n=3)</span>" in rendered("{% rate it %}", it=Rate.of(3, 3))
    assert "<b>0%</b>" in rendered("{% rate it %}", it=Rate.of(0, 3))
    assert rendered("{% rate it %} {{ missing|percent }}", it=Rate.of(0, 0)) == "– –"


def test_a_rate_in_json_is_shown_with_the_interval_that_it_came_with():
    weighted = {"hold_rate": 0.5, "n": 1000, "ci": [0.2, 0.8]}
    assert "<b>50%</b> <span>(20% to 80%, n=1,000)</span>" in rendered("{% rate it %}", it=weighted)
