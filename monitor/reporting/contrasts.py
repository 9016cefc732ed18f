"""Describes a contrast as JSON and in words, for reports and alerts."""

from collections.abc import Mapping

from monitor.reporting import phrases, shape
from monitor.reporting.figures import figure, figures, held_figure, read_rate, size_fields
from monitor.reporting.words import words_for
from monitor.stats.bins import STANDARD
from monitor.stats.contrasts import Contrast
from monitor.stats.series import Series


def describe_contrast(series: Series, contrast: Contrast, words: Mapping[float, str]) -> shape.Contrast:
    """Return the label and hold rate of each side. Both sides must have claims."""
    lower, higher = contrast.sides(series)
    return {"lower": describe_group(lower, words), "higher": describe_group(higher, words)}


def contrast_sentence(contrast: shape.Contrast) -> str:
    return f"Claims {contrast_clause(contrast)}."


def contrast_clause(contrast: shape.Contrast) -> str:
    lower, higher = contrast["lower"], contrast["higher"]
    return (
        f"stated at {higher['label']} held {phrases.format_rate(read_rate(higher))}, "
        f"against {phrases.format_rate(read_rate(lower))} at {lower['label']}"
    )


def describe_group(side: Series, words: Mapping[float, str]) -> shape.Group:
    """Return the label and hold rate of the claims in a run of standard bins."""
    first, last = STANDARD.index([side.confidence.min(), side.confidence.max()]).tolist()
    low, high = STANDARD.edges[first], STANDARD.edges[last + 1]
    rate = side.hold_rate
    return {
        "low": low,
        "high": high,
        "label": phrases.listed(words_for(side.confidence, words), "or")
        or phrases.confidence_range(low, high),
        **size_fields(rate),
        "held": held_figure(side.total(side.outcome), rate.n, side.total_weight),
        "hold_rate": figure(rate.value or 0),
        "ci": figures(rate.ci),
    }
