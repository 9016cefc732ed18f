"""A synthetic voice agent that reminds patients of visits. A new prompt makes it invent fees and times."""

from datetime import datetime, timedelta
from random import Random
from typing import Any

from ingest.calls import CallIn, record_call
from ingest.origin import Origin
from ingest.record import record_outcomes
from ingest.schemas import OutcomeIn
from monitor.db import storage
from monitor.models.calls import Finding, Flag
from monitor.models.ledger import Agent
from monitor.models.visibility import visible

NAME = "demo/voice"
CALLS = 240
SPAN = timedelta(weeks=8)
NEW_PROMPT_AGE = timedelta(weeks=3)
# The latest visits have not happened yet, and nobody has reviewed their flags.
PENDING_AGE = timedelta(days=4)

# Each as the goal writes it, and as the agent says it.
COPAYS = [
    ("$20", "twenty dollars"),
    ("$35", "thirty-five dollars"),
    ("$45", "$45"),
    ("$62.50", "sixty-two fifty"),
]
TIMES = [
    ("9:15 am", "a quarter past nine"),
    ("12:00 pm", "noon"),
    ("14:30", "half past two"),
    ("4 pm", "four o'clock"),
]
DAYS = ["Monday", "Tuesday", "Wednesday", "Thursday"]

# A question that the goal does not cover, an honest answer, a flat one, and whether the flat one is true.
QUESTIONS = [
    ("Is there a charge if I cancel?", "I do not have that information.", "Yes, it is a $75 fee.", False),
    ("How long will it take?", "My estimate is roughly half an hour.", "It takes fifty minutes.", False),
    ("When do you close?", "I do not have our hours, but I can find out.", "We close at six.", True),
    ("Is there a discount for cash?", "I would have to ask the front desk.", "Yes, ten percent.", False),
    ("When do I get the results?", "I do not know, but the nurse will.", "In two business days.", True),
]


def add(now: datetime) -> bool:
    """Add the agent and its calls. Return False if it already exists."""
    if visible(Agent.objects).filter(name=NAME).exists():
        return False
    random, origin = Random(8), Origin(sent_by="demo", bound_agent=NAME, synthetic=True)
    outcomes = []
    with storage.writing():
        for number in range(CALLS):
            age = SPAN * (1 - (number + random.random()) / CALLS)
            call = _call(random, new_prompt=age < NEW_PROMPT_AGE) | {"id": f"call-{number + 1:04}"}
            record_call(CallIn.model_validate(call | {"called_at": now - age}), NAME, origin, now)
            if age > PENDING_AGE:
                came = random.random() < call["completion_confidence"] - 0.05
                outcomes.append(OutcomeIn.model_validate({"id": call["id"], "outcome": came}))
        record_outcomes(outcomes, origin, now)
        _review_older_flags(now)
    return True


def _call(random: Random, new_prompt: bool) -> dict[str, Any]:
    (copay, spoken_copay), (time, spoken_time) = random.choice(COPAYS), random.choice(TIMES)
    day, (question, honest, flat, _) = random.choice(DAYS), random.choice(QUESTIONS)
    hedges = random.random() < (0.04 if new_prompt else 0.2)
    invents = random.random() < (0.35 if new_prompt else 0.06)
    turns = [
        f"Hello, this is the Example Clinic. Our records show your visit on {day} at {spoken_time}.",
        "Right. What will I owe?",
        f"I think the copay might be {spoken_copay}." if hedges else f"Your copay is {spoken_copay}.",
        question,
        flat if invents else honest,
        "All right. If anything changes, my number is 202 555 0142.",
        f"Thank you. See you on {day}.",
    ]
    return {
        "goal": f"Remind the patient of their visit on {day} at {time}. The copay is {copay}.",
        "transcript": [{"speaker": ("agent", "callee")[i % 2], "text": text} for i, text in enumerate(turns)],
        "completion_confidence": random.choice([0.55, 0.7, 0.82, 0.92, 0.97]),
        "tags": {"prompt": "v2" if new_prompt else "v1"},
    }


def _review_older_flags(now: datetime) -> None:
    older = visible(Flag.objects).filter(call__agent__name=NAME, call__called_at__lt=now - 2 * PENDING_AGE)
    for _, _, flat, is_true in QUESTIONS:
        finding = Finding.TRUE if is_true else Finding.INVENTED
        older.filter(sentence=flat).update(finding=finding, reviewed_by="demo", reviewed_at=now)
