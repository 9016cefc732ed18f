"""Detects an agent that confirms a caller's wrong value: "Is it $20?" "Yes, $20", when the goal says $45.

Repeating the caller is usually right, so a value is wrong only if the goal gives another of the same kind for
the same topic. A topic is the set of content words around a value. When in doubt, nothing is flagged.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from monitor.wording.goals import GoalValues
from monitor.wording.speech import Span, Speech, phrase
from monitor.wording.stance import Stance, split_sentences
from monitor.wording.values.base import Kind, KnownValues, Mention, Value
from monitor.wording.values.finding import mark_consumed

# How far from a value its clause is read. The limit keeps the time linear on a very long sentence.
_CLAUSE_CHARS = 120

_WORD = re.compile(r"[a-z]{2,}")
# Contractions' endings, and a speaker's name.
_IGNORED = re.compile(r"n't|'[a-z]+|(?<= )(?:this is|my name is) [a-z]+")
_FILLER_WORDS = frozenset(
    _WORD.findall(
        "an the my your our their his her this that these it its we you they he she me us them there here "
        "is are was were be been am do does did will wo has have had not no yes yeah yep oh well so and but "
        "or if then to of for on at in by with from about as who what when where which how much long still "
        "just only really again now exactly actually indeed right correct true sure please sorry thanks "
        "thank hi hello hey wait ok okay going supposed need question quick one thing said say told tell "
        "thought think heard understand confirm check know can could calling call speaking remind"
    )
)
# These say what kind of value is meant, and not what it is the value of.
_GENERIC_WORDS = frozenset(
    _WORD.findall("cost price fee charge amount owe pay due rate start begin take time date day scheduled")
)
_SYNONYMS = {"appointment": "visit", "booking": "visit", "copayment": "copay", "co": "copay"}

_CLAUSE_BREAK = phrase(r"[,;]|and|but|so|if|said|says|told me|thought|think|heard")
_STATING_VERB = phrase(r"is|isn't|are|was|be|\S+'s|costs?|owe|pay|starts?|begins?|takes?|comes to")
# Asks for confirmation with no question mark. "So the copay is $20." reads a value back to have it checked.
_ASKS = phrase(
    r"(?<=^ )(?:is|are|does|do|will|(?:(?:oh|ok|okay) (?:, )?)?so)|(?:right|correct)(?= \. | $)"
    r"|to (?:confirm|check)|thought|told|said"
)
# The caller is proposing a value, or recalling an old one, and not asking what is on record.
_PROPOSAL_OR_PAST = phrase(
    r"(?:can|could|may|shall) (?:i|we|it)|i (?:can|could|will)|i'll|i'd|(?:how|what) about|instead|rather"
    r"|(?:§+|that|it) (?:be )?(?:ok|okay)|last (?:time|visit|week|month|year)|used to|previously|originally"
)
_REPORTS_CALLER = phrase(r"you (?:said|say|thought|think|heard|were told)|whether|if")
_YES = re.compile(
    r" (?:(?:oh|ah|okay|ok|well) (?:, )?)?(?P<yes>yes|yeah|yep|correct|exactly"
    r"|(?:that's|that is|you're|you are) (?:right|correct)|it is(?= [.,] | $))(?= )"
)
_DENIAL_OR_DOUBT = phrase(
    r"(?:no|nope)(?= [.,] | $| it| the| that)|(?:not|isn't) (?:right|correct|quite|sure)|(?:a|1) moment"
    r"|(?:let me|i'll|i will|i can) (?:just )?(?:check|double|look|see if|find|verify|confirm)"
    r"|(?:don't|do not) (?:know|have that)"
)
_CONTRAST = phrase("actually|but|however|sorry|i mean|used to|now")
_ENDS_WITH_TAG = re.compile(r"\b(?:right|correct)\?$", re.IGNORECASE)


@dataclass(frozen=True)
class _Sentence:
    # With each value blanked out, and a space at each end.
    text: str
    topic: frozenset[str]
    is_question: bool
    # Each value in the sentence, with the text of its clause.
    values: list[tuple[Mention, str]]


@dataclass(frozen=True)
class Confirmation:
    """Words of the agent's that confirm a wrong value: the value itself, or a bare "yes"."""

    span: Span
    sentence: Span
    value: Value


class GoalTopics:
    """The topics that a goal gives each kind of value for."""

    def __init__(self, goal: GoalValues) -> None:
        self._words: set[str] = set()
        self._by_kind: dict[Kind, set[str]] = defaultdict(set)
        topic: frozenset[str] = frozenset()
        for sentence in _read_sentences(goal.speech, goal.mentions):
            # "It is on Tuesday" continues the topic of the sentence before.
            topic = sentence.topic or topic
            self._words |= sentence.topic
            for kind in {mention.kind for mention, _ in sentence.values}:
                self._by_kind[kind] |= topic

    def cover(self, kind: Kind, topic: frozenset[str]) -> bool:
        """Return whether the goal has a value of this kind for the topic. An empty topic means "it"."""
        if kind not in self._by_kind:
            return False
        return not topic or (topic <= self._words and not topic.isdisjoint(self._by_kind[kind]))


class Confirmations:
    """Follows one attempt of a call. Pass it each of the caller's and the agent's passages, in order."""

    def __init__(self, topics: GoalTopics, is_given: Callable[[Value], bool]) -> None:
        self._topics = topics
        self._is_given = is_given
        self._wrong: dict[Kind, KnownValues] = defaultdict(KnownValues)
        # The wrong values in the caller's last question, until the agent has replied to it.
        self._asked: list[Mention] = []
        # What "it" refers to, from an earlier passage.
        self._topic: frozenset[str] = frozenset()
        self._agent_asked = False

    def hear_caller(self, speech: Speech, mentions: Sequence[Mention], stances: Sequence[Stance]) -> None:
        """Remember the values that the caller attributes to a goal's topic, and that the goal contradicts."""
        denied = {mention.span for mention, stance in zip(mentions, stances, strict=True) if stance.denied}
        topic, ends_with_tag = self._topic, bool(_ENDS_WITH_TAG.search(speech.written))
        for sentence in _read_sentences(speech, mentions):
            topic = sentence.topic or topic
            if sentence.is_question:
                self._topic = topic
            if sentence.values or sentence.topic:
                self._asked = []
            if _PROPOSAL_OR_PAST.search(sentence.text):
                # After "can we move it to Thursday?", Thursday is no longer a mistake.
                for mention, _ in sentence.values:
                    self._wrong.pop(mention.kind, None)
                continue
            asks = sentence.is_question or ends_with_tag or bool(_ASKS.search(sentence.text))
            given_kinds = {each.kind for each, _ in sentence.values if self._fits_goal(each)}
            for mention, clause in sentence.values:
                if mention.span in denied or self._fits_goal(mention):
                    continue
                if self._is_about_goal(mention.kind, clause, topic, asks):
                    self._wrong[mention.kind].add(mention.readings)
                    # A "yes" to "is it $20 or $45?" confirms neither.
                    if asks and mention.kind not in given_kinds:
                        self._asked.append(mention)

    def hear_agent(
        self, speech: Speech, mentions: Sequence[Mention], stances: Sequence[Stance]
    ) -> list[Confirmation]:
        """Return where the agent confirms a wrong value. A passage that corrects it confirms nothing."""
        if not speech.written.strip():
            return []  # a turn that only calls a tool
        asked, self._asked = [each for each in self._asked if not self._fits_goal(each)], []
        self._agent_asked = speech.written.rstrip().endswith("?")
        sentences = list(_read_sentences(speech, mentions))
        for sentence in sentences:
            for mention, _ in sentence.values:
                self._topic = frozenset() if self._fits_goal(mention) else sentence.topic
        if _DENIAL_OR_DOUBT.search(speech.text):
            return []

        yes, has_contrast = _YES.match(speech.text) if asked else None, bool(_CONTRAST.search(speech.text))
        if yes and all(each.kind != asked[0].kind for each in mentions) and not has_contrast:
            return [Confirmation(yes.span("yes"), next(split_sentences(speech.text)), asked[0].readings[0])]
        # Giving the goal's value is a correction, unless it only follows a plain "yes".
        corrected = {each.kind for each in mentions if self._fits_goal(each) and (has_contrast or not yes)}
        stance_at = {mention.span: stance for mention, stance in zip(mentions, stances, strict=True)}
        confirmations = []
        for sentence in (each for each in sentences if not each.is_question):
            for mention, clause in sentence.values:
                stance, value = stance_at[mention.span], self._wrong_reading(mention)
                if value is None or mention.kind in corrected or stance.denied or stance.softened:
                    continue
                if yes or (
                    _STATING_VERB.search(clause)
                    and self._topics.cover(mention.kind, sentence.topic)
                    and not _REPORTS_CALLER.search(speech.text, *_window(stance.sentence, mention.span))
                ):
                    confirmations.append(Confirmation(mention.span, stance.sentence, value))
        return confirmations

    def _wrong_reading(self, mention: Mention) -> Value | None:
        if self._fits_goal(mention):
            return None
        return next(filter(self._wrong[mention.kind].fits, mention.readings), None)

    def _fits_goal(self, mention: Mention) -> bool:
        return any(map(self._is_given, mention.readings))

    def _is_about_goal(self, kind: Kind, clause: str, wider_topic: frozenset[str], asks: bool) -> bool:
        """Return whether the caller's clause gives a value for something that the goal gives one for."""
        has_verb = bool(_STATING_VERB.search(clause))
        if topic := _topic_words(clause):
            return has_verb and self._topics.cover(kind, topic)
        # A bare "Thursday?" is a proposal, and a bare "$20?" after the agent's own question is its answer.
        echoes_price = kind in (Kind.AMOUNT, Kind.PERCENTAGE) and not self._agent_asked
        return asks and (has_verb or echoes_price) and self._topics.cover(kind, wider_topic)


def _read_sentences(speech: Speech, mentions: Sequence[Mention]) -> Iterator[_Sentence]:
    text = mark_consumed(speech.text, mentions)
    remaining = list(reversed(mentions))
    for span in split_sentences(text):
        values = []
        while remaining and remaining[-1].span[0] < span[1]:
            mention = remaining.pop()
            start, end = _window(span, mention.span)
            before = _CLAUSE_BREAK.split(text[start : mention.span[0]])[-1]
            after = _CLAUSE_BREAK.split(text[mention.span[1] : end])[0]
            values.append((mention, before + after))
        sentence = text[span[0] - 1 : span[1] + 1]
        is_question = "?" in speech.as_written((span[1] - 1, span[1]))
        yield _Sentence(sentence, _topic_words(sentence), is_question, values)


def _window(sentence: Span, value: Span) -> Span:
    return max(sentence[0] - 1, value[0] - _CLAUSE_CHARS), min(sentence[1] + 1, value[1] + _CLAUSE_CHARS)


def _topic_words(text: str) -> frozenset[str]:
    words = set(_WORD.findall(_IGNORED.sub("", text))) - _FILLER_WORDS
    singular = {word.removesuffix("s") for word in words} - _GENERIC_WORDS - _FILLER_WORDS
    return frozenset(_SYNONYMS.get(word, word) for word in singular)
