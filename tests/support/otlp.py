"""Builds OTLP requests as JSON, by the specification and without any SDK."""

TRACE = "5b8efff798038103d269b633813fc60c"
NANOSECONDS = 1_767_225_600_000_000_000  # 2026-01-01


def value(plain):
    if isinstance(plain, dict):
        return {"kvlistValue": {"values": attributes(plain)}}
    if isinstance(plain, list):
        return {"arrayValue": {"values": list(map(value, plain))}}
    return {
        {bool: "boolValue", int: "intValue", float: "doubleValue", str: "stringValue"}[type(plain)]: plain
    }


def attributes(plain):
    return [{"key": key, "value": value(each)} for key, each in plain.items() if each is not None]


def context(number):
    return {"traceId": TRACE, "spanId": f"{number:016x}"}


def claim_id(number):
    return f"{TRACE}-{number:016x}"


def span(number, plain, name="answer", **fields):
    times = {"startTimeUnixNano": str(NANOSECONDS + number * 1000), "endTimeUnixNano": NANOSECONDS + 10**9}
    return context(number) | times | {"name": name, "kind": 1, "attributes": attributes(plain)} | fields


def evaluation(score=None, label=None, name="correctness", of=None, second=5, more=None):
    """A log record about the span `of`. It also serves as a span's event."""
    plain = {"name": name, "score.value": score, "score.label": label}
    plain = {f"gen_ai.evaluation.{key}": each for key, each in plain.items()} | (more or {})
    named = dict.fromkeys(["name", "eventName"], "gen_ai.evaluation.result")
    fields = {"timeUnixNano": str(NANOSECONDS + second * 10**9), "attributes": attributes(plain)}
    return named | fields | (context(of) if of else {})


def _resource(service):
    return {"attributes": attributes({"service.name": service, "service.version": "abc123"})}


def traces(*spans, service="bot"):
    return {"resourceSpans": [{"resource": _resource(service), "scopeSpans": [{"spans": list(spans)}]}]}


def logs(*records, service="judge"):
    return {"resourceLogs": [{"resource": _resource(service), "scopeLogs": [{"logRecords": list(records)}]}]}
