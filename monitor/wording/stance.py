"""Finds how firmly each value was stated: flatly, with a hedge, as an estimate, or with its source."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from monitor.wording.speech import Span, Speech, lead_in, phrase
from monitor.wording.values.base import Kind, Mention

_ESTIMATE_WORDS = (
    r"(?<!not an )(?<!n't an )(?<!no )(?<!not a )(?<!free )"
    r"(?:estimated?|estimates|estimating|guess|guessing|guesstimate|ballpark|approximate|approximation)"
)
_ESTIMATE = phrase(_ESTIMATE_WORDS)
_JUST_AN_ESTIMATE = phrase(
    r"(?:but )?(?:that's|that is|this is)(?: just| only)? (?:an?|my)(?: [a-z]+)? estimate"
)
_HEDGE = phrase(
    rf"{_ESTIMATE_WORDS}"
    r"|(?:i|we)(?:'d| would| do| don't)? (?:think|believe|suppose|assume|reckon|suspect|imagine)"
    # "I think that's great" and "maybe we could" are politeness, not doubt.
    r"(?! (?:(?:that|it|this)(?:'s| is| sounds)(?: a)? (?:great|good|fine|perfect)|you'll (?:like|love)) )"
    r"|(?:maybe|perhaps)(?! (?:you|we) (?:could|can|would) )|i(?:'d| would| want to) say"
    r"|probably|possibly|presumably|likely|apparently|supposedly|tentatively|hopefully"
    r"|might(?! (?:want|like|wish|prefer|i|as well|remember|recall) )"
    r"|(?<!you )(?<!i )(?<!we )(?:may|could|should)(?: well| only| also)?"
    r" (?:be|take|cost|run|come to|start|arrive)(?! (?:[a-z]+ed|made|paid|sent|able) )"
    r"|you may (?:owe|have to|need to)|(?<!if it )(?<!if that )seems?|appears? to|it appears"
    r"|(?:i'm|i am|we're|we are) (?:not(?: [a-z]+| 100 (?:%|percent))?|pretty|fairly|almost) (?:sure|certain)"
    r"|(?:(?<=^ )|(?<=[.,] ))not (?:sure|certain)|(?:i'm|i am) (?:unsure|uncertain)"
    r"|if i (?:remember|recall)|if i(?:'m| am) (?:not mistaken|right)|if memory serves"
    r"|as far as i (?:know|can tell)"
    r"|off the top of my head|(?:don't|do not) (?:quote me|hold me to)|i (?:could|may) be (?:wrong|mistaken)"
    r"|(?:don't|do not|can't|cannot|can not) (?:know|say|confirm|tell you)(?: for sure)? (?:if|whether|that)"
)
_RECORD = "records?|system|files?|notes|chart|schedule|calendar|paperwork|account|statement|invoice|booking"
_SOURCE = phrase(
    rf"(?:{_RECORD}|policy|contract|order|plan) (?:here )?(?:shows?|says?|states?|lists?|indicates?|confirms?"
    r"|(?:is|are) showing)"
    rf"|(?:our|my|the) (?:records?|system|notes) (?:has|have)|according to|on (?:file|record)"
    rf"|(?:per|based on|from|in|on) (?:our|my) (?:{_RECORD})|(?:per|based on) (?:the|your) (?:{_RECORD})"
    r"|i(?: can)? see here|it says here|i have (?:it|you) (?:down|here|listed)"
)

# These soften only the value next to them.
_ROUGHLY_BEFORE = lead_in(
    r"(?:around|roughly|approximately|approx|circa|~|nearly|almost|close to|something like|somewhere"
    r"|in the (?:region|neighbou?rhood|range) of|more or less|kind of|sort of|few|several)"
    r"(?: between| from| at| on)?"
)
_ABOUT_BEFORE = lead_in("about")
_TOPIC_BEFORE = lead_in(
    r"(?:how|what|call|calls|calling|called|ask|asking|asked|talk|talking|talked|speak|spoke|question"
    r"|questions|sorry|reminder|remind|reminding|reaching out|worry|forget|is this)"
    r"(?: you| today| to you)? about"
)
_ROUGHLY_AFTER = phrase(
    r"(?:, )?(?:or so|or 2(?! [a-z\d])|ish|give or take|or thereabouts|more or less|or something"
    r"|(?:roughly|approximately)(?= [.,]| $))"
)
_DENIED_BEFORE = lead_in(r"(?:not|isn't|wasn't|won't be|not be|rather than|instead of)(?: on| at| the)?")
_RANGE_LINK = re.compile(r" (?:to|-|or|and|through) ")

_SENTENCE_END = phrase(r"\.")
_CLAUSE_START = phrase(
    r"(?P<contrast>but|however|although|though|whereas|;)"
    r"|(?:and|so)(?= (?:i|my|you|we|it|that|there|the)[ '])"
)
# Matches any word but filler. A hedge with only filler has no topic: "but I'm not sure about that".
_TOPIC_WORD = phrase(
    r"(?!(?:but|however|although|though|and|so|i|i'm|am|it|it's|is|that|that's|this|about|of|on|a|an|my"
    r"|just|only|be|wrong|off|really|right|correct|correctly|rough|best|well|um|uh|sorry|honestly|please"
    r"|not) )\w\S*"
)


@dataclass(frozen=True, slots=True)
class Stance:
    """How one value was stated."""

    sentence: Span
    hedged: bool
    # Explicitly called an estimate.
    estimated: bool
    # "About $45", "an hour or so".
    approximate: bool
    sourced: bool
    # "Not $50".
    denied: bool

    @property
    def softened(self) -> bool:
        return (self.hedged or self.approximate) and not self.sourced


@dataclass(slots=True)
class _Clause:
    start: int
    sentence: Span
    hedged: bool
    estimated: bool
    sourced: bool


def find_stances(speech: Speech, mentions: Sequence[Mention]) -> Iterator[Stance]:
    """Yield the stance of each mention, in the same order."""
    if not mentions:
        return
    clauses = [
        clause
        for sentence in split_sentences(speech.text)
        for clause in _split_clauses(speech.text, sentence)
    ]
    for clause, following in pairwise(clauses):
        if speech.precedes(_JUST_AN_ESTIMATE, following.start - 1):
            clause.estimated = True
    starts = [clause.start for clause in clauses]
    for mention, approximate in zip(mentions, _approximations(speech, mentions), strict=True):
        clause = clauses[bisect_right(starts, mention.span[0]) - 1]
        denied = speech.follows(_DENIED_BEFORE, mention.span[0])
        yield Stance(clause.sentence, clause.hedged, clause.estimated, approximate, clause.sourced, denied)


def split_sentences(text: str) -> Iterator[Span]:
    start = 1
    for stop in _SENTENCE_END.finditer(text):
        yield start, stop.end()
        start = stop.end() + 1
    if start < len(text) - 1:
        yield start, len(text) - 1


def _split_clauses(text: str, sentence: Span) -> list[_Clause]:
    """Split a sentence into clauses, and mark those that are hedged.

    A hedge covers its clause and later ones, up to a "but". One with no topic covers the sentence.
    """
    start, end = sentence
    sourced = _SOURCE.search(text, start, end + 1) is not None
    if not _HEDGE.search(text, start, end + 1):
        return [_Clause(start, sentence, False, False, sourced)]
    breaks = list(_CLAUSE_START.finditer(text, start + 1, end + 1))
    starts = [start, *(each.start() for each in breaks)]
    resets = [True, *(bool(each["contrast"]) for each in breaks)]
    clauses = []
    hedged = estimated = all_hedged = all_estimated = False
    for first, last, reset in zip(starts, [*starts[1:], end + 1], resets, strict=True):
        words = text[first - 1 : last]
        has_hedge, has_estimate = bool(_HEDGE.search(words)), bool(_ESTIMATE.search(words))
        hedged, estimated = (
            has_hedge or (hedged and not reset),
            has_estimate or (estimated and not reset),
        )
        if has_hedge and not _TOPIC_WORD.search(_HEDGE.sub("", words)):
            all_hedged, all_estimated = True, all_estimated or has_estimate
        clauses.append(_Clause(first, sentence, hedged, estimated, sourced))
    for clause in clauses:
        clause.hedged |= all_hedged
        clause.estimated |= all_estimated
    return clauses


def _approximations(speech: Speech, mentions: Sequence[Mention]) -> list[bool]:
    """Return whether each mention is approximate. In "about 3 to 5 days", both ends of the range are."""
    ranges: list[list[Mention]] = []
    for mention in mentions:
        if ranges and _is_range(speech, ranges[-1][-1], mention):
            ranges[-1].append(mention)
        else:
            ranges.append([mention])
    flags: list[bool] = []
    for ends in ranges:
        softened = _is_softened_before(speech, ends[0]) or speech.precedes(_ROUGHLY_AFTER, ends[-1].span[1])
        flags += [softened or _is_softened_before(speech, mention) for mention in ends]
    return flags


def _is_range(speech: Speech, low: Mention, high: Mention) -> bool:
    same_kind = low.kind == high.kind
    return same_kind and _RANGE_LINK.fullmatch(speech.text, low.span[1], high.span[0]) is not None


def _is_softened_before(speech: Speech, mention: Mention) -> bool:
    start = mention.span[0]
    if speech.follows(_ABOUT_BEFORE, start):
        is_day = mention.kind in (Kind.DATE, Kind.WEEKDAY)
        return not is_day and not speech.follows(_TOPIC_BEFORE, start)
    return speech.follows(_ROUGHLY_BEFORE, start)
