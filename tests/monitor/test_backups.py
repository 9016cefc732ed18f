import pytest

from monitor import backups
from monitor.errors import BadInput
from monitor.models.ledger import Claim
from tests.support.records import add_claims
from tests.support.stored import OLD_FORMATS


@pytest.mark.parametrize(
    "spoil",
    [lambda _: b"id,confidence\n" * 100, lambda whole: whole[:200_000], lambda _: b""],
    ids=["text", "cut short", "empty"],
)
def test_a_bad_backup_is_refused_and_replaces_nothing(db, tmp_path, spoil):
    add_claims([{"id": "kept", "confidence": 0.5}])
    file = OLD_FORMATS[-1].unpack(tmp_path / "backup")
    file.write_bytes(spoil(file.read_bytes()))
    with pytest.raises(BadInput, match="not a whole Calibsite backup"):
        backups.restore(file, tmp_path, replace=True)
    assert Claim.objects.get().external_id == "kept"
