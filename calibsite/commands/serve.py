"""`calibsite serve`: serves the dashboard and the API, and with no broker also runs the background jobs."""

import ipaddress
import json
import os
import signal
import socket
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from functools import partial
from importlib import import_module

from django.conf import settings
from django.core.handlers.wsgi import WSGIHandler
from django.core.wsgi import get_wsgi_application
from django.urls import reverse
from django.utils import timezone

from calibsite import celery, slow_process
from calibsite.http_server import HttpServer, reserve_connections
from calibsite.job_process import fork_jobs
from calibsite.tuning import tune_process
from ingest import demo
from monitor import tasks
from monitor.accounts import one_time_links, people
from monitor.accounts.keys import create_key
from monitor.core import limits, links
from monitor.core.errors import BadInput
from monitor.models.access import DEFAULT_SCOPES, Purpose

REQUEST_THREADS = 8


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--host", default="127.0.0.1", help="default: %(default)s")
    parser.add_argument("--port", type=int, default=8000, help="default: %(default)s; 0 picks a free one")
    parser.add_argument(
        "--processes",
        type=int,
        default=1,
        metavar="N",
        help="web processes, such as one for each core; default: %(default)s",
    )
    parser.add_argument("--demo", action="store_true", help="add synthetic agents under demo/")


def run(args: Namespace) -> None:
    _check_processes(args.processes)
    listener = _listen(args.host, args.port)
    _register_address(listener)
    start_server = partial(_start_server, get_wsgi_application(), reserve_connections())
    import_module(settings.ROOT_URLCONF)  # now, so that the processes share it
    slow_process.use_child_processes()
    tune_process()
    if args.demo:
        demo.add(timezone.now())
    if not settings.BROKER_URL:
        tasks.heartbeat()
    greeting = _build_greeting()
    start_jobs: Callable[[], None] = (lambda: None) if settings.BROKER_URL else fork_jobs(listener)
    if args.processes > 1:
        from calibsite.web_processes import WebProcesses  # noqa: PLC0415 (Windows has no gunicorn)

        print(greeting, flush=True)
        WebProcesses(args.processes, listener, start_server, start_jobs).run()
    else:
        server = start_server(listener)
        start_jobs()
        signal.signal(signal.SIGTERM, lambda *_: sys.exit())
        print(greeting, flush=True)
        server.run()


def _check_processes(count: int) -> None:
    if not 1 <= count <= limits.WEB_PROCESSES:
        raise BadInput(f"--processes must be from 1 to {limits.WEB_PROCESSES}, not {count}.")
    if count > 1 and sys.platform == "win32":
        raise BadInput("Windows can run only one web process. Leave --processes out, or use Docker or WSL.")


def _start_server(application: WSGIHandler, max_connections: int, listener: socket.socket) -> HttpServer:
    """Start what each web process has of its own: its threads, which a fork would not copy."""
    if settings.BROKER_URL:
        celery.wake_workers_on_writes()
    return HttpServer(
        application,
        listener,
        max_connections,
        threads=REQUEST_THREADS,
        ident="calibsite",
        channel_timeout=limits.IDLE_SECONDS,
        recv_bytes=256 * 1024,
        max_request_body_size=limits.UPLOAD_BYTES + limits.MEGABYTE,
        # Past this a thread waits for its client. Until then, a download waits in a temporary file.
        outbuf_high_watermark=limits.UNSENT_BYTES,
        # An https base URL means that a proxy terminates TLS, so no header has to be trusted for it.
        url_scheme="https" if settings.BASE_URL.startswith("https") else "http",
        # X-Forwarded-For is kept, and trusted only if the request has the proxy's secret.
        clear_untrusted_proxy_headers=False,
    )


def _listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, OverflowError) as error:
        cause = str(error).partition(" (")[0]
        raise BadInput(f"Cannot listen on {host}:{port}: {cause}. Choose another --port or --host.") from None


def _register_address(listener: socket.socket) -> None:
    """Save the listening address for links in messages, and accept it as a Host."""
    host, port = listener.getsockname()[:2]
    address = ipaddress.ip_address(host)
    name = "localhost" if address.is_unspecified else f"[{host}]" if address.version == 6 else host
    links.remember_served(f"http://{name}:{port}")
    # On a network with no base URL set, the name that clients use is unknown, so any is accepted.
    settings.ALLOWED_HOSTS.append(name if address.is_loopback or settings.BASE_URL else "*")


def _build_greeting() -> str:
    admin, first_start = people.first_admin()
    lines = [f"Calibsite is at {links.base_url()}", f"Its data is in {settings.DATA_DIR}", ""]
    # Many people can read a log, so the link is logged only if no admin has another way to sign in.
    if not sys.stdout.isatty() and people.an_admin_can_sign_in():
        lines += ["Locked out? `calibsite login-link` prints a sign-in link."]
    else:
        token = one_time_links.issue(admin, Purpose.SIGN_IN, timezone.now())
        link = links.absolute(one_time_links.path(Purpose.SIGN_IN, token))
        lines += ["Sign in (the link works once, within an hour):", f"  {link}"]
    if first_start:
        key = create_key("first key", DEFAULT_SCOPES, actor="first start")
        lines += [
            "",
            "Your API key, shown only now:",
            f"  {key}",
            "",
            "Post a claim:",
            f"  {_format_curl_example(key)}",
        ]
    return "\n".join(lines) + "\n"


def _format_curl_example(key: str) -> str:
    claim = json.dumps({"agent": "my-agent", "confidence": 0.9, "outcome": True})
    quoted = json.dumps(claim) if os.name == "nt" else f"'{claim}'"
    headers = f'-H "Authorization: Bearer {key}" -H "Content-Type: application/json"'
    return f"curl {links.absolute(reverse('api-claims'))} {headers} -d {quoted}"
