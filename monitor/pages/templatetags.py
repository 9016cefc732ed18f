"""`{% load ui %}`: formats figures, times, links and components the same way on every page."""

import re
import secrets
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import UTC, datetime
from functools import wraps
from typing import Any

from django import template
from django.contrib.humanize.templatetags.humanize import naturaltime
from django.core.paginator import Page
from django.forms import BaseForm, BoundField
from django.template import RequestContext
from django.utils import dateformat, timezone
from django.utils.html import escape, format_html, format_html_join
from django.utils.safestring import SafeString, mark_safe

from monitor.alerts.evidence import span_of
from monitor.alerts.plain import plain_alert
from monitor.alerts.rules.selection import REVIEWS_TO_REPLACE
from monitor.alerts.selective import read_caution
from monitor.charts import sparkline
from monitor.charts.embed import chart_html
from monitor.charts.figure import Figure
from monitor.claims import sample
from monitor.claims.policy_history import Hold, describe_change
from monitor.claims.policy_settings import SETTINGS
from monitor.claims.segments import class_ids
from monitor.core import links
from monitor.decisions.standing import Row
from monitor.models.alerts import Alert, Kind, Severity
from monitor.models.ledger import Segment
from monitor.models.policies import PolicyChange
from monitor.models.projects import project_flag
from monitor.pages import assets, filter_bar, frame, submissions
from monitor.pages.paired import comparison_view
from monitor.pages.permissions import current_person
from monitor.reporting import phrases
from monitor.reporting.figures import read_rate
from monitor.reporting.plain import plain_finding
from monitor.reporting.selection import CAUSE_UNKNOWN, sampling_command
from monitor.reporting.shape import Bin, Report
from monitor.stats.rates import Rate

register = template.Library()

NOTHING = "–"
ASIDE = re.compile(r"\(n=[^()]*\)")
SEVERITY_TONES = {"notice": "caution", "warning": "bad", "critical": "critical"}


def _or_dash(formatter: Callable[[Any], str]) -> Callable[[Any], str]:
    """Wrap a formatter to show a dash for a missing value, which a template passes as None or ""."""

    @wraps(formatter)
    def wrapper(value: Any) -> str:
        return NOTHING if value is None or value == "" else formatter(value)

    return wrapper


# Figures

register.filter("percent", _or_dash(phrases.percent))
register.filter("exact_percent", _or_dash(phrases.exact_percent))
register.filter("signed_points", _or_dash(phrases.signed_points))
register.filter("interval", _or_dash(phrases.interval))
register.filter("p_value", _or_dash(phrases.p_value))
register.filter(
    "points", _or_dash(lambda gap: f"{phrases.signed_points(gap)} {phrases.points(gap).split()[1]}")
)
register.filter("confidence", _or_dash(lambda value: phrases.confidence(value, 3)))
register.filter("count", _or_dash(lambda n: f"{n:,}"))
register.filter("score", _or_dash(lambda value: f"{value:.3f}".replace("-", phrases.MINUS)))
register.filter("counted", phrases.count)
register.filter("tally", phrases.tally)
register.filter("shortened", lambda name, most=phrases.NAME_CHARS: phrases.shortened(str(name), most))


@register.simple_tag
def rate(given: Rate | Mapping[str, Any]) -> str:
    """Show a rate with its interval and n. It takes a `Rate`, or JSON that holds one."""
    found = given if isinstance(given, Rate) else read_rate(given)
    if found.value is None:
        return NOTHING
    markup = '<span class="rate"><b>{}</b> <span>({}, n={})</span></span>'
    return format_html(markup, phrases.percent(found.value), phrases.interval(found.ci), f"{found.n:,}")


@register.filter
def quiet_asides(sentence: str) -> str:
    """Set each "(n=…)" in small type, so that the sentence is quick to read and keeps its evidence."""
    return mark_safe(ASIDE.sub(r'<span class="aside">\g<0></span>', escape(sentence)))


# Times


def _time_element(time: datetime | str, words: Callable[[datetime], str]) -> SafeString:
    utc = (datetime.fromisoformat(time) if isinstance(time, str) else time).astimezone(UTC)
    exact = dateformat.format(utc, "j M Y, H:i:s e")
    return format_html('<time datetime="{}" title="{}">{}</time>', f"{utc:%FT%TZ}", exact, words(utc))


@register.filter
@_or_dash
def when(time: datetime | str) -> str:
    return _time_element(time, lambda utc: dateformat.format(utc, "j M Y, H:i e"))


@register.filter
@_or_dash
def day(time: datetime | str) -> str:
    return _time_element(time, lambda utc: dateformat.format(utc, "j M Y (e)"))


@register.filter
@_or_dash
def ago(time: datetime | str) -> str:
    def words(utc: datetime) -> str:
        if abs((timezone.now() - utc).total_seconds()) < 60:
            return "just now"
        largest_unit, _, smaller = str(naturaltime(utc)).partition(",")
        return largest_unit + (" ago" if utc < timezone.now() else " from now") * bool(smaller)

    return _time_element(time, words)


# Links

register.simple_tag(comparison_view)
register.simple_tag(assets.plotly_address, name="plotly_url")


@register.simple_tag(takes_context=True)
def segment_url(context: RequestContext, route: str, segment: Segment, **extra: object) -> str:
    """As `links.segment_url`. On an agent's page it adds the filters, so that no link drops them."""
    return links.segment_url(route, segment, **_with_filters(context, route, extra))


@register.simple_tag(takes_context=True)
def agent_url(
    context: RequestContext, route: str, agent: str | None, class_name: str | None = None, **extra: object
) -> str:
    return links.agent_url(route, agent, class_name, **_with_filters(context, route, extra))


def _with_filters(context: RequestContext, route: str, own: dict[str, object]) -> dict[str, object]:
    around: frame.AgentFrame | None = context.get("frame")
    return around.link_parameters(route, own) if around else own


@register.simple_tag(takes_context=True)
def hidden_query(context: RequestContext, *own: str) -> str:
    """Hidden fields with which a form keeps all of the page's address but its `own` fields."""
    kept = filter_bar.without(context.request.GET, *own)
    return format_html_join("", '<input type="hidden" name="{}" value="{}">', kept)


@register.simple_tag(takes_context=True, name="filter_bar")
def read_filter_bar(context: RequestContext) -> filter_bar.FilterBar:
    return filter_bar.filter_bar(context.request.GET)


@register.inclusion_tag("parts/segment_link.html")
def segment_link(segment: Segment) -> dict[str, Any]:
    return {"segment": segment}


@register.inclusion_tag("parts/review_backlog.html", takes_context=True)
def review_backlog(context: RequestContext, segment: Segment | None = None) -> dict[str, Any]:
    """Show a notice if reviewers are behind on a segment or, with none, on any active agent."""
    return {
        "backlog": sample.backlog(sample.sampling_class_ids(segment), timezone.now()),
        "queue_url": links.segment_url("queue", segment) if segment else links.agent_url("queue", None),
        "user": context.request.user,
    }


@register.inclusion_tag("parts/downloads.html", takes_context=True)
def downloads(context: RequestContext, segment: Segment | None = None) -> dict[str, Any]:
    return {
        form: segment_url(context, "download", segment, format=form)
        if segment
        else links.agent_url("download", None, None, format=form)
        for form in ("csv", "jsonl")
    }


@register.inclusion_tag("parts/pagination.html", takes_context=True)
def pagination(context: RequestContext, page: "Page[Any]") -> dict[str, Any]:
    return {"page": page, "request": context.request}


# The frame


@register.simple_tag(takes_context=True)
def main_links(context: RequestContext) -> list[frame.Link]:
    return frame.section_links(context.request, frame.SECTIONS)


@register.simple_tag(takes_context=True)
def project_links(context: RequestContext) -> list[frame.Link]:
    return frame.project_links(current_person(context.request))


@register.simple_tag(takes_context=True)
def settings_links(context: RequestContext) -> list[frame.Link]:
    return frame.section_links(context.request, frame.SETTINGS)


@register.simple_tag
def site_banners() -> list[frame.Banner]:
    return frame.banners(timezone.now())


# Components


@register.simple_tag
def badge(words: str, tone: str = "muted") -> str:
    return format_html('<span class="badge {}">{}</span>', tone, words)


@register.simple_tag
def severity(name: str) -> str:
    return badge(name.capitalize(), SEVERITY_TONES[name])


@register.filter
def alert_title(alert: Alert) -> str:
    """Return an alert's title. An inversion that is only a notice reads "Possibly inverted"."""
    suspected = alert.kind == Kind.INVERSION and alert.severity == Severity.NOTICE
    return "Possibly inverted" if suspected and not alert.selective else alert.title


register.filter(plain_alert)
register.filter(plain_finding)


@register.filter
def quotes_same_claims(alert: Alert, report: Report | None) -> bool:
    """Whether an alert's figures are exactly the report's, so that a page need give them only once."""
    contrast = report["ordering"]["contrast"] if report else None
    return contrast is not None and alert.evidence.get("contrast") == contrast


@register.filter
def finding_of(alert: Alert) -> str:
    """Return an alert's summary without its caution, for a page that shows `selective_caution`."""
    if not alert.selective:
        return alert.summary
    return f"{alert.evidence['unmarked_summary']} Selective checking could explain this."


@register.inclusion_tag("parts/selective.html")
def selective_caution(
    segment: Segment, report: Report | None = None, alert: Alert | None = None, named: bool = False
) -> dict[str, Any]:
    """Say that a segment's outcomes are selective, if they are. It is `named` on a page about several."""
    if (caution := read_caution(segment, report, alert)) is None:
        return {}
    is_one_of_several = caution.segment != segment and len(class_ids(segment)) > 1
    return {
        "caution": caution,
        "where": caution.segment if named or is_one_of_several else None,
        "cause_unknown": CAUSE_UNKNOWN,
        "reviews": REVIEWS_TO_REPLACE,
        "command": sampling_command(segment.agent.name) + project_flag(),
    }


@register.inclusion_tag("alerts/span.html")
def alert_span(alert: Alert) -> dict[str, Any]:
    """Say which claims an alert's figures are from, since a report beside it may cover others."""
    return {"span": span_of(alert), "alert": alert}


@register.filter
def changed_settings(change: PolicyChange) -> list[tuple[object, str, str]]:
    return [(SETTINGS[name].label, old, new) for name, old, new in describe_change(change)]


@register.filter
def covering(holds: Sequence[Hold], row: Row) -> Hold | None:
    """Return the widest hold on a row's agent or class."""
    return next((hold for hold in holds if hold.covers(row.agent_name, row.class_name)), None)


@register.simple_tag
def name_options(names: Iterable[str], chosen: str | None) -> str:
    """A menu's options. Long names are shortened, and still differ."""
    listed = list(names)
    rows = zip(listed, phrases.shortened_apart(listed), strict=True)
    option = '<option value="{}"{}>{}</option>'
    return format_html_join("", option, ((name, " selected" * (name == chosen), text) for name, text in rows))


@register.simple_tag
def submission_token() -> str:
    """The hidden field that lets `submit_once` recognise a form that is sent twice."""
    field = '<input type="hidden" name="{}" value="{}">'
    return format_html(field, submissions.TOKEN_FIELD, secrets.token_urlsafe(16))


@register.simple_tag
def copy(text: str) -> str:
    button = '<button type="button" class="small" data-copy>Copy</button>'
    return format_html('<div class="copy"><pre><code>{}</code></pre>{}</div>', text, mark_safe(button))


@register.simple_tag
def copy_command(arguments: str) -> str:
    """As `copy`, for a `calibsite` command that acts in this page's project."""
    return copy(f"calibsite {arguments}{project_flag()}")


@register.simple_block_tag
def copyblock(content: SafeString) -> str:
    return copy(mark_safe(content.strip()))


@register.inclusion_tag("parts/field.html")
def field(bound: BoundField) -> dict[str, Any]:
    return {"field": bound}


@register.inclusion_tag("parts/fields.html")
def fields(form: BaseForm) -> dict[str, Any]:
    return {"form": form}


# Charts


@register.simple_tag
def chart(figure: Figure, label: str) -> str:
    return mark_safe(chart_html(figure, label))


@register.simple_tag
def small_curve(bins: Sequence[Bin] | None) -> str:
    return mark_safe(sparkline.small_curve(bins or []))


@register.simple_tag
def interval_bar(value: float | None, ci: Sequence[float] | None, stated: float | None = None) -> str:
    return "" if value is None or not ci else mark_safe(sparkline.interval_bar(value, ci, stated))


@register.inclusion_tag("parts/bins_table.html")
def bins_table(
    bins: Sequence[Bin],
    segment: Segment | None = None,
    filters: Mapping[str, object] | None = None,
    verdict: str = "inverted",
) -> dict[str, Any]:
    link = links.bin_link(segment, bins, **(filters or {})) if segment else None
    occupied = [one for one in bins if one["n"]]
    rows = [
        {**one, "url": link(one) if link else "", "is_weighted": read_rate(one).n_effective < one["n"]}
        for one in occupied
    ]
    flag = "inverted" if verdict == "inverted" else "possibly inverted"
    return {
        "flag": flag,
        "rows": rows,
        "is_weighted": any(row["is_weighted"] for row in rows),
        "empty_bins": len(bins) - len(occupied),
    }
