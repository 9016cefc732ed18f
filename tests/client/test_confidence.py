"""`consistency` and `blend`."""

import asyncio

import pytest

from calibsite_client import blend, blend_async, consistency


@pytest.mark.parametrize(
    ("samples", "share"),
    [
        (["Paris", " paris. ", "PARIS", "Lyon"], 0.75),
        (["node  5", "node\n5"], 1),
        (["1.5", "15", "-1.5", ".15"], 0.25),
        (["C", "C++", "C#", "C"], 0.5),
        (["a", None, None, None], 0.25),
        ([None, None], 0),
    ],
)
def test_consistency_is_the_share_of_the_commonest_answer(samples, share):
    assert consistency(iter(samples)) == share


def test_consistency_takes_a_custom_normaliser():
    assert consistency([1.01, 0.99, 2.0, 1.2], normalise=round) == 0.75


def test_consistency_rejects_an_empty_list():
    with pytest.raises(ValueError, match="at least one"):
        consistency([])


@pytest.mark.parametrize("verbal", [0, 0.39, 0.91, 1])
def test_outside_the_band_nothing_is_sampled(verbal):
    result = blend(verbal, pytest.fail)
    assert (result.confidence, result.signals) == (verbal, {"verbal": verbal})


def test_inside_the_band_stated_confidence_and_consistency_are_weighted():
    result = blend(0.9, iter("aaabc").__next__, weight=0.25)
    assert (result.confidence, result.signals) == (0.825, {"verbal": 0.9, "consistency": 0.6})


def test_samples_that_agree_on_another_answer_lower_the_confidence():
    assert blend(0.8, lambda: "Lyon", answer="Paris").confidence == 0.4


def test_async_samples_are_drawn_together():
    async def run():
        everyone = asyncio.Barrier(4)

        async def sample():
            return await everyone.wait() > 0

        return await asyncio.wait_for(blend_async(0.5, sample, samples=4), 30)

    assert asyncio.run(run()).confidence == 0.625


@pytest.mark.parametrize("options", [{"verbal": 85}, {"weight": 2}, {"band": (0.9, 0.4)}, {"samples": 1}])
def test_a_bad_option_is_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        blend(**{"verbal": 0.5, "sample": str} | options)
