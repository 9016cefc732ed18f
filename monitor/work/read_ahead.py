"""Lists the small reads of a routine check, so that a batch of checks makes each of them once.

A read that is missing here is only slower. Those of many claims are left out, since their best plan depends
on the size of the class.
"""

from collections.abc import Iterable
from datetime import datetime

from monitor.alerts import budget, detection, drift_window, windows
from monitor.claims import policies, series, versions
from monitor.core.current_project import in_project
from monitor.core.times import to_microseconds
from monitor.db.compiled import ReadAhead
from monitor.decisions import evidence
from monitor.models.ledger import Segment


def for_routine_checks(segments: Iterable[Segment], now: datetime) -> ReadAhead:
    ahead, clock = ReadAhead(), to_microseconds(now)
    for segment in segments:
        if segment.is_whole:
            continue
        agent_id, class_name, version = segment.agent_id, segment.class_name, segment.agent_version
        with in_project(segment.agent.project_id):
            ahead.expect(policies.select_overrides, {agent_id})
            ahead.expect(evidence.select_agent_alerts, agent_id, [class_name])
            ahead.expect(detection.select_open_alerts, segment.pk)
            ahead.expect(windows.select_pending_and_ahead, [segment.pooled_pk], version, clock)
            ahead.expect(series.select_first_drawn, [segment.pooled_pk])
            ahead.expect(budget.select_periods, segment.pk)
            ahead.expect(budget.select_periods, segment.pooled_pk)
            ahead.expect(budget.select_last_ended, segment.pk)
            ahead.expect(budget.select_withdrawals, agent_id, class_name, version)
            if segment.has_versions:
                ahead.expect(evidence.select_stopped_version, agent_id, class_name, [])
            if segment.pooled_id:
                ahead.expect(budget.select_first_lender, segment.pk)
                ahead.expect(drift_window.select_load_starts, segment.pooled_id)
                ahead.expect(drift_window.select_baselines, segment.pooled_id)
                for order in ("claimed_at", "-claimed_at"):
                    ahead.expect(versions.select_first_times, [segment.pooled_id], version, order=order)
    return ahead
