"""Rules that parse amounts of money and percentages."""

import re
from collections.abc import Iterator
from decimal import Decimal

from monitor.wording.numbers import NUMBER, digits
from monitor.wording.speech import Speech, lead_in, phrase
from monitor.wording.values.base import (
    LABEL_BEFORE,
    RANGE_START,
    STANDS_ALONE,
    UP_TO,
    Kind,
    Mention,
    Value,
    range_start,
    rule,
)

# Each spelling's unit and, where the unit alone does not say, its country.
_Currency = tuple[str | None, str | None]
_CURRENCIES: dict[str, _Currency] = {
    spelling: currency
    for currency, spellings in {
        ("dollars", None): "$|dollar|dollars|buck|bucks",
        ("dollars", "US"): "usd|us $|us dollar|us dollars|american dollars",
        ("dollars", "Canadian"): "cad|ca $|c $|canadian dollar|canadian dollars",
        ("dollars", "Australian"): "aud|au $|australian dollar|australian dollars",
        ("dollars", "Singapore"): "sgd|s $|singapore dollar|singapore dollars",
        ("euros", None): "€|eur|euro|euros",
        ("pounds", None): "£|gbp|pound|pounds|pounds sterling|quid",
        ("rupees", None): "₹|inr|rs|rupee|rupees",
        ("yen", None): "¥|jpy|yen",
        ("yuan", None): "cny|rmb|yuan",
        ("francs", None): "chf|franc|francs|swiss francs",
        ("pesos", None): "mxn|peso|pesos",
    }.items()
    for spelling in spellings.split("|")
}
_SPELLINGS = sorted(_CURRENCIES, key=len, reverse=True)
_CODE = "usd|cad|aud|sgd|eur|gbp|inr|rs|jpy|cny|rmb|chf|mxn"
_SIGN = rf"(?:(?:ca|c|au|s) )?\$|€|£|₹|¥|{_CODE}"
CURRENCY = "|".join(re.escape(spelling).replace(r"\ ", " ") for spelling in _SPELLINGS)
_NO_SIGN_BEFORE = "(?<![$€£₹¥] )"
_COIN = "cents?|¢|pence|penny|p"

_PRICE_BEFORE = lead_in(
    r"(?:(?:copay|co pay|copayment|fee|price|cost|charge|balance|total|deposit|premium|deductible|refund|rent"
    r"|bill|amount|payment|fare)(?: [a-z']+){0,3} (?:is|was|be|of|comes to|:|=)|costs?|owes?)"
    r"(?: (?:about|around|roughly|approximately|probably|maybe|only|just|now|still|exactly))*"
)
_OFFER_BEFORE = lead_in(r"(?:is|be|it's|that's|for|of|only|just|comes to)(?: about| around| roughly)?")
_WEIGHT_BEFORE = lead_in(r"(?:weighs?|weighing|weight [a-z]+|lifts?|lifting)(?: [a-z]+){0,2}")
_STOP = phrase("[.,]")
_CERTAINTY_AFTER = phrase("sure|certain|positive|confident|right|correct|agree|understand")


def amount(number: Decimal, currency: _Currency = (None, None)) -> Value:
    unit, country = currency
    figure = f"{number:.2f}" if number % 1 and not number * 100 % 1 else digits(number)
    return Value(Kind.AMOUNT, (number, unit, country), " ".join(filter(None, [figure, country, unit])))


def percentage(number: Decimal) -> Value:
    return Value(Kind.PERCENTAGE, (number,), f"{digits(number)}%")


def spoken_pair(first: str, second: str, currency: _Currency = (None, None)) -> tuple[Value, ...]:
    """Return both readings of a price such as "four fifty": 4.50 and 450."""
    return amount(Decimal(f"{first}.{second}"), currency), amount(Decimal(first + second), currency)


@rule(
    rf"(?P<first>(?P<sign>{_SIGN}) (?P<number>{NUMBER})(?P<millions> m)?"
    rf"(?: (?P<code>{_CODE}|dollars)(?= ))?(?: and (?P<coins>\d\d?) (?:{_COIN})(?= ))?)"
    rf"(?: (?:{UP_TO}|and) (?P<high>{NUMBER}){STANDS_ALONE})?"
)
def sign_first(match: re.Match[str], speech: Speech) -> Iterator[Mention]:
    """Parse "$45", "USD 45" or "$20 to 30"."""
    currency = _CURRENCIES[match["code"] or match["sign"]]
    number = (
        Decimal(match["number"]) * (10**6 if match["millions"] else 1) + Decimal(match["coins"] or 0) / 100
    )
    yield Mention(match.span("first"), (amount(number, currency),))
    if match["high"] and Decimal(match["high"]) > number:
        yield Mention(match.span("high"), (amount(Decimal(match["high"]), currency),))


@rule(
    rf"{_NO_SIGN_BEFORE}{RANGE_START}"
    rf"(?P<amount>(?:(?P<pair>[1-9]\d?) (?=\d\d ))?(?P<number>{NUMBER}|(?:half )?a(?= [a-z]))"
    rf" (?P<currency>{CURRENCY}|grand(?! [a-z]{{5}}))(?= )(?!(?<=[$€£₹¥]) \d)"
    rf"(?:(?: ,)?(?: and)? (?P<coins>\d\d?) (?:{_COIN})| (?P<bare_coins>\d\d){STANDS_ALONE})?)"
)
def unit_last(match: re.Match[str], speech: Speech) -> Iterator[Mention]:
    """Parse "45 dollars", "two grand" or "20 to 30 euros"."""
    if match["currency"].startswith("pound") and speech.follows(_WEIGHT_BEFORE, match.start()):
        return
    currency = _CURRENCIES.get(match["currency"], (None, None))
    number = Decimal({"a": "1", "half a": "0.5"}.get(match["number"], match["number"]))
    scale = 1_000 if match["currency"] == "grand" else 1
    if lows := range_start(match, speech, number):
        yield Mention(match.span("low"), tuple(amount(low * scale, currency) for low in lows))
    coins = Decimal(match["coins"] or match["bare_coins"] or 0) / 100
    if not match["pair"]:
        yield Mention(match.span("amount"), (amount(number * scale + coins, currency),))
    else:
        yield Mention(match.span("amount"), spoken_pair(match["pair"], match["number"], currency))


@rule(rf"(?P<number>{NUMBER}) (?P<coin>{_COIN})")
def coins_only(match: re.Match[str], speech: Speech) -> Iterator[Mention]:
    units = ["pounds"] if match["coin"].startswith("p") else ["dollars", "euros"]
    number = Decimal(match["number"]) / 100
    yield Mention(match.span(), tuple(amount(number, (unit, None)) for unit in units))


@rule(rf"(?P<whole>[1-9]\d? \d\d|[1-9]\d{{2,5}}) (?P<coins>[1-9]\d){STANDS_ALONE}")
def long_spoken_price(match: re.Match[str], speech: Speech) -> Iterator[Mention]:
    """Parse a price such as "four thirteen fifty" or "two hundred and ten fifty"."""
    if speech.follows(_OFFER_BEFORE, match.start()) and not speech.follows(LABEL_BEFORE, match.start()):
        yield Mention(match.span(), (amount(Decimal(f"{match['whole'].replace(' ', '')}.{match['coins']}")),))


@rule(rf"(?P<first>[1-9]\d?) (?P<second>\d\d){STANDS_ALONE}")
def spoken_price_pair(match: re.Match[str], speech: Speech) -> Iterator[Mention]:
    """Parse a price such as "fifty-nine ninety-nine". Runs after the rules for times and years."""
    like_a_price = match["second"] in ("95", "99") and match["first"] != "19"
    if (like_a_price or speech.follows(_OFFER_BEFORE, match.start())) and not speech.follows(
        LABEL_BEFORE, match.start()
    ):
        yield Mention(match.span(), spoken_pair(match["first"], match["second"]))


@rule(rf"(?P<pair>\d{{1,3}}) (?P<coins>\d\d){STANDS_ALONE}|(?P<number>{NUMBER}){STANDS_ALONE}")
def price_without_currency(match: re.Match[str], speech: Speech) -> Iterator[Mention]:
    """Parse a bare number after words about a price, as in "the copay is 45"."""
    if not speech.follows(_PRICE_BEFORE, match.start()):
        return
    if match["pair"]:
        yield Mention(match.span(), spoken_pair(match["pair"], match["coins"]))
    else:
        yield Mention(match.span(), (amount(Decimal(match["number"])),))


@rule(
    rf"{RANGE_START}(?P<share>(?P<number>{NUMBER}|half(?: of)? (?:a|1)|quarter(?: of a)?)"
    r" (?:%|percent|per cent|pct|percentage points?))"
)
def percentages(match: re.Match[str], speech: Speech) -> Iterator[Mention]:
    first_word = match["number"].split()[0]
    number = Decimal({"half": "0.5", "quarter": "0.25"}.get(first_word, first_word))
    is_whole_reply = speech.opens_clause(match.start()) and speech.precedes(_STOP, match.end())
    if number == 100 and (is_whole_reply or speech.precedes(_CERTAINTY_AFTER, match.end())):
        return
    if lows := range_start(match, speech, number):
        yield Mention(match.span("low"), (percentage(lows[-1]),))
    yield Mention(match.span("share"), (percentage(number),))
