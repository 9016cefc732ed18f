"""A report's finding as one short sentence that can be read aloud. Its figures are in the summary."""

from monitor.reporting import phrases, shape

_LEVELS = {
    "overconfident": "It is right less often than it says",
    "underconfident": "It is right more often than it says",
    "uneven": "Its confidence is right on average, but wrong in places",
    "calibrated": "It is right about as often as it says",
}


def plain_finding(report: shape.Report) -> str:
    """Say what the headline means."""
    ordering, level = report["ordering"], report["level"]
    if not report["counts"]["resolved"]:
        return "No claim has an outcome that counts yet."
    if ordering["verdict"] in ("inverted", "suspected") and ordering["contrast"]:
        clause = plain_contrast(ordering["contrast"], is_sure=ordering["verdict"] == "inverted")
    elif ordering["verdict"] == "flat":
        clause = "Its confidence says little about whether it is right"
    elif level["verdict"] == "insufficient":
        more = level.get("more_outcomes")
        return (
            f"A verdict needs {'about ' + phrases.count(more, 'more outcome') if more else 'more outcomes'}."
        )
    else:
        clause = _LEVELS[level["verdict"]]
    return f"{clause}, among the claims that were checked." if report.get("selective") else f"{clause}."


def plain_contrast(contrast: shape.Contrast, *, is_sure: bool) -> str:
    higher, lower = contrast["higher"]["label"], contrast["lower"]["label"]
    return (
        f"Claims stated at {higher} {'are' if is_sure else 'may be'} right less often than those at {lower}"
    )
