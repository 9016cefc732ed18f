"""Masking phone, card and account numbers. Every number here is made up."""

import pytest

from monitor.wording.masking import mask, mask_conversation


@pytest.mark.parametrize(
    "text",
    [
        "Call <+1 (415) 555-0123> Monday.",
        "<415.555.0123> or <555-0123> or <4155550123>",
        "<06 12 34 56 78> or <06.12.34.56.78>",
        "Call <415-555-0123>, 9 am to 5 pm",
        "call <415 555 1230> hours are 9 to 5",
        "<555-0123> 2 pm",
        "<four one five, five five five, oh one two three>.",
        "<oh seven seven double oh nine hundred one two three>",
        "<one eight hundred five five five twelve thirty-four>",
        "<4, 1, 5, 5, 5, 5, 0, 1, 2, 3>",
        "<4111 1111 1111 1111> exp 12/27, cvv <123>",
        "<forty-one eleven twenty-two thirty-three forty-four>",
        "the card ending in <four two four two>",
        "Your account number is <48213>, balance $45",
        "Account: AB-<12345>. ACCT<12345678>",
        "<GB29 NWBK 6016 1331 9268 19> is the IBAN",
        "SSN <123-45-6789>",
        "$1250000, 1250000 dollars, 1,250,000, 12345.67 or 1000-2000 dollars",
        "2026-03-15 14:00, 03/15/2026, March 15 2026 2 pm, 2025-2026",
        "March fifteen twenty twenty six two thirty",
        "15, 30, 45, 60 or 90; two thirty, three thirty, four thirty",
        "Your account is 120 days overdue, in suite 200.",
    ],
)
def test_only_what_is_in_angle_brackets_is_masked(text):
    pieces = text.replace(">", "<").split("<")
    assert mask("".join(pieces)) == "[masked]".join(pieces[::2])


def test_a_number_given_in_pieces_is_masked_in_every_turn():
    turns = [
        "What is the card number?",
        "4012",
        "Go on.",
        "It's 8888",
        "Thanks, that's 8888.",
        "one eight eight one",
    ]
    assert not any(piece in " ".join(mask_conversation(turns)) for piece in ("4012", "8888", "eight"))


def test_values_after_a_masked_number_are_kept():
    turns = ["Call 415 555 0123. What time suits?", "Ten thirty.", "It is twelve hundred and fifty dollars."]
    assert list(mask_conversation(turns))[1:] == turns[1:]
