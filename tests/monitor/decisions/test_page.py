import pytest

from tests.support.records import add_claims
from tests.support.tallies import tallied


@pytest.fixture
def read(signed_in):
    viewer = signed_in("viewer")
    return lambda **query: viewer.get("/decisions", {"agent": "bot", **query})


def test_an_agent_with_one_class_shows_its_budget(settle, read):
    add_claims(tallied((0.5, 25, 50), (0.9, 150, 150)))
    settle()
    page = read().text
    assert "it answers 75% of cases, and at most 5% of those are wrong" in page
    assert "A claim stated at 0.90 to 0.95 is worth 1.00 in this class (at least 0.98, n=150)." in page
    assert "Autonomy granted" in page
    assert "First outcomes" in page
    assert "it answers 100% of cases, and at most 20%" in read(max_error=0.2).text


def test_words_stay_words(settle, read):
    add_claims(tallied(("high", 60, 100)))
    settle()
    assert "A claim stated at High is worth 0.60 in this class (at least 0.51, n=100)." in read().text


def test_a_bad_budget_is_named_and_the_policys_shown(settle, read):
    add_claims(tallied((0.9, 150, 150)))
    settle()
    response = read(max_error="five")
    assert (response.status_code, "at most 5% of those" in response.text) == (400, True)


@pytest.mark.slow
@pytest.mark.one_database
def test_classes_are_listed_in_a_fixed_number_of_queries(settle, read, django_assert_max_num_queries):
    for index in range(30):
        add_claims(tallied((0.9, 3, 3)), class_=f"<b>{index:02}")
    settle()
    with django_assert_max_num_queries(20):
        page = read().text
    assert ("&lt;b&gt;24" in page, "<b>24" in page, "class-" in page) == (True, False, True)
    assert page.count("more outcomes") == 25


def test_a_class_that_no_worker_has_seen(db, read):
    add_claims([{"confidence": 0.9}])
    page = read().text
    assert "it has no outcomes" in page
    assert page.index("Answering alone") < page.index("Merging alone") < page.index("Risk against coverage")
    assert "the background workers are not running" in page


def test_a_one_class_agent_shows_the_gate_and_policy_of_that_class(settle, read, set_policy):
    add_claims(tallied((0.9, 20, 20)), class_="code")
    set_policy("bot", "code", gate_rule="proven")
    settle()
    page = read().text
    assert "may neither answer nor merge alone" in page
    assert 'good">Allowed' not in page
    assert 'its only class, <a href="/decisions?agent=bot&amp;class=code">code</a>' in page
    assert 'href="/policies?agent=bot&amp;class=code">Policy</a>' in page
    assert "A request that names no class gets another answer: allowed." in page
