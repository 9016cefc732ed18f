import pytest

from monitor.accounts import people
from monitor.models.access import Role, User
from tests.support.receivers import SmtpReceiver
from tests.support.team import PASSWORD


@pytest.fixture
def ada(db):
    """A member who has a password."""
    person = User.objects.create(username="ada@example.com", email="ada@example.com", role=Role.MEMBER)
    people.set_password(person, PASSWORD)
    return person


@pytest.fixture
def smtp(settings):
    with SmtpReceiver() as receiver:
        settings.EMAIL_BACKEND = "monitor.core.smtp.EmailBackend"
        settings.EMAIL_CONFIGURED, settings.EMAIL_HOST, settings.EMAIL_PORT = True, "127.0.0.1", receiver.port
        yield receiver
