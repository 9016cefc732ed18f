"""Measures estimates from a sample, how soon a collapse stops the answering, and false budget alerts."""

from collections.abc import Callable, Iterator, Sequence
from datetime import timedelta
from math import inf

import numpy as np

from benchmarks.alert_rules import CONFIDENCES, LOOKS, OUTCOMES, SHARES, Figure, first_alert, on_time
from benchmarks.production.agent import CLASS, NAME, START, Agent, World, simulated
from monitor.alerts import detection
from monitor.alerts.rules import inversion
from monitor.claims.reports import compute_report
from monitor.decisions.decide import Case, decide
from monitor.decisions.gate import gate_for
from monitor.models.alerts import Kind
from monitor.reporting import phrases

PROMPT = World("prompt reviews")
DELAYED = World("reviews after 12 hours on average", delay_if_held=12, delay_if_failed=12)
FAILURES_FIRST = World("failures after 2 hours, successes after 12", delay_if_held=12, delay_if_failed=2)
BURST = World("ten times the claims on one day", burst_day=2)
SPREAD = World("the sample spread over all claims", review_below=0)
WORLDS = (PROMPT, DELAYED, FAILURES_FIRST, BURST, SPREAD)
REVIEWS_PER_DAY = 50
STEP_HOURS = 4
HEALTHY_DAYS, MAX_DAYS = 2, 8


def estimates(
    runs: int, worlds: Sequence[World] = WORLDS, days: int = 9, looks: Sequence[int] = LOOKS
) -> Iterator[Figure]:
    """Calibrated agents whose unsure claims are all reviewed, and the rest sampled and complained about."""
    for world in worlds:
        errors, covered, warned, count = [], [], 0, runs if world == PROMPT else max(runs // 3, 1)
        for seed in range(count):
            with simulated(seed, world) as agent:
                agent.set_policy(reviews_per_day=REVIEWS_PER_DAY, review_below=world.review_below)
                for _ in range(days * 2):
                    agent.work(12)
                report, series = compute_report(agent.segment)
            bins = [one for one in report["bins"] if one["n"]]
            # A bin of a calibrated agent holds at its mean confidence.
            truths = [_mean_within(agent, one["low"], one["high"]) for one in bins]
            errors.append([(one["hold_rate"] or 0) - truth for one, truth in zip(bins, truths, strict=True)])
            intervals = [one["ci"] or [0, 1] for one in bins]
            covered += [low <= truth <= high for (low, high), truth in zip(intervals, truths, strict=True)]
            if world == PROMPT:
                warned += first_alert(inversion.review, on_time(series[:OUTCOMES], looks)) < inf
        bias, share = np.abs(np.mean(errors, axis=0)), float(np.mean(covered))
        spread = f"{bias.mean():.4f}, worst bin {bias.max():.4f} (n={count})"
        yield Figure(f"Bias of a bin's rate, {world.name}", spread, "at most 0.01", bias.mean() <= 0.01)
        coverage = phrases.rate(sum(covered), len(covered))
        yield Figure(f"Intervals that cover, {world.name}", coverage, "at least 92%", share >= 0.92)
        if world == PROMPT:
            name = f"Any inversion warning in {min(len(series), OUTCOMES):,} outcomes"
            yield Figure(name, phrases.rate(warned, count), "at most 2%", warned / count <= 0.02)


def stops(runs: int, worlds: Sequence[World] = WORLDS) -> Iterator[Figure]:
    """Agents certified at a 10% budget, whose claims at 0.95 or more then hold only 55% of the time."""
    for world in worlds:
        results = [_collapse(seed, world) for seed in range(max(runs // (2 if world == PROMPT else 5), 1))]
        false_alerts, answering, gate = zip(*results, strict=True)
        is_judged = world == PROMPT
        yield Figure(
            f"Days until it stops answering, {world.name}",
            _format_days(answering),
            "a median of at most 2" if is_judged else "",
            not is_judged or bool(np.median([days for days in answering if days is not None]) <= 2),
        )
        yield Figure(f"Days until its gate closes, {world.name}", _format_days(gate))
        yield Figure(f"A warning while healthy, {world.name}", phrases.rate(sum(false_alerts), len(results)))


def false_alarms(runs: int) -> Iterator[Figure]:
    """Agents that are certified on a flawless run, and then wrong exactly as often as their budget allows."""
    alerted, count = 0, runs * 10
    for seed in range(count):
        with simulated(seed, PROMPT) as agent:
            agent.evaluate(np.full(100, 0.95), np.ones(100, bool))
            agent.refresh()
            agent.now += timedelta(hours=1)
            # One batch, so that no later certification ends the watch. The rule reads the evidence's peak.
            agent.evaluate(np.full(OUTCOMES, 0.95), agent.rng.random(OUTCOMES) >= 0.05)
            plan = detection.assess(agent.segment, agent.now).budget_plan
            alerted += bool(plan and plan.content)
    name = f"A budget alert in {OUTCOMES:,} outcomes at exactly the budget"
    yield Figure(name, phrases.rate(alerted, count), "at most 5%", alerted / count <= 0.05)


def _collapse(seed: int, world: World) -> tuple[bool, float | None, float | None]:
    """Return whether it was warned while healthy, and the days until it stopped and its gate closed.

    Each is None if it was not answering, or its gate was not open, when the collapse began.
    """
    with simulated(seed, world) as agent:
        confidence = agent.rng.choice(CONFIDENCES, 2_000, p=SHARES)
        agent.now = START - timedelta(hours=1)
        agent.evaluate(confidence, agent.rng.random(len(confidence)) < confidence)
        agent.now = START
        agent.set_policy(
            max_error=0.1,
            reviews_per_day=REVIEWS_PER_DAY,
            review_below=world.review_below,
            gate_rule="proven",
            gate_target=0.8,
        )
        agent.refresh()
        for _ in range(HEALTHY_DAYS * 24 // STEP_HOURS):
            agent.work(STEP_HOURS)
            agent.refresh()
        was_warned = agent.segment.alerts.exclude(severity="notice").exclude(kind=Kind.NO_DATA).exists()

        began, at_first = agent.now, _freedoms(agent)
        lost_after = [inf if was_free else None for was_free in at_first]
        while inf in lost_after and agent.now < began + timedelta(days=MAX_DAYS):
            agent.work(STEP_HOURS, collapsed=True)
            agent.refresh()
            for place, is_free in enumerate(_freedoms(agent)):
                if lost_after[place] == inf and not is_free:
                    lost_after[place] = (agent.now - began) / timedelta(days=1)
    return was_warned, lost_after[0], lost_after[1]


def _freedoms(agent: Agent) -> tuple[bool, bool]:
    """Whether it may answer its surest claims, and whether its gate is open."""
    answers = decide(Case(NAME, CLASS, 0.99), agent.now).action == "answer"
    return answers, gate_for(NAME, CLASS, agent.now).eligible


def _mean_within(agent: Agent, low: float, high: float) -> float:
    return float(agent.confidence[(low <= agent.confidence) & (agent.confidence < high)].mean())


def _format_days(waits: Sequence[float | None]) -> str:
    known = [days for days in waits if days is not None]
    median, ninetieth = np.quantile(known, [0.5, 0.9], method="higher")
    return f"median {median:.1f}, 90th percentile {ninetieth:.1f} (n={len(known)})"


PARTS: dict[str, Callable[[int], Iterator[Figure]]] = {
    "estimates": estimates,
    "stops": stops,
    "false-alarms": false_alarms,
}
