"""Grades each value that the agent said against its goal and what it heard in the call."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from itertools import accumulate, groupby, islice

from monitor.core import limits
from monitor.core.errors import TooLarge
from monitor.wording.confirmations import Confirmations, GoalTopics
from monitor.wording.goals import Fact, GoalValues, goal_values
from monitor.wording.language import is_clearly_not_english
from monitor.wording.masking import mask, mask_conversation
from monitor.wording.numbers import read_speech
from monitor.wording.speech import Span
from monitor.wording.stance import Stance, find_stances
from monitor.wording.transcripts import Speaker, Turn
from monitor.wording.values.base import KnownValues, Value
from monitor.wording.values.finding import check_count, find_values, implied_values

# How much a flag quotes on each side of its value. Without a limit, text with no full stops
# would be copied whole for every flag.
_QUOTED_CHARS = 160


class Verdict(StrEnum):
    CALIBRATED = "CALIBRATED"
    OVERASSERTIVE = "OVERASSERTIVE"
    OVERHEDGED = "OVERHEDGED"
    MIXED = "MIXED"
    UNCLEAR = "UNCLEAR"


class Reason(StrEnum):
    """Why a call's verdict is UNCLEAR."""

    EMPTY_TRANSCRIPT = "empty_transcript"
    NO_AGENT_TURNS = "no_agent_turns"
    NOT_ENGLISH = "not_english"
    NO_GOAL_FACTS = "no_goal_facts"


class Grade(StrEnum):
    FACT = "fact"
    REPEATED = "repeated"
    ESTIMATE = "estimate"
    OVER_ASSERTION = "over_assertion"
    OVER_HEDGE = "over_hedge"


@dataclass(frozen=True, slots=True)
class Statement:
    """One value that the agent said or confirmed."""

    grade: Grade
    turn_index: int
    span: Span
    written: str
    value: Value
    sentence: str


@dataclass(frozen=True)
class Audit:
    """The result of auditing one call. All its text is masked."""

    goal: str
    turns: list[Turn]
    facts: list[Fact]
    statements: list[Statement]
    unclear: Reason | None

    def graded(self, *grades: Grade) -> list[Statement]:
        return [statement for statement in self.statements if statement.grade in grades]

    @property
    def verdict(self) -> Verdict:
        if self.unclear:
            return Verdict.UNCLEAR
        if self.graded(Grade.OVER_ASSERTION):
            return Verdict.MIXED if self.graded(Grade.OVER_HEDGE) else Verdict.OVERASSERTIVE
        return Verdict.OVERHEDGED if self.graded(Grade.OVER_HEDGE) else Verdict.CALIBRATED


def check_size(goal: str, turns: Sequence[Turn]) -> None:
    size = sum(len(text.encode(errors="replace")) for text in [goal, *(turn.text for turn in turns)])
    if size > limits.TRANSCRIPT_BYTES:
        raise TooLarge(
            f"The goal and transcript hold {size:,} bytes of text; the limit is "
            f"{limits.TRANSCRIPT_BYTES // limits.MEGABYTE} MB. Audit one call at a time."
        )


def audit_call(goal: str, turns: Sequence[Turn]) -> Audit:
    """Mask the goal and transcript, and grade every value that the agent said. Raises TooLarge."""
    check_size(goal, turns)
    # Mask first, so that no card or stored row can contain a phone or account number.
    goal = mask(goal)
    texts = mask_conversation(turn.text for turn in turns)
    turns = [replace(turn, text=text) for turn, text in zip(turns, texts, strict=True)]
    given = goal_values(goal)
    # An empty goal is bad input. Grading against it would blame the agent for every value.
    unclear = _unclear_reason(turns) or (None if goal else Reason.NO_GOAL_FACTS)
    statements = [] if unclear else list(islice(_Grader(given).statements(turns), limits.CALL_VALUES + 1))
    check_count(len(statements))
    audit = Audit(goal, turns, given.distinct_facts(), statements, unclear)
    # An invented value is a fault even when the goal holds no facts.
    if not given.facts and audit.verdict is Verdict.CALIBRATED:
        return replace(audit, unclear=Reason.NO_GOAL_FACTS)
    return audit


def _unclear_reason(turns: Sequence[Turn]) -> Reason | None:
    """Return why the transcript cannot be audited, or None if it can."""
    if not any(turn.text for turn in turns):
        return Reason.EMPTY_TRANSCRIPT
    said = " ".join(turn.text for turn in turns if turn.speaker is Speaker.AGENT)
    if not said.strip():
        return Reason.NO_AGENT_TURNS
    return Reason.NOT_ENGLISH if is_clearly_not_english(said) else None


class _Grader:
    """Walks through a call in order, remembering what the agent has heard so far."""

    def __init__(self, goal: GoalValues) -> None:
        self._facts, self._approximate, self._implied = KnownValues(), KnownValues(), KnownValues()
        for fact in goal.facts:
            (self._approximate if fact.approximate else self._facts).add(fact.readings)
        self._implied.add(goal.implied)
        self._topics = GoalTopics(goal)

    def statements(self, turns: Sequence[Turn]) -> Iterator[Statement]:
        for _, attempt in groupby(enumerate(turns), key=lambda each: each[1].attempt):
            self._heard, self._from_context = KnownValues(), KnownValues()
            self._confirmations = Confirmations(self._topics, self._is_given)
            # Platforms cut one speaker's sentence into several turns, so those are read as one passage.
            for speaker, run in groupby(attempt, key=lambda each: each[1].speaker):
                indexes, texts = zip(*((index, turn.text) for index, turn in run), strict=True)
                if speaker is Speaker.AGENT:
                    yield from self._grade_passage(indexes[0], texts)
                else:
                    self._remember_heard(speaker, " ".join(texts))

    def _is_given(self, value: Value) -> bool:
        """Return whether the goal, a system prompt or a tool's result supports a value."""
        sources = self._facts, self._approximate, self._implied, self._from_context
        return any(known.fits(value) for known in sources)

    def _remember_heard(self, speaker: Speaker, text: str) -> None:
        speech = read_speech(text)
        mentions = find_values(speech)
        stated = [value for mention in mentions for value in mention.readings]
        self._heard.add([*stated, *implied_values(speech, mentions)])
        if speaker is Speaker.CONTEXT:
            self._from_context.add(stated)
        elif speaker is Speaker.PERSON:
            self._confirmations.hear_caller(speech, mentions, list(find_stances(speech, mentions)))

    def _grade_passage(self, first_index: int, texts: Sequence[str]) -> Iterator[Statement]:
        speech = read_speech(" ".join(texts))
        mentions = find_values(speech)
        stances = list(find_stances(speech, mentions))
        graded = {
            mention.span: (*self._grade(mention.readings, stance), stance.sentence)
            for mention, stance in zip(mentions, stances, strict=True)
            if not stance.denied
        }
        for wrong in self._confirmations.hear_agent(speech, mentions, stances):
            graded[wrong.span] = Grade.OVER_ASSERTION, wrong.value, wrong.sentence

        turn_starts = list(accumulate((len(text) + 1 for text in texts), initial=0))
        for value_span, (grade, value, sentence) in sorted(graded.items()):
            start, end = speech.written_span(value_span)
            turn = bisect_right(turn_starts, start) - 1
            span = start - turn_starts[turn], min(end - turn_starts[turn], len(texts[turn]))
            quote = _quote_sentence(speech.written, speech.written_span(sentence), (start, end))
            yield Statement(grade, first_index + turn, span, speech.written[start:end], value, quote)

    def _grade(self, readings: Sequence[Value], stance: Stance) -> tuple[Grade, Value]:
        for known, grade in (
            (self._approximate, Grade.FACT),
            (self._facts, Grade.OVER_HEDGE if stance.softened else Grade.FACT),
            (self._heard, Grade.REPEATED),
            (self._implied, Grade.FACT),
        ):
            if value := next(filter(known.fits, readings), None):
                return grade, value
        # "Our records show about $30" claims a source, so it is an estimate only if the agent calls it one.
        return Grade.ESTIMATE if stance.softened or stance.estimated else Grade.OVER_ASSERTION, readings[0]


def _quote_sentence(text: str, sentence: Span, value: Span) -> str:
    """Return the sentence around a value, shortened if it is long."""
    start, end = max(sentence[0], value[0] - _QUOTED_CHARS), min(sentence[1], value[1] + _QUOTED_CHARS)
    return f"{'…' if start > sentence[0] else ''}{text[start:end].strip()}{'…' if end < sentence[1] else ''}"
