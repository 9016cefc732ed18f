import pytest

from tests.support.records import add_claims


@pytest.mark.parametrize(("letter", "group"), [("a", "Group A"), ("b", "Group B")])
def test_a_bad_filter_names_its_group(signed_in, letter, group):
    add_claims([{"confidence": 0.5}], agent="bot")
    query = {"a_agent": "bot", "b_agent": "bot", f"{letter}_min_confidence": "80"}
    page = signed_in("viewer").get("/compare/groups", query)
    assert page.status_code == 400
    assert f"{group}: min_confidence" in page.text
