"""What the overview, an alert and Decisions say of one agent as it breaks and recovers."""

from datetime import timedelta

import pytest
from django.utils import timezone
from django.utils.html import strip_tags

from monitor.alerts import actions
from monitor.db import heartbeats
from monitor.models.alerts import Alert
from tests.support.records import add_claims, refresh_all
from tests.support.tallies import tallied

pytestmark = pytest.mark.django_db

HEALTHY = tallied((0.6, 120, 200), (0.99, 297, 300))
BROKEN = tallied((0.6, 120, 200), (0.99, 90, 300))


@pytest.fixture
def read(signed_in):
    member = signed_in("member")

    def read(address):
        heartbeats.beat(heartbeats.SWEEP, timezone.now())
        return " ".join(strip_tags(member.get(address).text).split())

    return read


def post(rows, **shared):
    add_claims(rows, **shared)
    refresh_all()


def test_a_fault_shows_until_the_agent_has_recovered_and_no_longer(read):
    post(HEALTHY)
    post(BROKEN)
    assert "over its budget of 5%" in read("/")
    assert "Worse since" in read("/")
    inversion = Alert.objects.get(kind="inversion")
    assert "Right now: It may neither answer nor merge alone." in read(inversion.get_absolute_url())

    actions.perform(inversion, "fixed", "ann", timezone.now())
    page = read(inversion.get_absolute_url())
    assert "This alert is over, but " in page
    assert "Over the error budget" in page.partition("Also open:")[2]

    post(HEALTHY)
    assert "needs nothing from you" in read(inversion.get_absolute_url())
    assert "1% (0.3% to 2.9%, n=300) budget 5%, as certified" in read("/")
    assert "Steady" in read("/")


def test_a_drift_that_leaves_it_answering_says_so_and_offers_a_hold(read):
    post(HEALTHY)
    post(tallied((0.6, 20, 200), (0.99, 300, 300)))
    page = read(Alert.objects.get(kind="drift").get_absolute_url())
    assert "Right now: It may answer alone at 0.99 or more, but may not merge alone. Hold" in page


def test_the_version_in_use_leads_and_a_retired_one_is_still_found(read):
    post(tallied((0.99, 150, 300)), version="1.9", claimed_at=timezone.now() - timedelta(days=20))
    post(HEALTHY, version="1.10")
    post(HEALTHY[:1], agent="other")
    assert "It may answer alone at 0.99 or more, in version 1.10," in read("/decisions?agent=bot")
    found = read("/?q=Version:1.9")
    assert ("bot default" in found, "other default" in found) == (True, False)


def test_compare_vouches_for_no_more_than_the_overview_does(read):
    post(HEALTHY, agent="silent", claimed_at=timezone.now() - timedelta(days=700))
    post(HEALTHY * 12, agent="slipping", claimed_at=timezone.now() - timedelta(days=1))
    post(tallied((0.6, 96, 200), (0.99, 270, 300)), agent="slipping")
    Alert.objects.all().delete()
    assert "Nothing recent before: calibrated" in read("/compare")
    assert "Overconfident all time: calibrated" in read("/compare")
