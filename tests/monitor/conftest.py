import pytest

from tests.support.receivers import (
    PagerDutyReceiver,
    SlackReceiver,
    SmtpReceiver,
    TeamsReceiver,
    WebhookReceiver,
)
from tests.support.timeline import Timeline


@pytest.fixture
def time(db, settings):
    settings.ALLOW_PRIVATE_TARGETS = True
    settings.BASE_URL = "https://calibsite.test"
    return Timeline()


@pytest.fixture
def slack(time):
    with SlackReceiver() as receiver:
        receiver.channel = time.add_channel("slack", receiver.url)
        yield receiver


@pytest.fixture
def teams(time):
    with TeamsReceiver() as receiver:
        receiver.channel = time.add_channel("teams", receiver.url)
        yield receiver


@pytest.fixture
def webhook(time):
    with WebhookReceiver() as receiver:
        receiver.channel = time.add_channel("webhook", receiver.url)
        receiver.secret = receiver.channel.secret
        yield receiver


@pytest.fixture
def pagerduty(time):
    with PagerDutyReceiver() as receiver:
        receiver.channel = time.add_channel("pagerduty", receiver.routing_key, events_url=receiver.url)
        yield receiver


@pytest.fixture
def smtp(time, settings):
    with SmtpReceiver() as receiver:
        settings.EMAIL_HOST, settings.EMAIL_PORT, settings.EMAIL_CONFIGURED = "127.0.0.1", receiver.port, True
        receiver.channel = time.add_channel("email", "on-call@example.com")
        yield receiver
