"""Single sign-on through a reverse proxy that names the person in a header.

The proxy authenticates with a shared secret. Its IP address would not be enough, since another process on
its host, or anyone who reaches a container's published port, can connect from the same one.
"""

from django.conf import settings
from django.core.exceptions import MiddlewareNotUsed
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.utils import timezone
from django.utils.crypto import constant_time_compare

from monitor.accounts import people
from monitor.accounts.keys import KEY_MARK
from monitor.core.errors import BadInput
from monitor.pages.security import Handler

SECRET_HEADER = "X-Calibsite-Proxy-Secret"


def is_from_proxy(request: HttpRequest) -> bool:
    secret = settings.PROXY_SECRET
    return bool(secret) and constant_time_compare(request.headers.get(SECRET_HEADER, ""), secret)


def is_signed_in_by_proxy(request: HttpRequest) -> bool:
    return getattr(request, "signed_in_by_proxy", False)


def trust_user_header(get_response: Handler) -> Handler:
    """Sign in the person that the proxy names. It makes no session, so access ends when the header does."""
    if not settings.PROXY_USER_HEADER:
        raise MiddlewareNotUsed

    def middleware(request: HttpRequest) -> HttpResponseBase:
        name = request.headers.get(settings.PROXY_USER_HEADER)
        has_key = request.headers.get("Authorization", "").partition(" ")[2].startswith(KEY_MARK)
        if name and not has_key and is_from_proxy(request):
            try:
                # WSGI decodes a header's bytes as Latin-1.
                person = people.get_or_create_from_proxy(
                    name.encode("latin-1").decode(errors="replace"), timezone.now()
                )
            except BadInput as error:
                message = f"The proxy named someone who cannot be signed in. {error}"
                return HttpResponse(message, "text/plain; charset=utf-8", status=403)
            vars(request).update(user=person, signed_in_by_proxy=True)
        return get_response(request)

    return middleware
