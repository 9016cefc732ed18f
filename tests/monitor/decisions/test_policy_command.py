import json
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from threading import Barrier

import pytest
from django.db import connection
from django.utils import timezone

from calibsite.cli import Parser
from calibsite.commands import policy
from monitor.alerts import no_data
from monitor.claims.segments import find_segment
from monitor.core.errors import BadInput
from monitor.decisions.overrides import override_of
from monitor.models.alerts import Alert
from monitor.models.ledger import Agent, Claim, Segment
from monitor.models.policies import PolicyOverride
from tests.support.records import add_claims
from tests.support.tallies import tallied

pytestmark = pytest.mark.django_db


def run(line):
    parser = Parser()
    policy.add_arguments(parser)
    policy.run(parser.parse_args(line.split()))


@pytest.fixture
def show(capsys):
    def read(flags=""):
        capsys.readouterr()
        run(f"show --json {flags}")
        settings = json.loads(capsys.readouterr().out)["settings"]
        return {name: (one["value"], one["source"]) for name, one in settings.items()}

    return read


def test_show_says_where_each_value_comes_from(show, capsys):
    run("set max_error=7% escalation_band=0.2")
    run("set --agent bot escalation_band=0.3 reviews_per_day=50")
    run("set --agent bot --class code sample_rate=0.1 words.Sure=99%")
    found = show("--agent bot --class code")
    assert found["max_error"] == (0.07, "site")
    assert found["escalation_band"] == (0.3, "agent")
    assert (found["reviews_per_day"], found["sample_rate"]) == ((0, "class"), (0.1, "class"))
    assert found["words"] == ({"low": 0.3, "medium": 0.6, "high": 0.9, "sure": 0.99}, "class")
    assert found["hold"] == (False, "built-in")
    run("show --agent bot")
    assert "reviews_per_day\t50\tagent\n" in capsys.readouterr().out


def test_set_merges_and_an_empty_value_inherits(capsys):
    run("set max_error=0.1 reviews_per_day=5 words=sure=0.99,maybe=0.5")
    run("set hold=true words.maybe= words.never=0 sample_rate=5%")
    run("set max_error=")
    assert override_of(None) == {"hold": True, "sample_rate": 0.05, "words": {"sure": 0.99, "never": 0}}
    assert "max_error: 10% -> 5% (built in)" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("max_eror=0.1", "Did you mean max_error?"),
        ("max_error=5", "such as 0.05 for 5%"),
        ("max_error=0", "from 0.0001"),
        ("max_error=%", "Enter a number"),
        ("max_error=nan%", "Enter a number"),
        ("max_error_ceiling=1", "such as 0.05 for 5%"),
        ("max_error", "not NAME=VALUE"),
        ("hold=maybe", "true or false"),
        ("hold=true hold=false", "twice"),
        ("reviews_per_day=-1", "greater than or equal to 0"),
        ("reviews_per_day=5 sample_rate=0.1", "not both"),
        ("gate_rule=best", "record or proven"),
        ("gate_record_window=5", "does not fit"),
        ("words.sure=99", "Cannot read"),
        ("--agent= hold=true", "must not be blank"),
    ],
)
def test_bad_input_is_refused_and_stores_nothing(arguments, words):
    with pytest.raises(BadInput, match=words):
        run(f"set --agent new {arguments}")
    assert (Agent.objects.count(), PolicyOverride.objects.count()) == (0, 0)


def test_a_class_needs_its_agent():
    with pytest.raises(BadInput, match="needs --agent"):
        run("set --class code hold=true")


def test_the_ceiling_wins_over_the_budget_until_it_is_removed(show, capsys):
    run("set max_error_ceiling=2%")
    assert "so the ceiling applies" in capsys.readouterr().err
    assert show("--agent bot")["max_error"] == (0.02, "ceiling")
    run("set --agent bot max_error_ceiling=none")
    found = show("--agent bot")
    assert (found["max_error"], found["max_error_ceiling"]) == ((0.05, "built-in"), (None, "agent"))


def test_a_class_cannot_lift_its_agents_hold(show, capsys):
    run("set --agent bot hold=true")
    capsys.readouterr()
    run("set --agent bot --class code hold=false")
    assert "bot is on hold, by command line" in capsys.readouterr().err
    assert show("--agent bot --class code")["hold"] == (True, "agent")


def test_a_conflict_from_a_wider_policy_does_not_block_a_hold():
    run("set --agent bot gate_record_window=10")
    run("set gate_record_minimum=15")
    run("set --agent bot hold=true")
    assert override_of(find_segment("bot"))["hold"] is True


def test_a_policy_applies_to_the_first_claim_and_decision(decide):
    run("set --agent bot --class code sample_rate=1 max_error=10% words.sure=0.99")
    decision = decide("sure", class_="code")
    assert (decision["action"], decision["confidence"], decision["max_error"]) == ("escalate", 0.99, 0.1)
    add_claims([{"confidence": "sure", "class": "code"}])
    assert list(Claim.objects.values_list("confidence", "sample_probability")) == [(0.99, 1)]


def test_a_new_name_is_pointed_out_and_goes_with_its_last_value(settle, capsys):
    add_claims([{"confidence": 0.9, "agent": "triage", "class": "disk"}])
    run("set --agent triage --class disk hold=true")
    assert "no claim yet" not in capsys.readouterr().err
    for flags, hint in [("--agent traige --class disk", "triage"), ("--agent triage --class dsk", "disk")]:
        run(f"set {flags} hold=true")
        assert f"Did you mean '{hint}'?" in capsys.readouterr().err
        settle()
        run(f"set {flags} hold=")
    run("set --agent triage --class disk hold=")
    run("show --agent unknown")
    assert sorted(map(str, Segment.objects.all())) == ["triage", "triage / disk"]


@pytest.mark.slow
@pytest.mark.parametrize("claims", [[], tallied((0.9, 100, 100))])
@pytest.mark.one_database
def test_a_name_with_only_a_policy_breaks_no_page_and_raises_no_alert(signed_in, settle, api, claims):
    add_claims(claims)
    run("set --agent bot --class later reviews_per_day=20")
    run("set --agent other hold=true")
    admin = signed_in()
    for _ in ("before the workers see it", "and after"):
        for query in ("agent=bot", "agent=bot&class=later", "agent=other"):
            for page in ("agent", "why", "decisions", "claims", "calls", "policies", "queue", "compare"):
                assert admin.get(f"/{page}?{query}").status_code == 200, (page, query)
            for route in ("report", "gate", "claims", "segments"):
                assert api.get(f"/api/v1/{route}?{query.partition('&')[0]}").status_code == 200, route
        assert "No claims yet" in admin.get("/agent?agent=other").text
        assert api.get("/metrics").status_code == 200
        settle()
    overview = admin.get("/")
    assert ("No claims yet" in overview.text, overview.context["has_own"]) == (True, bool(claims))
    no_data.check_agents(timezone.now() + timedelta(days=30))
    assert not Alert.objects.filter(segment__agent__name="other").exists()


@pytest.mark.parametrize("flags", ["", "--agent new", "--agent new --class code"])
def test_two_first_changes_at_once_are_both_kept(transactional_db, flags):
    barrier = Barrier(2)

    def save(assignment):
        barrier.wait()
        try:
            run(f"set {flags} {assignment}")
        finally:
            connection.close()

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(save, ["hold=true", "max_error=0.1"]))
    assert PolicyOverride.objects.get().values == {"hold": True, "max_error": 0.1}
