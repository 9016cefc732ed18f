"""A quick run of benchmarks/production: too few agents for its rates, enough to catch a broken rule."""

import pytest

from benchmarks.production import figures

pytestmark = [pytest.mark.slow, pytest.mark.simulation, pytest.mark.django_db]


def test_a_sample_gives_true_rates_whatever_users_complain_about():
    found = list(figures.estimates(6, [figures.PROMPT], looks=[500, 5_000]))
    assert (len(found), [figure for figure in found if not figure.met]) == (3, [])


def test_a_collapse_stops_the_answering_within_two_days():
    stopped, _, _ = figures.stops(6, [figures.PROMPT])
    assert stopped.met, stopped
