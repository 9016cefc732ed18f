import csv

import pytest
from django.utils import timezone

from ingest.files.options import Options
from ingest.files.source import Source
from ingest.loading.load import plan_load, store
from monitor.notifications import channels
from tests.support.receivers import PagerDutyReceiver, WebhookReceiver


@pytest.fixture
def load(tmp_path):
    def run(rows, agent="bot", name="results", **options):
        path = tmp_path / f"{name}.csv"
        with path.open("w", newline="") as file:
            writer = csv.DictWriter(file, list(rows[0]))
            writer.writeheader()
            writer.writerows(rows)
        (loaded,) = store(
            plan_load([Source(path.name, path)], Options(agent=agent, **options)), "grace"
        ).loads
        return loaded

    return run


@pytest.fixture
def pager(settings):
    settings.ALLOW_PRIVATE_TARGETS = True
    with PagerDutyReceiver() as receiver:
        options = channels.Options(min_severity="warning")
        channels.add_channel(
            "pagerduty", receiver.routing_key, options, "test", timezone.now(), events_url=receiver.url
        )
        yield receiver


@pytest.fixture
def hook(settings):
    settings.ALLOW_PRIVATE_TARGETS = True
    with WebhookReceiver() as receiver:
        receiver.secret = channels.add_channel(
            "webhook", receiver.url, channels.Options(), "test", timezone.now()
        ).secret
        yield receiver
