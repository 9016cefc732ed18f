import re

import pytest
from django.test import Client

from monitor.accounts.keys import create_key, find_key
from monitor.core.errors import BadInput, NotFound
from monitor.models.access import ApiKey, AuditEntry
from tests.support.team import logged


def test_a_key_is_shown_once_listed_and_revoked_at_once(signed_in):
    admin = signed_in("admin")
    response = admin.post("/keys", {"name": "<b>ci</b>", "scopes": ["read"], "agent": "bot"})
    secret = re.search(r"cs_\w{48}", response.text)[0]
    caller = Client(headers={"Authorization": f"Bearer {secret}"})
    assert "no-store" in response["Cache-Control"]
    assert "Never" in response.text
    assert caller.get("/api/v1/agents").status_code == 200

    listing = admin.get("/keys").text
    assert secret[:11] in listing
    assert "&lt;b&gt;ci" in listing
    assert "Never" not in listing
    assert secret not in listing + str([*ApiKey.objects.values(), *AuditEntry.objects.values()])

    for _ in range(2):
        admin.post(f"/keys/{ApiKey.objects.get().pk}/revoke")
    assert caller.get("/api/v1/agents").status_code == 401
    assert [actor for actor, *_ in logged("key.created") + logged("key.revoked")] == [str(admin.user)] * 2


@pytest.mark.parametrize(
    ("form", "error"),
    [
        ({"scopes": []}, "required"),
        ({"scopes": ["admin"]}, "not one of the available"),
        ({"name": "a\x1b[2Jb"}, "printable"),
        ({"scorer": "on"}, "must hold the outcomes scope"),
        ({"scorer": "on", "scopes": ["outcomes"], "agent": "bot"}, "bound to no agent"),
    ],
)
def test_an_invalid_key_is_refused(signed_in, form, error):
    assert error in signed_in("admin").post("/keys", {"name": "ci", "scopes": ["read"]} | form).text
    assert not ApiKey.objects.exists()


def test_a_key_is_found_by_prefix_secret_or_unique_name(db):
    first, second, third = (create_key(name, ["read"], actor="test") for name in ("ci", "ci", "prod"))
    found = [find_key(given).prefix for given in (first[:11], second, "prod")]
    assert found == [first[:11], second[:11], third[:11]]
    with pytest.raises(BadInput, match="2 keys match"):
        find_key("ci")
    with pytest.raises(NotFound) as refusal:
        find_key(first + "0")
    assert first not in str(refusal.value)
