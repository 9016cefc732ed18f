"""Runs the caller's checks on an agent's candidate answers, under one time budget."""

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
    """A check's result with its reason. `verified` is None when the check does not apply."""

    verified: bool | None
    reason: str


Finding = CheckResult | bool | None


@dataclass(frozen=True)
class Checked(Generic[Answer]):
    """A candidate after its checks, with its confidence capped if one failed."""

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

    `verified` is False if any check fails, and the confidence is then at most `cap`. It is True if
    one check passed and the others passed or did not apply. Otherwise it is None.
    """
    named = [(_check_name(check), check) for check in checks]
    return _check_candidates(list(candidates), named, time.monotonic() + budget, cap)


async def run_checks_async(
    candidates: Iterable[tuple[Answer, float]],
    checks: Sequence[Callable[[Answer], Finding | Awaitable[Finding]]],
    *,
    budget: float = BUDGET,
    cap: float = CAP,
) -> list[Checked[Answer]]:
    """Like `run_checks`, for asyncio. Sync checks run on a thread; async ones are cancelled on timeout."""
    loop = asyncio.get_running_loop()
    deadline = time.monotonic() + budget

    def call_check(check: Callable[[Answer], Finding | Awaitable[Finding]], answer: Answer) -> Finding:
        returned = check(answer)
        if not inspect.isawaitable(returned):
            return returned
        bounded = asyncio.wait_for(returned, deadline - time.monotonic())
        return asyncio.run_coroutine_threadsafe(bounded, loop).result()

    named = [(_check_name(check), partial(call_check, check)) for check in checks]
    return await asyncio.to_thread(_check_candidates, list(candidates), named, deadline, cap)


def _check_candidates(
    candidates: list[tuple[Answer, float]],
    checks: Sequence[tuple[str, Callable[[Answer], Finding]]],
    deadline: float,
    cap: float,
) -> list[Checked[Answer]]:
    results: list[CheckResult] = []

    def check_all() -> None:
        for answer, _ in candidates:
            results.append(_check_candidate(answer, checks, deadline))

    # Python cannot interrupt a function, so checks run on a daemon thread that is abandoned at the deadline.
    worker = threading.Thread(target=partial(contextvars.copy_context().run, check_all), daemon=True)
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


def _check_candidate(
    answer: Answer, checks: Sequence[tuple[str, Callable[[Answer], Finding]]], deadline: float
) -> CheckResult:
    passed, errors = [], []
    for name, check in checks:
        if time.monotonic() >= deadline:
            return _OUT_OF_TIME
        try:
            result = _as_result(check(answer), name)
        except Exception as error:  # a check that crashes neither passes nor fails the candidate
            if time.monotonic() >= deadline:
                return _OUT_OF_TIME
            errors.append(f"{name} raised {type(error).__name__}: {error}")
            continue
        if result.verified is False:
            return result
        if result.verified:
            passed.append(result.reason)
    if errors:
        return CheckResult(None, "; ".join(errors))
    return CheckResult(True, "; ".join(passed)) if passed else CheckResult(None, "no check applies")


def _as_result(returned: object, name: str) -> CheckResult:
    verified = returned.verified if isinstance(returned, CheckResult) else returned
    # Equality accepts numpy's booleans. Truthiness would count an error message as a pass.
    if verified not in (True, False, None):
        raise TypeError(f"a check returns True, False, None or a CheckResult, not {type(verified).__name__}")
    reason = (
        returned.reason
        if isinstance(returned, CheckResult)
        else f"{name} {'passed' if verified else 'failed'}"
    )
    return CheckResult(None if verified is None else bool(verified), reason)


def _check_name(check: object) -> str:
    function = check.func if isinstance(check, partial) else check
    return getattr(function, "__name__", type(function).__name__)
