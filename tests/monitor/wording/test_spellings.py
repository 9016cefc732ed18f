"""Any full spelling of a value matches any other, and different values never match.

The words come from num2words, which shares no code with the reader.
"""

from datetime import date
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from num2words import num2words as words

from monitor.wording.audit import Grade, audit_call
from monitor.wording.numbers import read_speech
from monitor.wording.transcripts import Speaker, Turn

CURRENCIES = [
    ("$", "USD", "dollars", "cents"),
    ("€", "EUR", "euros", "cents"),
    ("£", "GBP", "pounds", "pence"),
]


def amount_spellings(value):
    in_cents, (sign, code, unit, coin) = value
    whole, cents = divmod(in_cents, 100)
    figure = f"{whole}.{cents:02}"
    spellings = [f"{sign}{figure}", f"{sign}{whole:,}.{cents:02}", f"{figure} {code}", f"{code} {figure}"]
    spellings += [f"{whole} {unit} and {cents} {coin}", f"{words(whole)} {unit} and {words(cents)} {coin}"]
    if not cents:
        spellings += [
            f"{sign}{whole}",
            f"{words(whole)} {unit}",
            f"{words(whole).replace(' and', '')} {unit}",
        ]
    return spellings


def percentage_spellings(hundredths):
    number = Decimal(hundredths) / 100
    return [f"{number}%", f"{number:.2f} %", f"{number} per cent", f"{words(number)} percent"]


def duration_spellings(minutes):
    hours, rest = divmod(minutes, 60)
    spellings = [
        f"{minutes} minutes",
        f"{minutes} min",
        f"{words(minutes)} minutes",
        f"{minutes * 60} seconds",
    ]
    if hours and rest:
        spellings += [f"{words(hours)} hours and {words(rest)} minutes", f"{hours}h {rest}m"]
    if hours and rest == 30:
        spellings += [f"{hours}.5 hours", f"{words(hours)} and a half hours"]
    if not rest:
        spellings += [f"{hours} hrs", f"{words(hours)} hours"]
    return spellings


def date_spellings(day):
    ordinal, year = words(day.day, to="ordinal"), words(day.year, to="year")
    return [
        day.isoformat(),
        f"{day:%B} {day.day}, {day.year}",
        f"{day:%b}. {words(day.day, to='ordinal_num')} {day.year}",
        f"{day.day} {day:%B %Y}",
        f"the {ordinal} of {day:%B}, {year}",
        f"{day:%B} {ordinal}, {words(day.year)}",
        f"{day:%B} the {ordinal} {year}",
    ]


def weekday_spellings(number):
    day = date(2024, 1, 1 + number)
    return [f"{day:%A}", f"{day:%A}".lower(), f"{day:%A}s", f"{day:%a}."]


def time_spellings(minutes):
    hour, minute = divmod(minutes, 60)
    clock_hour, half = hour % 12 or 12, "am" if hour < 12 else "pm"
    part = "morning" if hour < 12 else "afternoon" if hour < 18 else "evening"
    spoken = "o'clock" if not minute else f"oh {words(minute)}" if minute < 10 else words(minute)
    spellings = [f"{clock_hour}:{minute:02} {half}", f"{clock_hour}.{minute:02}{half.upper()}"]
    spellings += [f"{words(clock_hour)} {spoken} {half[0]}.m.", f"{words(clock_hour)} {spoken} in the {part}"]
    if hour not in (10, 11, 12):  # "10:30" does not say which half of the day
        spellings.append(f"{hour:02}:{minute:02}")
    if 0 < minute <= 30:
        past = {15: "a quarter", 30: "half"}.get(minute, f"{words(minute)} minutes")
        spellings.append(f"{past} past {words(clock_hour)} {half}")
    if minute > 30 and clock_hour != 11:
        to = "quarter" if minute == 45 else f"{words(60 - minute)} minutes"
        spellings.append(f"{to} to {words(clock_hour % 12 + 1)} in the {part}")
    return spellings + {0: ["midnight"], 720: ["noon", "midday"]}.get(minutes, [])


def often_round(maximum, step):
    return st.integers(2, maximum) | st.integers(1, maximum // step).map(lambda count: count * step)


KINDS = [
    (amount_spellings, st.tuples(often_round(10**9, 100), st.sampled_from(CURRENCIES))),
    (percentage_spellings, often_round(9_999, 100)),
    (duration_spellings, often_round(3_000, 30)),
    (date_spellings, st.dates(date(1990, 1, 1), date(2060, 12, 31))),
    (weekday_spellings, st.integers(0, 6)),
    (time_spellings, st.integers(0, 1_439) | st.integers(0, 95).map(lambda count: count * 15)),
]


@given(st.integers(0, 2_000) | st.integers(0, 10**12 - 1))
def test_a_number_in_words_is_read_as_its_digits(number):
    assert read_speech(words(number).replace(",", "")).text == f" {number} "


def grades(goal, said):
    audit = audit_call(f"We have {goal} for them", [Turn(Speaker.AGENT, f"We have {said} for you")])
    return [statement.grade for statement in audit.statements]


@settings(max_examples=150)
@given(st.data())
def test_any_full_spelling_matches_any_other(data):
    spell, values = data.draw(st.sampled_from(KINDS))
    spellings = spell(data.draw(values))
    goal = data.draw(st.sampled_from(spellings))
    assert {said: grades(goal, said) for said in spellings} == {said: [Grade.FACT] for said in spellings}


@pytest.mark.slow
@settings(max_examples=300)
@given(st.data())
def test_different_values_never_match(data):
    spell, values = data.draw(st.sampled_from(KINDS))
    pair = data.draw(st.lists(values, min_size=2, max_size=2, unique=True))
    goal, said = (data.draw(st.sampled_from(spell(value))) for value in pair)
    assert grades(goal, said) == [Grade.OVER_ASSERTION], (goal, said)


@given(st.integers(1, 12), st.integers(0, 23))
def test_a_partial_time_matches_any_that_it_fits(clock_hour, hour):
    full, partial = f"{hour % 12 or 12}:30 {'am' if hour < 12 else 'pm'}", f"half past {words(clock_hour)}"
    expected = [Grade.FACT if hour % 12 == clock_hour % 12 else Grade.OVER_ASSERTION]
    assert grades(full, partial) == grades(partial, full) == expected


@given(st.integers(4, 28), st.dates(date(2020, 1, 1), date(2030, 1, 1)))
def test_a_partial_date_matches_any_that_it_fits(day_of_month, day):
    expected = [Grade.FACT if day.day == day_of_month else Grade.OVER_ASSERTION]
    assert grades(day.isoformat(), f"the {words(day_of_month, to='ordinal')}") == expected
