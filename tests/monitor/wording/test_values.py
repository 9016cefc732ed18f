"""What is read as a value, and what is not. The phrases are synthetic and model-labelled."""

import pytest

from monitor.wording.numbers import read_speech
from monitor.wording.values.finding import find_values

AMOUNTS = {
    "$1,250.50": "1250.50 dollars",
    "forty-five dollars and fifty cents": "45.50 dollars",
    "a hundred and twenty bucks": "120 dollars",
    "one thousand, two hundred and five dollars": "1205 dollars",
    "twelve hundred dollars": "1200 dollars",
    "a dollar fifty": "1.50 dollars",
    "two pounds fifty an hour": "2.50 pounds",
    "$45 and 50 cents": "45.50 dollars",
    "fifty cents": "0.50 dollars / 0.50 euros",
    "45,50 €": "45.50 euros",
    "1.234,50 €": "1234.50 euros",
    "₹1,20,000": "120000 rupees",
    "USD 45 or 45$": "45 US dollars; 45 dollars",
    "$1.2 million, $5k or two grand": "1200000 dollars; 5000 dollars; 2000",
    "half a million dollars": "500000 dollars",
    "nineteen ninety-nine dollars": "19.99 dollars / 1999 dollars",
    "The copay is forty-five.": "45",
    "The fee is four fifty.": "4.50 / 450",
    "three payments of four thirteen fifty": "413.50",
    "you get fifty-nine ninety-nine back": "59.99 / 5999",
    "$20-30": "20 dollars; 30 dollars",
    "between two hundred and three hundred dollars": "200 dollars; 300 dollars",
    "two to three hundred dollars": "200 dollars / 2 dollars; 300 dollars",
    "$45 and 2 copies": "45 dollars",
    "2 $20 payments": "20 dollars",
    "On March 15 $45 is due": "15 March; 45 dollars",
}
PERCENTAGES = {
    "6.5% or six point five percent": "6.5%; 6.5%",
    "eight and a quarter per cent": "8.25%",
    "half a percent": "0.5%",
    "point two five percent": "0.25%",
    "10-15%": "10%; 15%",
    "It is covered at 100%.": "100%",
}
DURATIONS = {
    "an hour and a half": "1.5 hours",
    "1 hour and 30 minutes, 1h30": "90 minutes; 90 minutes",
    "a quarter of an hour": "0.25 hours",
    "a 30-minute visit": "30 minutes",
    "a thirty second hold": "30 seconds",
    "three to five business days": "3 business days; 5 business days",
    "24 hours a day, 7 days a week": "24 hours; 7 days",
    "5 business days, 24 hours": "5 business days; 24 hours",
    "within a week": "1 week",
    "$20 a month": "20 dollars",
    "a couple of days": "2 days",
    "Cancel 24 hrs. ahead": "24 hours",
    "15 minutes before 2 pm": "15 minutes; 2:00 pm",
}
DATES = {
    "March fifteenth, twenty twenty-six": "15 March 2026",
    "the twenty-second of March": "22 March",
    "the second of May": "2 May",
    "may second works": "2 May",
    "It may be May 5th.": "5 May",
    "Sept. 3rd": "3 September",
    "15-Mar-2026": "15 March 2026",
    "2026-03-15T14:00:00Z": "15 March 2026; 2:00 pm",
    "03/15/26": "15 March 2026",
    "15.03.2026": "15 March 2026",
    "due 3/4": "4 March / 3 April",
    "March 3-5": "3 March; 5 March",
    "the 3rd to the 5th of June": "3 June; 5 June",
    "March 3 10 am": "3 March; 10:00 am",
    "due on the first": "day 1 of the month",
    "Tuesday the fifteenth": "Tuesday; day 15 of the month",
    "We reopen in May.": "May",
    "since nineteen eighty-five": "1985",
}
WEEKDAYS = {
    "on Mondays": "Monday",
    "Tuesday's visit": "Tuesday",
    "Thurs. or Sat.": "Thursday; Saturday",
    "Mon–Fri 7:30–5": "Monday; Friday; 7:30; 5:00",
}
TIMES = {
    "half past two": "2:30",
    "half two": "2:30",
    "a quarter to three": "2:45",
    "quarter to noon": "11:45 am",
    "twenty minutes to four": "3:40",
    "at ten to two": "1:50",
    "from ten to two": "10:00; 2:00",
    "from seven thirty to five": "7:30; 5:00",
    "two oh five p m": "2:05 pm",
    "2.30pm, 2:30 P.M., 230 pm": "2:30 pm; 2:30 pm; 2:30 pm",
    "noon, midnight, 12 am": "12:00 pm; 12:00 am; 12:00 am",
    "eleven at night": "11:00 pm",
    "tomorrow morning at nine": "9:00 am",
    "two on Friday afternoon": "2:00 pm; Friday",
    "at fourteen hundred hours": "2:00 pm",
    "1430 hours": "2:30 pm",
    "2-4pm": "2:00 pm; 4:00 pm",
    "between eight and noon": "8:00; 12:00 pm",
    "9 a.m. to five": "9:00 am; 5:00",
    "2:30 and 5 people": "2:30",
}
NO_VALUES = [
    "May I ask? You may first want to check. This is April, from billing.",
    "Just a second. One second, please. Give me a minute. Do you have five minutes?",
    "Get a second opinion on the first floor, the second time.",
    "First of all, it is your third visit, on 5th Avenue.",
    "We are at 12 Main Street, room two fifteen, Suite 200.",
    "At one point, one of our staff worked at two locations.",
    "On a scale from 1 to 10, press one or two.",
    "Happy Friday! I sat down in the sun, in Sun Valley.",
    "Have a great day. Take it twice a day. One day we will fix it.",
    "We are open 24/7. She is 5 years old. It weighs 2 pounds.",
    "Absolutely, a hundred percent. I am 100% sure. Thanks a million.",
    "It takes a few days, and I have a couple of questions.",
]


def values_in(text):
    mentions = find_values(read_speech(text))
    return "; ".join(" / ".join(value.label for value in mention.readings) for mention in mentions)


@pytest.mark.parametrize(
    ("text", "expected"), (AMOUNTS | PERCENTAGES | DURATIONS | DATES | WEEKDAYS | TIMES).items()
)
def test_a_value_is_read_by_its_meaning(text, expected):
    assert values_in(text) == expected


@pytest.mark.parametrize("text", NO_VALUES)
def test_ordinary_words_are_not_read_as_values(text):
    assert values_in(text) == ""
