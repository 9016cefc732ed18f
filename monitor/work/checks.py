"""The safety queue: brings a segment's alerts, threshold and gate up to date. It reads bounded windows."""

import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

from django.db.models import Case, Exists, F, OuterRef, Q, QuerySet, When

from monitor.alerts import detection
from monitor.claims import freshness, rollups, versions
from monitor.claims.segments import classes_of, pooled_pk
from monitor.core.current_project import in_project
from monitor.db import storage
from monitor.db.compiled import ReadAhead, compiled
from monitor.decisions import refresh as decisions
from monitor.decisions import routine
from monitor.models.ledger import Load, News, Segment
from monitor.notifications import outbox
from monitor.work import read_ahead
from monitor.work.leases import CHECKS

# Writes that come close together become one check.
DEBOUNCE = timedelta(seconds=0.3)
# A few more outcomes seldom change the verdict on so many claims, and theirs is the costly check. So such a
# class gathers its ordinary writes for longer.
LARGE_CLASS, GATHERING = 1_000, timedelta(seconds=3)
# An aggregate waits this long for its classes, and a pooled segment for its versions. On a busy agent they
# may never catch up.
WHOLE_PATIENCE = timedelta(seconds=5)
# After this long in the queue, a segment goes before those with more urgent news.
OVERDUE = freshness.TOLERATED_LAG / 2
# After its work, a segment rests this many times as long as that took, so that a big one hogs no worker.
REST_FACTOR = 3
# One that was written to meanwhile rests longer, up to a limit: the same work is about to be done again.
BUSY_REST_FACTOR = 20
LONGEST_BUSY_REST = timedelta(seconds=5)
# An aggregate reads all of its classes, and any of them wakes it. So aggregates share one allowance: each
# rests longer for every other that is waiting, up to this limit.
LONGEST_WHOLE_REST = timedelta(seconds=20)
# So many routine checks are taken, and stored, in one transaction. Any other counts as several.
BATCH, FULL_COST = 40, 5
# After this much work, the rest of a batch goes back to the queue, for the sake of idle workers.
BATCH_SECONDS = 2.0
FINISHED = (
    *("stale_since", "news", "revisit_at", "window_marks", "not_before", "attempts", "failure"),
    *("report_version", "report_stale_since", "report_wanted", "last_claim_at"),
)


@dataclass
class _Result:
    """What a check found. It has a `carried` state if it was routine, and neither state during a load."""

    segment: Segment
    revisits: list[datetime | None] = field(default_factory=list)
    assessed: decisions.Assessment | None = None
    carried: routine.Carried | None = None
    is_eventful: bool = False
    seconds: float = 0.0


def due(now: datetime) -> QuerySet[Segment]:
    """Return the segments that have new writes, or that asked to be looked at again by now."""
    behind = Segment.with_versions.filter(stale_since__isnull=False, failure="")
    class_is_behind = Q(Exists(behind.classes().filter(agent=OuterRef("agent"))), class_name=None)
    version_is_behind = Q(Exists(behind.filter(pooled=OuterRef("pk"))), has_versions=True)
    waits = (class_is_behind | version_is_behind) & Q(stale_since__gt=now - WHOLE_PATIENCE)
    return Segment.with_versions.filter(
        Q(stale_since__lte=now - DEBOUNCE) & ~waits | Q(revisit_at__lte=now), not_before__lte=now
    )


def gathering(now: datetime) -> Q:
    """Match the due classes that the workers leave for a little longer."""
    is_large = Q(class_name__isnull=False, version__gte=LARGE_CLASS)
    return is_large & Q(news__lt=News.OTHER, stale_since__gt=now - GATHERING)


def are_behind(now: datetime) -> bool:
    """Whether some class has waited, for want of a worker, longer than a batch may take."""
    waiting = Segment.with_versions.classes().filter(not_before__lte=now, failure="")
    then = now - timedelta(seconds=BATCH_SECONDS)
    return waiting.filter(~gathering(then), stale_since__lt=then).exists()


def most_urgent_first(segments: QuerySet[Segment], now: datetime) -> QuerySet[Segment]:
    overdue = Q(stale_since__lt=now - OVERDUE) | Q(revisit_at__lt=now - OVERDUE)
    rank = Case(
        When(news__gte=News.ALARM, class_name__isnull=False, then=0),
        When(overdue, then=1),
        When(class_name=None, then=4),
        When(news__gte=News.FAILURES, then=2),
        default=3,
    )
    return segments.order_by(rank, "stale_since", "pk")


def check_next(
    segments: QuerySet[Segment], now: datetime, most: int = 1, in_full: bool = False
) -> list[Segment]:
    """Take the most urgent of these segments, and check each as far as its news calls for. Returns them."""

    def is_routine(segment: Segment) -> bool:
        # An attempt that did not finish took its news with it.
        return not (in_full or segment.attempts) and routine.has_room(segment, now)

    def cost(segment: Segment) -> int:
        return 1 if is_routine(segment) and not segment.is_whole else FULL_COST

    if not (taken := CHECKS.take(most_urgent_first(segments, now), now, most, cost, news=0)):
        return []
    must_end, carried = _batch_timer(taken, now), []
    ahead = read_ahead.for_routine_checks(filter(is_routine, taken), now)
    with CHECKS.renewing(taken, now):
        for place, segment in enumerate(taken):
            if must_end():
                _give_back(taken[place:])
                break
            with CHECKS.noting_failure(segment), in_project(segment.agent.project_id):
                result = _assess(segment, now, ahead if is_routine(segment) else None)
                if result.carried and not result.carried.gate_moves:
                    carried.append(result)
                else:
                    _store(result, now)
        # Apart, so that no class's lock is awaited while an aggregate's is held.
        for is_whole in (False, True):
            _store_together([each for each in carried if each.segment.is_whole == is_whole], now)
    return taken


def _batch_timer(taken: Sequence[Segment], now: datetime) -> Callable[[], bool]:
    """Return a test of whether a batch has done its share of work, or is keeping an alarm waiting.

    Work is time on a core. By the clock, a busy machine would end batches early, and so add to its own load.
    """
    began, worked_from, looked_at = time.monotonic(), time.thread_time(), time.monotonic()

    def must_end() -> bool:
        nonlocal looked_at
        if time.thread_time() - worked_from > BATCH_SECONDS:
            return True
        if time.monotonic() - looked_at < BATCH_SECONDS:
            return False
        looked_at = time.monotonic()
        within_reach = Q(not_before__lte=now + timedelta(seconds=looked_at - began))
        alarmed = Segment.with_versions.classes().filter(news__gte=News.ALARM, stale_since__isnull=False)
        return alarmed.filter(within_reach | Q(pk__in=[each.pk for each in taken])).exists()

    return must_end


def _give_back(segments: Sequence[Segment]) -> None:
    for news in {each.news for each in segments}:
        CHECKS.give_back([each for each in segments if each.news == news], news=F("news").bitor(news))


def check(segment: Segment, now: datetime) -> None:
    """Judge all of the segment's alerts and decisions, and queue its report. Raises `LostTurn`."""
    _store(_assess(segment, now), now)


def _assess(segment: Segment, now: datetime, ahead: ReadAhead | None = None) -> _Result:
    """Judge the segment. With `ahead`, try a routine check first. Changes to alerts are stored at once."""
    started, result = time.monotonic(), _Result(segment)
    if load_ends := running_load_ends(segment, now):
        result.revisits.append(load_ends)
        _update_versions(result, now)
        _roll_up(segment)
        return result
    if segment.revisit_at and segment.revisit_at <= now:
        segment.news |= News.OUTCOMES  # some have matured
    if ahead:
        if _may_have_a_backlog(segment):
            _roll_up(segment)
        with ahead.answering():
            _try_routine(result, now)
    if not result.carried:
        _judge_in_full(result, now)
    result.seconds = time.monotonic() - started
    return result


def _try_routine(result: _Result, now: datetime) -> None:
    """Carry the state over, unless an alert or the threshold may have to change.

    What was read ahead may be out of date, so it only ever shows that nothing needs doing. Whatever outdated
    it has queued another check.
    """
    segment, revisit_at = result.segment, result.segment.revisit_at
    if segment.pooled_id and not versions.follow_last_claim(segment):
        return
    if (carried := routine.carry_over(segment, now)) is None:
        return
    if segment.news:  # alerts are raised on outcomes alone
        if (alerts := detection.assess(segment, now)).has_changes:
            return
        revisit_at = alerts.revisit_at
    result.carried = carried
    result.revisits += [revisit_at, carried.state.room_until]


def _judge_in_full(result: _Result, now: datetime) -> None:
    segment = result.segment
    _update_versions(result, now)
    alerts = detection.assess(segment, now)
    result.revisits.append(alerts.revisit_at)
    if alerts.has_changes:
        result.is_eventful = True
        with CHECKS.fenced(segment):
            detection.apply(segment, alerts, now)
        segment.refresh_from_db(fields=["restarted_at", "drift_baseline_at"])
    _roll_up(segment)
    result.assessed = decisions.assess(segment, now)


def _roll_up(segment: Segment) -> None:
    if not segment.is_whole:
        rollups.catch_up(segment.pooled_pk)


def _may_have_a_backlog(segment: Segment) -> bool:
    """Whether enough has been written to make a look at the roll-ups worth a routine check's while."""
    every = rollups.MIN_BACKLOG // 2
    return segment.decision_state.version // every != segment.version // every


def _update_versions(result: _Result, now: datetime) -> None:
    """Note which versions are in use."""
    segment, was_retired = result.segment, result.segment.retired
    if segment.pooled_id or segment.has_versions:
        with CHECKS.fenced(segment):
            if retired := versions.update_activity(segment, now):
                outbox.resolve_incidents(retired, "This version is no longer in use.", now)
        result.is_eventful = bool(retired) or segment.retired != was_retired


def _store(result: _Result, now: datetime) -> None:
    segment = result.segment
    with CHECKS.fenced(segment) as current:
        if result.assessed:
            result.revisits.append(decisions.apply(segment, result.assessed, now))
        elif result.carried and result.carried.gate_moves:
            routine.move_gate(result.carried, now)
        _finish([(result, current)], now)
    if result.is_eventful and segment.pooled_id:
        # After the commit, since a pooled segment's check locks in the other order.
        with storage.writing():
            freshness.mark_stale([segment.pooled_id], now)


def _store_together(results: Sequence[_Result], now: datetime) -> None:
    """Store routine results in one transaction. One whose row is being written to is then stored alone."""
    if not results:
        return
    with storage.writing():
        held = CHECKS.held(*(each.segment for each in results))
        free = held.select_for_update(no_key=True, skip_locked=True).in_bulk()
        _finish([(each, free[each.segment.pk]) for each in results if each.segment.pk in free], now)
    for result in results:
        if result.segment.pk not in free:
            with CHECKS.noting_failure(result.segment):
                _store(result, now)


def _finish(results: Sequence[tuple[_Result, Segment]], now: datetime) -> None:
    """End the leases, and queue the reports and aggregates. Each result comes with its locked row."""
    has_whole = any(row.is_whole for _, row in results)
    wholes = Segment.with_versions.wholes().filter(stale_since__isnull=False).count() if has_whole else 0
    for result, row in results:
        is_current = row.version == result.segment.version
        pause = pause_after(result.seconds, is_current, LONGEST_BUSY_REST)
        if row.is_whole:
            pause = max(
                pause, min(timedelta(seconds=result.seconds * REST_FACTOR * wholes), LONGEST_WHOLE_REST)
            )
        # Writes that came meanwhile are no older than this check.
        row.stale_since, row.news = (None, 0) if is_current else (now, row.news)
        if not (result.assessed or result.carried):
            row.news |= News.OTHER  # it is still to be judged
        row.revisit_at = min(filter(None, result.revisits), default=None)
        row.window_marks, row.last_claim_at = result.segment.window_marks, result.segment.last_claim_at
        row.not_before, row.attempts, row.failure = now + pause, 0, ""
        row.report_version, row.report_stale_since = row.report_version + 1, row.report_stale_since or now
        # An alert links to the report, so somebody is about to look.
        row.report_wanted |= result.is_eventful
    storage.save_fields([row for _, row in results], FINISHED)
    routine.save([result.carried.state for result, _ in results if result.carried])
    _mark_aggregates([result for result, row in results if not row.is_whole], now)


def pause_after(seconds: float, is_current: bool, longest_busy_rest: timedelta) -> timedelta:
    """Return how long from the start of work that took `seconds` until its segment may be taken again."""
    work = timedelta(seconds=seconds)
    busy_rest = timedelta() if is_current else min(work * BUSY_REST_FACTOR, longest_busy_rest)
    return work + max(work * REST_FACTOR, busy_rest)


def _mark_aggregates(classes: Collection[_Result], now: datetime) -> None:
    news: dict[tuple[int, str | None], News] = {}
    for result in classes:
        record = result.segment.agent_id, result.segment.agent_version
        its = News(result.segment.news) if result.carried else News.OTHER
        news[record] = news.get(record, its) | its
    aggregates = _aggregates({agent_id for agent_id, _ in news}) if news else []
    writes = {pk: (news[agent, version], 1) for pk, agent, version in aggregates if (agent, version) in news}
    # Backdated, since the class has already waited out the debounce.
    freshness.mark_written(writes, now - DEBOUNCE)


@compiled
def _aggregates(agent_ids: set[int]) -> QuerySet[Segment, tuple[int, int, str | None]]:
    wholes = Segment.with_versions.wholes().filter(agent__in=agent_ids)
    return wholes.values_list("pk", "agent", "agent_version")


def running_load_ends(segment: Segment, now: datetime) -> datetime | None:
    """Return when a running load's lease ends. Alerts wait for it, since a file may be sorted by outcome."""
    whole = segment.agent_id, segment.agent_version
    leases = _leases_on_agent(*whole) if segment.is_whole else _leases_on_class(segment.pooled_pk)
    return max((until for (until,) in leases if until > now), default=None)


@compiled
def _leases_on_class(class_id: int) -> QuerySet[Load, Any]:
    return Load.objects.filter(finished_at=None, segments=class_id).values_list("lease_until")


@compiled
def _leases_on_agent(agent_id: int, version: str | None) -> QuerySet[Load, Any]:
    classes = classes_of(Segment(agent_id=agent_id, agent_version=version)).values(id_=pooled_pk())
    return Load.objects.filter(finished_at=None, segments__in=classes).values_list("lease_until")
