"""Channels and their delivery log. Everyone may look; only admins may change them or send."""

import json

from django import forms
from django.conf import settings
from django.contrib import messages
from django.core.paginator import Paginator
from django.db.models import Count, Max, Q
from django.http import Http404, HttpRequest, HttpResponse, QueryDict
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from monitor.core.errors import BadInput
from monitor.models.access import Role
from monitor.models.alerts import Severity
from monitor.models.channels import DELIVERED, Channel, ChannelKind, Delivery, DeliveryState, Topic
from monitor.models.visibility import visible
from monitor.notifications import agent_filter, channels
from monitor.notifications.messages import message_of
from monitor.pages.permissions import requires
from monitor.pages.submissions import explain_repeat, parse_seen, submit_once

PAGE_SIZE = 30
SECRET_SHOWN_ONCE = (
    "The channel was added, and its signing secret is shown only once. "
    "If you did not copy it, remove the channel and add it again."
)
TARGETS: dict[str, tuple[str, str]] = {
    ChannelKind.SLACK: ("Webhook URL", "From your Slack app's Incoming Webhooks page."),
    ChannelKind.TEAMS: (
        "Workflow URL",
        "From the Teams workflow that posts to a channel when it gets a webhook request.",
    ),
    ChannelKind.EMAIL: ("Email addresses", "One or several, joined by commas."),
    ChannelKind.WEBHOOK: ("URL", "It gets a signed JSON POST for each message."),
    ChannelKind.PAGERDUTY: ("Integration key", "The 32 characters of an Events API v2 integration."),
}


class ChannelForm(forms.Form):
    """It never shows a stored address, which is a secret. After an error it keeps the one just typed."""

    target = forms.CharField()
    events_url = forms.CharField(
        label="Events URL",
        required=False,
        help_text="Only for accounts outside PagerDuty's US region.",
    )
    name = forms.CharField(required=False, help_text="Optional, such as #on-call.")
    agent = forms.CharField(
        label="Agents",
        required=False,
        widget=forms.Textarea({"rows": 3, "spellcheck": "false"}),
        help_text="One name or pattern to a line, such as billing/*. Leave it empty for every agent.",
    )
    min_severity = forms.ChoiceField(label="Minimum severity", choices=Severity.choices)
    topics = forms.MultipleChoiceField(label="Kinds of message", widget=forms.CheckboxSelectMultiple)

    def __init__(self, data: QueryDict | None, channel: Channel) -> None:
        super().__init__(data, initial={name: getattr(channel, name) for name in channels.OPTION_NAMES})
        is_email, target = channel.kind == ChannelKind.EMAIL, self.fields["target"]
        target.label, target.help_text = TARGETS[channel.kind]
        if not is_email:
            target.widget = forms.TextInput({"autocomplete": "off", "spellcheck": "false"})
        if channel.pk:
            target.required, target.help_text = False, f"Leave it empty to keep {channel.redacted_target}"
        if channel.pk or channel.kind != ChannelKind.PAGERDUTY:
            del self.fields["events_url"]
        topics = [(topic.value, topic.label) for topic in Topic if is_email or topic != Topic.WEEKLY]
        self.fields["topics"].choices = topics  # type: ignore[attr-defined]

    def clean_agent(self) -> str:
        """As it is stored, so that a browser's line endings do not count as an edit."""
        try:
            return agent_filter.parse(self.cleaned_data["agent"])
        except BadInput as error:
            raise forms.ValidationError(str(error)) from None

    def options(self) -> channels.Options:
        given = self.cleaned_data
        return channels.Options(given["name"], given["agent"], given["topics"], given["min_severity"])


@require_safe
def channel_list(request: HttpRequest) -> HttpResponse:
    listed = (
        visible(Channel.objects)
        .order_by("pk")
        .annotate(
            last_sent_at=Max("deliveries__attempted_at", filter=Q(deliveries__state__in=DELIVERED)),
            waiting=Count("deliveries", filter=Q(deliveries__state=DeliveryState.WAITING)),
        )
    )
    agents = agent_filter.watched_agents()
    rows = [(channel, agent_filter.matches(channel, agents)) for channel in listed]
    context = {"channels": rows, "kinds": ChannelKind.choices, "email_ready": settings.EMAIL_CONFIGURED}
    return render(request, "channels/list.html", context)


@require_safe
def channel_page(request: HttpRequest, pk: int) -> HttpResponse:
    channel = get_object_or_404(visible(Channel.objects), pk=pk)
    page = Paginator(channel.deliveries.order_by("-pk"), PAGE_SIZE).get_page(request.GET.get("page"))
    context = {
        "channel": channel,
        "matches": agent_filter.matches(channel, agent_filter.watched_agents()),
        "page": page,
        "log": [(delivery, message_of(delivery)) for delivery in page],
        "email_ready": settings.EMAIL_CONFIGURED,
    }
    return render(request, "channels/channel.html", context)


@never_cache
@require_http_methods(["GET", "HEAD", "POST"])
@requires(Role.ADMIN)
@submit_once
def add(request: HttpRequest) -> HttpResponse:
    kind = request.GET.get("kind", ChannelKind.SLACK)
    if kind not in ChannelKind.values:
        raise Http404("There is no such kind of channel.")
    blank = Channel(kind=kind, topics=channels.DEFAULT_TOPICS, min_severity=channels.default_severity(kind))
    form = ChannelForm(request.POST if request.method == "POST" else None, blank)
    if form.is_valid():
        target, events_url = form.cleaned_data["target"], form.cleaned_data.get("events_url", "")
        try:
            added = channels.add_channel(
                kind, target, form.options(), request.user, timezone.now(), events_url=events_url
            )
        except BadInput as error:
            form.add_error(None, str(error))
        else:
            if kind == ChannelKind.WEBHOOK:
                explain_repeat(request, added.get_absolute_url(), SECRET_SHOWN_ONCE)
                # Shown in this response alone: a flash message would leave the secret in a cookie.
                return render(request, "channels/secret.html", {"channel": added})
            messages.success(request, "The channel was added. Send a test to be sure that it works.")
            return redirect(added)
    return render(
        request, "channels/form.html", {"form": form, "channel": blank, "kinds": ChannelKind.choices}
    )


@never_cache
@require_http_methods(["GET", "HEAD", "POST"])
@requires(Role.ADMIN)
def edit(request: HttpRequest, pk: int) -> HttpResponse:
    channel, seen = get_object_or_404(visible(Channel.objects), pk=pk), parse_seen(request)
    form, conflict = ChannelForm(request.POST if request.method == "POST" else None, channel), ""
    if form.is_valid():
        target = form.cleaned_data["target"]
        try:
            channels.change_channel(channel, form.options(), request.user, target=target, seen=seen)
        except channels.StaleChannel as error:
            # Show the newer channel with the person's own edits on top, so that saving again loses neither.
            edits = {
                name: value for name, value in form.cleaned_data.items() if value != (seen or {}).get(name)
            }
            channel, seen, conflict = error.current, None, str(error)
            form = ChannelForm(None, channel)
            form.initial = {**form.initial, **edits}
        except BadInput as error:
            form.add_error(None, str(error))
        else:
            return redirect(channel)
    seen = seen or channels.editable_values(channel)
    context = {"form": form, "channel": channel, "seen": json.dumps(seen), "conflict": conflict}
    return render(request, "channels/form.html", context, status=409 if conflict else 200)


@require_POST
@requires(Role.ADMIN)
@submit_once
def send_test(request: HttpRequest, pk: int) -> HttpResponse:
    channel = get_object_or_404(visible(Channel.objects), pk=pk)
    delivery = channels.send_test(channel, request.user, timezone.now())
    if delivery.state == DeliveryState.SENT:
        messages.success(request, f"The test was delivered: {delivery.answer}")
    else:
        messages.error(request, f"The test failed: {delivery.answer}")
    return redirect(channel)


@require_POST
@requires(Role.ADMIN)
def remove(request: HttpRequest, pk: int) -> HttpResponse:
    channels.remove_channel(get_object_or_404(visible(Channel.objects), pk=pk), request.user)
    messages.success(request, "The channel was removed.")
    return redirect("channels")


@require_POST
@requires(Role.ADMIN)
@submit_once
def resend(request: HttpRequest, pk: int) -> HttpResponse:
    delivery = get_object_or_404(visible(Delivery.objects), pk=pk, channel__removed_at=None)
    try:
        channels.resend(delivery, request.user, timezone.now())
    except BadInput as error:
        messages.error(request, str(error))
    return redirect(delivery.channel)
