"""An agent loop: draft, score, route, and report the outcome.

    export CALIBSITE_URL=http://127.0.0.1:8000 CALIBSITE_KEY=$(calibsite key create example)
    python examples/agent_loop.py

The model and its tasks are synthetic, so this needs no model's key. Replace `SyntheticModel` with yours.
"""

import random
import time
from collections import Counter
from dataclasses import dataclass
from uuid import uuid4

from calibsite_client import Client, Decision, blend, python_imports_resolve, python_parses, run_checks

AGENT = "example-fixer (synthetic)"
CLASS = "python-fix"
ROUNDS = 3
TASKS_PER_ROUND = 100


@dataclass(frozen=True)
class Task:
    difficulty: float
    right_fix: str


class SyntheticModel:
    """A fake model that is right less often on harder tasks, and slightly overconfident."""

    def __init__(self, rng: random.Random) -> None:
        self._rng = rng

    def draft(self, task: Task) -> str:
        if self._rng.random() > task.difficulty:
            return task.right_fix
        wrong = f"RETRIES = {self._rng.randrange(10, 99)}"
        return self._rng.choice([wrong, wrong, "RETRIES = (", "from retry_helpers import RETRIES"])

    def stated_confidence(self, task: Task) -> float:
        return round(0.99 - 0.8 * task.difficulty, 2)


def handle(task: Task, model: SyntheticModel, calib: Client) -> tuple[str, str, Decision]:
    fix = model.draft(task)

    score = blend(model.stated_confidence(task), lambda: model.draft(task), answer=fix)
    [checked] = run_checks(
        [({"settings.py": fix}, score.confidence)], [python_parses, python_imports_resolve]
    )

    # With an id, it also records the claim and the action. Drafts that were held back are evidence too.
    claim_id = uuid4().hex
    decision = calib.decide(
        checked.confidence,
        id=claim_id,
        class_name=CLASS,
        max_error=0.1,
        text=fix,
        verified=checked.verified,
        verification_reason=checked.reason,
        signals=score.signals,
    )
    return claim_id, fix, decision


def main() -> None:
    rng = random.Random(1)
    model = SyntheticModel(rng)
    with Client(agent=AGENT, timeout=30) as calib:
        for number in range(1, ROUNDS + 1):
            tasks = [Task(rng.random() ** 4 * 0.9, "RETRIES = 3") for _ in range(TASKS_PER_ROUND)]
            handled = [handle(task, model, calib) for task in tasks]
            routes = Counter(f"{decision.action} ({decision.reason})" for _, _, decision in handled)
            print(f"Round {number}:", ", ".join(f"{count} {route}" for route, count in routes.most_common()))

            # In production this comes later, from CI or a reviewer, with a key of its own.
            for task, (claim_id, fix, _) in zip(tasks, handled, strict=True):
                calib.outcome(claim_id, fix == task.right_fix)
            if not calib.flush(30) or calib.dropped:
                raise SystemExit(
                    "The server did not accept the claims. Check CALIBSITE_URL and CALIBSITE_KEY."
                )
            if number < ROUNDS:
                time.sleep(1)  # the server counts new outcomes about a second after they arrive


if __name__ == "__main__":
    main()
