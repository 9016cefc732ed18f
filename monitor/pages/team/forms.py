"""The forms for signing in, for one's own account, and for people and keys."""

from typing import Any

from axes.handlers.proxy import AxesProxyHandler
from django import forms
from django.contrib import auth
from django.contrib.auth.forms import AuthenticationForm
from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.http import HttpRequest

from monitor.accounts import people
from monitor.core import limits
from monitor.models.access import Role, Scope, User

EMAIL_CHARS = 254  # the width of Django's column
ROLE_CHOICES = [
    (Role.VIEWER, "Viewer: reads everything about agents"),
    (Role.MEMBER, "Member: also records outcomes, uploads files and responds to alerts"),
    (Role.ADMIN, "Admin: also manages people, keys, channels, policies and data"),
]
SCOPE_CHOICES = [
    (Scope.CLAIMS, "claims: record what an agent claims"),
    (Scope.OUTCOMES, "outcomes: record and correct how claims turned out"),
    (Scope.READ, "read: reports, decisions, alerts and metrics"),
    (Scope.MANAGE, "manage: change policies, act on alerts and erase claims. Not for an agent"),
]


def _password_field(label: str, autocomplete: str, help_text: str = "") -> forms.CharField:
    widget = forms.PasswordInput({"autocomplete": autocomplete})
    return forms.CharField(label=label, strip=False, widget=widget, help_text=help_text)


class SignInForm(AuthenticationForm):
    error_messages = {"invalid_login": "The name or the password is wrong."}

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["username"].label = "Email or name"
        self.fields["username"].widget.attrs["maxlength"] = EMAIL_CHARS

    def clean(self) -> dict[str, Any]:
        typed, password = self.cleaned_data.get("username"), self.cleaned_data.get("password")
        if typed and password:
            for name in self._names_to_try(typed, password):
                self.user_cache = auth.authenticate(self.request, username=name, password=password)
            if self.user_cache is None:
                raise self.get_invalid_login_error()
        return self.cleaned_data

    def _names_to_try(self, typed: str, password: str) -> list[str]:
        """Resolve an address to names, so that both count toward the same lockout.

        If several people match, the password picks one, and a wrong one counts against them all. The
        password of someone who is locked out is not checked, or a shared address would allow more guesses.
        """
        found = [person for person in people.find_by_name_or_email(typed) if person.has_usable_password()]
        if len(found) > 1:
            for person in found:
                is_allowed = AxesProxyHandler.is_allowed(self.request, {"username": person.username})
                if is_allowed and person.check_password(password):
                    return [person.username]
        return [person.username for person in found] or [typed.lower()]


class CurrentPasswordForm(forms.Form):
    """Asks for the current password if given a request. Wrong ones count toward the sign-in lockout."""

    password = _password_field("Current password", "current-password")

    def __init__(self, person: User, request: HttpRequest | None, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.person, self.request = person, request
        if request is None:
            del self.fields["password"]

    def clean_password(self) -> None:
        password = self.cleaned_data["password"]
        if not auth.authenticate(self.request, username=self.person.username, password=password):
            raise ValidationError("This is not your current password.")


class NewPasswordForm(CurrentPasswordForm):
    new_password = _password_field(
        "New password", "new-password", "At least 12 characters, and not a common one."
    )
    new_password_again = _password_field("New password, again", "new-password")

    def clean_new_password(self) -> str:
        password: str = self.cleaned_data["new_password"]
        validate_password(password, self.person)
        return password

    def clean_new_password_again(self) -> None:
        if self.cleaned_data["new_password_again"] != self.data.get("new_password"):
            raise ValidationError("The two passwords differ.")


class EmailForm(CurrentPasswordForm):
    email = forms.EmailField(label="Email address", required=False, max_length=EMAIL_CHARS)
    field_order = ["email"]


class ForgottenPasswordForm(forms.Form):
    email = forms.EmailField(label="Email address", max_length=EMAIL_CHARS)


class InvitationForm(forms.Form):
    name = forms.CharField(label="Email or name", help_text="What they sign in with.")
    role = forms.ChoiceField(choices=ROLE_CHOICES, initial=Role.MEMBER, widget=forms.RadioSelect)


class KeyForm(forms.Form):
    name = forms.CharField(max_length=limits.NAME_CHARS, help_text="What will use it, such as triage-prod.")
    scopes = forms.MultipleChoiceField(
        choices=SCOPE_CHOICES, initial=[Scope.CLAIMS, Scope.READ], widget=forms.CheckboxSelectMultiple
    )
    agent = forms.CharField(
        label="Only for this agent",
        required=False,
        max_length=limits.NAME_CHARS,
        help_text="Optional. The key can then neither write nor read another agent's data.",
    )
    scorer = forms.BooleanField(
        label="This is a scorer's key",
        required=False,
        help_text="Its outcomes then count as independent, even if it can also write claims.",
    )
