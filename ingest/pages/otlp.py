"""The OpenTelemetry page: what has lately arrived, and the settings that decide what is taken."""

from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods

from ingest.otlp import arrivals
from ingest.otlp.settings import SETTINGS, as_text, change_settings, parse_setting, read_settings
from monitor.core.errors import BadInput
from monitor.models.access import Role
from monitor.models.traces import Handling
from monitor.pages.examples import exporter_settings
from monitor.pages.permissions import current_person, requires

TONES = {Handling.REFUSED: "bad", Handling.CLAIM: "good", Handling.OUTCOME: "good", Handling.WAITING: "info"}


class SettingsForm(forms.Form):
    def __init__(self, data: Any = None, *, disabled: bool = False) -> None:
        super().__init__(data, initial={name: as_text(values) for name, values in read_settings().items()})
        for name, setting in SETTINGS.items():
            # The page sends back what it showed, so a save leaves alone what a colleague has since changed.
            self.fields[name] = forms.CharField(
                label=setting.label,
                help_text=setting.help,
                required=False,
                disabled=disabled,
                show_hidden_initial=True,
                widget=forms.TextInput({"autocomplete": "off", "spellcheck": "false"}),
            )

    def clean(self) -> dict[str, Any]:
        changes = {}
        for name in (each for each in self.changed_data if each in self.cleaned_data):
            text = self.cleaned_data[name]
            try:
                changes[name] = parse_setting(name, text.split(",") if SETTINGS[name].is_list else [text])
            except BadInput as error:
                self.add_error(name, str(error))
        return changes


@require_http_methods(["GET", "HEAD", "POST"])
def opentelemetry(request: HttpRequest) -> HttpResponseBase:
    if request.method == "POST":
        return _save(request)
    return _show(request, SettingsForm(disabled=not current_person(request).has_role(Role.ADMIN)))


@requires(Role.ADMIN)
def _save(request: HttpRequest) -> HttpResponse:
    if not (form := SettingsForm(request.POST)).is_valid():
        return _show(request, form, status=400)
    if change_settings(form.cleaned_data, request.user):
        messages.success(request, "Saved. It applies to spans that come from now on.")
    else:
        messages.success(request, "Nothing changed.")
    return redirect("opentelemetry")


def _show(request: HttpRequest, form: SettingsForm, status: int = 200) -> HttpResponse:
    rows = sorted(
        arrivals.current(), key=lambda row: (Handling.values.index(row.handling), row.service, row.name)
    )
    context = {
        "form": form,
        "rows": [(row, TONES.get(Handling(row.handling), "muted")) for row in rows],
        "exporter_settings": exporter_settings(request),
    }
    return render(request, "otlp/opentelemetry.html", context, status=status)
