"""An alert as one short sentence that can be read aloud. Its figures are in its summary."""

from monitor.alerts.evidence import finding_in
from monitor.models.alerts import Alert, Kind, Severity
from monitor.reporting.plain import plain_contrast


def plain_alert(alert: Alert) -> str:
    evidence = alert.evidence
    if alert.kind == Kind.NO_DATA:
        return f"Its {evidence['stream']} stopped arriving."
    if alert.kind == Kind.BUDGET:
        clause = "More of its answers were wrong than its budget allows"
    elif change := finding_in(evidence).change:
        if not change.worse:
            clause = "Its confidence has come closer to how often it is right"
        elif "dropped" in evidence:
            clause = f"Claims stated at {evidence['dropped']['label']} are right less often than before"
        else:
            often = "less often" if change.size > 0 else "more often"
            clause = f"At the same confidence, it is right {often} than before"
    else:
        clause = plain_contrast(evidence["contrast"], is_sure=alert.severity != Severity.NOTICE)
    return f"{clause}, among the claims that were checked." if alert.selective else f"{clause}."
