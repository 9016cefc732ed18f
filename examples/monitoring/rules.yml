# Prometheus alert rules for Calibsite. docs/guides/monitoring.md explains each gauge.
groups:
  # Each of these means that Calibsite could miss a page, so it cannot be the one to tell you.
  - name: calibsite-health
    rules:
      - alert: CalibsiteDown
        expr: up{job=~"calibsite.*"} == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Calibsite cannot be scraped. Agents that cannot reach it escalate every case.
      - alert: CalibsiteWorkersDown
        expr: min by (instance) (calibsite_workers_up) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Calibsite's workers have stopped. No alert is sent, and every decision fails closed.
      - alert: CalibsiteChecksBehind
        expr: max by (instance) (calibsite_refresh_lag_seconds) > 60
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Checks are over a minute behind. At two minutes, decisions go stale. Add a worker.
      - alert: CalibsiteCheckFailing
        expr: calibsite_segments_failing > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Some classes cannot be checked. The overview names them.
      - alert: CalibsiteChannelBroken
        expr: calibsite_channels_broken > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A channel is not getting its alerts. Settings, Channels says why.

  # For teams that route everything through Alertmanager. With channels as well, you are told twice.
  # No rule compares a rate with a limit: asked at every scrape, that would page on chance alone.
  - name: calibsite-agents
    rules:
      - alert: AgentNeedsAttention
        expr: max by (project, agent) (calibsite_standing{standing="urgent"}) == 1
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.agent }} in {{ $labels.project }} has an open warning, a lapsed threshold or a failing check."
