"""Sends versions of an agent to a real server."""

import httpx


def send_versions(site, agent, failures):
    """Each version answers the same 60 cases, and fails as many as `failures` gives for it."""
    rows = [
        {"agent": agent, "version": version, "case_id": f"::q{i}", "confidence": 0.9, "outcome": i >= n}
        for version, n in failures.items()
        for i in range(60)
    ]
    headers = {"Authorization": f"Bearer {site.scorer_key}"}
    httpx.post(f"{site.url}/api/v1/claims", json=rows, headers=headers).raise_for_status()
