"""Mechanical checks on an agent's candidates, under one time budget."""

import asyncio
import contextvars
import inspect
import threading
import time
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Generic, TypeVar

Answer = TypeVar("Answer")

BUDGET = 5.0
CAP = 0.15


@dataclass(frozen=True)
class CheckResult:
    """For a check that can say why. `verified` is None when the check does not apply."""

    verified: bool | None
    reason: str


Finding = CheckResult | bool | None


@dataclass(frozen=True)
class Checked(Generic[Answer]):
    answer: Answer
    confidence: float
    verified: bool | None
    reason: str


def run_checks(
    candidates: Iterable[tuple[Answer, float]],
    checks: Sequence[Callable[[Answer], Finding]],
    *,
    budget: float = BUDGET,
    cap: float = CAP,
) -> list[Checked[Answer]]:
    """Check each (answer, confidence) in the order given, and return within `budget` seconds.

    A candidate is false if any check fails it, and its confidence is then at most `cap`. It is true
    if a check passed it and all others passed or did not apply. Otherwise it is None.
    """
    named = [(_name(check), check) for check in checks]
    return _run(list(candidates), named, time.monotonic() + budget, cap)


async def run_checks_async(
    candidates: Iterable[tuple[Answer, float]],
    checks: Sequence[Callable[[Answer], Finding | Awaitable[Finding]]],
    *,
    budget: float = BUDGET,
    cap: float = CAP,
) -> list[Checked[Answer]]:
    """As `run_checks`. Plain checks stay off the event loop; async ones are cancelled at the deadline."""
    loop = asyncio.get_running_loop()
    deadline = time.monotonic() + budget

    def finish(check: Callable[[Answer], Finding | Awaitable[Finding]], answer: Answer) -> Finding:
        found = check(answer)
        if not inspect.isawaitable(found):
            return found
        bounded = asyncio.wait_for(found, deadline - time.monotonic())
        return asyncio.run_coroutine_threadsafe(bounded, loop).result()

    named = [(_name(check), partial(finish, check)) for check in checks]
    return await asyncio.to_thread(_run, list(candidates), named, deadline, cap)


def _run(
    candidates: list[tuple[Answer, float]],
    checks: Sequence[tuple[str, Callable[[Answer], Finding]]],
    deadline: float,
    cap: float,
) -> list[Checked[Answer]]:
    results: list[CheckResult] = []

    def work() -> None:
        for answer, _ in candidates:
            results.append(_judge(answer, checks, deadline))

    # Python cannot stop a function, so one that overruns is left behind on a thread that will not delay exit.
    worker = threading.Thread(target=partial(contextvars.copy_context().run, work), daemon=True)
    worker.start()
    worker.join(max(deadline - time.monotonic(), 0))
    finished = results.copy()
    finished += [_OUT_OF_TIME] * (len(candidates) - len(finished))
    return [
        Checked(
            answer, min(stated, cap) if result.verified is False else stated, result.verified, result.reason
        )
        for (answer, stated), result in zip(candidates, finished, strict=True)
    ]


_OUT_OF_TIME = CheckResult(None, "out of time")


def _judge(
    answer: Answer, checks: Sequence[tuple[str, Callable[[Answer], Finding]]], deadline: float
) -> CheckResult:
    passed, broken = [], []
    for name, check in checks:
        if time.monotonic() >= deadline:
            return _OUT_OF_TIME
        try:
            result = _as_result(check(answer), name)
        except Exception as error:  # a broken check says nothing about the candidate
            if time.monotonic() >= deadline:
                return _OUT_OF_TIME
            broken.append(f"{name} raised {type(error).__name__}: {error}")
            continue
        if result.verified is False:
            return result
        if result.verified:
            passed.append(result.reason)
    if broken:
        return CheckResult(None, "; ".join(broken))
    return CheckResult(True, "; ".join(passed)) if passed else CheckResult(None, "no check applies")


def _as_result(found: object, name: str) -> CheckResult:
    verified = found.verified if isinstance(found, CheckResult) else found
    # Comparing admits numpy's booleans. Truthiness would take an error message for a pass.
    if verified not in (True, False, None):
        raise TypeError(f"a check returns True, False, None or a CheckResult, not {type(verified).__name__}")
    reason = (
        found.reason if isinstance(found, CheckResult) else f"{name} {'passed' if verified else 'failed'}"
    )
    return CheckResult(None if verified is None else bool(verified), reason)


def _name(check: object) -> str:
    function = check.func if isinstance(check, partial) else check
    return getattr(function, "__name__", type(function).__name__)
