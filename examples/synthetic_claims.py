"""Prints 500 synthetic claims with their outcomes, one JSON object a line, for the tutorial.

    python examples/synthetic_claims.py healthy
    python examples/synthetic_claims.py broken
    python examples/synthetic_claims.py fixed

A healthy agent is right as often as it says. A broken one has a new prompt on half of its claims, and with
that prompt its surest answers are mostly wrong. A fixed one is healthy again.
"""

import argparse
import json
import random

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("state", choices=["healthy", "broken", "fixed"])
state = parser.parse_args().state

rng = random.Random(state)
for number in range(500):
    confidence = rng.choice([0.65, 0.75, 0.85, 0.9, 0.98, 0.99])
    prompt = "new" if state == "broken" and number % 2 else "old"
    chance = 0.2 if prompt == "new" and confidence > 0.95 else confidence
    claim = {
        "agent": "tutorial",
        "id": f"{state}-{number}",
        "confidence": confidence,
        "outcome": rng.random() < chance,
        "text": f"A synthetic answer to ticket {number}",
        "tags": {"prompt": prompt, "region": rng.choice(["eu", "us"])},
    }
    print(json.dumps(claim))
