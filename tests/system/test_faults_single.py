import pytest

from tests.support.disk import small_disk
from tests.system.faults import IN_BOTH_SET_UPS
from tests.system.stack import running


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    with small_disk() as disk, running(tmp_path_factory.mktemp("site"), scaled=False, disk=disk) as started:
        yield started


@pytest.mark.parametrize("fault", IN_BOTH_SET_UPS)
def test_nothing_is_lost_in(fault, stack):
    fault(stack)
